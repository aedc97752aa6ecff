"""Timing that the benchmarks share."""

from __future__ import annotations

import multiprocessing
import os
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import numpy as np

from loopwright import build, proc
from loopwright.platforms import Machine
from loopwright.primitives import replace_all, unroll_loop

T = TypeVar("T")

_BATCH_SECONDS = 0.005
_FEWEST_ROUNDS = 5


def interleaved_seconds(
    calls: Mapping[str, Callable[[], object]], seconds: float, threads: int = 1
) -> dict[str, float]:
    """The median time of each call. They take turns, so that a noisy spell slows all alike."""

    def turn(name: str, count: int) -> float:
        if threads > 1:
            _wait_until_idle()
        if threads > 1 or count > 1:  # to wake its threads and to warm the caches
            calls[name]()
        return timeit.timeit(calls[name], number=count) / count

    once = {name: min(turn(name, 1), timeit.timeit(call, number=1)) for name, call in calls.items()}
    batch = {name: max(1, int(_BATCH_SECONDS / each)) for name, each in once.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < _FEWEST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for name in calls:
            samples[name].append(turn(name, batch[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def _wait_until_idle() -> None:
    """A library's workers spin for a while after a call, on a core that the next one needs."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def with_threads(threads: int, function: Callable[..., T], *args: object) -> T:
    """Run `function` in a new process, since libraries read their thread counts as they load."""
    names = "OMP", "OPENBLAS", "MKL", "HL", "NUMBA"
    os.environ.update({f"{name}_NUM_THREADS": str(threads) for name in names})
    os.environ["MKL_THREADING_LAYER"] = "GNU"  # one OpenMP runtime in the process
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def fma_peak_gflops(machine: Machine) -> float | None:
    """What one core does on f32 FMAs that never leave its registers; None if it has none."""
    if not machine.has("fma"):
        return None
    lanes, chains, registers = machine.lanes(), machine.registers - 4, machine.vector_memory

    @proc
    def spin(n: size, data: f32[chains + 1, lanes]):
        v: f32[chains, lanes] @ registers
        x: f32[lanes] @ registers
        y: f32[lanes] @ registers
        for lane in seq(0, lanes):
            x[lane] = data[chains, lane]
        for lane in seq(0, lanes):
            y[lane] = data[chains, lane]
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                v[chain, lane] = data[chain, lane]
        for _step in seq(0, n):
            for chain in seq(0, chains):
                for lane in seq(0, lanes):
                    v[chain, lane] += x[lane] * y[lane]
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                data[chain, lane] = v[chain, lane]

    p = replace_all(spin, machine.instrs("load", "store", "fma"))
    for loop in p.find_loop("chain", many=True):
        p = unroll_loop(p, loop)
    kernel, steps = build(p), 1_000_000
    data = np.random.default_rng(0).random((chains + 1, lanes), np.float32)
    best = min(timeit.repeat(lambda: kernel(steps, data), number=1, repeat=200))
    return 2e-9 * steps * chains * lanes / best
