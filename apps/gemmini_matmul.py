"""An int8 layer on Gemmini: `C = relu(round(scale * A @ B))`, saturated, with ReLU if `act`."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.externs import relu
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.platforms import gemmini
from loopwright.platforms.gemmini import acc_scale, clamp, hoist_configs
from loopwright.primitives import replace_once
from loopwright.stdlib.accelerators import (
    divide_into_tiles,
    double_buffer,
    expand_to_tiles,
    hoist_loop,
    order_loops,
    stage_tiles,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

TILE = 16
BLOCK = 8  # 8 by 8 tiles of sums fill the accumulator, and a square needs the fewest loads


@proc
@no_type_check
def gemmini_matmul(
    M: size, N: size, K: size, scale: f32, act: bool, A: i8[M, K], B: i8[K, N], C: i8[M, N]
):
    for i in seq(0, M):
        for j in seq(0, N):
            sums: i32
            sums = 0
            for k in seq(0, K):
                a: i32
                b: i32
                a = A[i, k]
                b = B[k, j]
                sums += a * b
            total: i32
            total = sums
            scaled: f32
            acc_scale(total, scaled, scale)
            result: i8
            clamp(scaled, result)
            if act == True:  # noqa: E712
                result = relu(result)
            C[i, j] = result


algorithm = gemmini_matmul


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one drives Gemmini."""
    p = divide_into_tiles(algorithm, "i", TILE, BLOCK)
    p = divide_into_tiles(p, "j", TILE, BLOCK)
    p = divide_into_tiles(p, "k", TILE)
    p = order_loops(p, "i_block j_block i_tile j_tile i j")

    # A block of sums stays in the accumulator while a strip of A and one of B pass through.
    p = expand_to_tiles(p, "sums", GEMM_ACCUM, over="i_tile j_tile i j")
    p = hoist_loop(p, "k_tile", out_of="i_tile")
    step = p.find_loop("k").body()
    p = stage_tiles(p, step, "A", "A_tiles", GEMM_SCRATCH, over="i_tile i k")
    p = stage_tiles(p, step, "B", "B_tiles", GEMM_SCRATCH, over="j_tile k j", out_of="i_tile")

    # A and B have different strides, so each gets a load unit of its own.
    p = replace_once(p, [gemmini.zero_acc_i32, gemmini.ld_i8_id1, gemmini.ld_i8_id2])
    p = replace_once(p, [gemmini.matmul_acc_i8, gemmini.st_acc_i8])
    return double_buffer(hoist_configs(p), "k_tile")


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
