"""Reshaping, moving and sharing allocations, and setting properties."""

from __future__ import annotations

import numpy as np

from loopwright import (
    ExoType,
    LoopwrightError,
    ParseFragmentError,
    SchedulingError,
    interpret,
    proc,
)
from loopwright.memories import DRAM_STACK, DRAM_STATIC
from loopwright.primitives import (
    autolift_alloc,
    call_eqv,
    delete_buffer,
    divide_dim,
    expand_dim,
    lift_alloc,
    make_instr,
    mult_dim,
    rearrange_dim,
    rename,
    resize_dim,
    reuse_buffer,
    set_memory,
    set_precision,
    set_window,
    sink_alloc,
    unroll_buffer,
    unroll_loop,
)
from support.equivalence import body_lines, data, refused


@proc
def fill(v: [f32][4]):
    for k in seq(0, 4):
        v[k] = 7.0


@proc
def staged(n: size, x: f32[n, 4]):
    for i in seq(0, n):
        t: f32[4]
        for j in seq(0, 4):
            t[j] = x[i, j]
        for j in seq(0, 4):
            x[i, j] = t[3 - j]


@proc
def table(n: size, x: f32[n, 8]):
    t: f32[n, 8]
    for i in seq(0, n):
        for j in seq(2, 6):
            t[i, j] = x[i, j]
            x[i, j] = t[i, 2]


@proc
def windowed(x: f32[4]):
    t: f32[2, 8]
    w = t[1, 2:6]
    for j in seq(0, 4):
        w[j] = x[j]
    x[0] = t[1, 5]


@proc
def passed(x: f32[4]):
    t: f32[4]
    fill(t)
    u: f32[2, 8]
    fill(u[1, 2:6])
    x[0] = t[1] + u[1, 2]


def test_expand_dim_and_lift_alloc(same):
    q = expand_dim(staged, "t", "n", "i")
    assert {"t: f32[n, 4] @ DRAM", "t[i, j] = x[i, j]"} <= set(body_lines(q))
    same(staged, q, lift_alloc(q, "t"), expand_dim(staged, "t: _", 2, "i % 2"))


def test_expand_dim_refusals():
    refused(SchedulingError, "outside", expand_dim, staged, "t", "n - 1", "i")
    refused(SchedulingError, "outside", expand_dim, staged, "t", "n", "i - 1")
    refused(SchedulingError, "outside", expand_dim, staged, "t", 0, 0)
    refused(SchedulingError, "`t`", expand_dim, passed, "t", 2, 0)
    refused(ParseFragmentError, "k", expand_dim, staged, "t", 4, "k")
    refused(TypeError, "allocation", expand_dim, staged, staged.args()[1], 4, 0)


def test_resize_dim(same):
    q = resize_dim(table, "t", 1, 4, 2)
    assert {"t: f32[n, 4] @ DRAM", "t[i, j - 2] = x[i, j]"} <= set(body_lines(q))
    refused(SchedulingError, "`t`", resize_dim, table, "t", 1, 3, 2)
    refused(SchedulingError, "`t`", resize_dim, table, "t", 1, 4, 3)
    refused(SchedulingError, "", resize_dim, table, "t", 0, "n - 1", 0)
    refused(ValueError, "dimensions", resize_dim, table, "t", 2, 4, 0)
    refused(SchedulingError, "literal", resize_dim, table, "t", 0, "n", 0, fold=True)
    same(
        table, q, resize_dim(table, "t", 0, "n + 1", -1), resize_dim(table, "t", 0, 1, 9, fold=True)
    )


def test_dimensions_of_a_windowed_buffer(same):
    refused(SchedulingError, "", resize_dim, windowed, "t", 1, 3, 3)
    refused(SchedulingError, "", resize_dim, windowed, "t", 1, 2, 0, fold=True)
    refused(SchedulingError, "`t`", divide_dim, windowed, "t", 1, 4)
    refused(SchedulingError, "`t`", mult_dim, windowed, "t", 0, 1)
    refused(SchedulingError, "constant", unroll_buffer, windowed, "t", 1)
    same(
        windowed,
        expand_dim(windowed, "t", 3, 2),
        resize_dim(windowed, "t", 1, 4, 2),
        rearrange_dim(windowed, "t", [1, 0]),
        unroll_buffer(windowed, "t", 0),
    )


