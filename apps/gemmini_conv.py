"""An int8 convolution on Gemmini, channels last, with a bias, scaling and an optional ReLU."""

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
# The accumulator holds 8 rows of 16 pixels by 8 tiles of 16 channels.
ROWS, CHANNEL_TILES = 8, 8


@proc
@no_type_check
def gemmini_conv(
    N: size,
    H: size,
    W: size,
    IC: size,
    OC: size,
    KH: size,
    KW: size,
    scale: f32,
    act: bool,
    inp: i8[N, H + KH - 1, W + KW - 1, IC],
    weights: i8[KH, KW, IC, OC],
    bias: i32[OC],
    out: i8[N, H, W, OC],
):
    for n in seq(0, N):
        for y in seq(0, H):
            for x in seq(0, W):
                for o in seq(0, OC):
                    sums: i32
                    sums = bias[o]
                    for ky in seq(0, KH):
                        for kx in seq(0, KW):
                            for c in seq(0, IC):
                                a: i32
                                b: i32
                                a = inp[n, y + ky, x + kx, c]
                                b = weights[ky, kx, c, o]
                                sums += a * b
                    total: i32
                    total = sums
                    scaled: f32
                    acc_scale(total, scaled, scale)
                    result: i8
                    clamp(scaled, result)
                    if act == True:  # noqa: E712
                        result = relu(result)
                    out[n, y, x, o] = result


algorithm = gemmini_conv


def schedule(threads: int = 1) -> Procedure:
    """For any size. `threads` counts the host's, of which one drives Gemmini."""
    # For one tap of the filter, a run of pixels by the channels is a matrix product.
    p = divide_into_tiles(algorithm, "y", ROWS)
    p = divide_into_tiles(p, "x", TILE)
    p = divide_into_tiles(p, "o", TILE, CHANNEL_TILES)
    p = divide_into_tiles(p, "c", TILE)
    p = order_loops(p, "y_tile x_tile o_block y o_tile x o")

    p = expand_to_tiles(p, "sums", GEMM_ACCUM, over="y o_tile x o")
    p = hoist_loop(p, "ky", out_of="y")
    for loop in ("kx", "c_tile"):
        p = hoist_loop(p, loop, out_of="y #1")
    step = p.find_loop("c").body()
    p = stage_tiles(p, step, "inp", "pixels", GEMM_SCRATCH, over="y x c")
    p = stage_tiles(p, step, "weights", "taps", GEMM_SCRATCH, over="o_tile c o", out_of="y")

    # The three loads have different strides, so each gets a load unit of its own.
    p = replace_once(p, [gemmini.ld_acc_i32_bias, gemmini.ld_i8_id1, gemmini.ld_i8_id2])
    p = replace_once(p, [gemmini.matmul_acc_i8, gemmini.st_acc_i8])
    return double_buffer(hoist_configs(p), "c_tile")


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
