"""A short schedule to try the command line on: `loopwright trace gemm.py -o gemm.html --time`."""

from __future__ import annotations

from loopwright import proc
from loopwright.memories import DRAM_STACK
from loopwright.platforms import native
from loopwright.stdlib import (
    auto_stage_mem,
    divide_loop,
    reorder_loops,
    set_memory,
    simplify,
    unroll_loop,
    vectorize,
)
from loopwright.syntax import f32, seq, size

M = N = K = size  # for linters, which look up the names in annotations


@proc
def gemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    assert M % 4 == 0 and N % 16 == 0
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


p = divide_loop(gemm, "i", 4, ["io", "ii"], perfect=True)
p = divide_loop(p, "j", 16, ["jo", "ji"], perfect=True)
p = reorder_loops(p, "ii jo")
p = reorder_loops(p, "ji k")
p = reorder_loops(p, "ii k")
# Keep a 4 by 16 tile of C close, and stream A and B past it.
p = auto_stage_mem(p, p.find_loop("k"), "C", "tile")
p = set_memory(simplify(p), "tile", DRAM_STACK)
p = vectorize(p, p.find_loop("ji"), native())
p = unroll_loop(p, "ii")
