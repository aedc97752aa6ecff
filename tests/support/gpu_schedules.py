"""Kernels scheduled by `loopwright.stdlib.gpu`, each with a check of a run against numpy."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from apps import cuda_hgemm, gpu_sgemm, gpu_softmax, gpu_transpose
from loopwright import Procedure, parse_proc, proc
from loopwright.platforms import cuda
from loopwright.primitives import *
from loopwright.stdlib.gpu import *

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "i8": np.int8}
# The shape, or None for WMMA, and the type of the operands.
PRODUCTS = [
    *((shape, type) for shape in ("m16n8k8", "m16n8k16", None) for type in ("f16", "bf16")),
    ("m16n8k4", "tf32"),
    ("m16n8k8", "tf32"),
    ("m8n8k16", "i8"),
]
LAYOUTS = [(a, b) for a in ("row", "col") for b in ("row", "col")]


class Case(NamedTuple):
    algorithm: Procedure
    schedule: Callable[[Procedure], Procedure]
    check: Callable  # takes what runs the kernel, then the sizes
    sizes: list[tuple[int, ...]]

    @functools.cache  # noqa: B019
    def scheduled(self):
        return self.schedule(self.algorithm)

    def __hash__(self):
        return id(self)


def integers(*shape, dtype=np.float32):
    """Small enough that products and their sums are exact in every type."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def check_product(run, m, n, k, *, dtype=np.float16, layouts=("row", "row"), adds=False):
    a, b = integers(m, k, dtype=dtype), integers(k, n, dtype=dtype)[::-1]
    c = integers(m, n, dtype=np.int32 if dtype is np.int8 else np.float32)
    expected = a.astype(np.float64) @ b.astype(np.float64) + adds * c
    stored = (x if way == "row" else x.T for x, way in zip((a, b), layouts, strict=True))
    run(m, n, k, *map(np.ascontiguousarray, stored), c)
    np.testing.assert_array_equal(c, expected)


check_sgemm = functools.partial(check_product, dtype=np.float32, adds=True)


def check_transpose(run, m, n):
    x, y = np.arange(m * n, dtype=np.float32).reshape(m, n), np.zeros((n, m), np.float32)
    run(m, n, x, y)
    np.testing.assert_array_equal(y, x.T)


def check_softmax(run, m, n):
    x = np.random.default_rng(n).normal(size=(m, n)).astype(np.float32)
    x[0] += 1e4
    x[-1] -= 3e4
    x[:, 1::3] = -np.inf
    y, powers = np.zeros_like(x), np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    run(m, n, x, y)
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=2e-5, atol=0)


APPS = {
    "hgemm_simple": Case(
        cuda_hgemm.algorithm, lambda _: cuda_hgemm.schedule_simple(), check_product, [(32, 16, 32)]
    ),
    "hgemm_wmma": Case(
        cuda_hgemm.algorithm, lambda _: cuda_hgemm.schedule_wmma(), check_product, [(16, 48, 16)]
    ),
    "hgemm": Case(
        cuda_hgemm.algorithm, lambda _: cuda_hgemm.schedule(), check_product, [(3, 24, 8)]
    ),
    "sgemm": Case(gpu_sgemm.algorithm, lambda _: gpu_sgemm.schedule(), check_sgemm, [(5, 67, 3)]),
    "softmax": Case(
        gpu_softmax.algorithm,
        lambda _: gpu_softmax.schedule(),
        check_softmax,
        [(3, 1), (3, 37), (2, 128), (2, 129), (1, 1025), (1, 16385)],
    ),
    "transpose": Case(
        gpu_transpose.algorithm,
        lambda _: gpu_transpose.schedule(),
        check_transpose,
        [(1, 1), (65, 70)],
    ),
}


