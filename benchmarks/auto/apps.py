"""From each app's plain algorithm: `auto_schedule`, and then `autotune`, against its own schedule.

python -m benchmarks.auto.apps [APP ...] [--tune SECONDS]
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cpu.problems import PROBLEMS, Shape
from benchmarks.timing import interleaved_seconds
from loopwright import build
from loopwright.stdlib import auto_schedule, autotune

TUNED_SHAPE = 3  # of each app's list: one of middling size


def ratio(app: str, shape: Shape, ours, hand, seconds: float) -> float:
    *inputs, output = PROBLEMS[app].random_arrays(shape)
    calls, results = {}, []
    for name, kernel in ("ours", ours), ("hand", hand):
        calls[name] = partial(kernel, *inputs, output)
        output.fill(0)
        calls[name]()
        results.append(output.copy())
    np.testing.assert_allclose(*results, atol=1e-4 * np.abs(results[1]).max(), err_msg=app)
    times = interleaved_seconds(calls, seconds)
    return times["hand"] / times["ours"]


def compare(app: str, seconds: float, tuning: float) -> list[float]:
    module, shapes = importlib.import_module(f"apps.{app}"), PROBLEMS[app].default_shapes()
    start = time.process_time()
    automatic = auto_schedule(module.algorithm)
    scheduling = time.process_time() - start
    ours, hand = build(automatic), build(module.schedule())
    ratios = [ratio(app, shape, ours, hand, seconds) for shape in shapes]
    figures = [statistics.geometric_mean(ratios)]
    text = f"{app:10} scheduled in {scheduling:.2f} s: {figures[0]:.2f}x, by shape "
    text += " ".join(f"{each:.2f}" for each in ratios)
    if tuning:
        shape = shapes[TUNED_SHAPE]
        sizes = dict(zip(PROBLEMS[app].sizes.split("x"), shape, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            tuned = autotune(
                module.algorithm, sizes=sizes, seconds=tuning, store=Path(folder, "db")
            )
        figures.append(ratio(app, shape, build(tuned.proc), hand, 5 * seconds))
        text += (
            f"\n{'':10} at {sizes}: {ratios[TUNED_SHAPE]:.2f}x, tuned {figures[1]:.2f}x; {tuned}"
        )
    print(text, flush=True)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("apps", nargs="*", metavar="APP", help=", ".join(PROBLEMS))
    parser.add_argument("--seconds", type=float, default=0.2, help="time to spend on each shape")
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="for each app")
    args = parser.parse_args()
    rows = [compare(app, args.seconds, args.tune) for app in args.apps or PROBLEMS]
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print("geometric mean", ", tuned ".join(f"{mean:.2f}x" for mean in means))
