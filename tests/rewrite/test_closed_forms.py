from __future__ import annotations

import random

import numpy as np
import pytest

from loopwright import *
from loopwright.primitives import simplify_data, sum_in_closed_form
from support.equivalence import body_lines, refused

VALUES = {
    "f32": np.float32([0.0, -0.0, 1.5, -3.0, 1e-45, 3e38, np.inf, -np.inf, np.nan]),
    "f64": np.float64([0.0, -0.0, 0.1, -3.0, 5e-324, 1e308, np.inf, -np.inf, np.nan]),
    "i8": np.int8([0, 1, -1, 127, -128, 5, -7, 64, 2]),
    "ui32": np.uint32([0, 1, 2**32 - 1, 2**31, 5, 7, 64, 2, 3]),
}


def formula(rng, type, depth):
    is_float = type[0] == "f"
    if depth == 0:
        literals = (
            ["0.0", "1.0", "-1.0", "2.0", "0.1", "-4.0"] if is_float else ["0", "1", "2", "100"]
        )
        return rng.choice(["x[i]", "x[i]", f"{type}({rng.choice(literals)})", *literals[:4]])
    a, b = (formula(rng, type, rng.randrange(depth)) for _ in range(2))
    b = a if rng.random() < 0.2 else b
    forms = [f"({a} {op} {b})" for op in "+-*/"] + [f"(-({a}))"] * 2
    forms += [f"abs({a})", f"min({a}, {b})", f"max({a}, {b})", f"select(x[i] < 1, {a}, {b})"]
    forms += [f"{type}({a})"]
    if is_float:
        return rng.choice([*forms, f"sqrt({a})", f"floor({a})", f"ceil({a})", f"reciprocal({a})"])
    return rng.choice([*forms, f"(~({a}))", *(f"({a} {op} {b})" for op in ("&", "|", "^", "<<"))])


@pytest.mark.parametrize("type", VALUES)
def test_identities_keep_every_bit(type):
    rng, changed = random.Random(0), 0
    for _ in range(120):
        text = (
            f"def f(x: {type}[9], y: {rng.choice([type, type, 'f64'])}[9]):\n for i in seq(0, 9):\n"
        )
        try:
            p = parse_proc(f"{text}  y[i] = {formula(rng, type, 3)}")
            outputs = [np.zeros(9, VALUES[str(p.args()[1].type())].dtype) for _ in range(2)]
            interpret(p, VALUES[type], outputs[0])
        except TypeCheckError:  # a literal that the type cannot hold
            continue
        q = simplify_data(p)
        interpret(parse_proc(str(q)), VALUES[type], outputs[1])
        assert list(map(repr, outputs[0])) == list(map(repr, outputs[1])), f"{p}\n{q}"
        changed += str(p) != str(q)
    assert changed > 30


@pytest.mark.parametrize("term", ["x", "3", "i32(i)", "i32(3 * i - n)"])
@pytest.mark.parametrize("type", ["i32", "i8", "f64"])
def test_sums(type, term):
    term = term.replace("i32", type)
    p = parse_proc(f"def f(n: size, x: {type}, y: {type}):\n for i in seq(1, n):\n  y += {term}")
    q = sum_in_closed_form(p, "i")
    assert not any(line.startswith("for") for line in body_lines(q))
    for n in (1, 2, 3, 8, 301):
        outputs = [np.ones(1, {"i32": "i4", "i8": "i1", "f64": "f8"}[type]) for _ in range(2)]
        for each, y in zip((p, q), outputs, strict=True):
            interpret(each, n, 7, y)
        assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    "body, cause",
    [
        ("y[0] += y[0]", "may change"),
        ("y[0] += y[i]", "may change"),
        ("y[i] += 1.0", "must be fixed"),
        ("y[0] += f32(i / 2)", "varies with `i`"),
        ("y[0] += f32(min(i, 3))", "varies with `i`"),
        ("y[0] *= 2.0", "one `+=`"),
    ],
)
def test_refusals(body, cause):
    p = parse_proc(f"def f(n: size, y: f32[n]):\n for i in seq(0, n):\n  {body}")
    refused(SchedulingError, cause, sum_in_closed_form, p, "i")
