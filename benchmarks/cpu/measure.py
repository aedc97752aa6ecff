"""Time one app beside its peers, in a process whose libraries all have one thread count."""

from __future__ import annotations

import importlib
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from benchmarks.timing import interleaved_seconds
from loopwright import build

from . import peers
from .problems import PROBLEMS, Shape


def measure(app: str, threads: int, shapes: Sequence[Shape], seconds: float) -> dict:
    module = importlib.import_module(f"apps.{app}")
    start = time.process_time()
    p = module.schedule(threads=threads)
    scheduling = time.process_time() - start
    if not p.derives_from(module.algorithm):
        raise AssertionError(f"the schedule of {app} does not derive from its algorithm")
    kernel = build(p)
    print(f"{app} on {threads} thread(s), scheduled in {scheduling:.1f} s", flush=True)
    rows = [_row(app, threads, kernel, shape, seconds) for shape in shapes]
    return {"app": app, "threads": threads, "scheduling": scheduling, "rows": rows}


def _row(app: str, threads: int, kernel, shape: Shape, seconds: float) -> dict:
    problem = PROBLEMS[app]
    arrays = problem.random_arrays(shape)
    calls = {"ours": partial(kernel, *arrays), **getattr(peers, app)(threads, *arrays)}
    *inputs, output = arrays
    expected = problem.answer(*(each.astype(np.float64) for each in inputs))
    tolerance = 2e-4 * np.abs(expected).max()
    for name, call in calls.items():
        output.fill(0 if problem.accumulates else np.nan)
        result = call()
        result = output if result is None else np.asarray(result).reshape(output.shape)
        if not np.abs(result - expected).max() <= tolerance:
            raise AssertionError(f"{name} is wrong for {app} at {shape}")

    times = interleaved_seconds(calls, seconds, threads)
    ours, peer = times.pop("ours"), min(times, key=times.get)
    print(
        f"{'x'.join(map(str, shape)):>20}{1e6 * ours:11.1f} µs{times[peer] / ours:7.2f}x"
        f"{1e-9 * problem.flops(*shape) / ours:7.1f} GFLOP/s"
        f"{1e-9 * problem.bytes_moved(shape) / ours:7.1f} GB/s   {peer}",
        flush=True,
    )
    return {"shape": shape, "ours": ours, "peer": peer.partition(":")[0], "theirs": times[peer]}
