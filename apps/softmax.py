"""Softmax of each row.

Subtracting the row's maximum keeps large entries from overflowing, and an entry of -inf gets 0.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import ForCursor
from loopwright.platforms import Machine, native
from loopwright.primitives import specialize
from loopwright.stdlib import batch_loop, insert_prefetch, parallelize, vectorize, vectorize_outer

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

BATCH, LONG_ROW = 16, 256  # A batch of X and of Y fills a 32 KiB cache.


@proc
@no_type_check
def softmax(M: size, N: size, X: f32[M, N], Y: f32[M, N]):
    for i in seq(0, M):
        top: f32
        top = -inf
        for j in seq(0, N):
            top = max(top, X[i, j])
        total: f32
        total = 0.0
        for j in seq(0, N):
            e: f32
            e = exp(X[i, j] - top)
            Y[i, j] = e
            total += e
        scale: f32
        scale = 1.0 / total
        for j in seq(0, N):
            Y[i, j] *= scale


algorithm = softmax


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    machine = machine or native()
    lanes, line = machine.lanes(), machine.cache_line_bytes // 4
    regimes = [f"M < {4 * lanes} or N > {LONG_ROW}", f"N < {2 * lanes}"]
    p = specialize(algorithm, "for i in _: _", regimes)
    long, tiny, short = p.find_loop("i", many=True)
    # A tiny row would leave lanes idle, so there each lane takes a row of its own.
    p = vectorize_outer(p, tiny, machine, tail="cut")
    # In a short row, each pass would wait for the last. Other rows fill that time.
    p = batch_loop(p, short, BATCH)
    for rows, unroll, next_row in ((long, 4, "i + 1"), (short, 2, f"{BATCH} * (io + 1) + ii")):
        maximum, exponentials, scaling = p.forward(rows).find("for j in _: _", many=True)
        p = vectorize(p, maximum, machine, unroll=unroll)
        p, made = vectorize(p, exponentials, machine, unroll=max(1, line // lanes), rc=True)
        assert isinstance(made.loop, ForCursor)
        # This pass is bound by arithmetic, so the next rows can arrive meanwhile.
        p = insert_prefetch(p, made.loop, f"X[{next_row}, {line} * {made.loop.name()}]", machine)
        p = vectorize(p, scaling, machine, unroll=unroll)
    for rows in (long, tiny, short):
        p = parallelize(p, rows, threads, when="M > 1 and M * N >= 8192")
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
