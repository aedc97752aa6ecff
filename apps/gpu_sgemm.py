"""SGEMM, `C += A @ B`, on a GPU's ordinary cores: tiles in shared memory and in registers."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms.cuda import Registers
from loopwright.primitives import divide_loop, set_memory, stage_mem, use_fma
from loopwright.stdlib.gpu import (
    coarsen,
    drop_guards,
    hoist_loop,
    insert_barriers,
    peel_loop,
    pipeline,
    stage_shared,
    tile_to_grid,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

TILE, DEPTH = 128, 8
SIDE = 16  # a block is SIDE by SIDE threads, so each has 8 by 8 elements of C
RUN = 4  # in runs of 16 bytes, the most that one read of shared memory takes


@proc
@no_type_check
def sgemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


algorithm = sgemm


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one launches the kernel."""
    p = tile_to_grid(algorithm, "i", (TILE, TILE), band=8)

    # Each thread sums its elements of C in registers, as outer products: one for each k.
    p = stage_mem(p, p.find_loop("k"), "C", "acc", accum=True)
    p = coarsen(p, "i", (SIDE, SIDE), run=RUN)
    p = hoist_loop(set_memory(p, "acc", Registers), "k", out_of="i_step")
    p = hoist_loop(divide_loop(p, "k", DEPTH, ["k_tile", "k"]), "k_tile", out_of="i_thread")

    # A's tile is transposed, so that a thread's runs are contiguous in both. The padding keeps
    # the transposing stores in different banks.
    work = p.find_loop("k_tile").body()[0]
    p = stage_shared(p, work, "A", "A_tile", SIDE * SIDE, transpose=True, pad=RUN)
    p = stage_shared(p, work, "B", "B_tile", SIDE * SIDE)
    p = drop_guards(p)

    # The next tiles travel to registers during the arithmetic, and one barrier a step is enough.
    p = pipeline(p, "k_tile", stages=2)
    p = peel_loop(p, p.forward(work).parent(), f"max(K / {DEPTH} - 1, 0)")
    p = insert_barriers(p)
    for product in p.find_all("acc[_] += _"):
        p = use_fma(p, product)
    return p


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
