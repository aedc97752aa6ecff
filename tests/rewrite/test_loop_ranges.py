"""Dividing, cutting, joining, shifting, adding and removing loops."""

from __future__ import annotations

import pytest

from loopwright import LimitError, ParseFragmentError, SchedulingError, proc
from loopwright.primitives import (
    FormattedExprStr,
    add_loop,
    cut_loop,
    divide_loop,
    divide_with_recompute,
    join_loops,
    mult_loops,
    parallelize_loop,
    remove_loop,
    reorder_loops,
    shift_loop,
    simplify,
    stage_mem,
    unroll_loop,
)
from support.equivalence import body_lines, refused


@proc
def scale(n: size, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] += 2.0 * x[i]


@proc
def scale12(x: f32[12], y: f32[12]):
    for i in seq(0, 12):
        y[i] += 2.0 * x[i]


@proc
def from_two(n: size, x: f32[n + 2]):
    for i in seq(2, n + 2):
        x[i] += x[i - 1]


@proc
def copy(n: size, x: f32[n + 2], y: f32[n + 2]):
    assert n >= 4
    for i in seq(0, n + 2):
        y[i] = x[i]


@proc
def grid(n: size, a: f32[n, 3]):
    for i in seq(0, n):
        for j in seq(0, 3):
            a[i, j] += a[0, 0]


@proc
def bump(v: [f32][1]):
    v[0] += 1.0


@pytest.mark.parametrize(
    ("tail", "lines"),
    [
        ("guard", ["for o in seq(0, (n + 3) / 4):", "if 4 * o + k < n:"]),
        (
            "cut",
            [
                "for o in seq(0, n / 4):",
                "for k in seq(0, n % 4):",
                "y[k + n / 4 * 4] += 2.0 * x[k + n / 4 * 4]",
            ],
        ),
        ("cut_and_guard", ["if n % 4 > 0:", "for k in seq(0, n % 4):"]),
        ("min", ["for o in seq(0, (n + 3) / 4):", "for k in seq(0, min(4, n - 4 * o)):"]),
    ],
)
def test_divide_loop(same, tail, lines):
    q = divide_loop(scale, "i", 4, ["o", "k"], tail=tail)
    assert {*lines, "y[4 * o + k] += 2.0 * x[4 * o + k]"} <= set(body_lines(q))
    same(scale, q)


def test_divide_loop_folds_a_literal_only_when_perfect(same):
    tails = [divide_loop(scale12, "i", 5, ["o", "k"], tail) for tail in ("guard", "cut")]
    perfect = divide_loop(scale12, "i", 4, ["o", "k"], perfect=True)
    assert [body_lines(q)[0] for q in (*tails, perfect)] == [
        "for o in seq(0, (12 + 4) / 5):",
        "for o in seq(0, 12 / 5):",
        "for o in seq(0, 3):",
    ]
    same(scale12, *tails, perfect)


def test_divide_loop_perfect_needs_a_proof(same):
    error = refused(SchedulingError, "divide", divide_loop, scale, "i", 4, ["o", "k"], perfect=True)
    assert error.example.sizes["n"] % 4
    p = scale.add_assertion("n % 4 == 0")
    same(p, divide_loop(p, "i", 4, ["o", "k"], perfect=True))


def test_min_tails_tile_a_nest(same):
    @proc
    def p(m: size, n: size, a: f32[m, n], b: f32[n, m]):
        for i in seq(0, m):
            for j in seq(0, n):
                b[j, i] += a[i, j]

    q = divide_loop(p, "i", 4, ["io", "ii"], tail="min")
    q = reorder_loops(divide_loop(q, "j", 3, ["jo", "ji"], tail="min"), "ii jo")
    same(
        p,
        q,
        divide_loop(q, "ji", 2, ["u", "v"], tail="cut"),
        simplify(stage_mem(q, "for ii in _: _", "a", "tile")),
    )


def test_divide_loop_refusals():
    refused(SchedulingError, "start at 0", divide_loop, from_two, "i", 4, ["o", "k"])
    refused(ValueError, "tail", divide_loop, scale, "i", 4, ["o", "k"], tail="peel")
    refused(ValueError, "div_const", divide_loop, scale, "i", 0, ["o", "k"])
    refused(ValueError, "new_iters", divide_loop, scale, "i", 4, ["o"])
    refused(TypeError, "div_const", divide_loop, scale, "i", "4", ["o", "k"])
    refused(TypeError, "a loop", divide_loop, scale, "y[_] += _", 4, ["o", "k"])


def test_divide_with_recompute(same):
    q = divide_with_recompute(copy, "i", "n / 4", 4, ["o", "k"])
    assert body_lines(q)[1:] == [
        "for o in seq(0, n / 4):",
        "for k in seq(0, 4 + (n + 2 - (n - n % 4))):",
        "y[o * 4 + k] = x[o * 4 + k]",
    ]
    same(copy, q, divide_with_recompute(copy, "i", 2, 3, ["o", "k"]))


def test_divide_with_recompute_refusals():
    @proc
    def shifts(x: f32[9]):
        for i in seq(0, 8):
            x[i] = x[i + 1]

    refused(SchedulingError, "`y`", divide_with_recompute, scale12, "i", 2, 4, ["o", "k"])
    refused(SchedulingError, "`x`", divide_with_recompute, shifts, "i", 2, 3, ["o", "k"])
    refused(SchedulingError, "end", divide_with_recompute, copy, "i", 2, 4, ["o", "k"])
    refused(SchedulingError, "no tile", divide_with_recompute, copy, "i", "n / 8", 8, ["o", "k"])


