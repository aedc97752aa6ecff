"""Arithmetic, names and lifetimes that mean the same in C and after a rewrite."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import SchedulingError, parse_proc, proc
from loopwright.primitives import (
    bind_expr,
    divide_loop,
    inline,
    repeat,
    simplify,
    stage_mem,
    unroll_loop,
)
from support.equivalence import assert_results_equal, data, interpreted, refused


@pytest.fixture
def computes(request, in_c):
    """The interpreter and C leave `expected` in the last argument, and the others as they were."""

    def check(p, *args, expected):
        results = [*args[:-1], expected]
        assert_results_equal(interpreted(p, args), results, p)
        in_c.add(request.node.name, p, args, results)

    return check


def test_a_buffer_is_freed_after_the_last_use_of_its_windows(computes):
    @proc
    def p(n: size, x: f32[n], y: f32[n]):
        first: f32[n]
        for i in seq(0, n):
            first[i] = x[i]
        view = first[0:n]
        second: f32[n]
        for i in seq(0, n):
            second[i] = 100.0
        for i in seq(0, n):
            y[i] = view[i] + second[i]

    computes(p, 8, data(1, 8), data(2, 8), expected=data(1, 8) + 100)


# Arithmetic


def test_the_modulo_of_a_negative_index_wraps(computes):
    @proc
    def p(x: f32[5], y: f32[5]):
        for i in seq(0, 5):
            y[i] = x[(i - 2) % 5]

    for q in (p, simplify(p), simplify(unroll_loop(p, "i"))):
        computes(q, data(1, 5), data(2, 5), expected=np.roll(data(1, 5), 2))


def test_a_modulo_under_a_product_keeps_its_grouping(computes):
    @proc
    def p(x: f32[9], y: f32[7]):
        for i in seq(0, 7):
            y[i] = x[4 * (i % 3)]

    for q in (p, simplify(p), parse_proc(str(p))):
        computes(q, data(1, 9), data(2, 7), expected=data(1, 9)[4 * (np.arange(7) % 3)])


def test_a_quotient_of_data_is_real_and_of_indices_whole(same):
    @proc
    def p(x: f32[2], y: f32[4]):
        for i in seq(0, 4):
            y[i] = x[i / 2] * (1.0 / 4.0)

    same(p, simplify(p), unroll_loop(p, "i"), simplify(unroll_loop(p, "i")))


# Names and printing


def test_a_double_negation(computes):
    @proc
    def p(x: f32[3], y: f32[3]):
        for i in seq(0, 3):
            a: f32
            a = x[i]
            y[i] = -(-a)  # noqa: B002

    computes(p, data(1, 3), data(2, 3), expected=data(1, 3))


def test_keywords_of_c_are_ordinary_names(computes):
    @proc
    def p(long: size, signed: f32[long], double: f32[long]):
        for int in seq(0, long):
            register: f32
            register = signed[int]
            double[int] = register + register

    for q in (p, bind_expr(divide_loop(p, "int", 3, ["auto", "größe"]), "register + _", "static")):
        computes(q, 4, data(1, 4), data(2, 4), expected=2 * data(1, 4))


def test_two_buffers_of_one_name_that_ends_in_an_underscore(same):
    @proc
    def p(x: f32[2], y: f32[2]):
        y[0] = x[0] * 2.0
        y[1] = x[1] * 3.0

    same(p, bind_expr(bind_expr(p, "x[0]", "t_"), "x[1]", "t_"))


def test_a_callee_may_branch_on_a_stride(computes):
    @proc
    def mark(v: [f32][3]):
        if stride(v, 0) == 1:
            v[0] = 1.0
        if stride(v, 0) == 3:
            v[2] = -1.0

    @proc
    def p(a: f32[3, 3]):
        mark(a[0, 0:3])
        mark(a[0:3, 1])

    refused(SchedulingError, "stride", stage_mem, p, p.body()[1], "a[0:3, 1]", "t")
    expected = np.array([[1, 0, 0], [0, 0, 0], [0, -1, 0]], np.float32)
    for q in (p, simplify(repeat(inline)(p, mark))):
        computes(q, np.zeros((3, 3), np.float32), expected=expected)
