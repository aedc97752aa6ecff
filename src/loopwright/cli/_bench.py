"""Time each proc that FILE exports on random inputs, and set its GFLOP/s and GB/s beside the
measured limits of this machine. Sizes that are not given are chosen to satisfy its assertions.

example:
  loopwright bench gemm.py M=512 N=512 K=512 --baseline
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ._options import add_proc_options

if TYPE_CHECKING:
    from ..stdlib import Measurement


def configure(parser: argparse.ArgumentParser) -> None:
    add_proc_options(parser, "a size")
    add = parser.add_argument
    add("-t", "--target", default="c", help="a target of `build` (default: c)")
    add("--seconds", type=float, default=0.5, help="how long to time each proc (default: 0.5)")
    add("--baseline", action="store_true", help="also time the proc before it was scheduled")
    add("--json", action="store_true", help="print a JSON list, with an object for each proc")


def run(args: argparse.Namespace) -> int:
    import contextlib
    import json
    import sys

    from ..stdlib import benchmark
    from ._progress import Progress
    from ._sources import exported, loading, sizes_of

    records = []
    # What FILE prints must not spoil the JSON.
    output = contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout)
    with output, loading(args.file, args) as module:
        procs = exported(module, args.file, args.proc)
        for p, sizes in zip(procs, sizes_of(procs, args.values), strict=True):
            with Progress(f"timing {p.name()}") as progress:
                timed = benchmark(p, sizes, target=args.target, seconds=args.seconds)
                record, text = _record(timed), str(timed)
                if args.baseline:
                    progress.text = f"timing {p.name()} as written"
                    plain = benchmark(p.as_written(), timed.sizes, seconds=args.seconds).seconds
                    record["baseline_seconds"] = plain
                    text += f"\n  {plain / timed.seconds:7.2f} times as fast as the proc as written"
            records.append(record)
            if not args.json:
                print(text)
    if args.json:
        print(json.dumps(records, indent=2))
    return 0


def _record(timed: Measurement) -> dict[str, object]:
    peak_gflops, peak_gbps = timed.limits or (None, None)
    return {
        "proc": timed.proc.name(),
        "target": timed.target,
        "sizes": dict(timed.sizes),
        "seconds": timed.seconds,
        "gflops": timed.gflops,
        "gbps": timed.gbps,
        "peak_gflops": peak_gflops,
        "peak_gbps": peak_gbps,
    }
