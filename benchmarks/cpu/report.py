"""Make the performance page and its plot from what `benchmarks.cpu --save` kept.

python -m benchmarks.cpu.report build/bench docs
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from loopwright.platforms import native
from loopwright.stdlib import machine_limits

from .plot import plot
from .problems import PROBLEMS

PACKAGES = "numpy", "mkl", "torch", "halide", "opencv-python-headless"
PAGE = """\
# Performance

`make bench` installs the peers, times [the CPU apps](apps.md) beside them, and writes this page.
Other figures stand with their subjects: [scheduling](scheduling-speed.md),
[`auto_schedule`](auto-schedule.md#speed), [the cost model](cost.md#how-well-it-ranks) and
[calls](running.md#overhead).

{summary}

A ratio is the fastest peer's time over ours, so above 1 we are ahead. The mean is geometric.
{peak}

![Rates at each shape, with the limits of the machine](images/performance.png)

## Method

- The machine: {machine}.
- The peers: {peers}. OpenBLAS is numpy's. Each has the same thread count as we do, and is
  called in the quickest spellings that we know; Halide has several tuned schedules.
- Every result is checked against float64 first. The contenders then take turns on the same arrays,
  and each time is a median. With threads, a turn starts when the last one's workers are asleep.
- PyTorch makes a new array for `conv2d`, `attention` and `layernorm`, as it does for its users.
  Its calls cost a few microseconds, which shows at the smallest shapes.
- Each app is one schedule for all sizes. Its scheduling time is CPU time.

## Each shape

{details}
"""


def _ratios(result: dict) -> list[float]:
    return [row["theirs"] / row["ours"] for row in result["rows"]]


def _table(rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|" + "---|" * len(rows[0]), *body])


def _team(result: dict) -> str:
    return f"{result['threads']} thread{'s' * (result['threads'] > 1)}"


def _summary(by_app: dict[str, list[dict]]) -> str:
    teams = map(_team, next(iter(by_app.values())))
    rows = [["App", "Target", *(f"{team}: mean, least" for team in teams), "Scheduling"]]
    for app, results in by_app.items():
        means = (
            f"**{statistics.geometric_mean(r):.2f}**, {min(r):.2f}" for r in map(_ratios, results)
        )
        slowest = max(result["scheduling"] for result in results)
        rows.append([f"`{app}`", str(PROBLEMS[app].target), *means, f"{slowest:.1f} s"])
    return _table(rows)


def _details(by_app: dict[str, list[dict]]) -> Iterator[str]:
    for app, results in by_app.items():
        heads = (text for r in results for text in (f"µs on {_team(r)}", "ratio"))
        rows = [[PROBLEMS[app].sizes.replace("x", "×"), *heads]]
        for same_shape in zip(*(result["rows"] for result in results), strict=True):
            rows.append(["×".join(map(str, same_shape[0]["shape"]))])
            for row in same_shape:
                rows[-1] += (
                    f"{1e6 * row['ours']:,.1f}",
                    f"{row['theirs'] / row['ours']:.2f} {row['peer']}",
                )
        yield f"### {app}\n\n{_table(rows)}"


def _peak(by_app: dict[str, list[dict]]) -> str:
    peak = machine_limits().gflops
    rows = [row for result in by_app.get("sgemm", [])[:1] for row in result["rows"]]
    large = [row for row in rows if min(row["shape"]) >= 1000]
    shares = sorted(
        1e-9 * PROBLEMS["sgemm"].flops(*row["shape"]) / row["ours"] / peak for row in large if peak
    )
    if not shares:
        return ""
    return (
        f"On one thread, SGEMMs of 1000³ and more reach {shares[0]:.0%} to {shares[-1]:.0%} of the "
        f"FMA peak, which is {peak:.0f} GFLOP/s."
    )


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    compiler = subprocess.getoutput(f"{os.environ.get('CC', 'cc')} --version").splitlines()[0]
    cpu = native()
    caches = f"{cpu.l2_bytes >> 10} KiB of L2 and {cpu.l3_bytes >> 20} MiB of L3"
    model = models[0] if models else platform.machine()
    return f"{model}, {os.cpu_count()} cores, {cpu.name}, {caches}; {compiler}"


def write_report(saved: Path, folder: Path) -> None:
    by_app = {
        app: [json.loads(path.read_text()) for path in paths]
        for app in PROBLEMS
        if (paths := sorted(saved.glob(f"{app}-*.json")))
    }
    installed = {each.name: each.version for each in metadata.distributions()}
    page = PAGE.format(
        summary=_summary(by_app),
        peak=_peak(by_app),
        machine=_machine(),
        peers=", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed),
        details="\n\n".join(_details(by_app)),
    )
    plot(
        [each for results in by_app.values() for each in results], folder / "images/performance.png"
    )
    (folder / "performance.md").write_text(page, encoding="utf-8")
    print(f"{_summary(by_app)}\n\nwrote {folder / 'performance.md'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("saved", type=Path, help="the folder of results")
    parser.add_argument("folder", type=Path, help="where to write the page")
    write_report(**vars(parser.parse_args()))
