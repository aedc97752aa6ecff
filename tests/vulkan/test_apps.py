"""The GPU apps, with the schedules that CUDA runs."""

import functools
import json

import numpy as np
import pytest

from apps import gpu_sgemm, gpu_softmax, gpu_transpose
from loopwright.platforms import vulkan
from loopwright.targets import emit_files

pytestmark = pytest.mark.slow

APPS = {"sgemm": gpu_sgemm, "softmax": gpu_softmax, "transpose": gpu_transpose}


@functools.cache
def scheduled(name):
    return APPS[name].schedule()


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("name", APPS)
def test_emitted(name, golden):
    golden(vulkan.shaders(scheduled(name))[0].source, ".wgsl")


def test_files_say_how_to_dispatch():
    files = emit_files([scheduled("transpose")], "vulkan", "k")
    (kernel,) = json.loads(files["k.json"])["transpose"]["kernels"]
    assert f"fn {kernel['entry_point']}(" in files[kernel["file"]]
    assert (kernel["uniforms"], kernel["buffers"]) == (["M", "N"], ["X", "Y"])


def test_sgemm(on_vulkan):
    kernel = on_vulkan(scheduled("sgemm"))
    for m, n, k in [(1, 1, 1), (128, 128, 16), (130, 257, 37), (1100, 3, 8), (2, 5, 9000)]:
        a, b, c = normal(m, k), normal(k, n), normal(m, n)
        expected = c + a.astype(np.float64) @ b
        kernel(a, b, c)
        np.testing.assert_allclose(c, expected, rtol=1e-4, atol=2e-5 * k**0.5)


def test_softmax(on_vulkan):
    kernel = on_vulkan(scheduled("softmax"))
    for m, n in [(1, 1), (66_000, 2), (3, 128), (3, 1000), (2, 4096), (2, 5000), (2, 20_000)]:
        x, y = 30 * normal(m, n), np.zeros((m, n), np.float32)
        x[0, 1:2] = -np.inf
        power = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
        kernel(x, y)
        np.testing.assert_allclose(y, power / power.sum(axis=1, keepdims=True), 1e-4, 1e-30)


def test_transpose(on_vulkan):
    kernel = on_vulkan(scheduled("transpose"))
    for m, n in [(1, 1), (128, 64), (65, 200)]:
        x, y = normal(m, n), np.zeros((n, m), np.float32)
        kernel(x, y)
        assert np.array_equal(y, x.T)
