from types import SimpleNamespace

import numpy as np
import pytest

import loopwright as lw
from loopwright import stdlib as s

P = lw.parse_proc("""
def f(n: size, x: f32[n, 2, 3]):
    for i in seq(0, n):
        for j in seq(0, 2):
            for k in seq(0, 3):
                t: f32
                t = x[i, j, k]
                x[i, j, k] = t * t
""")


def loops_of(p):
    """The loops that are left, once it is seen to square its argument still."""
    x = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    expected = x * x
    lw.interpret(p, x)
    assert (x == expected).all()
    return [c.name() for c in s.nlr_stmts(p) if s.is_loop(p, c)]


def test_attempt():
    unroll = s.attempt(s.unroll_loop)
    assert unroll(P, "i") == P and unroll(P, "i", rs=True) == (P, False)
    p, succeeded = unroll(P, "k", rs=True)
    assert succeeded and loops_of(p) == ["i", "j"]
    with pytest.raises(lw.SchedulingError):
        s.attempt(s.unroll_loop, errs={ValueError})(P, "i")


def test_apply():
    assert loops_of(s.apply(s.unroll_loop)(P, [P.find_loop("k"), P.find_loop("j")])) == ["i"]


def test_predicate():
    unroll = s.predicate(s.unroll_loop, s.is_loop_bounds_const)
    assert unroll(P, P.find_loop("i")) == P
    assert loops_of(unroll(P, P.find_loop("k"))) == ["i", "j"]


def test_repeate():
    p = s.repeate(s.lift_alloc)(P, P.find("t: _"))
    assert p.body()[0] == p.find("t: _") and loops_of(p) == ["i", "j", "k"]


def test_a_pass_skips_what_it_removed():
    unroll = s.attempt(s.unroll_loop)
    assert loops_of(s.make_pass(unroll)(P)) == ["i", "k", "k"]
    assert loops_of(s.make_pass(unroll, s.lrn_stmts)(P)) == ["i"]
    assert loops_of(s.make_pass(unroll)(P, P.find_loop("k"))) == ["i", "j"]


def test_lift_rc():
    def halve(proc, loop, rc=False):
        proc = s.divide_loop(proc, loop, 2, ["o", "h"])
        return (proc, SimpleNamespace(inner=proc.find_loop("h"))) if rc else proc

    p, inner = s.lift_rc(halve, "inner")(P, "i")
    assert inner == p.find_loop("h") and loops_of(p) == ["o", "h", "j", "k"]


@pytest.mark.parametrize("combinator", [s.attempt, s.apply, s.repeate, s.make_pass])
def test_an_operator_must_be_callable(combinator):
    with pytest.raises(lw.ArgumentTypeError):
        combinator("unroll_loop")
