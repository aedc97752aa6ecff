"""sgemv, conv2d and attention, against numpy and between guard pages."""

import functools
import itertools

import numpy as np
import pytest

from apps import attention, conv2d, sgemv
from loopwright import LoopwrightError, build
from loopwright.platforms import MACHINES, native
from support.dense import fenced_integers, with_small_caches
from support.emulators import build_for

HOST = with_small_caches(native())


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@functools.cache
def built(app, name, threads):
    machine = HOST if name == "host" else MACHINES[name]
    p = app.schedule(threads, machine)
    assert p.derives_from(app.algorithm) and p.unsafe_steps() == [] and "assert" not in str(p)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOPWRIGHT_CFLAGS", "-O1")
        kernel = build(p) if name in ("host", "portable") else build_for(machine, p)
    assert ("omp parallel" in kernel.source) == (threads > 1)
    return kernel


@pytest.mark.parametrize(("name", "threads"), [("host", 3), slow("host", 9), slow("portable", 1)])
def test_sgemv(name, threads):
    kernel = built(sgemv, name, threads)
    small = itertools.product(range(1, 19), (*range(1, 35), 255, 256, 257, 300))
    sizes = [*small, (2, 200_001), (7, 40_003), (70_001, 3), (1001, 333)]
    for a, x, y in fenced_integers(((m, n), (n,), (m,)) for m, n in sizes):
        expected = y + a @ x
        kernel(a, x, y)
        assert np.array_equal(y, expected), a.shape


@pytest.mark.parametrize("n", [3, 13, 300])
def test_sgemv_keeps_nan_and_inf_to_their_own_rows(n):
    a, x, y = np.ones((11, n), np.float32), np.ones(n, np.float32), np.zeros(11, np.float32)
    a[2, 0], a[9, 0], a[4, -1] = np.nan, np.inf, -np.inf
    built(sgemv, "host", 3)(a, x, y)
    np.testing.assert_array_equal(y, a.sum(1))


def convolved(x, f, bias):
    h, w = x.shape[1] - 2, x.shape[2] - 2
    taps = (x[:, r : r + h, s : s + w, :, None] * f[r, s] for r in range(3) for s in range(3))
    return np.maximum(sum(tap.sum(3) for tap in taps) + bias, 0)


def conv_arrays(sizes):
    return fenced_integers(
        ((n, h + 2, w + 2, ci), (3, 3, ci, co), (co,), (n, h, w, co)) for n, h, w, ci, co in sizes
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "threads"), [("host", 1), ("host", 2), ("portable", 1)])
def test_conv2d(name, threads):
    kernel = built(conv2d, name, threads)
    assert ("noinline" in kernel.source) == (name != "portable" and HOST.has("fma"))
    sizes = [
        *((1, 2, w, 3, co) for w in range(1, 14) for co in (1, 3, 8, 9, 15, 16, 17, 31)),
        *itertools.product((1, 7), (1, 7, 12), (1, 5, 8), (1, 9), (32,)),
        *itertools.product((1,), (2, 17), (3, 19), (4, 5, 18, 19, 37), (23, 80, 160)),
        *((2, 3, 5, ci, co) for ci, co in ((41, 1), (105, 18), (171, 3))),
        (1, 9, 9, 2, 530),
    ]
    for x, f, bias, y in conv_arrays(sizes):
        kernel(x, f, bias, y)
        assert np.array_equal(y, convolved(x, f, bias)), (x.shape, f.shape)


@pytest.mark.slow
def test_conv2d_keeps_nan_and_inf_to_their_own_outputs():
    for x, f, bias, y in conv_arrays([(1, 7, 11, 3, 19), (1, 2, 2, 9, 29)]):
        x[0, 0, 0, 0], x[0, -1, -1, -1], f[1, 1, 0, -1], bias[1] = np.nan, np.inf, np.nan, -np.inf
        built(conv2d, "host", 1)(x, f, bias, y)
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(y, convolved(x, f, bias))


def attended(q, k, v):
    scores = q.astype(np.float64) @ k.swapaxes(1, 2) / 8
    weights = np.exp(scores - scores.max(2, keepdims=True))
    return weights / weights.sum(2, keepdims=True) @ v


@pytest.mark.parametrize(
    ("name", "threads"), [("host", 1), slow("host", 2), slow("portable", 1), slow("neon", 1)]
)
def test_attention(name, threads):
    kernel = built(attention, name, threads)
    lengths = (*range(1, 19), 47, 48, 49, 64, 65, 131) if name != "neon" else (1, 7, 71)
    for q, k, v, o in fenced_integers([(2, s, 64)] * 4 for s in lengths):
        q /= 32
        kernel(q, k, v, o)
        np.testing.assert_allclose(o, attended(q, k, v), atol=2e-5, err_msg=str(q.shape))


def test_attention_is_stable_for_large_scores():
    ((q, k, v, o),) = fenced_integers([[(1, 53, 64)] * 4])
    q *= 1024
    q[0, 1], k[0, :, 0] = [-(2.0**20), *[0] * 63], 1 + np.abs(k[0, :, 0])  # all far below zero
    built(attention, "host", 1)(q, k, v, o)
    np.testing.assert_allclose(o, attended(q, k, v), atol=2e-5)


def test_attention_keeps_nan_to_its_own_query_and_column():
    ((q, k, v, o),) = fenced_integers([[(2, 21, 64)] * 4])
    q /= 32
    q[0, 20, 5] = v[1, 20, 63] = np.nan
    built(attention, "host", 1)(q, k, v, o)
    np.testing.assert_allclose(o, attended(q, k, v), atol=2e-5)


def test_attention_takes_memory_linear_in_the_length():
    source = built(attention, "host", 1).source
    sizes = [line.split("lw_alloc(")[1] for line in source.splitlines() if "= lw_alloc(" in line]
    assert sizes and all(size.count("S") <= 1 for size in sizes)


@pytest.mark.parametrize("app", [sgemv, conv2d, attention])
@pytest.mark.parametrize("arguments", [{"threads": 0}, {"threads": "2"}, {"machine": "avx2"}])
def test_bad_arguments(app, arguments):
    with pytest.raises(LoopwrightError, match=next(iter(arguments))):
        app.schedule(**arguments)
