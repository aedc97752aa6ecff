"""Time the CPU apps beside their peers.

python -m benchmarks.cpu                            every app, at one and two threads
python -m benchmarks.cpu blur -t 1 -s 480x640 7x9   one app, on these shapes
"""

from __future__ import annotations

import argparse
import json
import statistics
from pathlib import Path

from benchmarks.timing import with_threads

from .measure import measure
from .problems import PROBLEMS, parse_shape


def main() -> None:
    parser = argparse.ArgumentParser(
        "benchmarks.cpu", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("apps", nargs="*", metavar="APP", help=", ".join(PROBLEMS))
    parser.add_argument("-t", "--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("-s", "--shapes", nargs="+", type=parse_shape)
    parser.add_argument("--seconds", type=float, default=0.3, help="time to spend on each shape")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the results, for the report")
    args = parser.parse_args()
    for app in args.apps or PROBLEMS:
        if app not in PROBLEMS:
            parser.error(f"there is no app {app!r}")
        problem = PROBLEMS[app]
        shapes = args.shapes or problem.default_shapes()
        if any(len(shape) != problem.sizes.count("x") + 1 for shape in shapes):
            parser.error(f"a shape of {app} is {problem.sizes}")
        for threads in args.threads:
            result = with_threads(threads, measure, app, threads, shapes, args.seconds)
            ratios = [row["theirs"] / row["ours"] for row in result["rows"]]
            mean = statistics.geometric_mean(ratios)
            print(f"geometric mean {mean:.2f}, least {min(ratios):.2f}")
            if args.save:
                args.save.mkdir(parents=True, exist_ok=True)
                (args.save / f"{app}-{threads}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
