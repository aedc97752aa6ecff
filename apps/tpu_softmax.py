"""Softmax of each row on a TPU's vector unit. A step of the grid holds some whole rows in VMEM.

Subtracting the row's maximum keeps large entries from overflowing, and an entry of -inf gets 0.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import ForCursor
from loopwright.primitives import specialize
from loopwright.stdlib.tpu import distribute, stage_block, tile_to_grid

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

# For rows of up to each length, how many make a block: 2 MiB of them.
ROWS = {2048: 256, 16384: 32}
ROWS_FOR_LONGER = 8


@proc
@no_type_check
def softmax(M: size, N: size, X: f32[M, N], Y: f32[M, N]):
    for i in seq(0, M):
        top: f32
        top = -inf
        for j in seq(0, N):
            top = max(top, X[i, j])
        power: f32[N]
        total: f32
        total = 0.0
        for j in seq(0, N):
            power[j] = exp(X[i, j] - top)
            total += power[j]
        scale: f32
        scale = 1.0 / total
        for j in seq(0, N):
            Y[i, j] = power[j] * scale


algorithm = softmax


def in_blocks(p: Procedure, rows: ForCursor, count: int) -> Procedure:
    p = tile_to_grid(p, rows, [count])
    block = p.forward(rows).find("for i in _: _")
    p = stage_block(p, block, "X", "x")
    return distribute(p, block)


def schedule(threads: int = 1) -> Procedure:
    """For any size whose 8 rows fit in VMEM. `threads` counts the host's, which needs one."""
    p = specialize(algorithm, algorithm.body(), [f"N <= {length}" for length in ROWS])
    counts = [*ROWS.values(), ROWS_FOR_LONGER]
    for rows, count in zip(p.find_loop("i", many=True), counts, strict=True):
        p = in_blocks(p, rows, count)
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
