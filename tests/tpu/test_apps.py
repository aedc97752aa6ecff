import functools

import ml_dtypes
import numpy as np
import pytest

from apps import tpu_matmul, tpu_softmax
from loopwright import DeviceError, build
from loopwright.platforms import tpu
from loopwright.targets import emit_files

APPS = {"matmul": tpu_matmul, "softmax": tpu_softmax}


@functools.cache
def scheduled(name):
    return APPS[name].schedule()


def product(m, n, k):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(ml_dtypes.bfloat16) for shape in [(m, k), (k, n)])
    return (a, b, np.full((m, n), np.nan, np.float32)), a.astype("f") @ b.astype("f")


def softmax(m, n):
    x = np.random.default_rng(0).normal(0, 30, (m, n)).astype(np.float32)
    x[0, 1:2] = -np.inf
    power = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    return (x, np.full_like(x, np.nan)), power / power.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", APPS)
def test_emitted(name, golden):
    assert scheduled(name).derives_from(APPS[name].algorithm)
    golden(emit_files([scheduled(name)], "tpu", name)[f"{name}_pallas.py"])


def test_the_same_schedules_run_in_c():
    (a, b, c), expected = product(128, 256, 128)
    build(scheduled("matmul"), "auto")(a, b, c)
    assert np.array_equal(c, expected)
    (x, y), expected = softmax(9, 70)
    build(scheduled("softmax"))(x, y)
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-30)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(256, 384, 256), (512, 512, 1024)])
def test_matmul(on_tpu, sizes):
    args, expected = product(*sizes)
    on_tpu(scheduled("matmul"), *args)
    assert np.array_equal(args[-1], expected)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(1, 1), (300, 130), (33, 2049), (9, 16400)])
def test_softmax(on_tpu, sizes):
    args, expected = softmax(*sizes)
    on_tpu(scheduled("softmax"), *args)
    np.testing.assert_allclose(args[-1], expected, rtol=1e-4, atol=1e-30)


@pytest.mark.slow
def test_inferred_layouts_change_nothing_in_pallas(on_tpu):
    args, expected = product(128, 128, 256)
    on_tpu(tpu.infer_layouts(scheduled("matmul"), 4), *args)
    assert np.array_equal(args[-1], expected)


@pytest.mark.slow
def test_rows_too_long_for_vmem(on_tpu):
    args, _ = softmax(1, 120_000)
    with pytest.raises(DeviceError, match="bytes of VMEM") as caught:
        on_tpu(scheduled("softmax"), *args)
    assert caught.value.spans[0].filename == tpu_softmax.__file__
    assert "tpu_custom_call" in tpu.lower_to_mosaic(scheduled("softmax"), *args, generation=7)
