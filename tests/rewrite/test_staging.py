"""`stage_mem`, and the inference of its window."""

from __future__ import annotations

import pytest

from loopwright import LoopwrightError, ParseFragmentError, SchedulingError, proc
from loopwright.memories import DRAM_STACK
from loopwright.primitives import divide_loop, infer_window, insert_pass, simplify, stage_mem
from support.equivalence import body_lines, refused


@proc
def rows(n: size, x: f32[n, 8], y: f32[n, 8]):
    for i in seq(0, n):
        for j in seq(2, 6):
            y[i, j] += x[i, j - 1] * x[i, j + 1]


@proc
def clear(v: [f32][2]):
    v[0] = 0.0


INNER = "for j in _: _"


def test_a_window_that_is_read_is_only_loaded(same):
    q = stage_mem(rows, INNER, "x[i, 1:7]", "t")
    assert body_lines(q)[1:] == [
        "t: f32[7 - 1] @ DRAM",
        "for i0 in seq(0, 7 - 1):",
        "t[i0] = x[i, i0 + 1]",
        "for j in seq(2, 6):",
        "y[i, j] += t[j - 1 - 1] * t[j + 1 - 1]",
    ]
    same(rows, q)


def test_a_window_that_is_updated(same):
    accumulated = stage_mem(rows, INNER, "y[i, 2:6]", "t", accum=True)
    assert {"t[i0] = 0.0", "y[i, i0 + 2] += t[i0]"} <= set(body_lines(accumulated))
    same(
        rows,
        accumulated,
        stage_mem(rows, rows.body(), "y[0:n, 2:6]", "t"),
        stage_mem(rows, "y += _", "y[i, j]", "t"),
    )


def test_only_a_window_that_is_wholly_overwritten_needs_no_load(same):
    @proc
    def p(n: size, x: f32[8], y: f32[8], z: f32[2]):
        for i in seq(0, 8):
            x[i] = 1.0
            if i < n:
                y[i] = 2.0
        clear(z)

    results = [stage_mem(p, p.body(), name, "t") for name in ("x[0:8]", "y[0:8]", "z[0:2]")]
    assert ["t[i0] = " in str(q) for q in results] == [False, True, True]
    same(p, *results)


def test_a_window_that_overhangs_is_guarded(same):
    p = divide_loop(rows, "i", 4, ["io", "ii"])
    block = p.find_loop("ii")
    same(
        p,
        stage_mem(p, block, "y[4 * io:4 * io + 4, -1:7]", "t"),
        stage_mem(p, block, "y[4 * io:4 * io + 4, 0:8]", "t", accum=True),
    )


def test_accesses_outside_the_window_are_left_alone(same):
    @proc
    def p(x: f32[8] @ DRAM_STACK, s: f64):
        for i in seq(0, 4):
            x[i] += x[i + 4]
            s += x[i]

    q = stage_mem(p, p.body(), "x[0:4]", "t")
    assert q.find("t: _").mem() is DRAM_STACK
    same(p, q, stage_mem(p, p.body(), "s", "t", accum=True))


def test_refusals():
    refused(SchedulingError, "partly", stage_mem, rows, INNER, "x[i, 2:7]", "t")
    refused(SchedulingError, "does not access", stage_mem, rows, INNER, "y[i, 6:8]", "t")
    refused(SchedulingError, "accum", stage_mem, rows, INNER, "x[i, 0:8]", "t", accum=True)
    refused(ParseFragmentError, "z", stage_mem, rows, INNER, "z[0:8]", "t")
    refused(ParseFragmentError, "j", stage_mem, rows, INNER, "x[i, j]", "t")
    refused(LoopwrightError, "", stage_mem, rows, INNER, "x[0:n]", "t")
    refused(LoopwrightError, "", stage_mem, rows, INNER, "x[i]", "t")
    refused(LoopwrightError, "", stage_mem, rows, INNER, "n", "t")


def test_accum_refuses_mixed_reductions():
    @proc
    def p(x: f32[4], s: f32):
        for i in seq(0, 4):
            s *= x[i]
            s += x[i]

    refused(SchedulingError, "accum", stage_mem, p, p.body(), "s", "t", accum=True)


def test_the_preconditions_of_a_call_are_proved_again():
    @proc
    def strided(v: [f32][2]):
        assert stride(v, 0) == 4
        v[0] = 0.0

    @proc
    def p(x: f32[2, 4]):
        strided(x[0:2, 1])

    refused(SchedulingError, "stride", stage_mem, p, p.body(), "x[0:2, 1]", "t")


@pytest.mark.parametrize(
    ("block", "name", "window"),
    [
        (INNER, "x", "x[i, 1:7]"),
        (INNER, "y", "y[i, 2:6]"),
        ("for i in _: _", "x", "x[0:n, 1:7]"),
        ("y += _", "y", "y[i, j]"),
    ],
    ids=["reads", "writes", "nest", "point"],
)
def test_a_bare_name_stages_the_inferred_window(same, block, name, window):
    assert infer_window(rows, block, name) == window
    q = stage_mem(rows, block, name, "t")
    assert str(q) == str(stage_mem(rows, block, window, "t"))
    same(rows, q)


def test_inference_follows_calls_and_windows(same):
    @proc
    def p(x: f32[4, 8]):
        for i in seq(0, 3):
            w = x[i + 1, 2:8]
            w[1] += 1.0
            clear(x[i, 4:6])

    same(p, *(simplify(stage_mem(p, block, "x", "t")) for block in (p.body(), p.body()[0].body())))


@pytest.mark.parametrize("tail", ["guard", "cut", "min"])
def test_inference_of_a_tile(same, tail):
    @proc
    def blur(n: size, x: f32[n + 2], y: f32[n]):
        for i in seq(0, n):
            for k in seq(0, 3):
                y[i] += x[i + 2 - k]

    q = divide_loop(blur, "i", 4, ["io", "ii"], tail=tail)
    same(blur, simplify(stage_mem(q, q.find_loop("ii"), "x", "t")))


def test_inference_needs_an_access():
    p = insert_pass(rows, rows.body().before())
    refused(SchedulingError, "does not access", infer_window, p, "pass", "x")
    refused(ParseFragmentError, "z", infer_window, p, INNER, "z")
