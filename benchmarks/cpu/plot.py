"""A panel for each app: our rate and the fastest peer's at each shape, and the limit."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

from loopwright.stdlib import machine_limits

from .problems import PROBLEMS

BOUND_BY_ARITHMETIC = "sgemm", "conv2d", "attention"
OURS, PEER = "#1769aa", "#d9822b"


def _rates(result: dict) -> tuple[list[float], list[float], list[float]]:
    app, problem = result["app"], PROBLEMS[result["app"]]
    ours, theirs, limits = [], [], []
    for row in result["rows"]:
        moved = problem.bytes_moved(row["shape"])
        gflops, gbps = machine_limits(footprint=moved, threads=result["threads"])
        work = problem.flops(*row["shape"]) if app in BOUND_BY_ARITHMETIC else moved
        ours.append(1e-9 * work / row["ours"])
        theirs.append(1e-9 * work / row["theirs"])
        limits.append(gflops if app in BOUND_BY_ARITHMETIC else gbps)
    return ours, theirs, limits


def plot(results: list[dict], path: Path) -> None:
    apps, teams = (list(dict.fromkeys(r[key] for r in results)) for key in ("app", "threads"))
    figure = Figure((5.5 * len(teams), 2.5 * len(apps)), dpi=80, layout="constrained")
    panels = figure.subplots(len(apps), len(teams), squeeze=False, sharey="row")
    for result in results:
        app, threads = result["app"], result["threads"]
        panel, places = panels[apps.index(app), teams.index(threads)], range(len(result["rows"]))
        ours, theirs, limits = _rates(result)
        panel.bar([x - 0.2 for x in places], ours, 0.4, color=OURS, label="loopwright")
        panel.bar([x + 0.2 for x in places], theirs, 0.4, color=PEER, label="fastest peer")
        limit = "the limit: FMAs in registers, or streaming through as many bytes"
        panel.stairs(
            limits, [x - 0.5 for x in range(len(places) + 1)], baseline=None, color="k", label=limit
        )
        shapes = ["×".join(map(str, row["shape"])) for row in result["rows"]]
        panel.set_xticks(places, shapes, rotation=40, ha="right", fontsize=7)
        panel.set_title(f"{app}, {threads} thread{'s' * (threads > 1)}", loc="left", fontsize=11)
        panel.set_ylabel("GFLOP/s" if app in BOUND_BY_ARITHMETIC else "GB/s")
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
