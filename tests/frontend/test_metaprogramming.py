from __future__ import annotations

import numpy as np
import pytest

from loopwright import ParseError, TypeCheckError, build, parse_proc, proc
from loopwright.memories import DRAM_STACK


def body_of(p):
    return [line[4:] for line in str(p).split("\n")[1:]]


def test_python_unrolls_a_polynomial():
    coefficients = [2.0, -1.0, 0.5]

    @proc
    def horner(x: f32, y: f32):
        y = 0.0
        with python:
            for c in coefficients:
                with exo:
                    y = y * x + c

    y = np.zeros(1, np.float32)
    build(horner)(3.0, y)
    assert y[0] == np.polyval(coefficients, 3.0)


def test_braces_in_every_position():
    precision, width = "f64", 2

    @proc
    def p(a: {precision}[{width * 2}, 3]):
        t: {precision}[{(width, 3)}] @ {DRAM_STACK}
        w = a[{slice(1, None)}, {width - 1}]
        v = a[{(0, slice(None))}]
        t[{(0, 1)}] = {1 / 4}

    assert "a: f64[4, 3]" in str(p)
    assert body_of(p) == [
        "t: f64[2, 3] @ DRAM_STACK",
        "w = a[1:4, 1]",
        "v = a[0, 0:3]",
        "t[0, 1] = 0.25",
    ]


def test_quoted_statements_are_copied_at_each_splice():
    @proc
    def p(x: f32):
        with python:
            with exo as twice:
                t: f32
                t = x
                x += t
            with exo:
                {twice}
                {twice}

    x = np.ones(1, np.float32)
    build(p)(x)
    assert x[0] == 4.0
    assert body_of(p)[3:] == ["t_1: f32 @ DRAM", "t_1 = x", "x += t_1"]


def test_quoted_expressions_nest():
    @proc
    def p(x: f32[4], out: f32):
        with python:

            def total(lo, hi):
                middle = (lo + hi) // 2
                return ~{x[lo]} if hi - lo == 1 else ~{{total(lo, middle)} + {total(middle, hi)}}

            with exo:
                out = {total(0, 4)}

    assert body_of(p) == ["out = x[0] + x[1] + (x[2] + x[3])"]


def test_kernel_variables_pass_through_python_names():
    @proc
    def p(a: f32[2], b: f32[2], s: f32):
        for i in seq(0, 2):
            with python:
                total = s
                for buffer in (a, b):
                    with exo:
                        buffer[i] = 1.0
                        with python:
                            index = i
                            with exo:
                                total += buffer[{index}]

    assert body_of(p)[1:] == ["    a[i] = 1.0", "    s += a[i]", "    b[i] = 1.0", "    s += b[i]"]


def test_the_innermost_name_wins():
    x = 7

    @proc
    def p(x: f32, y: f32):
        with python:
            y = 2
            with exo:
                x = y
                t: f32
            with exo:
                t = x
        y = t

    assert body_of(p) == ["x = 2", "t: f32 @ DRAM", "t = x", "y = t"]


@pytest.mark.parametrize(
    ("body", "error", "cause"),
    [
        ("with python:\n        return", ParseError, "`return`"),
        ("with python:\n        nonlocal x", ParseError, "`nonlocal`"),
        ("with exo:\n        pass", ParseError, "inside `with python:`"),
        ("{3}", ParseError, "not a statement"),
        ("x = {1 / 0}", ParseError, "ZeroDivisionError"),
        ("x = {None}", ParseError, "NoneType"),
        (
            "for i in seq(0, 2):\n        {kept.append(i) or []}\n    x = f32({kept[-1]})",
            TypeCheckError,
            "not in scope",
        ),
    ],
)
def test_refused(body, error, cause):
    with pytest.raises(error, match=cause):
        parse_proc(f"def p(x: f32):\n    {body}", {"kept": []})
