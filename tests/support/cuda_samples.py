"""Hand-written kernels that between them use each part of CUDA emission."""

from __future__ import annotations

from loopwright import config, proc
from loopwright.externs import relu, sigmoid
from loopwright.platforms import cuda
from loopwright.platforms.cuda import (
    DynamicSwizzledShared,
    Global,
    MmaA,
    MmaB,
    MmaC,
    Registers,
    Shared,
    WmmaA,
    WmmaBColumnMajor,
    WmmaC,
    barrier,
    cp_async_commit,
    cp_async_wait,
)

Padded = cuda.shared(padding=1)
fetch, mma, zero = cuda.cp_async("f16"), cuda.mma(), cuda.zero_fragment()
load_a, load_b = cuda.ldmatrix("a"), cuda.ldmatrix("b", pair=True)
store = cuda.store_fragment(mask="rows")
wmma, wmma_zero, wmma_store = cuda.wmma(), cuda.wmma_fill(), cuda.wmma_store()
wmma_a, wmma_b = cuda.wmma_load("a"), cuda.wmma_load("b", layout="col")
warp_sum, atomic_add = cuda.warp_reduce("sum"), cuda.atomic_add(scalar_dst=True)
copy4 = cuda.vector_copy("f32")


@proc
def gemm(M: size, N: size, K: size, A: f16[M, K] @ Global, B: f16[K, N] @ Global,
         C: f32[M, N] @ Global):  # fmt: skip
    assert N % 64 == 0 and K % 32 == 0
    for bm in blocks(0, (M + 63) / 64):
        for bn in blocks(0, N / 64):
            As: f16[64, 32] @ DynamicSwizzledShared
            Bs: f16[32, 64] @ DynamicSwizzledShared
            acc: f32[4, 8, 16, 8] @ MmaC
            for w in warps(0, 4):
                for j in seq(0, 8):
                    zero(acc[w, j, :, :])
            for ko in seq(0, K / 32):
                for r in seq(0, 2):
                    for t in threads(0, 128):
                        if 64 * bm + 32 * r + t / 4 < M:
                            fetch(
                                As[32 * r + t / 4, t % 4 * 8 : t % 4 * 8 + 8],
                                A[64 * bm + 32 * r + t / 4,
                                  32 * ko + t % 4 * 8 : 32 * ko + t % 4 * 8 + 8],
                            )  # fmt: skip
                        fetch(
                            Bs[16 * r + t / 8, t % 8 * 8 : t % 8 * 8 + 8],
                            B[32 * ko + 16 * r + t / 8,
                              64 * bn + t % 8 * 8 : 64 * bn + t % 8 * 8 + 8],
                        )  # fmt: skip
                cp_async_commit()
                cp_async_wait(0)
                barrier()
                for w in warps(0, 4):
                    for k in seq(0, 2):
                        a: f16[16, 16] @ MmaA
                        b: f16[8, 16, 8] @ MmaB
                        load_a(a, As[16 * w : 16 * w + 16, 16 * k : 16 * k + 16])
                        for j in seq(0, 4):
                            load_b(
                                b[2 * j : 2 * j + 2, :, :],
                                Bs[16 * k : 16 * k + 16, 16 * j : 16 * j + 16],
                            )
                        for j in seq(0, 8):
                            mma(acc[w, j, :, :], a, b[j, :, :])
                barrier()
            for w in warps(0, 4):
                for j in seq(0, 8):
                    store(
                        C[64 * bm + 16 * w : 64 * bm + 16 * w + 16,
                          64 * bn + 8 * j : 64 * bn + 8 * j + 8],
                        acc[w, j, :, :],
                        M - 64 * bm - 16 * w,
                    )  # fmt: skip


@proc
def gemm_nt(n: size, A: f16[16 * n, 16] @ Global, B: f16[16, 16] @ Global,
            C: f32[16 * n, 16] @ Global):  # fmt: skip
    for i in blocks(0, n):
        for w in warps(0, 1):
            a: f16[16, 16] @ WmmaA
            b: f16[16, 16] @ WmmaBColumnMajor
            c: f32[16, 16] @ WmmaC
            wmma_zero(c)
            wmma_a(a, A[16 * i : 16 * i + 16, :])
            wmma_b(b, B)
            wmma(c, a, b)
            wmma_store(C[16 * i : 16 * i + 16, :], c)


@proc
def transpose(n: size, x: [f32][32 * n, 32] @ Global, y: f32[32, 32 * n] @ Global):
    for b in blocks(0, n):
        tile: f32[32, 32] @ Padded
        for i in threads(0, 32):
            for j in threads(0, 32):
                tile[i, j] = x[32 * b + i, j]
        barrier()
        for i in threads(0, 32):
            for j in threads(0, 32):
                y[i, 32 * b + j] = tile[j, i]


@proc
def normalise(n: size, scale: f32, x: f32[n, 128] @ Global):
    """Divide by the sum of all, in three launches."""
    total: f32 @ Global
    for b in blocks(0, 1):
        total = 0.0
    for row in blocks(0, n):
        for w in warps(0, 1):
            part: f32[32] @ Registers
            for lane in threads(0, 32):
                four: f32[4]
                copy4(four, x[row, 4 * lane : 4 * lane + 4])
                part[lane] = 0.0
                for i in seq(0, 4):
                    part[lane] += four[i]
            whole: f32
            whole = 0.0
            warp_sum(whole, part)
            atomic_add(total, whole)
    for row in blocks(0, n):
        for t in threads(0, 128):
            x[row, t] = scale * x[row, t] / total


@proc
def arithmetic(stream: size, h: f16[stream] @ Global, g: bf16[stream] @ Global,
               max: i32[stream] @ Global, float4: ui8[stream] @ Global):  # fmt: skip
    for b in blocks(0, (stream + 63) / 64):
        flag: bool @ Shared
        unused: f32[4]
        flag = b > 0
        barrier()
        for t in threads(0, 64):
            if 64 * b + t < stream:
                i = max[64 * b + t : 64 * b + t + 1]
                v: f32
                v = sigmoid(f32(h[64 * b + t])) + relu(f32(g[64 * b + t]))
                h[64 * b + t] = min(h[64 * b + t] * 0.5, f16(v))
                g[64 * b + t] += select(flag, g[64 * b + t], bf16(1.0))
                if float4[64 * b + t] >= 0:
                    i[0] = i[0] / i32(4.0 * v) + (bitcast(v, i32) >> 31)


@config
class Calls:
    count: index


@proc
def on_host(n: size, x: f32[n], y: bf16[n]):
    copy: f32[n]
    small: f32[32]
    for i in par(0, n):
        copy[i] = relu(x[i])
    for i in seq(0, n):
        small[0] = copy[n - 1 - i]
        y[i] = small[0]


@proc
def steps(n: size, rounds: index, note: f32[n], last: bf16[n], x: f32[n, 128] @ Global):
    assert 0 <= rounds and rounds <= n + 1
    Calls.count = rounds
    spare: f32[n, 128] @ Global
    on_host(n, note, last)
    for r in seq(0, Calls.count):
        for i in blocks(0, n - r):
            for t in threads(0, 128):
                spare[i, t] = x[i, 127 - t]
        for i in blocks(0, n - r):
            for t in threads(0, 128):
                x[i, t] += spare[i, t]


SAMPLES = [gemm, gemm_nt, transpose, normalise, arithmetic, on_host, steps]
