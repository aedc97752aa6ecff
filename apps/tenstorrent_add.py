"""The sum of two bf16 matrices on Tenstorrent, `C = A + B`."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms.tenstorrent import CircularBuffer, Dst, to_cores
from loopwright.stdlib.accelerators import (
    divide_into_tiles,
    order_loops,
    stage_tiles,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

TILE = 32
BLOCK = 8  # the tiles of bf16 that Dst holds


@proc
@no_type_check
def tenstorrent_add(M: size, N: size, A: bf16[M, N], B: bf16[M, N], C: bf16[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            C[i, j] = A[i, j] + B[i, j]


algorithm = tenstorrent_add


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one launches the program."""
    p = divide_into_tiles(algorithm, "i", TILE)
    p = divide_into_tiles(p, "j", TILE, BLOCK)
    p = order_loops(p, "i_tile j_block j_tile i j")

    # A run of tiles goes from the reader to Dst, and from there through the packer to the writer.
    add, block = p.find("C = _"), "j_tile i j"
    p = stage_tiles(p, add, "A", "A_tiles", CircularBuffer, over=block)
    p = stage_tiles(p, add, "B", "B_tiles", CircularBuffer, over=block)
    p = stage_tiles(p, add, "C", "C_tiles", CircularBuffer, over=block)
    p = stage_tiles(p, add, "C_tiles", "sums", Dst, over=block)
    return to_cores(p, "i_tile j_block")


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
