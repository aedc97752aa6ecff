"""Layer normalisation of each row.

One pass sums the distances from a centre, and their squares. The variance is then a difference,
which is accurate only if the centre is near the mean. The row's first element is, however large
the mean, unless it is an outlier. In that case the pass is repeated round the mean that it found.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.primitives import specialize
from loopwright.stdlib import parallelize, vectorize, vectorize_outer

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]
tuned: Procedure  # made on demand, by `__getattr__`

EPSILON = 1e-5


@proc
@no_type_check
def layernorm(M: size, N: size, X: f32[M, N], gamma: f32[N], beta: f32[N], Y: f32[M, N]):
    share: f32
    share = 1.0 / f32(N)
    for i in seq(0, M):
        centre: f32
        total: f32
        squares: f32
        centre = X[i, 0]
        total = 0.0
        squares = 0.0
        for j in seq(0, N):
            d: f32
            d = X[i, j] - centre
            total += d
            squares += d * d
        if total * share * total >= 0.9 * squares:  # three standard deviations from the mean
            centre += total * share
            total = 0.0
            squares = 0.0
            for j in seq(0, N):
                e: f32
                e = X[i, j] - centre
                total += e
                squares += e * e
        offset: f32
        scale: f32
        offset = total * share
        scale = 1.0 / sqrt(squares * share - offset * offset + EPSILON)
        for j in seq(0, N):
            Y[i, j] = ((X[i, j] - centre) * scale - offset * scale) * gamma[j] + beta[j]


algorithm = layernorm


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    machine = machine or native()
    lanes = machine.lanes()
    # A short row would leave lanes idle, so there each lane takes a row of its own.
    p = specialize(algorithm, "for i in _: _", f"N < {2 * lanes} and M >= {4 * lanes}")
    short_rows, rows = p.find_loop("i", many=True)
    for each in rows.find("for j in _: _", many=True):
        p = vectorize(p, each, machine, unroll=4)
    p = vectorize_outer(p, short_rows, machine, tail="cut")
    for loop in (short_rows, rows):
        p = parallelize(p, loop, threads, when="M > 1 and M * N >= 16384")
    return p


def __getattr__(name: str) -> Procedure:
    """`tuned` is scheduled when it is asked for, so that importing this file is quick."""
    if name != "tuned":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return schedule()
