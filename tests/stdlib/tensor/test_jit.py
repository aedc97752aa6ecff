import numpy as np
import pytest

from loopwright import ArgumentTypeError
from loopwright.primitives import divide_loop
from loopwright.stdlib import tensor

rng = np.random.default_rng(0)


def test_it_schedules_builds_and_returns_new_arrays():
    def layer(x, w, gain, *, axis):
        y = np.tanh(x @ w) * gain + np.float32([1, 2, 3])
        return {"y": y, "top": y.argmax(axis), "is_positive": (y > -9).all()}

    jitted = tensor.jit(layer)
    x, w = rng.random((5, 20), np.float32) - 0.5, rng.random((3, 20), np.float32).T
    for gain in 2.0, -3.0:
        actual, expected = jitted(x, w, gain, axis=0), layer(x, w, gain, axis=0)
        for key, value in expected.items():
            assert type(actual[key]) is type(value) and actual[key].dtype == value.dtype
            np.testing.assert_allclose(actual[key], value, 1e-5, 1e-5)
    assert jitted.proc.name() == "layer"


def test_a_kernel_is_made_once_for_each_dtype_shape_and_other_value():
    seen = []

    def schedule(p):
        seen.append(p)
        return divide_loop(p, "i", 2, ["io", "ii"], tail="guard")

    @tensor.jit(schedule=schedule)
    def add(x, k):
        return x + k

    @tensor.jit(schedule=lambda p: p)
    def twice(x):
        return add(add(x, 1), 1), x

    x = np.arange(6)
    for array, k in (x, 1), (x[::-1], 1), (x, 2), (x[:3], 2), (x.astype(">i8"), 1):
        np.testing.assert_array_equal(add(array, k), array + k)
    assert len(seen) == 3 and add.proc.derives_from(seen[0])
    assert add.algorithm(x, 1).fingerprint() == seen[0].fingerprint()
    more, same = twice(x)
    assert (more == x + 2).all() and (same == x).all() and same is not x


def test_short_rows_are_merged():
    def blend(x, y, weights, gain):
        return x * y + 1, np.exp(weights)[:, None, None, None] * x * gain

    jitted = tensor.jit(schedule=lambda p: p)(blend)
    args = (*rng.random((2, 5, 70, 4, 3), np.float32), rng.random(5, np.float32), 2.0)
    np.testing.assert_allclose(jitted(*args), blend(*args), 1e-6)
    assert "out1: f32[5, 840]" in str(jitted.proc) and not set("/%") & set(str(jitted.proc))
    mixed = tensor.jit(lambda x: x + x[:, ::-1], schedule=lambda p: p)
    np.testing.assert_array_equal(mixed(args[0]), args[0] + args[0][:, ::-1])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "float16"])
def test_scheduled_kernels_agree_with_numpy(dtype):
    def several(x, w):
        e = np.exp(x - x.max(-1, keepdims=True))
        padded = np.pad(x, ((1, 1), (2, 0)))
        return (
            e / e.sum(-1, keepdims=True),
            np.maximum(x @ w, 0).sum(0),
            np.where(x > 0, padded[2:, 2:] + padded[:-2, :-2], x // 2).T.reshape(-1, 11),
        )

    x, w = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((33, 41), (41, 19)))
    for actual, expected in zip(tensor.jit(several)(x, w), several(x, w), strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, 4e-3 if dtype == "float16" else 1e-5)


def test_what_it_cannot_take():
    double = tensor.jit(lambda x: 2 * x)
    for call, words in [
        (lambda: double.proc, "call it first"),
        (lambda: double([1, 2]), "not a list"),
        (lambda: double(), "missing a required argument"),
        (lambda: double(np.ones(2, complex)), "cannot hold"),
        (lambda: tensor.jit(lambda x: None)(np.ones(2)), "must return"),
    ]:
        with pytest.raises(ArgumentTypeError, match=words):
            call()
