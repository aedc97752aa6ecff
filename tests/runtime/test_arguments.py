"""The interpreter, the C caller and the ctypes caller accept and refuse the same calls."""

from __future__ import annotations

import array
import functools
import pickle
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from loopwright import (
    DRAM,
    ArgumentTypeError,
    ArgumentValueError,
    LoopwrightError,
    build,
    interpret,
    proc,
)


@proc
def axpy(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] += a * x[i]


@proc
def add(m: size, n: size, a: [f32][m, n], b: [f32][m, n], out: [f32][m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            out[i, j] = a[i, j] + b[i, j]


@proc
def rows(m: size, n: size, a: [f32][m, n], total: f32):
    assert stride(a, 0) == 16 and stride(a, 1) == 1
    assert m % 3 != 2
    for i in seq(0, m):
        for j in seq(0, n):
            total += a[i, j]


@proc
def controls(k: index, flip: bool, small: i8, wide: ui64, out: i64[2]):
    assert k / 2 != -2
    out[0] = i64(4 * k) + i64(small)
    if flip:
        out[1] = i64(wide)


@proc
def coupled(n: size, m: size, k: size, a: i64[2 * n + m], b: i64[n + 2 * m], c: i64[n / 2 + k + 2]):
    c[0] = i64(n)
    c[1] = i64(m)
    c[2] = i64(k)


@proc
def hidden(n: size, x: f32[(n + 1) / 2]):
    x[0] = f32(n)


@functools.cache
def runner(kind, p):
    if kind == "interpret":
        return functools.partial(interpret, p)
    if kind == "c":
        return build(p)
    with mock.patch.object(sysconfig, "get_path", lambda name: "/no/headers/here"):
        return build(p)


@pytest.fixture(params=["interpret", "c", "ctypes"])
def run(request):
    return lambda p, *args: runner(request.param, p)(*args)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def frozen(a):
    a.flags.writeable = False
    return a


def misaligned(n):
    return np.frombuffer(bytearray(4 * n + 1), np.float32, offset=1)


def test_sizes_are_given_or_inferred(run):
    x, y = frozen(ramp(5)), np.ones(5, np.float32)
    run(axpy, 5, 2.0, x, y)
    run(axpy, np.int16(5), 2.0, x, y)
    run(axpy, 2.0, x, y)
    assert np.array_equal(y, 1 + 6 * x)


def test_sizes_are_solved_together(run):
    c = np.zeros(8, np.int64)
    run(coupled, np.zeros(13, np.int64), np.zeros(11, np.longlong), c)
    assert c[:3].tolist() == [5, 3, 4]


@pytest.mark.parametrize(
    "a",
    [
        3,
        3.0,
        np.float32(3),
        np.float64(3),
        np.int8(3),
        np.full((), 3, "f"),
        np.full((1, 1), 3, "f"),
    ],
)
def test_forms_of_a_scalar(run, a):
    y = np.zeros(2, np.float32)
    run(axpy, a, ramp(2), y)
    assert y.tolist() == [0, 3]


def test_control_values_and_integers(run):
    out = np.zeros(2, np.int64)
    run(controls, -5, True, -128, 2**64 - 1, out)
    assert out.tolist() == [-148, -1]
    run(controls, np.int64(2), np.False_, np.int8(127), 7, out)
    assert out.tolist() == [135, -1]


def test_other_buffers_are_updated_in_place(run):
    y = array.array("f", [1, 1])
    run(axpy, 2.0, pickle.loads(pickle.dumps(ramp(2))), y)
    assert y.tolist() == [1, 3]


def test_windows_take_any_strides(run):
    a, b = ramp(6, 8)[::-2, 1::2], np.broadcast_to(ramp(4), (3, 4))
    out = np.zeros((4, 3), np.float32).T[:, ::-1]
    run(add, a, b, out)
    assert np.array_equal(out, a + b)


def test_inputs_may_overlap_and_outputs_may_interleave(run):
    both = ramp(3, 8)
    expected = 2 * both[:, ::2]
    run(add, both[:, ::2], both[:, ::2], both[:, 1::2])
    assert np.array_equal(both[:, 1::2], expected)


def test_an_axis_of_one_element_has_any_stride(run):
    total, y = np.zeros(1, np.float32), np.zeros(4, np.float32)
    run(rows, ramp(1, 5), total)
    run(rows, ramp(3, 16)[:, ::20], total)
    run(axpy, 1.0, ramp(9)[4::9], y[::7])
    assert (total[0], y[0]) == (10 + 48, 4)


def test_half_types(run):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x, y = np.array([1, 3], bfloat16), np.zeros(2, np.float16)
    run(halves, 1.5, x, y)
    run(halves, bfloat16(2), x, y)
    assert (x.tolist(), y.tolist()) == ([3, 9], [3, 9])
    with pytest.raises(ArgumentTypeError, match="dtype bfloat16, not float16"):
        run(halves, 1.5, y.copy(), y)


@proc
def halves(n: size, a: bf16, x: bf16[n], y: f16[n]):
    for i in seq(0, n):
        x[i] *= a
        y[i] = x[i]


def refusals():
    x, y, big, ints = ramp(4), ramp(4), ramp(8), np.zeros(2, np.int64)
    square, other, total = ramp(4, 4), ramp(4, 4), np.zeros((), np.float32)
    kind, value = ArgumentTypeError, ArgumentValueError
    return [
        (kind, r"takes 4 arguments \(n, a, x, y\), or 3 .* given 2", axpy, x, y),
        (kind, "`n` of `axpy` must be an integer, not float", axpy, 4.0, 1.0, x, y),
        (kind, "`n` of `axpy` must be an integer, not bool", axpy, True, 1.0, x[:1], y[:1]),
        (value, "`n` of `axpy` must be positive, but is 0", axpy, 0, 1.0, x[:0], y[:0]),
        (value, r"positive, but is 0, since `x` has shape \(0,\)", axpy, 1.0, x[:0], y[:0]),
        (value, "no index overflows", axpy, 2**70, 1.0, x, y),
        (value, r"`x` of `axpy` must have shape \(5,\), not \(4,\)", axpy, 5, 1.0, x, y),
        (value, r"`y` .* \(4,\), not \(8,\) \(with n = 4, inferred", axpy, 1.0, x, big),
        (value, "`x` of `axpy` must be 1-dimensional", axpy, 1.0, ramp(4, 1), y),
        (kind, "must have dtype float32, not float64", axpy, 1.0, x.astype(float), y),
        (kind, "must have dtype float32, not int32", axpy, 1.0, x.astype(np.int32), y),
        (kind, "other byte order", axpy, 1.0, x.astype(x.dtype.newbyteorder()), y),
        (kind, "must be a numpy array of float32, not list", axpy, 1.0, [1.0] * 4, y),
        (kind, "must be a numpy array of float32, not float32", axpy, 1.0, x[0], y[:1]),
        (kind, "`a` of `axpy` must be a number or an array", axpy, "1", x, y),
        (kind, "`a` of `axpy` must be a real number", axpy, np.complex64(1), x, y),
        (value, "`a` of `axpy` must be one element", axpy, ramp(2), x, y),
        (value, "must be C-contiguous", axpy, 1.0, big[::2], y),
        (value, "must be C-contiguous", axpy, 1.0, x[::-1], y),
        (value, "must be aligned to 4 bytes", axpy, 1.0, misaligned(4), y),
        (value, "must be aligned", add, as_strided(big, (1, 2), (0, 6)), x[None, :2], y[None, :2]),
        (value, "`y` of `axpy` is written, but is read-only", axpy, 1.0, x, frozen(ramp(4))),
        (value, "`y` of `axpy` is written, but overlaps argument `x`", axpy, 1.0, y, y),
        (value, "overlaps argument `x`", axpy, 1.0, big[:4], big[3:7]),
        (value, "overlaps argument `a`", axpy, y[3:], x, y),
        (value, "overlaps argument `b`", add, other, square[::-1].T, square),
        (value, "overlap one another", add, square, square, as_strided(big, (4, 4), (4, 4))),
        (value, "overlap one another", add, square, square, as_strided(big, (4, 4), (0, 4))),
        (value, r"asserts .* \(with stride\(a, 0\) = 4,", rows, square, total),
        (value, r"asserts `m % 3 != 2`, .* \(with m = 2\)", rows, ramp(2, 16), total),
        (kind, "`total` of `rows` is written, so it must be an array", rows, ramp(1, 4), 0.0),
        (value, "asserts `k / 2 != -2`", controls, -3, True, 0, 0, ints),
        (kind, "`flip` of `controls` must be a bool", controls, 0, 1, 0, 0, ints),
        (value, "must fit in i8, but is 128", controls, 0, True, 128, 0, ints),
        (value, "must fit in ui64, but is -1", controls, 0, True, 0, -1, ints),
        (kind, "`small` of `controls` must be an integer", controls, 0, True, 1.0, 0, ints),
        (value, "must have shape", coupled, *(np.zeros(n, np.int64) for n in (13, 12, 8))),
        (kind, "`n` of `hidden` cannot be inferred", hidden, x),
    ]


@pytest.mark.parametrize("number", range(len(refusals())))
def test_bad_calls_are_refused_before_anything_is_written(run, number):
    error, message, p, *args = refusals()[number]
    before = pickle.dumps(args)
    with pytest.raises(error, match=message) as caught:
        run(p, *args)
    assert pickle.dumps(args) == before
    assert caught.value.spans[0].filename == caught.value.call_site[0] == __file__


@pytest.mark.parametrize("kind", ["c", "ctypes"])
def test_limits_of_compiled_code(kind):
    with pytest.raises(ArgumentValueError, match="`k` of `controls` must be at most"):
        runner(kind, controls)(-(2**62), True, 0, 0, np.zeros(2, np.int64))
    with pytest.raises(ArgumentTypeError, match="positional arguments only, not `y=`"):
        runner(kind, axpy)(1.0, ramp(1), ramp(1), y=ramp(1))


def test_a_memory_may_demand_alignment():
    class Aligned(DRAM):
        alignment = 64

    @proc
    def touch(x: f32[4] @ Aligned):
        x[0] = 1.0

    data = np.zeros(40, np.float32)
    start = -data.ctypes.data % 64 // 4
    for kind in ("interpret", "c", "ctypes"):
        runner(kind, touch)(data[start : start + 4])
        with pytest.raises(ArgumentValueError, match="aligned to 64 bytes"):
            runner(kind, touch)(data[start + 1 : start + 5])
    assert data.nonzero()[0].tolist() == [start]


def test_random_views_are_refused_exactly_when_elements_are_shared(run):
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(400):
        data, shape = ramp(120), tuple(rng.integers(1, 4, 2))
        a, b, out = (
            as_strided(data[rng.integers(40, 80) :], shape, 4 * rng.integers(-7, 8, 2))
            for _ in range(3)
        )
        is_safe = len(set(out.flat) - set(a.flat) - set(b.flat)) == out.size
        expected = data.copy()
        try:
            positions, sums = out.astype(int), a + b
            run(add, a, b, out)
            expected[positions] = sums
            accepted += 1
            assert is_safe
        except LoopwrightError:
            assert not is_safe
        assert np.array_equal(data, expected)
    assert 50 < accepted < 350


def python_calls_during(function, *args):
    calls = []
    sys.setprofile(lambda frame, event, arg: event == "call" and calls.append(frame.f_code.co_name))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return calls


def test_ordinary_calls_run_no_python():
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        pytest.skip("Python's headers are not installed")
    total, ints = np.zeros((), np.float32), np.zeros(2, np.int64)
    for p, *args in [
        (axpy, 2.0, ramp(3), ramp(3)),
        (axpy, np.int64(3), np.float32(2), frozen(ramp(3)), ramp(3)),
        (add, ramp(6, 8)[::-2, ::2], ramp(3, 4), ramp(4, 3).T),
        (rows, ramp(1, 5), total),
        (controls, -5, True, -128, 7, ints),
        (coupled, *(np.zeros(n, np.int64) for n in (13, 11, 8))),
    ]:
        assert python_calls_during(runner("c", p), *args) == []
        assert "bind" in python_calls_during(runner("ctypes", p), *args)


def test_calls_keep_no_references():
    x, y, kernel = ramp(4), ramp(4), runner("c", axpy)
    counts = sys.getrefcount(x), sys.getrefcount(y)
    for _ in range(10):
        kernel(1.0, x, y)
        with pytest.raises(ArgumentValueError):
            kernel(5, 1.0, x, y)
    assert (sys.getrefcount(x), sys.getrefcount(y)) == counts
