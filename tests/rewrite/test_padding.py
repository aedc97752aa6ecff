from __future__ import annotations

import numpy as np
import pytest

from loopwright import SchedulingError, build, interpret, proc
from loopwright.stdlib.scheduling import *


@proc
def square_sums(n: size, x: f32[3, n], y: f32[n]):
    for io in seq(0, (n + 3) / 4):
        a: f32[4]
        c: f32[4]
        for i in seq(0, 4):
            c[i] = 0.0
        for k in seq(0, 3):
            for i in seq(0, 4):
                if 4 * io + i < n:
                    a[i] = x[k, 4 * io + i]
            for i in seq(0, 4):
                if 4 * io + i < n:
                    c[i] += a[i] * a[i]
        for i in seq(0, 4):
            if 4 * io + i < n:
                y[4 * io + i] = c[i]


def assert_square_sums(p):
    for run in (build(p), lambda *args: interpret(p, *args)):
        for n in (1, 4, 7):
            x, y = np.arange(3 * n, dtype=np.float32).reshape(3, n), np.zeros(n, np.float32)
            run(x, y)
            assert y.tolist() == (x * x).sum(axis=0).tolist()


def test_arithmetic_on_a_staged_tile_needs_no_guard():
    p = remove_guard(square_sums, "if _: _ #1")
    assert len(p.find_all("if _: _")) == 2
    assert_square_sums(p)


@pytest.mark.parametrize(("number", "cause"), [(0, "bounds of `x`"), (2, "argument `y`")])
def test_loads_and_stores_keep_their_guards(number, cause):
    with pytest.raises(SchedulingError, match=cause):
        remove_guard(square_sums, f"if _: _ #{number}")


def test_a_guard_on_a_sums_terms_stays():
    @proc
    def p(n: size, x: f32[4], out: f32):
        total: f32
        total = 0.0
        for i in seq(0, 4):
            if i < n:
                total += x[i]
        out = total

    with pytest.raises(SchedulingError, match="read later"):
        remove_guard(p, "if _: _")


def test_extend_loop_guards_the_ends_that_moved():
    assert "if k < 3:" in str(extend_loop(square_sums, "k", 0, 8))
    p = extend_loop(square_sums, "k", -1, "n + 3")
    assert "if 0 <= k and k < 3:" in str(p)
    assert_square_sums(p)
    with pytest.raises(SchedulingError, match="may not hold"):
        extend_loop(square_sums, "k", 0, "n")
