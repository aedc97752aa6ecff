"""The CUDA platform's names, and that `replace` finds its instructions in plain code."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentValueError, interpret, parse_proc
from loopwright.platforms import cuda
from loopwright.stdlib.scheduling import divide_loop, replace, simplify, stage_mem


def test_names(golden):
    needs = (f"{i.name()} {i.node().instr.features[0]}" for i in cuda.instructions())
    golden("\n".join([*sorted(cuda.__all__), "", *needs]))


def test_families_give_one_object_for_one_meaning():
    assert cuda.mma("m16n8k16", "f16") is cuda.mma()
    assert cuda.zero_fragment("c", "m16n8k8", "bf16") is cuda.zero_fragment()
    assert cuda.shared() is cuda.Shared and cuda.shared(swizzled=True) is cuda.SwizzledShared


def test_tf32_declares_its_error():
    assert "2**-10" in cuda.mma("m16n8k8", "tf32").node().doc


@pytest.mark.parametrize(
    "make",
    [
        lambda: cuda.mma("m8n8k16", "f16"),
        lambda: cuda.mma(type="f64"),
        lambda: cuda.ldmatrix("c"),
        lambda: cuda.ldmatrix("a", pair=True),
        lambda: cuda.ldmatrix("b", "m8n8k16", "i8", "row"),
        lambda: cuda.load_fragment("a", layout="diagonal"),
        lambda: cuda.load_fragment("a", zero_fill=True),
        lambda: cuda.store_fragment(mask=[]),
        lambda: cuda.cp_async("f16", 32),
        lambda: cuda.vector_copy("f64", 4),
        lambda: cuda.shuffle_xor(32),
        lambda: cuda.warp_reduce("product"),
        lambda: cuda.shared(padding=-1),
        lambda: cuda.shared(padding=8, swizzled=True),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(ArgumentValueError):
        make()


@pytest.mark.parametrize("mask", range(1, 32))
def test_shuffle_xor_means_xor(mask):
    src, dst = np.arange(32, dtype=np.float32), np.zeros(32, np.float32)
    interpret(cuda.shuffle_xor(mask), dst, src)
    assert dst.tolist() == [lane ^ mask for lane in range(32)]


def test_replace_finds_a_product_and_a_masked_store():
    p = parse_proc("""
    def f(M: size, N: size, A: f16[16, 16], B: f16[16, 8], C: f32[M, N]):
        for r in seq(0, (M + 15) / 16):
            acc: f32[16, 8]
            for i in seq(0, 16):
                for j in seq(0, 8):
                    acc[i, j] = 0.0
            for m in seq(0, 16):
                for n in seq(0, 8):
                    for k in seq(0, 16):
                        acc[m, n] += f32(A[m, k]) * f32(B[k, n])
            for u in seq(0, 16):
                for v in seq(0, 8):
                    if 16 * r + u < M and v < N:
                        C[16 * r + u, v] = acc[u, v]
    """)
    p = stage_mem(p, "for m in _: _", "A[0:16, 0:16]", "a")
    steps = {
        "i": cuda.zero_fragment(),
        "i0": cuda.load_fragment("a"),
        "m": cuda.mma(),
        "u": cuda.store_fragment(mask="both"),
    }
    for loop, instr in steps.items():
        p = replace(p, f"for {loop} in _: _", instr)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(16, 16), (16, 8)])
    c = np.zeros((19, 5), np.float32)
    interpret(p, 19, 5, a, b, c)
    assert np.array_equal(c, np.tile(a @ b, (2, 1))[:19, :5])


@pytest.mark.parametrize(
    ("layout", "source"), [("row", "S[i, 8 * t + j]"), ("col", "S[8 * t + i, j]")]
)
def test_replace_finds_a_pair_of_fragments(layout, source):
    rows, columns, target = (16, 8, "i, j") if layout == "row" else (8, 16, "j, i")
    p = parse_proc(f"""
    def f(S: f16[64, 64], b: f16[8, 16, 8]):
        for t in seq(0, 8):
            for i in seq(0, {rows}):
                for j in seq(0, {columns}):
                    b[t, {target}] = {source}
    """)
    p = simplify(divide_loop(p, "t", 2, ["to", "ti"], perfect=True))
    p = replace(p, "for ti in _: _", cuda.ldmatrix("b", layout=layout, pair=True))
    s, b = np.arange(4096).reshape(64, 64).astype(np.float16), np.zeros((8, 16, 8), np.float16)
    interpret(p, s, b)
    assert np.array_equal(np.hstack(list(b)), (s if layout == "row" else s.T)[:16])
