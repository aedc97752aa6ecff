"""Index arithmetic floors, never overflows, and prints tidily."""

from __future__ import annotations

import random
import re

import numpy as np
import pytest

from loopwright import (
    ArgumentValueError,
    LimitError,
    build,
    compile_procs_to_strings,
    config,
    parse_proc,
    proc,
)
from support.c_programs import assert_agree

INT64_EDGES = [0, 1, 2, 3, -1, 2**62, 2**62 + 1, -(2**62), 2**63 - 1, -(2**63)]


def size_limit(p):
    _, header = compile_procs_to_strings([p], "k.h")
    return 2 ** int(re.search(r"<= 2\^(\d+)", header)[1])


def random_index(rng, leaves, depth):
    if not depth:
        return rng.choice([*leaves, str(rng.randint(-9, 9))])
    a, b = (random_index(rng, leaves, rng.randrange(depth)) for _ in range(2))
    k = rng.randint(1, 9)
    forms = [f"({a} + {b})", f"({a} - {b})", f"(-{a})", f"({k} * {a})", f"({a} * -{k})"]
    return rng.choice([*forms, f"({a} / {k})", f"({a} % {k})", f"min({a}, {b})", f"max({a}, {b})"])


def test_random_indices_agree_up_to_the_size_limit(strict):
    rng = random.Random(0)
    leaves = ["n", "k", "i", "index(v[i])", "index(w[i])"]
    lines = []
    for row in range(80):
        a, b = (f"i + {random_index(rng, leaves, 4)}" for _ in range(2))
        test = rng.choice(["<", "<=", "==", "!=", ">"])
        lines += [f"out[{row}, i] = i64({a})", f"flag[{row}, i] = {a} {test} {b}"]
    p = parse_proc(
        "def f(n: size, k: index, v: i64[10], w: i32[10], out: i64[80, 10], flag: bool[80, 10]):\n"
        "  for i in seq(0, 10):\n    " + "\n    ".join(lines)
    )
    kernel, limit = build(p), size_limit(p)
    v, w = np.array(INT64_EDGES), np.array([5, -5, 0, 2**31 - 1, -(2**31)] * 2, np.int32)
    outputs = np.zeros((80, 10), np.int64), np.zeros((80, 10), bool)
    assert limit >= 2**48
    for n, k in [(1, 0), (7, -3), (limit, limit), (limit, -limit), (1, -limit)]:
        assert_agree(p, n, k, v, w, *outputs, kernel=kernel)


def test_plain_division_where_the_dividend_cannot_be_negative():
    @proc
    def f(n: size, k: index, out: i64[3]):
        out[0] = i64((n - 1) / 4)
        if k >= 2:
            out[1] = i64((k - 2) % 4)
        out[2] = i64(k / 4)

    source, _ = compile_procs_to_strings([f], "k.h")
    assert "(n - 1) / 4" in source and "(k - 2) % 4" in source and "lw_floor_div(k, 4)" in source
    assert list(assert_agree(f, 9, -5, np.zeros(3, np.int64))[2]) == [2, 0, -2]


def test_size_limit_follows_arguments_into_callees():
    @proc
    def scaled(n: size, out: i64):
        out = i64(1024 * n)

    @proc
    def caller(n: size, out: i64):
        scaled(4 * n, out)

    assert (size_limit(scaled), size_limit(caller)) == (2**52, 2**50)
    kernel, out = build(caller), np.zeros(1, np.int64)
    kernel(2**50, out)
    assert out[0] == 2**62
    with pytest.raises(ArgumentValueError):
        kernel(2**50 + 1, out)


def test_offsets_do_not_lower_the_size_limit():
    @proc
    def f(n: size, x: f32[n, n, n, 1024]):
        for i in seq(0, n):
            x[i, i, i, 5] = 0.0

    assert size_limit(f) == 2**62


def test_a_guard_on_data_does_not_wrap(strict):
    @proc
    def scatter(m: size, v: i64[m], x: f32[4]):
        for i in seq(0, m):
            if 0 <= 4 * index(v[i]) < 16:
                x[v[i]] += 1.0

    _, x = assert_agree(scatter, np.array(INT64_EDGES), np.zeros(4, np.float32))
    assert list(x) == [1, 1, 1, 1]


