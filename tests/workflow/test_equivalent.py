"""Drawing sizes and inputs, and `assert_equivalent`."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, interpret, parse_proc, proc
from loopwright.primitives import divide_loop, reorder_loops, set_precision
from loopwright.testing import (
    NotEquivalentError,
    assert_equivalent,
    draw_sizes,
    fit_sizes,
    make_inputs,
)


@proc
def matvec(m: size, n: size, a: [f32][m, n], x: f32[n], y: f32[m]):
    for i in seq(0, m):
        for j in seq(0, n):
            y[i] += a[i, j] * x[j]


def asserting(*conditions):
    lines = "".join(f"    assert {condition}\n" for condition in conditions)
    head = "def f(m: size, n: size, k: index, on: bool, a: [f32][m, n], b: [i8][m, n]):\n"
    return parse_proc(f"{head}{lines}    a[0, 0] = 1.0")


@pytest.mark.parametrize(
    "conditions",
    [
        ["m % 48 == 0", "n % 7 == 3"],
        ["m >= 1000 and n <= 2", "k < -20"],
        ["n == 2 * m + 300", "k == n - m", "on == True"],
        ["m + n == 777", "m % 97 == 5", "n % 3 == 0"],
        ["stride(a, 0) == 16", "stride(a, 1) == 1"],
        ["stride(a, 0) == 40", "stride(a, 0) == stride(b, 0)"],
        ["stride(b, 1) == 2", "stride(b, 0) == 64"],
    ],
    ids=" and ".join,
)
def test_drawn_sizes_and_their_inputs_satisfy_the_assertions(conditions):
    p = asserting(*conditions)
    drawn = draw_sizes(p, count=4)
    assert len({tuple(sizes.values()) for sizes in drawn}) == len(drawn) > 1
    for sizes in drawn:
        args = make_inputs(p, sizes)
        interpret(p, *args)
        assert args[4][0, 0] == 1 and args[5].shape == (sizes["m"], sizes["n"])


def test_sizes_are_seeded_affordable_and_keep_what_is_fixed():
    assert draw_sizes(matvec, seed=1) == draw_sizes(matvec, seed=1) != draw_sizes(matvec, seed=2)
    assert all(s["m"] * s["n"] <= 50 for s in draw_sizes(matvec, work=50))
    assert {s["n"] for s in draw_sizes(matvec, {"n": 5})} == {5}
    assert fit_sizes(matvec, work=3e6) == {"m": 1024, "n": 1024}
    assert fit_sizes(matvec.add_assertion("m % 6 == 0"), {"n": 10}, work=3000) == {
        "m": 126,
        "n": 10,
    }


@pytest.mark.parametrize(
    "sizes, kind, message",
    [
        ({"m": 3}, ArgumentValueError, "no arguments that satisfy .* with m=3"),
        ({"q": 3}, ArgumentValueError, "its sizes are m, n"),
        ({"m": 0}, ArgumentValueError, "at least 1"),
        ({"m": 2.0}, ArgumentTypeError, "an integer"),
        ([2, 2], ArgumentTypeError, "a dict"),
    ],
)
def test_bad_sizes(sizes, kind, message):
    with pytest.raises(kind, match=message):
        make_inputs(matvec.add_assertion("m % 2 == 0"), sizes)


def test_inputs_stay_in_the_domain_of_what_is_computed():
    root = parse_proc("def f(n: size, x: f64[n]):\n  for i in seq(0, n): x[i] = sqrt(x[i])")
    assert make_inputs(root)[1].min() > 0 > make_inputs(matvec)[2].min()
    assert np.all(make_inputs(root, ranges={"x": (7, 8)})[1] >= 7)


def test_a_schedule_is_equivalent():
    q = divide_loop(reorder_loops(matvec, "i j"), "i", 64, ["io", "ii"], tail="cut")
    assert_equivalent(matvec, q)
    narrowed = divide_loop(matvec.add_assertion("n % 8 == 0"), "j", 8, ["a", "b"], perfect=True)
    assert_equivalent(matvec, narrowed, target="interpreter", trials=4)
    assert_equivalent(matvec, matvec.partial_eval(n=3), sizes={"n": 3}, target="interpreter")
    wide = matvec
    for name in "axy":
        wide = set_precision(wide, name, "f64")
    assert_equivalent(matvec, wide, target="interpreter", trials=4)


def test_a_fault_in_the_tail_of_the_second_large_tile_is_found():
    @proc
    def wrong(m: size, n: size, a: [f32][m, n], x: f32[n], y: f32[m]):
        for i in seq(0, m):
            for j in seq(0, n):
                if i < m / 512 * 512 or m < 512:
                    y[i] += a[i, j] * x[j]

    with pytest.raises(NotEquivalentError, match=r"with m=\d+, n=\d+: y\[\d+\] is") as caught:
        assert_equivalent(matvec, wrong)
    assert isinstance(caught.value, AssertionError) and caught.value.example.sizes["m"] > 512


def test_small_errors_and_other_signatures():
    scale = "def f(n: size, x: f32[n]):\n  for i in seq(0, n): x[i] = x[i] * {}"
    p, q = parse_proc(scale.format(1.0)), parse_proc(scale.format(1.001))
    with pytest.raises(NotEquivalentError):
        assert_equivalent(p, q, target="interpreter")
    assert_equivalent(p, q, target="interpreter", rtol=1e-2)
    with pytest.raises(ArgumentValueError, match="different arguments"):
        assert_equivalent(p, matvec)
