"""Search for the fastest schedule of a proc at the given sizes. By default that is over the options
of `auto_schedule`; with --schedule, over a function of your own. Records are kept, so running it
again goes on where it stopped.

example:
  loopwright tune gemm.py M=512 N=512 K=512 --seconds 60 -o tuned.py
  loopwright tune gemm.py M=512 N=512 K=512 --proc gemm --schedule tiled --space TILES
"""

from __future__ import annotations

import argparse
from pathlib import Path

from ._failure import Failure
from ._options import add_proc_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_proc_options(parser, "a size; give every one")
    add = parser.add_argument
    add("--schedule", metavar="NAME", help="a function in FILE of the proc and the parameters")
    add("--space", metavar="NAME", default="space", help="its dict of choices (default: space)")
    add("--seconds", type=float, default=60.0, help="the budget (default: 60)")
    add("--timeout", type=float, default=30.0, help="the seconds for one trial (default: 30)")
    add("--threads", type=int, default=1, help="for the automatic schedules (default: 1)")
    add("--store", type=Path, metavar="FILE", help="where the records are kept")
    add("-o", "--output", type=Path, metavar="FILE", help="write the best schedule, as Python")


def run(args: argparse.Namespace) -> int:
    from collections import Counter

    from .._compiler.runtime.files import write_together
    from ..stdlib import autotune
    from ..testing import fit_sizes
    from ._sources import exported, loading, sizes_of

    with loading(args.file, args) as module:
        procs = exported(module, args.file, args.proc)
        if len(procs) > 1:
            names = ", ".join(p.name() for p in procs)
            raise Failure(f"{args.file} exports {names}\n  hint: choose one with --proc")
        if args.output and args.output.resolve() == args.file.resolve():
            raise Failure(f"the output would overwrite {args.file}")
        own = []
        for name in (args.schedule, args.space) if args.schedule else ():
            if not hasattr(module, name):
                raise Failure(f"{args.file} does not define `{name}`")
            own.append(getattr(module, name))
        (sizes,) = sizes_of(procs, args.values)
        if missing := [name for name in fit_sizes(procs[0], sizes) if name not in sizes]:
            example = " ".join(f"{name}=512" for name in missing)
            raise Failure(f"tuning needs every size\n  hint: add, for example, {example}")
        tuned = autotune(
            procs[0],
            *own,
            sizes=sizes,
            seconds=args.seconds,
            timeout=args.timeout,
            threads=args.threads,
            store=args.store,
        )
        outcomes = Counter(trial.outcome for trial in tuned.trials)
        print(tuned)
        print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
        if args.output:
            write_together({args.output: tuned.proc.schedule_source()})
    return 0
