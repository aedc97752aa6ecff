"""What this machine can do at best, measured with kernels that do nothing else."""

from __future__ import annotations

import functools
import timeit
from collections.abc import Callable
from typing import NamedTuple

from loopwright import Procedure, build, parse_proc
from loopwright.platforms import Machine, native
from loopwright.primitives import parallelize_loop, replace_all, unroll_loop
from loopwright.testing import make_inputs

from ._threads import require_threads

_PROBE_SECONDS = 0.001
_REPEATS = 25
_STREAMS = 8

_SPIN = """
def spin(threads: size, steps: size, data: T[threads, chains + 1, lanes]):
    for t in seq(0, threads):
        v: T[chains, lanes] @ registers
        x: T[lanes] @ registers
        for lane in seq(0, lanes):
            x[lane] = data[t, chains, lane]
        y: T[lanes] @ registers
        for lane in seq(0, lanes):
            y[lane] = data[t, chains, lane]
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                v[chain, lane] = data[t, chain, lane]
        for step in seq(0, steps):
            for chain in seq(0, chains):
                for lane in seq(0, lanes):
                    v[chain, lane] += x[lane] * y[lane]
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                data[t, chain, lane] = v[chain, lane]
"""

# Reading, and reading and writing in place. Several streams keep more misses in flight.
_STREAM = """
def stream(threads: size, steps: size, n: size, writes: bool,
           data: f32[threads, chains, n, lanes], sums: f32[threads, chains, lanes]):
    for t in seq(0, threads):
        v: f32[chains, lanes] @ registers
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                v[chain, lane] = sums[t, chain, lane]
        for step in seq(0, steps):
            for i in seq(0, n):
                for chain in seq(0, chains):
                    x: f32[lanes] @ registers
                    for lane in seq(0, lanes):
                        x[lane] = data[t, chain, i, lane]
                    if writes:
                        y: f32[lanes] @ registers
                        for lane in seq(0, lanes):
                            y[lane] = -x[lane]
                        for lane in seq(0, lanes):
                            data[t, chain, i, lane] = y[lane]
                    else:
                        for lane in seq(0, lanes):
                            v[chain, lane] += x[lane]
        for chain in seq(0, chains):
            for lane in seq(0, lanes):
                sums[t, chain, lane] = v[chain, lane]
"""


class Limits(NamedTuple):
    """The two roofs of a roofline. `gflops` is None for a machine with no FMA of the type."""

    gflops: float | None
    gbps: float


def machine_limits(
    machine: Machine | None = None,
    *,
    type: str = "f32",
    footprint: int | None = None,
    threads: int = 1,
) -> Limits:
    """Measure the rates of arithmetic and of memory that no kernel on this host should beat.

    The first is that of FMAs that never leave the registers. The second is that of streaming
    again and again through `footprint` bytes, by reads or by updates, whichever is faster. So it
    is the rate of the cache that holds them; the default is too large for any.
    """
    machine = machine or native()
    require_threads(threads)
    footprint = footprint or min(max(4 * machine.l3_bytes, 2**26), 2**29)
    # To three bits, so that kernels of about one size share a measurement.
    shift = max(footprint.bit_length() - 3, 0)
    return Limits(
        _peak(machine, type, threads) if machine.has("fma", type) else None,
        _bandwidth(machine, footprint >> shift << shift, threads),
    )


@functools.cache
def _peak(machine: Machine, type: str, threads: int) -> float:
    chains = machine.registers - 4
    p = _probe(_SPIN, machine, type, chains, threads)
    kernel, (*_, data) = build(p), make_inputs(p, {"threads": threads, "steps": 1})
    flops = 2 * threads * chains * machine.lanes(type)
    return 1e-9 * flops * _steps_per_second(lambda steps: kernel(threads, steps, data))


@functools.cache
def _bandwidth(machine: Machine, footprint: int, threads: int) -> float:
    p = _probe(_STREAM, machine, "f32", _STREAMS, threads)
    row = threads * _STREAMS * machine.lanes() * 4
    # An odd number of cache lines, so that the streams fall in different sets.
    per_line = max(machine.cache_line_bytes // (machine.lanes() * 4), 1)
    n = (footprint // row // per_line - 1 | 1) * per_line if footprint > row * per_line else 1
    kernel, (*_, data, sums) = build(p), make_inputs(p, {"threads": threads, "steps": 1, "n": n})

    def rate(writes: bool) -> float:
        passes = _steps_per_second(lambda steps: kernel(threads, steps, n, writes, data, sums))
        return 1e-9 * passes * row * n * (1 + writes)

    return max(rate(False), rate(True))


@functools.cache
def _probe(text: str, machine: Machine, type: str, chains: int, threads: int) -> Procedure:
    lanes, registers = machine.lanes(type), machine.vector_memory
    p = parse_proc(text, {"T": type, "lanes": lanes, "chains": chains, "registers": registers})
    p = replace_all(p, machine.instrs("load", "store", "fma", "accumulate", "neg", type=type))
    for loop in p.find_loop("chain", many=True):
        p = unroll_loop(p, loop)
    return parallelize_loop(p, "t", threads=threads) if threads > 1 else p


def _steps_per_second(run: Callable[[int], None]) -> float:
    def seconds(steps: int) -> float:
        return timeit.timeit(lambda: run(steps), number=1)

    # On busy cores, to wake a team can outlast a probe. So go on until time grows with the work.
    steps, shorter, once = 1, 0.0, seconds(1)
    while not _PROBE_SECONDS / 2 <= 2 * shorter <= once:
        steps *= 4
        shorter, once = once, min(seconds(steps), seconds(steps))
    repeats = max(2, int(_REPEATS * _PROBE_SECONDS / once))
    return steps / min(once, *(seconds(steps) for _ in range(repeats)))
