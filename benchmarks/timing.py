"""Timing that the benchmarks share."""

from __future__ import annotations

import statistics
import timeit
from collections.abc import Callable, Mapping

import numpy as np

from loopwright import build, proc
from loopwright.platforms import Machine
from loopwright.primitives import replace_all, unroll_loop

_BATCH_SECONDS = 0.005
_FEWEST_ROUNDS = 5


def interleaved_seconds(
    calls: Mapping[str, Callable[[], object]], seconds: float
) -> dict[str, float]:
    """The median time of each call. They take turns, so that a noisy spell slows all alike."""
    timers = {name: timeit.Timer(call) for name, call in calls.items()}
    once = {name: min(timer.repeat(2, 1)) for name, timer in timers.items()}
    batch = {name: max(1, int(_BATCH_SECONDS / each)) for name, each in once.items()}
    rounds = int(seconds / sum(once[name] * batch[name] for name in calls))
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(max(rounds, _FEWEST_ROUNDS)):
        for name, timer in timers.items():
            samples[name].append(timer.timeit(batch[name]) / batch[name])
    return {name: statistics.median(times) for name, times in samples.items()}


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