def matmul(type="f16", layouts=("row", "row"), start="0", finish="acc"):
    """`start` is the sum's first value, and `finish` what is stored of it."""
    operand, total = "f32" if type == "tf32" else type, "i32" if type == "i8" else "f32"
    (a_shape, a), (b_shape, b) = (
        (shape, at) if way == "row" else (shape[::-1], at[::-1])
        for way, shape, at in zip(layouts, ("MK", "KN"), ("ik", "kj"), strict=True)
    )
    a, b = f"A[{', '.join(a)}]", f"B[{', '.join(b)}]"
    product = f"{a} * {b}" if operand == total else f"{total}({a}) * {total}({b})"
    return parse_proc(f"""
def matmul(M: size, N: size, K: size, A: {operand}[{", ".join(a_shape)}],
           B: {operand}[{", ".join(b_shape)}], C: {total}[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            acc: {total}
            acc = {start}
            for k in seq(0, K):
                acc += {product}
            C[i, j] = {finish}
""")


def tiled(p, tile=(32, 32)):
    return hoist_loop(tile_to_grid(p, "i", tile), "k", out_of="i")


@functools.cache
def tensorized(shape, type, layouts, staged):
    """From global memory for whole steps of k, or through shared memory. M and N are ragged."""
    product = cuda.mma(shape, type) if shape else cuda.wmma(type)

    def schedule(p):
        p = tiled(p.add_assertion("K % 32 == 0"))
        if staged:
            p = divide_loop(p, "k", 32, ["k_tile", "k"], perfect=True)
            for name in "AB":
                p = stage_shared(p, p.find_loop("k"), name, f"{name}_tile", 64)
        elif not shape:
            p = p.add_assertion("M % 16 == 0 and N % 16 == 0")
        p = insert_barriers(tensorize(p, "acc", product, warps=(2, 1)))
        return rename(p, "_".join([shape or "wmma", type, *layouts, str(int(staged))]))

    check = functools.partial(check_product, dtype=DTYPES[type], layouts=layouts)
    return Case(
        matmul(type, layouts), schedule, check, [(19, 13, 32) if shape or staged else (48, 16, 32)]
    )


def pipelined(stages, copy):
    def schedule(p):
        p = coarsen(
            tile_to_grid(p.add_assertion("N % 4 == 0 and K % 4 == 0"), "i", (4, 8)), "i", (4, 4)
        )
        p = hoist_loop(divide_loop(p, "k", 8, ["k_tile", "k"]), "k_tile", out_of="i_thread")
        work = p.find_loop("k_tile").body()[0]
        for name in "AB":
            p = stage_shared(p, work, name, f"{name}_tile", 16, copy)
        return insert_barriers(pipeline(p, "k_tile", stages))

    return Case(gpu_sgemm.algorithm, schedule, check_sgemm, [(5, 12, k) for k in (4, 16, 44)])


def with_ends(start, finish, expected, product):
    def check(run, m, n, k):
        a, b, c = integers(m, k, dtype=np.float16), integers(k, n, dtype=np.float16), integers(m, n)
        wanted = expected(a.astype(np.float32) @ b.astype(np.float32), c)
        run(m, n, k, a, b, c)
        np.testing.assert_array_equal(c, wanted)

    def schedule(p):
        p = tiled(p.add_assertion("K % 16 == 0"), (16, 32))
        return insert_barriers(tensorize(p, "acc", product, warps=(1, 2)))

    return Case(matmul(start=start, finish=finish), schedule, check, [(17, 21, 16)])


def prefetched(depth):
    def schedule(p):
        p = divide_loop(tiled(p.add_assertion("K % 16 == 0"), (16, 8)), "k", depth, ["k_tile", "k"])
        work = p.find_loop("k")
        for name in "AB":
            p = stage_shared(p, work, name, f"{name}_tile", 32)
        loop = p.find_loop("k_tile")
        p = tensorize(peel_loop(drop_guards(p), loop, f"K / {depth}"), "acc", cuda.mma("m16n8k8"))
        return insert_barriers(prefetch_fragments(p, loop))

    return Case(matmul(), schedule, check_product, [(9, 7, k) for k in (16, 32, 80)])