def test_mult_loops(same):
    q = mult_loops(grid, "i j", "k")
    assert body_lines(q) == ["for k in seq(0, n * 3):", "a[k / 3, k % 3] += a[0, 0]"]
    same(grid, q)


def test_mult_loops_refusals():
    by_n = divide_loop(scale, "i", 4, ["o", "k"], tail="min")
    refused(SchedulingError, "literal", mult_loops, by_n, "o", "t")
    refused(SchedulingError, "start at 0", mult_loops, shift_loop(grid, "j", 1), "i", "k")
    refused(SchedulingError, "start at 0", mult_loops, shift_loop(grid, "i", 1), "i", "k")
    refused(ValueError, "one loop", mult_loops, scale, "i", "k")


def test_cut_loop(same):
    last = FormattedExprStr("_ - 1", from_two.find_loop("i").hi())
    results = [cut_loop(from_two, "i", at) for at in (2, 3, "n / 2 + 2", last)]
    assert body_lines(results[3])[::2] == [
        "for i in seq(2, n + 2 - 1):",
        "for i in seq(n + 2 - 1, n + 2):",
    ]
    same(from_two, *results)


def test_cut_loop_refusals():
    refused(SchedulingError, "outside", cut_loop, from_two, "i", 1)
    refused(SchedulingError, "outside", cut_loop, from_two, "i", 4)
    refused(ParseFragmentError, "m", cut_loop, from_two, "i", "m")
    refused(ParseFragmentError, "i", cut_loop, from_two, "i", "i")


def test_join_loops_undoes_a_cut(same):
    p = cut_loop(from_two, "i", 3)
    q = join_loops(p, "i #0", "i #1")
    assert str(q) == str(from_two)
    same(p, q)


def test_join_loops_refusals():
    @proc
    def p(a: f32[9], b: f32[9]):
        for i in seq(0, 2):
            a[i] = 1.0
        for j in seq(3, 5):
            a[j] = 1.0
        for k in seq(5, 7):
            b[k] = 1.0

    refused(SchedulingError, "start where", join_loops, p, "i", "j")
    refused(SchedulingError, "differ", join_loops, p, "j", "k")
    refused(SchedulingError, "", join_loops, p, "i", "k")
    refused(SchedulingError, "", join_loops, cut_loop(p, "i", 1), "i #1", "i #0")


def test_shift_loop(same):
    q = shift_loop(from_two, "i", 0)
    assert body_lines(q) == [
        "for i in seq(0, 0 + (n + 2 - 2)):",
        "x[i + (2 - 0)] += x[i + (2 - 0) - 1]",
    ]
    refused(SchedulingError, "negative", shift_loop, from_two, "i", -1)
    refused(SchedulingError, "negative", shift_loop, from_two, "i", "n - 2")
    same(from_two, q, shift_loop(from_two, "i", "n - 1"))


def test_unroll_loop(same):
    @proc
    def p(x: f32[4]):
        for i in seq(1, 3):
            t: f32
            t = x[i - 1]
            x[i] += t
        for j in seq(2, 2):
            x[j] = 0.0

    refused(SchedulingError, "constant", unroll_loop, scale, "i")
    refused(LimitError, "limit", unroll_loop, scale.partial_eval(10**9), "i")
    same(p, unroll_loop(p, "i"), unroll_loop(p, "j"))


def test_parallelize_loop(same):
    q = parallelize_loop(scale, "i")
    assert "#pragma omp parallel for" in q.c_code_str()
    refused(TypeError, "`x`", parallelize_loop(from_two, "i").c_code_str)
    same(scale, q)


def test_remove_loop(same):
    @proc
    def p(n: size, x: f32[3]):
        for i in seq(0, n):
            x[0] = x[2]
        for j in seq(1, n):
            x[1] = 2.0

    assert "if n > 1:" in body_lines(remove_loop(p, "j"))
    same(p, remove_loop(p, "i"), remove_loop(p, "j"))


@proc
def repeated(x: f32[2]):
    for i in seq(0, 3):
        x[0] += 1.0
    for j in seq(0, 3):
        bump(x[0:1])
    for k in seq(0, 3):
        w = x[1:2]
        w[0] = 2.0 * x[1]


@pytest.mark.parametrize("name", "ijk")
def test_a_body_that_accumulates_is_neither_unlooped_nor_repeated(name):
    refused(SchedulingError, "`x`", remove_loop, repeated, name)
    refused(SchedulingError, "`x`", add_loop, repeated, repeated.find_loop(name), "r", 2)


def test_add_loop(same):
    q = add_loop(copy, "y[_] = _", "r", "n", guard=True)
    assert body_lines(q)[2:4] == ["for r in seq(0, n):", "if r == 0:"]
    same(copy, add_loop(copy, "y[_] = _", "r", 3), q)


def test_add_and_remove_loop_refusals():
    refused(SchedulingError, "uses `i`", remove_loop, copy, "i")
    refused(SchedulingError, "never run", add_loop, copy, "y[_] = _", "r", "n - 4")
    refused(SchedulingError, "never run", add_loop, copy, "y[_] = _", "r", "i", guard=True)
    refused(ValueError, "block of 1", add_loop, repeated, repeated.body(), "r", 2)