def test_dimensions_of_a_passed_buffer(same):
    refused(SchedulingError, "", resize_dim, passed, "u", 1, 3, 2)
    refused(SchedulingError, "`t`", resize_dim, passed, "t", 0, 8, 0)
    refused(SchedulingError, "`u`", rearrange_dim, passed, "u", [1, 0])
    refused(SchedulingError, "`t`", divide_dim, passed, "t", 0, 2)
    refused(SchedulingError, "`u`", mult_dim, passed, "u", 0, 1)
    refused(SchedulingError, "`t`", unroll_buffer, passed, "t", 0)
    same(
        passed,
        expand_dim(passed, "u", 3, 2),
        resize_dim(passed, "u", 1, 4, 2),
        unroll_buffer(passed, "u", 0),
    )


def test_rearrange_dim(same):
    p = expand_dim(table, "t", 3, 1)
    q = rearrange_dim(p, "t", [1, 2, 0])
    assert {"t: f32[n, 8, 3] @ DRAM", "t[i, j, 1] = x[i, j]"} <= set(body_lines(q))
    refused(ValueError, "permutation", rearrange_dim, p, "t", [0, 1, 1])
    refused(ValueError, "permutation", rearrange_dim, p, "t", [1, 0])
    same(p, q)


def test_rearrange_dim_keeps_the_order_of_a_window():
    @proc
    def p(x: f32):
        t: f32[2, 2]
        w = t[0:2, 0:2]
        w[0, 1] = x
        x = t[0, 1]

    refused(SchedulingError, "", rearrange_dim, p, "t", [1, 0])


def test_divide_dim(same):
    p = table.add_assertion("n % 2 == 0")
    q = divide_dim(p, "t", 1, 4)
    assert {"t: f32[n, 2, 4] @ DRAM", "t[i, j / 4, j % 4] = x[i, j]"} <= set(body_lines(q))
    refused(SchedulingError, "divide", divide_dim, table, "t", 0, 2)
    refused(SchedulingError, "divide", divide_dim, table, "t", 1, 3)
    refused(ValueError, "dimensions", divide_dim, table, "t", 2, 2)
    same(p, q, divide_dim(p, "t", 0, 2))


def test_mult_dim(same):
    q = mult_dim(table, "t", 0, 1)
    assert {"t: f32[8 * n] @ DRAM", "t[8 * i + j] = x[i, j]"} <= set(body_lines(q))
    refused(SchedulingError, "constant", mult_dim, table, "t", 1, 0)
    refused(ValueError, "differ", mult_dim, table, "t", 1, 1)
    same(table, q, mult_dim(expand_dim(table, "t", 3, 1), "t", 2, 0))


def test_unroll_buffer(same):
    q = unroll_buffer(unroll_loop(table, "j"), "t", 1)
    assert [a.name() for a in q.find_all("_: _")] == ["t_2", "t_3", "t_4", "t_5"]
    refused(SchedulingError, "constant", unroll_buffer, table, "t", 1)
    refused(SchedulingError, "constant", unroll_buffer, table, "t", 0)
    same(table, q)


@proc
def nested(n: size, x: f32[n, 4]):
    for i in seq(0, n):
        for j in seq(0, 4):
            t: f32[2]
            u: f32[j + 1]
            t[0] = x[i, j]
            u[j] = x[i, 0]
            x[i, j] = t[0] + u[j]


def test_lift_alloc(same):
    refused(SchedulingError, "depends on `j`", lift_alloc, nested, "u")
    refused(SchedulingError, "n_lifts", lift_alloc, nested, "t", 3)
    refused(ValueError, "n_lifts", lift_alloc, nested, "t", 0)
    same(nested, lift_alloc(nested, "t"), lift_alloc(nested, "t", n_lifts=2))


def test_lift_alloc_proves_the_extent_again():
    @proc
    def p(n: size, x: f32):
        if n > 4:
            t: f32[n - 4]
            t[0] = x

    refused(SchedulingError, "", lift_alloc, p, "t")
    refused(SchedulingError, "", autolift_alloc, p, "t")


def test_autolift_alloc(same):
    options = [
        {},
        {"keep_dims": True},
        {"keep_dims": True, "mode": "col", "size": 6},
        {"keep_dims": True, "n_lifts": 2},
    ]
    results = [autolift_alloc(nested, "t", **each) for each in options]
    assert [list(map(str, q.find("t: _").shape())) for q in results] == [
        ["2"],
        ["4", "2"],
        ["2", "6"],
        ["n + 1", "4", "2"],
    ]
    refused(SchedulingError, "outside", autolift_alloc, nested, "t", size=3, keep_dims=True)
    refused(SchedulingError, "n_lifts", autolift_alloc, nested, "t", 3)
    refused(ValueError, "mode", autolift_alloc, nested, "t", mode="diagonal")
    same(nested, *results)


