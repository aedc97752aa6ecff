"""Operators that apply other operators."""

from __future__ import annotations

import pytest

from loopwright import SchedulingError, proc
from loopwright.primitives import (
    lift_if,
    lift_scope,
    loop_hack,
    rename,
    repeat,
    sched_seq,
    shift_loop,
    simplify,
    unroll_loop,
)
from support.equivalence import body_lines, refused


@proc
def nest(n: size, x: f32[2, 2]):
    for i in seq(0, 2):
        for i in seq(0, 2):
            if n > 4:
                x[i, 0] += 1.0
    for i in seq(0, 2):
        x[i, 1] = x[i, 0]


def test_repeat(same, capsys):
    twice, all_of_them = repeat(unroll_loop, n_times=2)(nest, "i"), repeat(unroll_loop)(nest, "i")
    assert len(twice.find_loop("i", many=True)) == 2 and "for" not in str(all_of_them)
    assert capsys.readouterr().out == ""
    assert repeat(unroll_loop, verbose=True)(nest, "k") == nest
    assert "failed to find matches" in capsys.readouterr().out
    refused(SchedulingError, "failed to find", repeat(unroll_loop, 5), nest, "i")
    same(nest, twice, all_of_them)


@pytest.mark.parametrize("error", [SchedulingError, TypeError, ValueError])
def test_repeat_stops_at(error):
    def refuse(p):
        raise error("no")

    assert repeat(refuse)(nest) == nest


def test_repeat_passes_on_other_errors_and_ends_at_a_fixed_point():
    with pytest.raises(KeyError):
        repeat(lambda p: {}["missing"])(nest)
    assert str(repeat(simplify)(nest)) == str(simplify(nest))


def test_repeat_follows_a_cursor():
    assert str(repeat(lift_scope)(nest, nest.find("if _: _"))) == str(lift_if(nest, "if _: _", 2))


def test_sched_seq(same):
    q = sched_seq(nest, [(unroll_loop, "i #2"), simplify, (rename, "done")])
    assert str(q) == str(rename(simplify(unroll_loop(nest, "i #2")), "done"))
    refused(TypeError, "operator", sched_seq, nest, ["simplify"])
    same(nest, q)


def test_loop_hack(same):
    q = loop_hack(shift_loop, lambda p: p.find_loop("i", many=True))(nest, 1)
    assert [loop.lo().value() for loop in q.find_loop("i", many=True)] == [1, 1, 1]
    same(nest, simplify(q))


def test_lift_if(same):
    q = lift_if(nest, "if _: _", n_lifts=2)
    assert body_lines(q)[0] == "if n > 4:"
    refused(SchedulingError, "top level", lift_if, nest, "if _: _", 3)
    same(nest, lift_if(nest, nest.find("if _: _")), q)
