"""Layer normalisation of each row.

One pass sums the distances from a centre, and their squares. The variance is then a difference,
which is accurate only if the centre is near the mean. The row's first element is, however large
the mean, unless it is an outlier. In that case the pass is repeated round the mean that it found.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.primitives import (
    inline,
    inline_window,
    rewrite_expr,
    simplify,
    specialize,
    unroll_loop,
)
from loopwright.stdlib import parallelize, vectorize, vectorize_outer

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

EPSILON = 1e-5
RUN = 2048  # Runs are summed apart, since adding small terms to a large sum would round them away.


@proc
@no_type_check
def moments(N: size, x: [f32][N], centre: f32, total: f32, squares: f32):
    total = 0.0
    squares = 0.0
    for run in seq(0, (N + RUN - 1) / RUN):
        run_total: f32
        run_squares: f32
        run_total = 0.0
        run_squares = 0.0
        for j in seq(0, min(RUN, N - RUN * run)):
            d: f32
            d = x[RUN * run + j] - centre
            run_total += d
            run_squares += d * d
        total += run_total
        squares += run_squares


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
        moments(N, X[i], centre, total, squares)
        if total * share * total >= 0.9 * squares:  # three standard deviations from the mean
            centre += total * share
            moments(N, X[i], centre, total, squares)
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
    p = algorithm
    for call in algorithm.find_all("moments(_)"):
        p = inline_window(inline(p, call), "x = _")
    # A short row would leave lanes idle, so there each lane takes a row of its own.
    p = specialize(p, "for i in _: _", f"N < {2 * lanes} and M >= {4 * lanes}")
    short_rows, rows = p.find_loop("i", many=True)
    p = specialize(p, rows.find("for run in _: _"), f"N <= {RUN}")
    only_run = p.forward(rows).find("for run in _: _")
    for runs in [*short_rows.find("for run in _: _", many=True), only_run]:
        p = rewrite_expr(p, runs.find("for j in _: _").hi(), "N")
        p = unroll_loop(rewrite_expr(p, runs.hi(), 1), runs)
    p = vectorize_outer(simplify(p), short_rows, machine, tail="cut")
    one_run, many_runs, repeated, scaling = p.forward(rows).find("for j in _: _", many=True)
    for each, unroll in (one_run, 4), (many_runs, 4), (repeated, 1), (scaling, 4):
        p = vectorize(p, each, machine, unroll=unroll)
    for loop in (short_rows, rows):
        p = parallelize(p, loop, threads, when="M > 1 and M * N >= 16384")
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
