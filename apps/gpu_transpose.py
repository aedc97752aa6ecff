"""Transposition on a GPU, through shared memory, so that both reads and writes are coalesced."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.primitives import reorder_loops
from loopwright.stdlib.gpu import (
    cooperate,
    insert_barriers,
    split_edges,
    stage_shared,
    tile_to_grid,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

TILE = 64
THREADS = 256


@proc
@no_type_check
def transpose(M: size, N: size, X: f32[M, N], Y: f32[N, M]):
    for i in seq(0, M):
        for j in seq(0, N):
            Y[j, i] = X[i, j]


algorithm = transpose


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one launches the kernel."""
    p = tile_to_grid(algorithm, "i", (TILE, TILE))
    # A warp reads down a column of the tile. With rows of 65 words, that is a word from each bank.
    p = stage_shared(p, p.find_loop("i"), "X", "tile", THREADS, pad=1)
    p = reorder_loops(p, "i j")
    p = cooperate(p, "j", THREADS)
    # With no test between them, a thread's 16 loads are all in flight at once.
    whole = f"{TILE} * i_block + {TILE} <= M and {TILE} * j_block + {TILE} <= N"
    p = split_edges(p, p.find("tile: _").next().expand(0, 1), whole)
    return insert_barriers(p)


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
