"""`stage_expr`, `spread_reduction`, `if_to_select`, and the two that respell a write."""

import textwrap

import pytest

from loopwright import LoopwrightError, SchedulingError, parse_proc
from loopwright.primitives import (
    expand_dim,
    if_to_select,
    make_cast_explicit,
    remove_guard,
    simplify,
    spread_reduction,
    stage_expr,
    unfold_reduce,
)
from support.equivalence import assert_results_equal, body_lines, interpreted, refused, samples


def loop(body, before="pass"):
    return parse_proc(
        f"def f(n: size, s: f32, k: i32[9], x: f32[n], y: f32[9]):\n {before}\n"
        f" for i in seq(0, 8):\n{textwrap.indent(body, '  ')}"
    )


def checked(p, q):
    for args, expected in samples(p)[:4]:
        assert_results_equal(interpreted(q, args), expected, q)
    return body_lines(q)


def staged(p, pattern, where=None):
    return stage_expr(p, pattern, "t", p.find_loop("i"), "i", where)


def test_stage_expr_keeps_to_its_condition():
    p = loop("if i < n:\n y[i] = x[i]")
    assert "t[i] = 0.0" in checked(p, staged(p, "x[_]", "i < n"))
    refused(SchedulingError, "out of the bounds", staged, p, "x[_]")
    refused(SchedulingError, "`where` may be false", staged, p, "x[_]", "i + 1 < n")
    refused(ValueError, "may not read data", staged, p, "x[_]", "s > 0.0")


def test_stage_expr_reads_only_what_is_yet_to_be_written():
    checked(p := loop("y[i] = y[i + 1]"), staged(p, "y[_]"))
    refused(SchedulingError, "has been written", staged, loop("y[i + 1] = y[i]"), "y[_]")
    twice = loop("s += y[i]\ny[i] = 0.0\ns += y[i]")
    checked(twice, staged(twice, "y[_] #0"))
    refused(SchedulingError, "has been written", staged, twice, twice.find_all("y[_]"))
    aliased = loop("w[i] = y[i]", before="w = y[1:9]")
    refused(SchedulingError, "has been written", staged, aliased, aliased.find("w[_] = _").rhs())


def test_stage_expr_hoists_a_scalar():
    p = loop("y[i] = y[i] * (s + 1.0)")
    assert checked(p, stage_expr(p, "s + _", "t", p.body()[1]))[2] == "t = s + 1.0"
    refused(SchedulingError, "depends on `i`", stage_expr, p, "y[_]", "t", p.body()[1])
    refused(ValueError, "hold", stage_expr, p, "s + _", "t", p.body()[0])


def test_a_staged_condition_no_longer_guards_an_access():
    p = loop("y[i] = select(i < n, x[i], 0.0)")
    refused(SchedulingError, "out of the bounds", staged, p, "i < n")
    p = loop("b: bool\nb = i < n\ny[i] = select(b, x[i], 0.0)")
    refused(SchedulingError, "out of the bounds", expand_dim, p, "b", 8, "i")


def test_stage_expr_does_not_index_by_what_may_be_uninitialised():
    p = loop("if i > 9:\n s = y[j & 7]", before="j: i32")
    refused(SchedulingError, "uninitialised", staged, p, "y[_]")


@pytest.mark.parametrize("update", ["s += y[i]", "s = min(s, y[i])", "k[0] ^= k[i + 1]"])
def test_spread_reduction(update):
    p, target = loop(update), update.split()[0]
    assert "t: " in checked(p, spread_reduction(p, p.body()[1], target, "t", "i"))[1]


def test_spread_reduction_needs_a_pure_reduction_within_the_loop():
    p = loop("s += y[i]\ny[i] = s")
    refused(SchedulingError, "only reduce", spread_reduction, p, p.body()[1], "s", "t", "i")
    p = loop("s += y[i]", before="s += 1.0")
    refused(SchedulingError, "outside the loop", spread_reduction, p, p.body(), "s", "t", "i")
    p = loop("for j in seq(0, i):\n s += y[j]")
    refused(SchedulingError, "varies", spread_reduction, p, p.body()[1], "s", "t", "j")


@pytest.mark.parametrize(
    "body",
    [
        "if y[i] > 9.0:\n y[i] = 1.0",
        "if i < n:\n s = max(s, x[i])\n k[i] *= 2.5",
        "if k[i] > 7:\n t: f32\n t = y[i]\n s += t\n y[i] = t * t\nelse:\n y[i] = s",
    ],
)
def test_if_to_select(body):
    p = loop(body)
    assert not any(line.startswith("if") for line in checked(p, if_to_select(p, "if _: _")))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("if y[i] > 9.0:\n y[i] = 1.0\n s += 1.0", "may change"),
        ("if i < n:\n x[i] = 1.0", "out of the bounds"),
        ("if i < n:\n y[k[i] & 7] = 1.0", "depends on data"),
        ("if i < n:\n for j in seq(0, 2):\n  s += 1.0", "only writes"),
    ],
)
def test_if_to_select_refusals(body, cause):
    refused(LoopwrightError, cause, if_to_select, loop(body), "if _: _")


def test_a_write_converts_before_it_combines():
    p = loop("k[i] *= y[i] / 2.0")
    assert "k[i] *= i32(y[i] / 2.0)" in checked(p, make_cast_explicit(p, "k *= _"))
    assert "k[i] = k[i] * i32(y[i] / 2.0)" in checked(p, unfold_reduce(p, "k *= _"))


def test_simplify_keeps_to_its_block():
    p = loop("y[i % 8] = s", before="s = y[1 + 1]")
    assert checked(p, simplify(p, p.body()[1]))[::2] == ["s = y[1 + 1]", "y[i] = s"]


def test_a_kept_proof_does_not_follow_its_statement_out_of_a_guard():
    p = loop("if i < n:\n t[i] = x[i]\nif s > 0.0:\n s = 0.0", before="t: f32[8]")
    p = make_cast_explicit(p, "s = _")  # Any edit proves the copy, and keeps the proof.
    refused(SchedulingError, "out of the bounds", remove_guard, p, "if i < n: _")
