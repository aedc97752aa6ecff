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
