"""Softmax of each row on a GPU. A block takes a row, and holds it in registers if it fits.

Subtracting the row's maximum keeps large entries from overflowing, and an entry of -inf gets 0.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import ForCursor
from loopwright.platforms.cuda import Registers
from loopwright.primitives import (
    bind_expr,
    divide_dim,
    extend_loop,
    fission,
    lift_alloc,
    remove_guard,
    rewrite_expr,
    set_memory,
    simplify,
    specialize,
    stage_mem,
)
from loopwright.stdlib.gpu import (
    coarsen,
    insert_barriers,
    reduce_over_block,
    split_edges,
    tile_to_grid,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

# For rows of up to each length, the threads of a block. Each holds length / threads elements.
THREADS = {128: 32, 1024: 128, 4096: 256, 16384: 512}
THREADS_FOR_LONGER = 512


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
            total += exp(X[i, j] - top)
        scale: f32
        scale = 1.0 / total
        for j in seq(0, N):
            Y[i, j] = exp(X[i, j] - top) * scale


algorithm = softmax


def share_passes(p: Procedure, passes: list[ForCursor], threads: int) -> Procedure:
    find_top, find_total, divide = passes
    p = reduce_over_block(p, find_top, threads)
    p = reduce_over_block(p, find_total, threads)
    return coarsen(p, divide, threads)


def row_in_registers(p: Procedure, rows: ForCursor, length: int, threads: int) -> Procedure:
    """Read X once: thread `t` keeps elements `t`, `t + threads`, ... for all three passes."""
    passes = rows.find("for j in _: _", many=True)
    for each in passes:
        p = extend_loop(p, each, 0, length)
    p = stage_mem(p, rows.body(), f"X[i, 0:{length}]", "row")
    row, load = p.forward(rows).body()[0], p.forward(rows).find("for i0 in _: _")
    # Past the end, read the last element again: with no guard, all the loads are in flight at once.
    p = rewrite_expr(p, load.find("X[_]").idx()[1], f"min({load.name()}, N - 1)")
    p = remove_guard(p, load.body()[0])
    # Outside the guard, the exponentials need no branch, and the compiler reuses them for Y.
    add = passes[1].find("total += _")
    p = bind_expr(p, [p.forward(add).rhs()], "power")
    p = lift_alloc(p, p.forward(add).prev(2))
    p = fission(p, add.before())
    p = remove_guard(p, p.forward(add).parent().prev())
    p = share_passes(coarsen(simplify(p), load, threads), passes, threads)
    return set_memory(divide_dim(p, row, 0, threads), row, Registers)


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one picks a kernel and launches it."""
    p = tile_to_grid(algorithm, "i", [1])
    p = specialize(p, p.body(), [f"N <= {length}" for length in THREADS])
    *short, longer = p.find_loop("i", many=True)
    for rows, (length, count) in zip(short, THREADS.items(), strict=True):
        p = row_in_registers(p, rows, length, count)
    # A longer row is read three times, the last two mostly from the cache.
    p = share_passes(p, longer.find("for j in _: _", many=True), THREADS_FOR_LONGER)
    p = insert_barriers(simplify(p))
    # A row that fills its registers exactly gets a kernel with no test at all.
    for rows, length in zip(short, THREADS, strict=True):
        p = split_edges(p, rows, f"N == {length}")
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
