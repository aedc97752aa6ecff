"""What a refusal says, in its fields and in its text."""

from __future__ import annotations

import linecache
import pickle

import numpy as np
import pytest

from loopwright import SchedulingError, proc
from loopwright.primitives import (
    add_loop,
    autofission,
    cut_loop,
    delete_buffer,
    divide_dim,
    divide_loop,
    divide_with_recompute,
    eliminate_dead_code,
    expand_dim,
    extract_subproc,
    fission,
    fold_into_reduce,
    fuse,
    inline_assign,
    insert_noop_call,
    join_loops,
    lift_alloc,
    lift_scope,
    merge_writes,
    remove_loop,
    reorder_loops,
    reorder_stmts,
    replace,
    resize_dim,
    rewrite_expr,
    sched_seq,
    shift_loop,
    simplify,
    specialize,
    split_write,
    stage_mem,
    unroll_buffer,
    unroll_loop,
)
from support.equivalence import data, interpreted, refused


@proc
def smear(n: size, a: f32[n, n]):
    for i in seq(1, n):
        for j in seq(0, n - 1):
            a[i, j] = a[i - 1, j + 1]


@proc
def chain(n: size, x: f32[n + 1], y: f32[n]):
    t: f32[n]
    for i in seq(0, n):
        t[i] = x[i]
        x[i + 1] = t[i] + 1.0
        y[i] += x[0]


def source(filename, line):
    return linecache.getline(filename, line).strip()


def test_the_fields_and_text_of_a_dependence():
    with pytest.raises(SchedulingError) as caught:
        reorder_loops(smear, "i j")
    error, statement = caught.value, "a[i, j] = a[i - 1, j + 1]"
    assert error.primitive == "reorder_loops" and error.hint == "keep `i` outside `j`"
    assert (
        error.call_site[0] == __file__ and source(*error.call_site) == 'reorder_loops(smear, "i j")'
    )
    assert {source(span.filename, span.line) for span in error.spans} == {statement}
    assert error.statements == (statement,)

    n, (first, second) = error.example.sizes["n"], error.example.iterations
    assert 1 <= first["i"] < second["i"] < n and n - 1 > first["j"] > second["j"] >= 0
    assert (first["i"], first["j"]) == (second["i"] - 1, second["j"] + 1)

    lines = str(error).split("\n")
    assert lines[0] == f"reorder_loops: {error.message}"
    assert lines[1] == f'  called at {__file__}:{error.call_site[1]}: reorder_loops(smear, "i j")'
    assert lines[2] == f"  --> {__file__}:{error.spans[0].line}"
    assert lines[6].index("^") == lines[5].index(statement) and lines[6].count("^") == len(
        statement
    )
    assert lines[7].startswith(f"  example: with n={n}: ")
    assert f"writes a[{first['i']}, {first['j']}]" in lines[7]
    assert lines[8:] == [f"  hint: {error.hint}"]


def test_an_example_shows_a_real_difference():
    gap = chain.find("t = _").after()
    error = refused(SchedulingError, "`x`", fission, chain, gap)
    assert set(error.statements) == {"t[i] = x[i]", "x[i + 1] = t[i] + 1.0"}
    assert str(error).count("^\n") == 2
    n = error.example.sizes["n"]
    args = n, data(9, n + 1), data(0, n)
    forced = fission(chain, gap, unsafe_disable_checks=True)
    assert not np.array_equal(interpreted(chain, args)[1], interpreted(forced, args)[1])


def test_scheduled_code_is_shown_as_written_and_as_it_now_stands():
    q = simplify(shift_loop(smear, "i", 0))
    error = refused(SchedulingError, "`a`", reorder_loops, q, "i j")
    assert error.statements == ("a[1 + i, j] = a[i, 1 + j]",)
    assert "a[i, j] = a[i - 1, j + 1]" in str(error)
    assert "which is now: a[1 + i, j] = a[i, 1 + j]" in str(error)


