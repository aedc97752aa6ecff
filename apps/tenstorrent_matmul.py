"""A matrix product on Tenstorrent, `C = A @ B`, from bf16 into f32."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms.tenstorrent import CircularBuffer, Dst, to_cores
from loopwright.stdlib.accelerators import (
    divide_into_tiles,
    expand_to_tiles,
    hoist_loop,
    order_loops,
    stage_tiles,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

TILE = 32
BLOCK = 2  # 2 by 2 tiles of f32 fill Dst, and a square needs the fewest loads
DEPTH = 4  # tiles along K in one push, which share its barrier


@proc
@no_type_check
def tenstorrent_matmul(M: size, N: size, K: size, A: bf16[M, K], B: bf16[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            sums: f32
            sums = 0.0
            for k in seq(0, K):
                sums += f32(A[i, k]) * f32(B[k, j])
            C[i, j] = sums


algorithm = tenstorrent_matmul


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one launches the program."""
    p = divide_into_tiles(algorithm, "i", TILE, BLOCK)
    p = divide_into_tiles(p, "j", TILE, BLOCK)
    p = divide_into_tiles(p, "k", TILE, DEPTH)
    p = order_loops(p, "i_block j_block i_tile j_tile i j")

    # A block of sums stays in Dst while the reader streams a strip of A and one of B past it.
    block, product, store = "i_tile j_tile i j", p.find("sums += _"), p.find("C = _")
    p = expand_to_tiles(p, "sums", Dst, over=block)
    p = hoist_loop(p, "k_block", out_of="i_tile")
    p = order_loops(p, "k_tile i_tile j_tile i j k", around=product)
    p = stage_tiles(p, product, "A", "A_tiles", CircularBuffer, over="i_tile k_tile i k")
    p = stage_tiles(p, product, "B", "B_tiles", CircularBuffer, over="k_tile j_tile k j")
    p = stage_tiles(p, store, "C", "C_tiles", CircularBuffer, over=block)

    # The strip of A does not depend on `j_block`, nor B's on `i_block`, so both are multicast.
    return to_cores(p, "i_block j_block")


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