def rows_reduced(op, schedule):
    step = "y[i] += x[i, j]" if op == "sum" else f"y[i] = {op}(y[i], x[i, j])"
    algorithm = parse_proc(f"""
def rows(m: size, n: size, x: f32[m, n], y: f32[m]):
    for i in seq(0, m):
        for j in seq(0, n):
            {step}
""")

    def check(run, m, n):
        x, y = integers(m, n) - 10, integers(m) - 12
        expected = getattr(np, op)(np.column_stack([x, y]), axis=1)
        run(m, n, x, y)
        np.testing.assert_array_equal(y, expected)

    return Case(algorithm, schedule, check, [(1, 1), (5, 77), (2, 300)])


def by_block(threads):
    return lambda p: insert_barriers(reduce_over_block(tile_to_grid(p, "i", [1]), "j", threads))


def by_warp(p):
    return reduce_over_warp(bind_loop(tile_to_grid(p, "i", [4]), "i", "warps"), "j")


@proc
def scale(l: size, m: size, n: size, a: f32, x: f32[l, m, n]):  # noqa: E741
    for h in seq(0, l):
        for i in seq(0, m):
            for j in seq(0, n):
                x[h, i, j] = a * x[h, i, j]


def check_scale(run, *sizes):
    x = integers(*sizes)
    expected = 3 * x
    run(*sizes, 3.0, x)
    np.testing.assert_array_equal(x, expected)


def scaled_in_shared(p):
    p = tile_to_grid(p, "h", (1, 5, 6))
    p = stage_shared(p, p.find_loop("i"), "x", "tile", 8, transpose=True, pad=2)
    return insert_barriers(cooperate(p, "i", 12))


@proc
def smooth(n: size, x: f32[n + 2], y: f32[n]):
    for i in seq(0, n):
        y[i] = x[i] + x[i + 1] + x[i + 2]


def check_smooth(run, n):
    x, y = integers(n + 2), integers(n)
    run(n, x, y)
    np.testing.assert_array_equal(y, np.convolve(x, np.ones(3), "valid"))


def with_halo(p):
    p = tile_to_grid(p, "i", [64])
    p = stage_shared(p, p.find_loop("i"), "x", "tile", 32)
    return insert_barriers(coarsen(p, "i", 32))


_SCALED = [(1, 1, 1), (2, 7, 13)]
_ENDS = {
    "added_to": ("C[i, j]", "acc", lambda ab, c: ab + c),
    "epilogue": ("0", "max(acc, 0.0) + C[i, j]", lambda ab, c: np.maximum(ab, 0) + c),
    "prologue": ("2.0 * C[i, j]", "acc", lambda ab, c: ab + 2 * c),
}
LIBRARY = {
    "grid_of_three": Case(
        scale,
        lambda p: coarsen(tile_to_grid(p, "h", (1, 4, 10)), "i", (2, 3), run=2),
        check_scale,
        _SCALED,
    ),
    "bands": Case(
        gpu_transpose.algorithm,
        lambda p: cooperate(tile_to_grid(p, "i", (2, 4), band=3), "i", 8),
        check_transpose,
        [(1, 1), (15, 9)],
    ),
    "loaded_and_stored": Case(scale, scaled_in_shared, check_scale, _SCALED),
    "halo": Case(smooth, with_halo, check_smooth, [(1,), (131,)]),
    "pipeline_2_elements": pipelined(2, None),
    "pipeline_3_vectors": pipelined(3, cuda.vector_copy("f32")),
    "pipeline_2_async": pipelined(2, cuda.cp_async("f32")),
    "pipeline_4_async": pipelined(4, cuda.cp_async("f32", 8)),
    "prefetched": prefetched(32),
    "block_sum": rows_reduced("sum", by_block(48)),
    "block_max": rows_reduced("max", by_block(256)),
    **{f"warp_{op}": rows_reduced(op, by_warp) for op in ("sum", "max", "min")},
    **{f"mma_{name}": with_ends(*ends, cuda.mma()) for name, ends in _ENDS.items()},
}
