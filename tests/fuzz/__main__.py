"""The command: `python -m tests.fuzz --seed 1 --target 100000 --jobs 2`."""

import argparse
import contextlib
import functools
import gc
import multiprocessing
import os
import signal
import sys
import time

from . import native
from .campaign import Tally, run_round
from .faults import primitive_of
from .moves import MOVES
from .shrink import shrink

_PER_ROUND = 500
_BUILDS = {"sanitized": ["-O0", *native.SANITIZED], "optimised": ["-O2"], "none": None}


def _arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.fuzz", description="Fuzz the primitives."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--target", type=int, default=2000, help="how many accepted rewrites")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--c", choices=_BUILDS, default="sanitized", help="how C is compiled")
    parser.add_argument("--rounds", nargs="+", type=int, help="run only these, counted from 1")
    parser.add_argument("--only", nargs="+", choices=MOVES, default=(), metavar="PRIMITIVE")
    return parser.parse_args()


def _report(tally, seconds):
    print(f"\n{'primitive':<30}{'accepted':>9}{'refused':>9}")
    for name in sorted(MOVES):
        print(f"{name:<30}{tally.accepted[name]:>9}{tally.refused[name]:>9}")
    print(f"{'all':<30}{tally.accepted.total():>9}{tally.refused.total():>9}\n")
    for what, count in sorted(tally.other.items()):
        print(f"{what}: {count}")
    print(f"faults: {len(tally.findings)}")
    print(f"seconds: {seconds:.0f}, and of CPU time: {sum(os.times()[:4]):.0f}")


def _collect(results, tally):
    shown = set()
    for result in results:
        tally.add(result)
        tally.other["rounds"] += 1
        for finding in result.findings:
            # One reproduction for each kind of fault in each primitive.
            key = finding.kind, *map(primitive_of, finding.case.steps[-1:])
            if key not in shown:
                shown.add(key)
                print(f"\n{shrink(finding)}\n", flush=True)
        progress = f"{tally.accepted.total()} accepted, {len(tally.findings)} faults"
        print(f"after {tally.other['rounds']} rounds: {progress}", file=sys.stderr)


def main():
    options, started, tally = _arguments(), time.monotonic(), Tally()
    count = -(-options.target // _PER_ROUND)
    seeds = [f"{options.seed}.{number}" for number in range(count)]
    seeds = [seed for k, seed in enumerate(seeds, 1) if not options.rounds or k in options.rounds]
    one_round = functools.partial(
        run_round, target=-(-options.target // count), c_flags=_BUILDS[options.c], only=options.only
    )
    gc.set_threshold(100_000)  # a round keeps every proc, so looking for garbage is wasted time
    with multiprocessing.Pool(options.jobs) as pool:
        # A run that is stopped still reports the rounds that it finished.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            _collect(pool.imap(one_round, seeds), tally)
    _report(tally, time.monotonic() - started)
    return bool(tally.findings) or tally.other["rounds"] < len(seeds)


if __name__ == "__main__":
    sys.exit(main())
