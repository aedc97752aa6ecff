from __future__ import annotations

import functools

import numpy as np
import pytest

from apps import gemmini_conv, gemmini_matmul
from loopwright import build, ir
from loopwright.platforms.gemmini.model import INCLUDE_DIRECTORY
from support.c_programs import compile_c
from support.installed import require

APPS = {"matmul": gemmini_matmul, "conv": gemmini_conv}
rng = np.random.default_rng(0)


@functools.cache
def scheduled(name):
    return APPS[name].schedule()


@functools.cache
def on_model(name):
    return build(scheduled(name), "gemmini-model")


def int8(*shape):
    return rng.integers(-128, 128, shape, np.int8)


def quantized(sums, scale, act):
    rounded = np.rint(sums.astype(np.float32) * np.float32(scale))
    return np.clip(rounded, 0 if act else -128, 127).astype(np.int8)


@pytest.mark.parametrize("name", ["matmul", pytest.param("conv", marks=pytest.mark.slow)])
def test_the_schedule(name, golden):
    p = scheduled(name)
    assert p.derives_from(APPS[name].algorithm) and not p.unsafe_steps()
    loops = [s for s in p.node().body if isinstance(s, ir.For)]
    inside = [s.callee.name for s in ir.walk(loops) if isinstance(s, ir.Call)]
    assert inside and all(name.startswith("do_") for name in inside)
    golden(p)
    golden(p.c_code_str(), ".c")


@pytest.mark.parametrize("m, n, k", [(1, 1, 1), (16, 16, 16), (129, 33, 47), (40, 261, 17)])
@pytest.mark.parametrize("scale, act", [(0.5, False), (0.002, True)])
def test_matmul(m, n, k, scale, act):
    a, b, c = int8(m, k), int8(k, n) // (64 if scale == 0.5 else 1), int8(m, n)
    on_model("matmul")(scale, act, a, b, c)
    np.testing.assert_array_equal(c, quantized(a.astype(np.int32) @ b, scale, act))
    assert on_model("matmul").counts().configs == 5


def test_matmul_loads_no_more_than_its_accumulator_allows():
    m, n, k = 256, 384, 64
    on_model("matmul")(1.0, False, int8(m, k), int8(k, n), int8(m, n))
    counts = on_model("matmul").counts()
    assert counts.elements_loaded == 2 * m * n * k // 128
    assert (counts.bytes_stored, counts.fences) == (m * n, 1)


def convolved(inp, weights, bias):
    patches = np.lib.stride_tricks.sliding_window_view(inp, weights.shape[:2], axis=(1, 2))
    return np.einsum("nyxcij,ijco->nyxo", patches.astype(np.int32), weights.astype(np.int32)) + bias


@pytest.mark.slow
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1, 1, 1, 1), (2, 9, 18, 35, 20, 3, 3), (1, 3, 5, 3, 131, 2, 5)]
)
@pytest.mark.parametrize("act", [False, True])
def test_conv(sizes, act):
    n, h, w, ic, oc, kh, kw = sizes
    inp, weights, out = int8(n, h + kh - 1, w + kw - 1, ic), int8(kh, kw, ic, oc), int8(n, h, w, oc)
    bias = rng.integers(-50_000, 50_000, oc, np.int32)
    on_model("conv")(0.001, act, inp, weights, bias, out)
    np.testing.assert_array_equal(out, quantized(convolved(inp, weights, bias), 0.001, act))
    assert on_model("conv").counts().configs == 5


def test_the_algorithm_runs_on_the_host():
    a, b, c = int8(9, 7), int8(7, 5), int8(9, 5)
    build(gemmini_matmul.algorithm)(0.01, True, a, b, c)
    np.testing.assert_array_equal(c, quantized(a.astype(np.int32) @ b, 0.01, True))


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_c_compiles_without_a_warning(compiler, tmp_path):
    scheduled("matmul").compile_c(tmp_path, "matmul")
    flags = ["-std=c11", f"-I{INCLUDE_DIRECTORY}", "-c", "matmul.c"]
    compile_c(tmp_path, *flags, compiler=require(compiler))
