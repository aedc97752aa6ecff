"""Schedules of kernels whose indices and bounds are read from data."""

from __future__ import annotations

import numpy as np

from loopwright import RaceError, SchedulingError, build, proc
from loopwright.primitives import (
    bind_expr,
    divide_loop,
    eliminate_dead_code,
    expand_dim,
    fission,
    infer_window,
    lift_alloc,
    parallelize_loop,
    reorder_loops,
    simplify,
    stage_mem,
)
from support.equivalence import data, refused


@proc
def spmv(
    m: size,
    n: size,
    nnz: size,
    start: i32[m + 1],
    col: i32[nnz],
    val: f32[nnz],
    x: f32[n],
    y: f32[m],
):
    for i in seq(0, m):
        for k in seq(max(start[i], 0), min(start[i + 1], nnz)):
            if 0 <= col[k] < n:
                y[i] += val[k] * x[col[k]]


@proc
def histogram(n: size, bins: size, keys: i32[n], counts: i32[bins]):
    for i in seq(0, n):
        if 0 <= keys[i] < bins:
            counts[keys[i]] += 1


def test_sparse_matrix_vector_product(golden):
    q = stage_mem(spmv, "for k in _: _", "y", "acc", accum=True)
    q = bind_expr(q, "x[_]", "gathered")
    q = divide_loop(q, "i", 4, ["io", "ii"], tail="min")
    q = simplify(parallelize_loop(q, "io"))
    assert q.derives_from(spmv)
    kernel, rng = build(q), np.random.default_rng(0)
    for m, n in [(1, 1), (7, 5), (33, 40)]:
        dense = data(0, m, n) * (rng.random((m, n)) < 0.3)
        dense[0, 0] = 1
        rows, col = np.nonzero(dense)
        start = np.searchsorted(rows, np.arange(m + 1)).astype(np.int32)
        x, y = data(1, n), data(2, m)
        expected = y + dense @ x
        kernel(start, col.astype(np.int32), dense[rows, col], x, y)
        np.testing.assert_array_equal(y, expected)
    golden(q)


def test_histogram_with_a_private_copy_for_each_tile(golden):
    q = divide_loop(histogram, "i", 64, ["io", "ii"], tail="min")
    q = stage_mem(q, "for ii in _: _", "counts[0:bins]", "own", accum=True)
    q = lift_alloc(expand_dim(q, "own", "(n + 63) / 64", "io"), "own")
    q = fission(q, q.find_loop("ii").after())
    q = simplify(parallelize_loop(q, "io #0"))
    assert q.derives_from(histogram)
    kernel, rng = build(q), np.random.default_rng(0)
    for n, bins in [(1, 1), (64, 5), (1001, 17)]:
        keys, counts = rng.integers(-3, bins + 3, n, np.int32), data(0, bins, dtype="int32")
        expected = counts + np.bincount(keys[(keys >= 0) & (keys < bins)], minlength=bins)
        kernel(keys, counts)
        np.testing.assert_array_equal(counts, expected)
    golden(q)


def test_an_inferred_window_covers_a_scatter(same):
    assert infer_window(histogram, histogram.body(), "counts") == "counts[0:bins]"
    same(histogram, stage_mem(histogram, histogram.body(), "counts", "own"))


def test_a_scatter_races_and_does_not_commute():
    @proc
    def scatter(to: i32[2, 2], x: f32[2, 2], y: f32[4]):
        for i in seq(0, 2):
            for j in seq(0, 2):
                y[min(max(to[i, j], 0), 3)] = x[i, j]

    refused(RaceError, "`counts`", build, parallelize_loop(histogram, "i"))
    refused(SchedulingError, "`y`", reorder_loops, scatter, "i j")


def test_a_gather_stays_under_its_guard():
    q = bind_expr(spmv, "x[_]", "gathered")
    refused(SchedulingError, "partly", stage_mem, q, "for k in _: _", "x[0:1]", "t")
    refused(SchedulingError, "either", eliminate_dead_code, q, "if _: _")
    refused(SchedulingError, "depend", reorder_loops, spmv, "i k")