def test_loops_and_calls_on_data_near_the_limits(strict):
    @config
    class Far:
        at: index

    @proc
    def is_small(k: index, out: i64):
        if 0 <= 8 * k < 64:
            out += 1

    @proc
    def f(m: size, v: i64[m], count: i64, total: i64):
        for i in seq(0, m):
            for j in seq(v[i], v[i] + 2):
                if j > 0:
                    count += 100
            is_small(v[i], count)
        Far.at = v[m - 1]
        is_small(Far.at, total)

    assert_agree(f, np.array(INT64_EDGES), np.zeros(1, np.int64), np.zeros(1, np.int64))


def test_an_argument_that_may_not_fit_is_refused_unless_guarded(strict):
    @proc
    def keep(k: index, out: i64):
        out = i64(k)

    @proc
    def unguarded(v: i64[2], out: i64):
        keep(v[0] + v[1], out)

    @proc
    def guarded(v: i64[2], out: i64):
        if 0 <= index(v[0]) + v[1] < 100:
            keep(v[0] + v[1], out)

    with pytest.raises(LimitError, match="might not fit in 64 bits"):
        build(unguarded)
    assert assert_agree(guarded, np.array([2**63 - 1, 8 - 2**63]), np.zeros(1, np.int64))[1] == 7


def test_bounds_and_windows_are_evaluated_once(strict):
    @proc
    def f(v: i32[2], x: f32[4, 4]):
        for i in seq(0, min(v[0], 4)):
            v[0] = 0
            x[0, i] = 1.0
        row = x[min(max(v[1], 0), 3), :]
        unused = x[min(max(v[0], 0), 3), :]
        v[1] = 1
        row[0] = 2.0

    _, x = assert_agree(f, np.array([3, 2], np.int32), np.zeros((4, 4), np.float32))
    assert list(x[0]) == [1, 1, 1, 0] and x[2, 0] == 2


def test_sparse_rows_with_64_bit_pointers(strict):
    @proc
    def row_sum(n: size, x: [f32][n], out: [f32][1]):
        for j in seq(0, n):
            out[0] += x[j]

    @proc
    def sums(m: size, nnz: size, ptr: i64[m + 1], x: f32[nnz], y: f32[m]):
        for i in seq(0, m):
            if 0 <= index(ptr[i]) < index(ptr[i + 1]) <= nnz:
                row_sum(ptr[i + 1] - ptr[i], x[ptr[i] : ptr[i + 1]], y[i : i + 1])

    x = np.arange(6, dtype=np.float32)
    *_, y = assert_agree(sums, np.array([0, 2, 2, 6, -(2**63)]), x, np.zeros(4, np.float32))
    assert list(y) == [1, 0, 14, 0]


def test_windows_compose_and_may_overhang(strict):
    @proc
    def bump(lo: index, w: [f32][4]):
        for j in seq(0, 4):
            if j >= lo:
                w[j] += 1.0

    @proc
    def f(n: size, a: [f32][n, 6, 5], b: f32[n, 2 * n + 2]):
        plane = a[:, 1:6, 2]
        line = plane[n - 1, 1:5]
        bump(0, line)
        bump(2, b[0, -2:2])
        for i in seq(0, n):
            b[n - 1 - i, 2 * n - i] = plane[i, 4]

    a = np.arange(3 * 12 * 5, dtype=np.float32).reshape(3, 12, 5)[::-1, ::2]
    b = np.zeros((3, 8), np.float32)
    expected, _ = assert_agree(f, a, b)
    build(f)(a, b)
    np.testing.assert_array_equal(a, expected)
    assert list(b[0, :3]) == [1, 1, 0]


def test_only_a_window_that_may_start_outside_avoids_pointer_arithmetic():
    @proc
    def clear(m: index, w: [f32][4]):
        for j in seq(0, 4):
            if j < m:
                w[j] = 0.0

    def source(trips):
        text = f"""def f(n: size, x: f32[n]):
            for i in seq(0, {trips}):
                clear(n - 4 * i, x[4 * i:4 * i + 4])"""
        return compile_procs_to_strings([parse_proc(text, {"clear": clear})], "k.h")[0]

    assert "&x[4 * i]" in source("(n + 3) / 4")
    assert "&x[4 * i]" not in source("n")


def test_a_parallel_loop_between_bounds_from_data():
    @proc
    def f(v: i64[2], x: f32[8]):
        for i in par(v[0], v[1]):
            if 0 <= i < 8:
                x[i] = 1.0

    kernel = build(f)
    for bounds in ([-2, 3], [2**63 - 1, -(2**63)], [2**63 - 3, 2**63 - 1]):
        assert_agree(f, np.array(bounds), np.zeros(8, np.float32), kernel=kernel)
