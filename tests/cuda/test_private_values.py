"""What only one thread or the host holds, run under the emulator."""

from __future__ import annotations

import numpy as np

from loopwright import build, proc
from loopwright.platforms import cuda
from loopwright.platforms.cuda import Global, Registers
from support.installed import needs

pytestmark = needs("g++")

warp_sum = cuda.warp_reduce("sum", "f32")


@proc
def scaled_sum(a: f32, x: f32[32] @ Global, y: f32[33] @ Global):
    scale: f32
    scale = a + 1.0
    for b in blocks(0, 1):
        for w in warps(0, 1):
            lanes: f32[32] @ Registers
            pair: f32[32, 2] @ Registers
            total: f32 @ Registers
            total = 0.0
            for t in threads(0, 32):
                for j in seq(0, 32):
                    if j == t:
                        lanes[j] = x[t] * scale
                pair[t, 0] = 1.0
                pair[t, 1] = 1.0
                pair[t, t % 2] = 5.0
                y[t] = pair[t, 0]
            warp_sum(total, lanes[0:32])
            y[32] = total


def test_lanes_rows_and_a_host_scalar_reach_the_right_threads():
    x, y = np.arange(32, dtype=np.float32), np.zeros(33, np.float32)
    build(scaled_sum, "cuda-emulator")(2.0, x, y)
    assert y.tolist() == [5.0, 1.0] * 16 + [3 * x.sum()]
