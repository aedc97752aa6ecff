"""`Procedure`'s methods, and what a proc knows of its lineage."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import (
    LoopwrightError,
    ParseFragmentError,
    SchedulingError,
    config,
    interpret,
    parse_proc,
    proc,
)
from loopwright.primitives import (
    add_loop,
    add_unsafe_guard,
    call_eqv,
    fission,
    fuse,
    inline,
    remove_loop,
    rename,
    reorder_loops,
    set_precision,
    simplify,
)
from support.equivalence import assert_results_equal, body_lines, data, interpreted, refused


@config
class Unit:
    count: index


@proc
def shift(m: size, n: size, on: bool, a: f32[m, n]):
    assert m > 1
    for i in seq(1, m):
        for j in seq(0, n):
            if on:
                a[i, j] += a[0, j]


@proc
def caller(a: f32[3, 2]):
    shift(3, 2, True, a)


def run(p, *args):
    return interpreted(p, args)[-1]


def test_identity_and_text():
    twin = parse_proc(str(shift))
    assert shift == caller.body()[0].subproc() and shift != twin
    assert twin.fingerprint() == shift.fingerprint() != caller.fingerprint()
    assert shift.name() == "shift" and not shift.is_instr()
    assert shift._repr_markdown_() == f"```python\n{shift}\n```"
    assert parse_proc(shift.format()).fingerprint() == shift.fingerprint()


def test_c_text_and_files(tmp_path):
    shift.compile_c(tmp_path, "kernel")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernel.c", "kernel.h"]
    assert shift.c_code_str().count("int shift(") == 2


def test_partial_eval():
    a = data(0, 3, 2)
    leading, named = shift.partial_eval(3, 2), shift.partial_eval(on=True, n=2)
    assert [arg.name() for arg in leading.args()] == ["on", "a"]
    assert [arg.name() for arg in named.args()] == ["m", "a"]
    assert_results_equal(
        [run(leading, True, a), run(named, 3, a)], [run(shift, 3, 2, True, a)] * 2, "a"
    )
    refused(ValueError, "both", shift.partial_eval, 3, n=2)
    refused(ValueError, "no argument", shift.partial_eval, k=2)
    refused(ValueError, "range", shift.partial_eval, n=0)
    refused(TypeError, "bool", shift.partial_eval, on=1)
    refused(TypeError, "data", shift.partial_eval, a=1)
    refused(SchedulingError, "", shift.partial_eval, m=1)


def test_transpose():
    a, q = data(0, 3, 2), shift.transpose(shift.args()[3])
    assert "a: f32[n, m]" in str(q) and body_lines(q)[-1] == "a[j, i] += a[j, 0]"
    np.testing.assert_array_equal(run(q, 3, 2, True, a.T.copy()).T, run(shift, 3, 2, True, a))
    refused(LoopwrightError, "two dimensions", shift.transpose, shift.args()[0])
    refused(SchedulingError, "`a`", caller.transpose, caller.args()[0])


def test_add_assertion():
    q = shift.add_assertion("n % 2 == 0").add_assertion("Unit.count == 0", configs=[Unit])
    assert body_lines(q)[:3] == ["assert m > 1", "assert n % 2 == 0", "assert Unit.count == 0"]
    refused(ValueError, "n % 2 == 0", interpret, q, 3, 3, True, data(0, 3, 3))
    refused(ParseFragmentError, "k", shift.add_assertion, "k > 0")
    refused(LoopwrightError, "bool", shift.add_assertion, "n + 1")
    refused(SchedulingError, "", shift.add_assertion, "m < 2")


def test_derives_from_is_refinement():
    q = reorder_loops(shift.add_assertion("n > 2"), "i j")
    assert q.derives_from(shift) and q.derives_from(q) and q.unsafe_steps() == []
    assert not shift.derives_from(q) and not q.derives_from(rename(shift, "sibling"))
    assert not parse_proc(str(shift)).derives_from(shift)
    for ended in (shift.partial_eval(3), shift.transpose("a"), set_precision(shift, "a", "f64")):
        later = simplify(ended)
        assert later.derives_from(ended) and not later.derives_from(shift)
    refused(TypeError, "`derives_from` takes a proc", q.derives_from, "shift")


def test_is_eq():
    one, two = reorder_loops(shift, "i"), simplify(shift)
    assert one.is_eq(two) and two.is_eq(one) and shift.is_eq(one)
    assert not shift.is_eq(parse_proc(str(shift))) and not shift.is_eq(shift.partial_eval(3))


@proc
def pair(x: f32[2]):
    for i in seq(0, 2):
        x[0] += 1.0
        x[1] = x[0]
    for j in seq(0, 2):
        x[j] = x[1]


@pytest.mark.parametrize(
    ("op", "args", "flag"),
    [
        (fission, [pair.find("x += _").after()], "unsafe_disable_checks"),
        (fuse, ["i", "j"], "unsafe_disable_check"),
        (remove_loop, ["i"], "unsafe_disable_check"),
        (add_loop, ["x += _", "r", 2], "unsafe_disable_check"),
        (add_unsafe_guard, ["x += _", "i == 0"], None),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_unchecked_step_is_reported(op, args, flag):
    if flag:
        refused(SchedulingError, "`x`", op, pair, *args)
    unchecked = op(pair, *args, **({flag: True} if flag else {}))
    q = simplify(unchecked)
    (step,) = q.unsafe_steps()
    assert step.startswith(op.__name__) and __file__ in step
    assert q.derives_from(unchecked) and not q.derives_from(pair)


def test_an_unchecked_step_in_a_callee_is_not_lost():
    @proc
    def p(x: f32[2]):
        pair(x)

    guarded = add_unsafe_guard(pair, "x += _", "i == 0")
    q = call_eqv(p, pair, guarded)
    for each in (q, inline(q, pair)):
        assert not each.derives_from(p) and each.unsafe_steps() == guarded.unsafe_steps()


def test_unsafe_assert_eq():
    ours, theirs = parse_proc(str(shift)), rename(parse_proc(str(shift)), "theirs")
    p = parse_proc(str(caller), {"shift": ours})
    refused(SchedulingError, "one proc", call_eqv, p, ours, theirs)
    assert ours.unsafe_assert_eq(theirs) == ours and ours.is_eq(theirs) and theirs.is_eq(ours)
    q = call_eqv(p, ours, simplify(theirs))
    assert "unsafe_assert_eq" in q.unsafe_steps()[0] and not q.derives_from(p)
