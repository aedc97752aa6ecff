"""`C = A @ B` on a TPU's matrix unit, from bf16 into f32, for sizes that are multiples of 128."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import ForCursor
from loopwright.platforms import tpu
from loopwright.primitives import (
    divide_loop,
    fission,
    fuse,
    lift_scope,
    merge_writes,
    replace,
    specialize,
)
from loopwright.stdlib.tpu import stage_block, tile_to_grid

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

# The largest of these that divides the sizes is a block's side. Twice the side halves the loads.
SIDES = (512, 256, 128)


@proc
@no_type_check
def matmul(M: size, N: size, K: size, A: bf16[M, K], B: bf16[K, N], C: f32[M, N]):
    assert M % 128 == 0 and N % 128 == 0 and K % 128 == 0
    for i in seq(0, M):
        for j in seq(0, N):
            C[i, j] = 0.0
            for k in seq(0, K):
                C[i, j] += f32(A[i, k]) * f32(B[k, j])


algorithm = matmul


def in_blocks(p: Procedure, rows: ForCursor, side: int) -> Procedure:
    """A step of the grid multiplies two blocks, into a sum that stays in VMEM along `k`."""
    clear, depth = rows.find("C[_] = _"), rows.find("for k in _: _")
    p = tile_to_grid(p, rows, (side, side))
    p = stage_block(p, p.forward(clear).parent().parent(), "C", "total")
    p = fission(p, clear.after(), n_lifts=2)
    # The sum is cleared as soon as it is loaded, so the load can go.
    load = p.forward(clear).parent().parent().prev()
    for loop in (load, load.body()[0]):
        p = fuse(p, loop, p.forward(loop).next())
    p = merge_writes(p, p.forward(clear).expand(1, 0))
    p = replace(p, load, tpu.zero("f32"))

    p = divide_loop(p, depth, side, ["k_block", "k"], perfect=True)
    p = lift_scope(lift_scope(p, depth), depth)
    product = p.forward(depth).body()[0]
    p = stage_block(p, product, "A", "a")
    p = stage_block(p, product, "B", "b")
    return replace(p, product, tpu.matmul("bf16"))


def schedule(threads: int = 1) -> Procedure:
    """`threads` counts the host's, of which one starts the kernel."""
    divides = [" and ".join(f"{size} % {side} == 0" for size in "MNK") for side in SIDES[:-1]]
    p = specialize(algorithm, algorithm.body(), divides)
    for rows, side in zip(p.find_loop("i", many=True), SIDES, strict=True):
        p = in_blocks(p, rows, side)
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