def test_sink_alloc(same):
    @proc
    def p(n: size, x: f32[n]):
        t: f32
        for i in seq(0, n):
            t = x[i]
            x[i] = t * t
        u: f32
        if n > 4:
            u = x[4]
            x[0] = u
        else:
            u = 1.0
            x[0] = u

    refused(SchedulingError, "directly after", sink_alloc, nested, "t")
    refused(SchedulingError, "`t`", sink_alloc, staged, "t")
    same(p, sink_alloc(p, "t"), sink_alloc(p, "u"))


def test_sink_alloc_sees_a_value_carried_through_a_call_or_a_window():
    @proc
    def p(x: f32[4]):
        t: f32[4]
        for i in seq(0, 4):
            w = t[1:2]
            if i == 0:
                fill(t)
            x[i] = w[0]

    refused(SchedulingError, "carries", sink_alloc, p, "t")


def test_delete_buffer_needs_a_dead_one():
    for p in (table, windowed, passed):
        refused(SchedulingError, "`t`", delete_buffer, p, "t")


def test_reuse_buffer(same):
    @proc
    def p(x: f32[4]):
        a: f32[4]
        fill(a)
        x[0] = a[0]
        b: f32[4]
        b[1] = x[1]
        c: f32[4]
        fill(c)
        x[2] = b[1] + c[1]
        d: f64[4]
        e: f32[5]

    refused(SchedulingError, "still needed", reuse_buffer, p, "b", "c")
    refused(SchedulingError, "types", reuse_buffer, p, "c", "d")
    refused(SchedulingError, "shapes", reuse_buffer, p, "c", "e")
    refused(SchedulingError, "scope", reuse_buffer, p, "b", "a")
    same(p, reuse_buffer(p, "a", "b"), reuse_buffer(p, "a", "c"))


def test_rename_and_set_memory(same):
    q = set_memory(staged, "t", DRAM_STACK)
    assert q.find("t: _").mem() is DRAM_STACK
    assert set_memory(staged, "x", DRAM_STATIC).args()[1].mem() is DRAM_STATIC
    refused(TypeError, "Memory", set_memory, staged, "t", "DRAM")
    refused(ValueError, "name", rename, staged, "two words")
    same(staged, q, rename(staged, "mirror"))


def test_set_precision(same):
    q = set_precision(staged, "t", "f64")
    assert str(q) == str(set_precision(staged, staged.find("t: _"), ExoType.F64))
    assert set_precision(staged, "x", "i8").args()[1].type() is ExoType.I8
    refused(ValueError, "typ", set_precision, staged, "t", "f33")
    refused(TypeError, "typ", set_precision, staged, "t", 32)
    refused(LoopwrightError, "control", set_precision, staged, "n", "f32")
    same(staged, q, derives=False)


def test_precisions_and_memories_are_checked_at_emission():
    refused(TypeError, "f64", set_precision(nested, "t", "f64").c_code_str)
    refused(TypeError, "f64", set_precision(passed, "t", "f64").c_code_str)
    p = call_eqv(passed, fill, set_memory(fill, "v", DRAM_STACK))
    refused(TypeError, "DRAM_STACK", p.c_code_str)


def test_set_window(same):
    q = set_window(staged, "x")
    back = set_window(q, q.args()[1], False)
    assert "x: [f32][n, 4]" in str(q) and str(back) == str(staged)
    x = data(0, 4, 3)
    expected = x[::-1].copy()
    interpret(q, x.T)
    np.testing.assert_array_equal(x, expected)
    refused(ValueError, "tensor", set_window, staged, "n")
    refused(TypeError, "argument", set_window, staged, "t")
    same(staged, q, back)


def test_make_instr(same):
    ours = make_instr(
        fill,
        "fill4(&{v_data});",
        c_global="static void fill4(float *v) { for (int k = 0; k < 4; k++) v[k] = 7; }",
    )
    assert ours.is_instr() and not fill.is_instr()
    assert ours.get_instr() == "fill4(&{v_data});"
    assert body_lines(ours)[0] == "# @instr fill4(&{v_data});"
    refused(LoopwrightError, "nothing", make_instr, fill, "f({nothing});")
    q = call_eqv(passed, "fill", ours)
    assert "fill4(&" in q.c_code_str()
    same(passed, q)
