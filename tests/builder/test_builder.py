from __future__ import annotations

import operator

import numpy as np
import pytest

from loopwright import *
from loopwright import builder as fn
from loopwright.builder import Builder
from loopwright.externs import relu
from loopwright.platforms import x86


@config
class Knob:
    gain: f32


@proc
def scale(n: size, a: f32, x: [f32][n]):
    for i in seq(0, n):
        x[i] = a * x[i]


def test_it_makes_the_proc_that_the_text_does():
    @proc
    def everything(n: size, flip: bool, a: f32, x: [f32][n, 8], at: i32[n], top: f32):
        """All of it."""
        assert stride(x, 1) == 1
        Knob.gain = a
        for i in par(0, n, threads=2):
            row = x[i, 0:8]
            if flip and not i % 2 == 0:
                scale(4, a, row[2:6])
            else:
                row[0] += relu(row[1]) * Knob.gain
        for i in seq(1, n):
            if 0 <= at[i] and at[i] < 8:
                top = max(top, x[i, at[i]])
            x[i, 0] = x[i, 0] - f32(i / 2)

    b = Builder("everything", doc="All of it.")
    n, flip, a = b.size("n"), b.param("flip", "bool"), b.param("a", "f32")
    x = b.buffer("x", "f32", [n, 8], strided=True)
    at, top = b.buffer("at", "i32", n), b.buffer("top", "f32")
    b.require(x.stride(1) == 1)
    b.write_config(Knob, "gain", a)
    with b.par(n, threads=2) as i:
        row = b.window(x[i], "row")
        with b.if_(flip & ~(i % 2 == 0)):
            b.call(scale, 4, a, row[2:6])
        with b.else_():
            row[0] += fn.call_extern(relu, row[1]) * b.read_config(Knob, "gain")
    with b.seq(1, n) as i:
        with b.if_((at[i] >= 0) & (at[i] < 8)):
            top[...] = fn.maximum(top, x[i][at[i]])
        x[i, 0] -= fn.cast(i // 2, "f32")
    p = b.finish()
    assert str(p) == str(everything).replace("0 <= at[i]", "at[i] >= 0")
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()


def apply(operations, *inputs):
    """Each operation's results on the inputs, as a kernel computes them."""
    b = Builder("apply")
    type = {"float32": "f32", "int32": "i32"}[inputs[0].dtype.name]
    args = [b.buffer(f"x{k}", type, len(x)) for k, x in enumerate(inputs)]
    out = b.buffer("out", "f64", [len(operations), len(inputs[0])])
    for k, operation in enumerate(operations):
        out[k] = fn.cast(operation(*args), "f64")
    results = np.zeros((len(operations), len(inputs[0])))
    interpret(b.finish(), *inputs, results)
    return results


def test_every_operator_agrees_with_numpy():
    def named(words):
        return [getattr(operator, word) for word in words.split()]

    shared = named("add sub mul floordiv mod lt le gt ge eq ne") + [
        lambda x, y: abs(-x) + (+y) ** 2,
        lambda x, y: (3 - x) * (7 // y) + 7 % y + np.int32(2) * x,
        lambda x, y: ~(x < y) ^ ((x > 0) | (y > 3)),
    ]
    x, y = np.int32([7, -7, 7, -7, 6, 3]), np.int32([2, 2, -2, -2, 3, 3])
    integer = shared + named("and_ or_ xor") + [lambda x, y: (~x << abs(y)) >> 1]
    np.testing.assert_array_equal(apply(integer, x, y), [f(x, y) for f in integer])
    x, y = x.astype(np.float32) / 2, y.astype(np.float32)
    real = shared + [operator.truediv, lambda x, y: abs(x) ** y + 2**y]
    np.testing.assert_allclose(apply(real, x, y), [f(x, y) for f in real], rtol=1e-6)


def test_every_function_agrees_with_numpy():
    names = "ceil cos exp exp2 floor log log2 reciprocal sin sqrt tanh trunc".split()
    x = np.float32([0.25, 1.5, 3.75])
    pairs = [(getattr(fn, name), getattr(np, name)) for name in names] + [
        (lambda x: fn.minimum(x, 1) + fn.maximum(x, 2), lambda x: np.fmin(x, 1) + np.fmax(x, 2)),
        (lambda x: fn.select(x > 1, fn.fma(x, x, 1), 0), lambda x: np.where(x > 1, x * x + 1, 0)),
        (lambda x: fn.bitcast(x, "i32"), lambda x: x.view(np.int32)),
    ]
    ours, theirs = zip(*pairs, strict=True)
    np.testing.assert_allclose(apply(ours, x), [f(x) for f in theirs], rtol=1e-6)


def test_tiles_have_numpys_meaning_even_where_they_overlap():
    def steps(x, row):
        x[1:4, :] = x[0:3, :] * 2.0
        x[..., 1:3] += row[0:2]
        x[2][1:][0:2] = 5.0
        x -= row
        x *= x

    b = Builder("tiles")
    steps(b.buffer("x", "f32", [4, 4]), b.buffer("row", "f32", 4))
    x, row = np.arange(16, dtype=np.float32).reshape(4, 4), np.float32([1, 2, 3, 4])
    expected = x.copy()
    steps(expected, row)
    interpret(b.finish(), x, row)
    np.testing.assert_array_equal(x, expected)


def test_vector_stores_become_the_given_instructions():
    instructions = [x86.mm256_mul_ps, x86.mm256_loadu_ps, x86.mm256_storeu_ps]
    b = Builder("product", instructions=instructions)
    x, y = b.buffer("x", "f32", 16), b.buffer("y", "f32", 16)
    with b.seq(2) as i:
        lanes = slice(8 * i, 8 * i + 8)
        u, v = b.load(x[lanes], "u", x86.AVX2), b.load(y[lanes], "v", x86.AVX2)
        y[lanes] = b.load(u * v, "w", x86.AVX2)
    p, data = b.finish(), np.arange(32, dtype=np.float32).reshape(2, 16)
    assert "_mm256_mul_ps(u, v)" in p.c_code_str() and not p.history
    expected = data[0] * data[1]
    interpret(p, *data)
    np.testing.assert_array_equal(data[1], expected)


def test_loaded_values_are_kept_and_each_branch_sees_the_old_one():
    b = Builder("kept")
    x = b.buffer("x", "f32", 3)
    first = b.load(x[0])
    x[0] = x[1]
    x[1] = first
    last = x[2]
    with b.if_(last > 0):
        x[2] = last * 2
    with b.else_():
        x[2] = -last
    b.call(scale, 3, x[2] + 1, x)
    data = np.float32([1, 2, -3])
    interpret(b.finish(), data)
    assert data.tolist() == [8, 4, 12]


def out_of_bounds(b, n, x):
    with b.seq(n) as i:
        x[i] = x[i + 1]  # here


def index_as_data(b, n, x):
    x[0] = n  # here


def stale(b, n, x):
    old = x[0]
    x[0] = 1.0
    x[n - 1] = old  # here


def stale_in_a_loop(b, n, x):
    old = x[0] + 1
    with b.seq(n) as i:
        x[i] = old  # here


def escaped(b, n, x):
    with b.seq(n) as i:
        pass
    x[i] = 0.0  # here


def python_if(b, n, x):
    if x[0] > 0:  # here
        pass


def python_range(b, n, x):
    range(n)  # here


def python_for(b, n, x):
    for i in b.seq(n):  # here
        pass


def other_shape(b, n, x):
    x[0:2] = x[0:3]  # here


def lone_else(b, n, x):
    with b.else_():  # here
        pass


def foreign(b, n, x):
    x[0] = Builder("other").buffer("y", "f32")  # here


def doubling(b, n, x):
    value = x[0]
    for _ in range(40):
        value = value * value  # here


def wrong_callee_shape(b, n, x):
    b.call(scale, n + 1, 2.0, x)  # here


def array_operand(b, n, x):
    x[0] = np.ones(3)  # here


def unknown_scope(b, n, x):
    b.alloc("t", "f32", 4, "local")  # here


@pytest.mark.parametrize(
    ("write", "kind", "words"),
    [
        (out_of_bounds, BoundsError, "may go out of the bounds"),
        (index_as_data, TypeCheckError, "is a control value"),
        (stale, TypeCheckError, "written between"),
        (stale_in_a_loop, TypeCheckError, "written between"),
        (escaped, TypeCheckError, "not in scope"),
        (python_if, ArgumentTypeError, "b.if_"),
        (python_range, ArgumentTypeError, "b.seq"),
        (python_for, ArgumentTypeError, "with b.seq"),
        (other_shape, TypeCheckError, "shapes [2] and [3] differ"),
        (lone_else, ArgumentValueError, "directly after"),
        (foreign, TypeCheckError, "not in scope"),
        (doubling, LimitError, "b.load"),
        (wrong_callee_shape, BoundsError, "another shape"),
        (array_operand, ArgumentTypeError, "b.buffer"),
        (unknown_scope, ArgumentValueError, "global, shared, register"),
    ],
)
def test_a_refusal_shows_the_users_line(write, kind, words):
    b = Builder("faulty")
    n = b.size("n")
    with pytest.raises(kind) as caught:
        write(b, n, b.buffer("x", "f32", n))
        b.finish()
    assert words in str(caught.value) and "# here" in str(caught.value)


def test_a_race_is_refused_even_on_the_host():
    b = Builder("racy")
    total = b.buffer("total", "f32", 1, "global")
    with b.blocks(1), b.threads(32):
        total[0] += 1.0
    with pytest.raises(RaceError):
        build(b.finish(), "c")
    with pytest.raises(ArgumentValueError, match="finished"):
        total[0] = 0.0
