"""One kernel from the builder, on every target that can run it."""

import importlib.util

import numpy as np
import pytest

from loopwright import build, interpret
from loopwright.builder import Builder, cos, sin
from loopwright.platforms import cuda
from support.installed import needs

NEEDS_WGPU = pytest.mark.skipif(not importlib.util.find_spec("wgpu"), reason="wgpu not installed")
TARGETS = [
    "c",
    pytest.param("cuda-emulator", marks=needs("g++")),
    pytest.param("vulkan", marks=[pytest.mark.slow, NEEDS_WGPU]),
    pytest.param("auto", marks=pytest.mark.slow),
]


def elementwise(function):
    b = Builder("elementwise")
    n = b.size("n")
    x, y = (b.buffer(name, "f32", [n], "global") for name in "xy")
    with b.blocks((n + 63) // 64) as block, b.threads(64) as thread:
        i = 64 * block + thread
        with b.if_(i < n):
            y[i] = function(x[i])
    return b.finish()


@pytest.mark.parametrize("target", TARGETS)
def test_sine_plus_cosine(target):
    x, y = np.linspace(-3, 3, 150, dtype=np.float32), np.zeros(150, np.float32)
    build(elementwise(lambda x: sin(x) + cos(x)), target)(x, y)
    np.testing.assert_allclose(y, np.sin(x) + np.cos(x), atol=1e-3 if target != "c" else 1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_square_plus_itself(target):
    y = np.zeros(4, np.float32)
    kernel = build(elementwise(lambda x: x * x + x), target)
    kernel(np.float32([1, 2, 3, 4]), y)
    assert kernel.target in (("cuda", "vulkan", "c") if target == "auto" else [target])
    assert y.tolist() == [2, 6, 12, 20]


def tensor_core_matmul():
    b = Builder("matmul")
    m, n, k = map(b.size, "mnk")
    A = b.buffer("A", "f16", [16 * m, 8 * k], "global")
    B = b.buffer("B", "f16", [8 * k, 8 * n], "global")
    C = b.buffer("C", "f32", [16 * m, 8 * n], "global")
    with b.blocks(m) as i, b.blocks(n) as j, b.warps(1):
        rows, columns = slice(16 * i, 16 * i + 16), slice(8 * j, 8 * j + 8)
        total = b.alloc("total", "f32", [16, 8], cuda.MmaC)
        total[:] = 0.0
        with b.seq(k) as step:
            depth = slice(8 * step, 8 * step + 8)
            left = b.load(A[rows, depth], "left", cuda.MmaA)
            right = b.load(B[depth, columns], "right", cuda.MmaB)
            b.call(cuda.mma("m16n8k8"), total, left, right)
        C[rows, columns] = total
    return b.finish()


@pytest.mark.parametrize("target", ["interpreter", *TARGETS[:2]])
def test_matmul_on_m16n8k8(target):
    p, rng = tensor_core_matmul(), np.random.default_rng(0)
    A, B = (rng.integers(-4, 5, shape).astype(np.float16) for shape in ((32, 24), (24, 16)))
    C = np.full((32, 16), np.nan, np.float32)
    interpret(p, A, B, C) if target == "interpreter" else build(p, target)(A, B, C)
    np.testing.assert_array_equal(C, A.astype(np.float32) @ B.astype(np.float32))
    assert "mma.sync.aligned.m16n8k8" in p.c_code_str()


@pytest.mark.parametrize("target", TARGETS[:3])
def test_shared_memory_registers_and_a_barrier(target):
    b = Builder("reverse")
    n = b.size("n")
    x = b.buffer("x", "f32", [n, 64], "global")
    with b.blocks(n) as row:
        tile = b.alloc("tile", "f32", [64], "shared")
        with b.threads(16) as t:
            four = b.load(x[row, 4 * t : 4 * t + 4], "four", "register")
            tile[4 * t : 4 * t + 4] = four * 2.0
        b.barrier()
        with b.threads(64) as t:
            x[row, t] = tile[63 - t]
    data = np.arange(192, dtype=np.float32).reshape(3, 64)
    expected = 2 * data[:, ::-1]
    build(b.finish(), target)(data)
    np.testing.assert_array_equal(data, expected)
