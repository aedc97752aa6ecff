"""Rewrites of single statements and expressions."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ExoType, LoopwrightError, SchedulingError, interpret, parse_proc, proc
from loopwright.cursors import ReduceCursor
from loopwright.primitives import (
    bind_expr,
    commute_expr,
    delete_buffer,
    delete_pass,
    fold_into_reduce,
    inline_assign,
    insert_pass,
    left_reassociate_expr,
    lift_reduce_constant,
    merge_writes,
    reorder_stmts,
    rewrite_expr,
    simplify,
    split_write,
)
from support.equivalence import assert_results_equal, body_lines, interpreted, refused, samples


@proc
def double(v: [f32][1]):
    v[0] = 2.0 * v[0]


def test_reorder_stmts(same):
    @proc
    def p(x: f32[4]):
        w = x[2:4]
        x[0] = 1.0
        double(x[1:2])
        x[1] += 1.0
        x[1] += x[3]
        w[1] = 0.0

    body = p.body()
    refused(SchedulingError, "`x`", reorder_stmts, p, body[2:4])
    refused(SchedulingError, "`x`", reorder_stmts, p, body[4:6])
    refused(ValueError, "block of 2", reorder_stmts, p, body[0:3])
    refused(ValueError, "block of 2", reorder_stmts, p, body[0])
    same(
        p,
        reorder_stmts(p, "x[0] = _ ; double(_)"),
        reorder_stmts(p, body[3:5]),
        reorder_stmts(p, body[0:2]),
    )


def test_reorder_stmts_keeps_a_declaration_first():
    @proc
    def p(x: f32[2]):
        t: f32[1]
        w = t[0:1]
        w[0] = 1.0

    refused(SchedulingError, "`t`", reorder_stmts, p, p.body()[0:2])
    refused(SchedulingError, "`w`", reorder_stmts, p, p.body()[1:3])


def test_insert_and_delete_pass(same):
    @proc
    def p(n: size, x: f32[1]):
        for i in seq(0, n):
            for j in seq(0, n):
                pass
        if n > 2:
            pass  # noqa: PIE790
            pass  # noqa: PIE790
        else:
            x[0] = 1.0
            pass  # noqa: PIE790

    @proc
    def empty(n: size):
        for i in seq(0, n):
            pass

    assert body_lines(delete_pass(empty)) == ["pass"]
    assert body_lines(delete_pass(p)) == ["if n > 2:", "pass", "else:", "x[0] = 1.0"]
    same(p, delete_pass(p), insert_pass(p, p.find("x = _").before()))


@proc
def writes(x: f32[3], y: f32[3]):
    x[0] = y[0]
    x[0] += y[1]
    x[0] += y[2] + y[0]
    x[0] = y[1] + y[2]
    x[0] += x[0]
    x[1] = y[0] + x[1]
    x[2] = x[2] + y[0]


def test_merge_writes(same):
    results = [merge_writes(writes, writes.body()[k : k + 2]) for k in range(3)]
    assert [body_lines(q)[k] for k, q in enumerate(results)] == [
        "x[0] = y[0] + y[1]",
        "x[0] += y[1] + (y[2] + y[0])",
        "x[0] = y[1] + y[2]",
    ]
    refused(SchedulingError, "reads", merge_writes, writes, writes.body()[3:5])
    refused(SchedulingError, "different", merge_writes, writes, writes.body()[5:7])
    same(writes, *results)


def test_merge_writes_refuses_any_read_of_the_buffer():
    p = parse_proc("def p(x: f32[2]): x[0] = 1.0; x[0] += x[1]")
    refused(SchedulingError, "`x`", merge_writes, p, p.body())


def test_split_write(same):
    results = [split_write(writes, writes.body()[k]) for k in (2, 3, 6)]
    assert body_lines(results[1])[3:5] == ["x[0] = y[1]", "x[0] += y[2]"]
    refused(SchedulingError, "sum", split_write, writes, "x[0] = y[0]")
    refused(SchedulingError, "reads", split_write, writes, "x[1] = _")
    same(writes, *results)


def test_merge_and_split_see_a_read_through_a_window():
    @proc
    def p(x: f32[2], s: f32):
        w = x[1:2]
        x[1] = s
        x[1] += s + w[0]

    refused(SchedulingError, "reads", merge_writes, p, p.body()[1:])
    refused(SchedulingError, "reads", split_write, p, p.body()[2])


def test_fold_into_reduce(same):
    refused(SchedulingError, "target", fold_into_reduce, writes, "x[1] = _")
    refused(SchedulingError, "target", fold_into_reduce, writes, "x[0] = _ + _")
    refused(TypeError, "assignment", fold_into_reduce, writes, "x += _")
    same(writes, fold_into_reduce(writes, "x[2] = _"))


def _updates(type, *sides):
    lines = "".join(f"\n    x[0] = {rhs}\n    y[{k}] = x[0]" for k, rhs in enumerate(sides))
    return parse_proc(f"def p(x: {type}[4], y: {type}[{len(sides)}]):{lines}")


@pytest.mark.parametrize("type", ["f32", "i32"])
def test_fold_into_reduce_regroups(same, type):
    p = q = _updates(
        type,
        "select(x[0] < x[1], x[1], x[0])",
        "select(x[2] <= x[0], x[2], x[0])",
        "max(x[3], max(x[0], 1))",
        "x[1] + (x[0] - 2) + 3",
        "fma(x[1], 2, fma(x[2], x[3], x[0]))",
        "x[1] * (x[2] * x[0])",
    )
    for s in list(p.body())[::2]:
        q = fold_into_reduce(q, s, regroup=True)
    assert all(isinstance(s, ReduceCursor) for s in list(q.body())[::2])
    same(p, q)


@pytest.mark.parametrize(
    "rhs",
    [
        "x[1] - x[0]",
        "x[0] * x[1] + x[2]",
        "fma(x[0], x[1], x[2])",
        "max(x[1], min(x[0], x[2]))",
        "select(x[1] > x[0], x[2], x[0])",
        "select(x[0] > x[1], x[0], x[1])",  # It would take a NaN, and then drop it.
    ],
)
def test_fold_into_reduce_keeps_to_one_operator(rhs):
    refused(
        SchedulingError, "target", fold_into_reduce, _updates("f32", rhs), "x = _", regroup=True
    )


def test_inline_assign(same):
    @proc
    def p(x: f32[4], y: f32[4]):
        t: f32[4]
        for i in seq(0, 4):
            t[i] = x[i] + 1.0
            y[i] = t[i] * t[i]

    q = inline_assign(p, "t[_] = _")
    assert body_lines(q)[-1] == "y[i] = (x[i] + 1.0) * (x[i] + 1.0)"
    same(p, q, delete_buffer(q, "t"))


@pytest.mark.parametrize(
    "later",
    [
        "y[0] = w[0]",
        "y[0] = t[0]; t[0] = 1.0",
        "double(t[0:1]); y[0] = t[0]",
        "double(x[0:1]); y[0] = t[0]",
        "v[0] = 0.0; y[0] = t[0]",
        "w[0] = 0.0; y[0] = t[0]",
        "y[0] = t[1 - 1]",
        "t[0] += 1.0; y[0] = t[0]",
    ],
)
def test_inline_assign_refuses_other_reads_and_later_writes(later):
    p = parse_proc(
        f"def p(x: f32[1], y: f32[1]): t: f32[1]; w = t[0:1]; v = x[0:1]; t[0] = x[0]; {later}"
    )
    refused(SchedulingError, "", inline_assign, p, "t[0] = _")


def test_inline_assign_keeps_a_value_that_outlives_its_block():
    @proc
    def p(x: f32[4], y: f32[4]):
        t: f32
        for i in seq(0, 4):
            t = x[i]
            y[i] = t
        y[0] = t

    refused(SchedulingError, "also read", inline_assign, p, "t = _")


def scaled_sum(body):
    return parse_proc(
        "def p(c: f32[4], v: f32[4], s: f32[1]):\n"
        f" w = s[0:1]\n s[0] = 0.0\n for i in seq(0, 4): {body}",
        globals(),
    )


def test_lift_reduce_constant(same):
    p = scaled_sum("s[0] += c[0] * v[i]")
    q = lift_reduce_constant(p, "s = 0.0\nfor i in _: _")
    assert body_lines(q)[-2:] == ["s[0] += v[i]", "s[0] = c[0] * s[0]"]
    same(p, q)


@pytest.mark.parametrize(
    "body",
    [
        "s[0] += c[i] * v[i]",
        "s[0] += c[0] * v[i]; s[0] += c[1] * v[i]",
        "s[0] += c[0] * v[i]; s[0] += v[i]",
        "s[0] += c[0] * v[i]; v[i] = w[0]",
        "s[0] += c[0] * v[i]; c[0] = v[i]",
        "s[0] += c[0] * v[i]; double(c[0:1])",
        "s[0] += c[0] * s[0]",
        "s[0] += 2.0 * v[i]; double(c[0:1])",
        "s[0] += 2.0 * v[i]; u = c[0:1]",
        "v[i] = 0.0",
    ],
)
def test_lift_reduce_constant_refusals(body):
    p = scaled_sum(body)
    refused(SchedulingError, "", lift_reduce_constant, p, p.body()[1:])


@proc
def sums(n: size, x: f32[n + 1], y: f32[n]):
    assert n % 2 == 0
    for i in seq(0, n):
        y[i] = x[i] * x[i + 1] + (y[i] + x[n / 2 * 2])
        y[i] += x[i] * x[i + 1] - x[0] * (x[1] * 2.0)


def test_commute_expr(same):
    everywhere = commute_expr(sums, "x[i] * x[_]")
    assert str(everywhere).count("x[i + 1] * x[i]") == 2
    refused(LoopwrightError, "sum or a product", commute_expr, sums, "_ - _")
    refused(LoopwrightError, "data", commute_expr, sums, "i + 1")
    same(sums, everywhere, commute_expr(sums, [sums.find("y = _").rhs(), sums.find("x[_] * x[_]")]))


def test_left_reassociate_expr(same):
    refused(LoopwrightError, "a + (b + c)", left_reassociate_expr, sums, "_ - _")
    refused(LoopwrightError, "a + (b + c)", left_reassociate_expr, sums, "x[i] * _")
    same(
        sums, left_reassociate_expr(sums, "_ + (_ + _)"), left_reassociate_expr(sums, "_ * (_ * _)")
    )


def test_rewrite_expr(same):
    refused(SchedulingError, "differ", rewrite_expr, sums, "i + 1", "i")
    refused(SchedulingError, "control", rewrite_expr, sums, "x[0]", "x[0]")
    same(
        sums,
        rewrite_expr(sums, "n / 2 * 2", "n"),
        rewrite_expr(sums, "i + 1", "(i + 1) % 2 + (i + 1) / 2 * 2"),
    )


def test_bind_expr(same):
    first = bind_expr(sums, "x[i] * x[_]", "t")
    assert body_lines(first)[2:4] == ["t: f32 @ DRAM", "t = x[i] * x[i + 1]"]
    assert len(first.find_all("t")) == 1
    alike = bind_expr(sums, sums.find_all("_ * x[_]") + [sums.find("x[0]")], "t")
    assert len(alike.find_all("t")) == 2
    refused(SchedulingError, "`y`", bind_expr, writes_between, writes_between.find_all("y[0]"), "t")
    refused(LoopwrightError, "data", bind_expr, sums, "i + 1", "t")
    same(sums, first, alike)


@proc
def writes_between(x: f32[2], y: f32[2]):
    w = y[0:2]
    x[0] = y[0]
    w[0] = 1.0
    x[1] = y[0]


def test_bind_expr_takes_the_precision_of_the_expression(same):
    @proc
    def p(x: f64[1], y: f32[1]):
        y[0] = x[0] / 3.0

    q = bind_expr(p, "_ / _", "t")
    assert q.find("t: _").type() is ExoType.F64
    same(p, q, bind_expr(p, "3.0", "t"))


@pytest.mark.parametrize(
    ("index", "simplified"),
    [
        ("4 * io + ii + 1", "1 + ii + 4 * io"),
        ("ii + io", "io + ii"),
        ("(ii + 0) * 1", "ii"),
        ("2 * 3 + 1", "7"),
        ("(4 * io + ii) / 4", "io"),
        ("(4 * io + ii) % 4", "ii"),
        ("ii / 4", "0"),
        ("ii + io - ii", "io"),
        ("n % 4 + n / 4 * 4", "n"),
        ("2 * ii + 8 - io", "8 - io + 2 * ii"),
        ("n / 4 + ii + 1", "n / 4 + ii + 1"),
        ("min(ii, 4)", "ii"),
        ("(ii - 2) % 4", "(-2 + ii) % 4"),
    ],
)
def test_simplify_an_index(in_c, index, simplified):
    p = parse_proc(
        "def p(n: size, x: f32[n + 20]):\n"
        f" for io in seq(0, 3):\n  for ii in seq(0, 4): x[{index}] += 1.0"
    )
    q = simplify(p)
    assert body_lines(q)[-1] == f"x[{simplified}] += 1.0"
    args, expected = samples(p)[0]
    assert_results_equal(interpreted(q, args), expected, q)
    in_c.add(index, q, args, expected)


def test_simplify_statements(same):
    @proc
    def p(n: size, x: f32[n + 4]):
        for i in seq(3, 3):
            x[i] = 0.0
        if 1 < 2:
            x[0] = 2.0 * 3.0
        else:
            x[0] = 0.0
        if n == 4:
            x[n - 1] = 1.0
        else:
            x[n] = 2.0

    q = simplify(p)
    assert body_lines(q) == ["x[0] = 6.0", "if n == 4:", "x[3] = 1.0", "else:", "x[n] = 2.0"]
    same(p, q)


def test_simplify_assumes_no_value_is_finite():
    @proc
    def p(x: f32[3]):
        x[0] = x[0] * 0.0
        x[1] = x[1] - x[1]
        x[2] = x[2] / x[2]

    x = np.full(3, np.inf, np.float32)
    interpret(simplify(p), x)
    assert np.isnan(x).all()
