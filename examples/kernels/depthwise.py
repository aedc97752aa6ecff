"""A 3 by 3 depthwise convolution, with channels innermost."""

from __future__ import annotations

from tiling import vectorized

from loopwright import proc
from loopwright.stdlib import parallelize, unroll_loop
from loopwright.syntax import f32, seq, size

H = W = C = size  # for linters, which look up the names in annotations


@proc
def depthwise(H: size, W: size, C: size, x: f32[H + 2, W + 2, C], w: f32[3, 3, C], y: f32[H, W, C]):
    for i in seq(0, H):
        for j in seq(0, W):
            for c in seq(0, C):
                total: f32
                total = 0.0
                for di in seq(0, 3):
                    for dj in seq(0, 3):
                        total += x[i + di, j + dj, c] * w[di, dj, c]
                y[i, j, c] = total


fast = unroll_loop(unroll_loop(depthwise, "dj"), "di")
fast = parallelize(vectorized(fast, "c"), "i")