LOOP = chain.find_loop("i")
PROOFS = [
    (divide_loop, LOOP, 4, ["o", "k"], "guard", True),
    (divide_with_recompute, LOOP, 2, 2, ["o", "k"]),
    (cut_loop, LOOP, 2),
    (shift_loop, LOOP, "n - 2"),
    (autofission, LOOP.body()[0].after()),
    (add_loop, "y += _", "r", 2),
    (eliminate_dead_code, LOOP),
    (reorder_stmts, LOOP.body()[:2]),
    (rewrite_expr, "i + 1", "n"),
    (expand_dim, "t", 4, "n"),
    (resize_dim, "t", 0, 4, 0),
    (divide_dim, "t", 0, 4),
    (stage_mem, LOOP, "x[0:n]", "s"),
]


@pytest.mark.parametrize("step", PROOFS, ids=lambda step: step[0].__name__)
def test_a_failed_proof_gives_a_place_an_example_and_a_hint(step):
    op, *args = step
    error = refused(SchedulingError, "", op, chain, *args)
    assert error.primitive == op.__name__ and error.statements
    assert {span.filename for span in error.spans} == {__file__} and "^" in str(error)
    assert error.example.sizes["n"] >= 1 and str(error.example) in str(error)
    assert error.hint and error.hint in str(error)


SHAPES = [
    (unroll_loop, LOOP),
    (remove_loop, LOOP),
    (lift_scope, LOOP),
    (lift_alloc, "t"),
    (delete_buffer, "t"),
    (unroll_buffer, "t", 0),
    (split_write, "y += _"),
    (fold_into_reduce, "x = _"),
    (merge_writes, LOOP.body()[1:]),
    (inline_assign, "x = _"),
    (specialize, "t: _", "n > 1"),
    (extract_subproc, "t: _", "sub"),
    (replace, LOOP, smear),
    (fission, LOOP.body().before()),
    (fission, LOOP.body()[0].after(), 2),
    (fuse, LOOP, LOOP),
    (join_loops, LOOP, LOOP),
    (insert_noop_call, LOOP.before(), smear, []),
]


@pytest.mark.parametrize("step", SHAPES, ids=lambda step: step[0].__name__)
def test_code_of_the_wrong_shape_is_shown_with_a_hint(step):
    op, *args = step
    error = refused(SchedulingError, "", op, chain, *args)
    assert error.primitive == op.__name__ and error.spans and "^" in str(error)
    assert error.hint


@pytest.mark.parametrize(
    ("pattern", "nearest"),
    [
        ("for ii in _: _", "for i in seq(0, n)"),
        ("y[_] = _", "y[i] += x[0]"),
        ("tt: _", "t: f32[n]"),
        ("1.0 + t[i]", "t[i] + 1.0"),
        ("x[i] = _", "x[i + 1] = t[i] + 1.0"),
        ("t = _ #1", "#0: t[i] = x[i]"),
    ],
)
def test_a_pattern_lists_its_near_misses(pattern, nearest):
    error = refused(SchedulingError, "failed to find matches", chain.find, pattern)
    assert error.near_misses[0].startswith(nearest)
    assert f"near misses:\n    {nearest}" in str(error)


def test_a_pattern_given_to_a_primitive_names_it():
    error = refused(SchedulingError, "failed to find matches", unroll_loop, chain, "j")
    assert error.primitive == "unroll_loop" and error.near_misses


def test_a_refusal_inside_a_combinator_shows_the_line_of_the_user():
    with pytest.raises(SchedulingError) as caught:
        sched_seq(smear, [simplify, (reorder_loops, "i")])
    assert source(*caught.value.call_site).startswith("sched_seq(")


def test_an_example_that_is_found_late_can_cross_processes():
    error = refused(SchedulingError, "", cut_loop, smear, "i", 1000)
    assert "is false" in pickle.loads(pickle.dumps(error)).example.text


def test_a_refusal_can_cross_processes():
    error = refused(SchedulingError, "", reorder_loops, smear, "i")
    copy = pickle.loads(pickle.dumps(error))
    assert type(copy) is type(error) and str(copy) == str(error) and copy.example == error.example
