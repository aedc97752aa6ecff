"""Write one self-contained web page that steps through the schedules of the procs that FILE
exports, and of the procs that they call. Each step shows your line, what it changed in the
loops and in the emitted code, and with --time what it did to the speed.

example:
  loopwright trace gemm.py -o gemm.html --time M=256 N=256 K=256
"""

from __future__ import annotations

import argparse
from pathlib import Path

from .._failure import UsageError
from .._options import add_proc_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_proc_options(parser, "a size, for --time")
    add = parser.add_argument
    add("-o", "--output", metavar="PAGE", type=Path, help="(default: FILE's stem, and .html)")
    add("--time", action="store_true", help="build and time the proc after each step")
    add("--all", action="store_true", help="emit and time every step, even of a long schedule")


def run(args: argparse.Namespace) -> int:
    from ..._compiler.runtime.files import write_together
    from .._progress import Progress
    from .._sources import exported, loading, sizes_of
    from .page import render
    from .record import Recorder

    output = args.output or Path(f"{args.file.stem}.html")
    if output.resolve() == args.file.resolve():
        raise UsageError("the page would replace FILE")
    if args.values and not args.time:
        raise UsageError("sizes are for --time")
    with loading(args.file, args) as module:
        procs = exported(module, args.file, args.proc)
        sizes = sizes_of(procs, args.values)
        with Progress("tracing") as progress:
            recorder = Recorder(progress, is_thorough=args.all)
            for p, own in zip(procs, sizes, strict=True):
                recorder.add(p, own if args.time else None)
    write_together({output: render(args.file.name, recorder.data())})
    steps = sum(len(p.history) for p in procs)
    print(
        f"wrote {output}: {steps} step{'s' * (steps != 1)} of {', '.join(p.name() for p in procs)}"
    )
    return 0
