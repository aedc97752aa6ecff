"""Small programs that are easy to get wrong, each illegal rewrite beside a legal one."""

from __future__ import annotations

import pytest

from loopwright import BoundsError, RaceError, SchedulingError, build, proc
from loopwright.primitives import (
    add_loop,
    autofission,
    bind_expr,
    divide_loop,
    eliminate_dead_code,
    expand_dim,
    extract_subproc,
    fission,
    fuse,
    inline_assign,
    join_loops,
    lift_alloc,
    lift_reduce_constant,
    lift_scope,
    mult_dim,
    parallelize_loop,
    reorder_loops,
    replace,
    replace_all,
    resize_dim,
    reuse_buffer,
    set_window,
    sink_alloc,
    stage_mem,
)
from support.equivalence import refused


@proc
def increment(v: f32[2]):
    v[0] += 1.0


@proc
def accumulate(dst: [f32][4], src: [f32][4]):
    for k in seq(0, 4):
        dst[k] += src[k]


@proc
def negate(n: size, v: [f32][n]):
    assert n % 4 == 0
    for k in seq(0, n):
        v[k] = -v[k]


# Accesses through windows and calls


def test_stage_mem_keeps_a_write_through_a_window(same):
    @proc
    def p(a: f32[3, 4], y: f32[4]):
        row = a[1, 0:4]
        for j in seq(0, 4):
            row[j] = a[0, j] * 2.0
            y[j] = a[1, j]

    refused(SchedulingError, "another name", stage_mem, p, "for j in _: _", "a[0:3, 0:4]", "t")
    same(p, stage_mem(p, p.body(), "a[0:3, 0:4]", "t"))


def test_stage_mem_keeps_the_elements_that_are_not_written(same):
    @proc
    def p(y: f32[8]):
        for i in seq(0, 4):
            y[2 * i] = 1.0

    same(p, stage_mem(p, p.body(), "y[0:8]", "t"))


def test_stage_mem_round_a_call(same):
    @proc
    def p(x: f32[8], y: f32[4]):
        for i in seq(2, 6):
            x[i] = x[i] * 2.0
        accumulate(y[0:4], x[2:6])

    same(p, stage_mem(p, p.body(), "x[2:6]", "t"))


def test_bind_expr_across_a_call(same):
    @proc
    def p(x: f32[2], y: f32[2]):
        y[0] = x[0] * x[1]
        increment(x)
        y[1] = x[0] * x[1]

    refused(SchedulingError, "`x`", bind_expr, p, p.find_all("_ * _"), "t")
    same(p, bind_expr(p, p.find_all("x[1]"), "t"))


def test_reuse_buffer_that_is_live_through_a_window():
    @proc
    def p(x: f32[4], y: f32[2]):
        old: f32[4]
        for i in seq(0, 4):
            old[i] = x[i]
        top = old[2:4]
        new: f32[4]
        for i in seq(0, 4):
            new[i] = 0.5
        for i in seq(0, 2):
            y[i] = top[i] + new[i]

    refused(SchedulingError, "still needed", reuse_buffer, p, "old", "new")


def test_a_write_past_the_end_of_a_window():
    with pytest.raises(BoundsError):

        @proc
        def p(y: f32[8]):
            tail = y[5:8]
            for i in seq(0, 5):
                tail[i] = 0.0


# Side conditions


def test_fuse_compares_lower_bounds(same):
    @proc
    def p(a: f32[8], b: f32[8]):
        for i in seq(0, 8):
            a[i] = 1.0
        for j in seq(3, 8):
            a[j] = a[j] * 2.0
        for k in seq(3, 8):
            b[k] = a[k] + a[k - 1]

    refused(SchedulingError, "ranges", fuse, p, "i", "j")
    same(p, fuse(p, "j", "k"))


def test_join_loops_compares_whole_bodies():
    @proc
    def p(a: f32[9], b: f32[9]):
        for i in seq(0, 5):
            a[i] = 1.0
        for i in seq(5, 8):
            a[i] = 1.0
            b[i] = 0.0
        for i in seq(8, 9):
            a[i] = 1.0

    refused(SchedulingError, "differ", join_loops, p, "i #0", "i #1")
    refused(SchedulingError, "differ", join_loops, p, "i #1", "i #2")


def test_lift_scope_keeps_the_outer_else(same):
    @proc
    def p(a: bool, b: bool, y: f32[2]):
        if a:
            if b:
                y[0] = 1.0
        else:
            y[1] = 0.0

    same(p, lift_scope(p, "if b: _"))


def test_inline_assign_keeps_a_store_to_an_argument():
    @proc
    def p(x: f32[2], square: f32[1], y: f32[1]):
        square[0] = x[0] * x[0]
        y[0] = square[0] + x[1]
        w = square[0:1]
        w[0] = 1.0

    refused(SchedulingError, "argument", inline_assign, p, "square = _")
    refused(SchedulingError, "argument", inline_assign, p, p.body()[3])


def test_lift_reduce_constant_needs_a_start_of_zero():
    @proc
    def p(x: f32[4], total: f32):
        total = 7.0
        for i in seq(0, 4):
            total += 3.0 * x[i]

    refused(SchedulingError, "0.0", lift_reduce_constant, p, p.body())


# Dependences


def test_fission_across_a_reset(same):
    @proc
    def p(a: f32[3, 4], y: f32[3]):
        for r in seq(0, 3):
            acc: f32
            acc = 0.0
            for c in seq(0, 4):
                acc += a[r, c]
            y[r] = acc

    gap = p.find("acc = _").after()
    refused(SchedulingError, "`acc`", fission, lift_alloc(p, "acc"), gap)
    refused(SchedulingError, "`acc`", autofission, lift_alloc(p, "acc"), gap)
    same(p, fission(lift_alloc(expand_dim(p, "acc", 3, "r"), "acc"), gap))


def test_fission_runs_an_else_once(same):
    @proc
    def p(a: f32[6], b: f32[6]):
        for i in seq(0, 6):
            if i < 2:
                a[i] = 0.0
                b[i] = 1.0
            else:
                b[i] += a[i]
                a[i] += 1.0

    same(p, fission(p, p.find("a = _").after(), 2), fission(p, p.find("b += _").after(), 2))


def test_sink_alloc_of_a_carried_value():
    @proc
    def p(x: f32[6], y: f32[6]):
        last: f32
        for i in seq(0, 6):
            if i > 0:
                y[i] = x[i] - last
            last = x[i]

    refused(SchedulingError, "carries", sink_alloc, p, "last")


def test_a_ring_does_not_overwrite_a_live_element():
    @proc
    def p(x: f32[8], y: f32[8]):
        t: f32[8]
        for i in seq(0, 8):
            t[i] = x[i]
            y[i] = t[0]

    refused(SchedulingError, "still needed", resize_dim, p, "t", 0, 2, 0, fold=True)


def test_a_ring_holds_a_sliding_pair(same):
    @proc
    def p(x: f32[8], y: f32[7]):
        t: f32[8]
        t[0] = x[0] * x[0]
        for i in seq(0, 7):
            t[i + 1] = x[i + 1] * x[i + 1]
            y[i] = t[i + 1] - t[i]

    refused(SchedulingError, "still needed", resize_dim, p, "t", 0, 1, 0, fold=True)
    same(p, resize_dim(p, "t", 0, 2, 0, fold=True))


def test_a_race_in_an_inner_loop(same):
    @proc
    def p(a: f32[4, 8]):
        for r in seq(0, 4):
            for c in seq(1, 8):
                a[r, c] = a[r, c] + a[r, c - 1]

    refused(RaceError, "`a`", build, parallelize_loop(p, "c"))
    same(p, parallelize_loop(p, "r"))


def test_a_race_through_a_call():
    @proc
    def p(x: f32[4], y: f32[8]):
        for i in seq(0, 4):
            accumulate(y[i : i + 4], x)

    refused(RaceError, "`y`", build, parallelize_loop(p, "i"))


def test_reorder_loops_of_a_triangle():
    @proc
    def p(a: f32[5, 5]):
        for r in seq(0, 5):
            for c in seq(r, 5):
                a[r, c] = 0.0

    refused(SchedulingError, "depend on `r`", reorder_loops, p, "r")


# What must be proved again after a rewrite


def test_replace_proves_an_assertion_about_a_size(same):
    @proc
    def p(m: size, x: f32[m]):
        for i in seq(0, m):
            x[i] = -x[i]

    refused(SchedulingError, "n % 4 == 0", replace, p.partial_eval(10), "for i in _: _", negate)
    refused(SchedulingError, "n % 4 == 0", replace, p, p.body(), negate)
    assert replace_all(p, negate) == p
    eights = p.add_assertion("m % 8 == 0")
    same(eights, replace(eights, p.body(), negate))


def test_extract_subproc_learns_nothing_from_an_earlier_if(same):
    @proc
    def p(n: size, y: f32[2]):
        if n > 4:
            y[0] = 1.0
        if n > 4:
            y[1] = 2.0
        else:
            y[1] = 3.0

    q, sub = extract_subproc(p, p.body()[1], "second")
    refused(SchedulingError, "either", eliminate_dead_code, sub, sub.body()[0])
    same(p, q)


def test_a_change_of_layout_keeps_what_a_callee_asserts():
    @proc
    def rows_of_four(v: [f32][2, 4]):
        assert stride(v, 0) == 4
        v[0, 0] = 0.0

    @proc
    def p(x: f32[2, 4]):
        t: f32[2, 4]
        rows_of_four(t[0:2, 0:4])
        rows_of_four(x)

    refused(SchedulingError, "stride", resize_dim, p, "t", 1, 8, 0)
    refused(SchedulingError, "stride", set_window, p, "x")
    refused(SchedulingError, "stride", stage_mem, p, p.body()[2], "x[0:2, 0:5]", "s")


def test_a_call_may_not_come_to_alias():
    @proc
    def p(x: f32[4]):
        a: f32[4]
        b: f32[4]
        accumulate(a, b)

    refused(SchedulingError, "", reuse_buffer, p, "a", "b")


# Mutation and cursors


def test_mult_dim_leaves_its_input_alone(same):
    @proc
    def p(x: f32[2, 3], y: f32[3, 2]):
        t: f32[2, 3]
        for i in seq(0, 2):
            for j in seq(0, 3):
                t[i, j] = x[i, j]
        for j in seq(0, 3):
            for i in seq(0, 2):
                y[j, i] = t[i, j]

    text = str(p)
    same(p, mult_dim(p, "t", 0, 1))
    assert str(p) == text


def test_a_cursor_follows_its_statement_under_a_guard():
    @proc
    def p(y: f32[2]):
        y[0] = 1.0
        y[1] = 2.0

    q = add_loop(p, p.body()[1], "k", 3, guard=True)
    assert q.forward(p.body()[1]) == q.find("y[1] = _")


def test_an_old_cursor_drives_a_later_rewrite(same):
    @proc
    def p(a: f32[10], b: f32[10]):
        for i in seq(0, 10):
            a[i] = a[i] + 1.0
            b[i] = a[i] * 2.0

    q = divide_loop(p, "i", 4, ["io", "ii"], tail="guard")
    same(p, fission(q, q.forward(p.find("a = _")).after(), n_lifts=2))
