from __future__ import annotations

import numpy as np
import pytest

from loopwright import (
    ArgumentTypeError,
    Extern,
    InterpreterError,
    KernelError,
    Procedure,
    build,
    config,
    interpret,
    parse_proc,
    proc,
)


@config
class Cfg:
    scale: f32
    count: index


def f32s(*values):
    return np.array(values, np.float32)


def test_matmul_rounds_after_every_step():
    @proc
    def matmul(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
        for i in seq(0, M):
            for j in seq(0, N):
                for k in seq(0, K):
                    C[i, j] += A[i, k] * B[k, j]

    rng = np.random.default_rng(0)
    a, b, c = (rng.random(shape, np.float32) for shape in ((5, 7), (7, 3), (5, 3)))
    expected = c.copy()
    for k in range(7):
        expected += np.outer(a[:, k], b[k])
    interpret(matmul, a, b, c)
    assert np.array_equal(c, expected)


def test_windows_of_windows_reach_the_callers_array():
    @proc
    def bump(n: size, total: f32, x: [f32][n]):
        for i in seq(0, n):
            x[i] += 1.0
            total += x[i]

    @proc
    def outer(total: f32, t: f32[3, 4, 5]):
        plane = t[1:3, 2, :]
        bump(3, total, plane[1, 1:4])

    t, total = np.arange(60, dtype=np.float32).reshape(3, 4, 5), np.zeros((), np.float32)
    expected = t.copy()
    expected[2, 2, 1:4] += 1
    interpret(outer, total, t)
    assert np.array_equal(t, expected)
    assert total == expected[2, 2, 1:4].sum()


def test_a_windows_subscripts_and_a_loops_bounds_are_evaluated_once():
    @proc
    def once(at: i32[1], x: f32[4]):
        if 0 <= at[0] and at[0] < 3:
            w = x[at[0] : at[0] + 1]
            at[0] = 3
            w[0] = 1.0
        for i in seq(0, at[0]):
            at[0] = 0
            x[3] += 1.0

    x = np.zeros(4, np.float32)
    interpret(once, np.array([1], np.int32), x)
    assert x.tolist() == [0, 1, 0, 3]


def test_a_window_may_overhang_where_it_is_not_touched():
    @proc
    def fill(n: index, x: [f32][8]):
        for i in seq(0, 8):
            if i < n:
                x[i] = 1.0

    @proc
    def tail(x: f32[5]):
        fill(3, x[2:10])

    x = np.zeros(5, np.float32)
    interpret(tail, x)
    assert x.tolist() == [0, 0, 1, 1, 1]


@pytest.fixture
def unproved(monkeypatch):
    """Parses procs that the proofs at definition would refuse, as a faulty rewrite might make."""
    monkeypatch.setattr("loopwright._compiler.runtime.verification.check_proc", lambda root: None)

    def define(body):
        @proc
        def callee(n: size, w: [f32][n]):
            assert n < 5
            assert stride(w, 0) == 1
            w[n - 1] = 1.0

        lines = ["def faulty(x: f32[4, 4]):", "x[0, 0] = 7.0", *body.split("; ")]
        return parse_proc("\n    ".join(lines), {"callee": callee})

    return define


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[1, 4] = 0.0", r"`x\[1, 4\]` is out of bounds: `x` has shape \[4, 4\]"),
        ("x[1, 1] = x[-1, 0]", r"`x\[-1, 0\]` is out of bounds"),
        ("w = x[1, 0:2]; w[2] = 0.0", r"`w` has shape \[2\]"),
        ("w = x[1, 2:6]; w[2] = 0.0", "overhangs"),
        ("w = x[1, -1:3]; w[0] = 0.0", "overhangs"),
        ("w = x[4, 0:4]; w[0] = 0.0", "overhangs"),
        ("t: f32[2, 2, 2]; t[0, 2, 0] = 0.0", r"`t\[0, 2, 0\]` is out of bounds"),
        ("t: f32[0]", r"would have shape \[0\]"),
        ("callee(3, x[0, 2:5])", "overhangs"),
        ("callee(3, x[0, 0:2])", r"`w` has shape \[2\], not \[3\]"),
        ("callee(0, x[0, 0:0])", "the size `n` is 0"),
        ("callee(5, x[0, 0:5])", "the assertion `n < 5` fails"),
        ("callee(2, x[0:2, 0])", r"the assertion `stride\(w, 0\) == 1` fails"),
    ],
)
def test_faults_are_caught_and_leave_the_arrays_alone(unproved, body, message):
    x = np.zeros((4, 4), np.float32)
    with pytest.raises(InterpreterError, match=message):
        interpret(unproved(body), x)
    assert not x.any()


def with_temporaries(body) -> Procedure:
    lines = ["def p(x: f32[4]):", "x[0] = 7.0", "t: f32[2]", "k: i32", *body.split("; ")]
    return parse_proc("\n    ".join(lines), {"Cfg": Cfg})


@pytest.mark.parametrize(
    ("body", "reaches"),
    [
        ("x[1] = t[0]", "the output `x`"),
        ("t[0] += 1.0; x[1] += 0.0 * t[0]", "the output `x`"),
        ("w = x[1:3]; w[0] = select(t[0] < 1.0, 1.0, 2.0)", "the output `x`"),
        ("Cfg.scale = t[1]", "the config field `Cfg.scale`"),
        ("if t[0] < 1.0 or x[0] < 9.0: x[1] = 1.0", "a branch"),
        ("x[max(0, min(k, 3))] = 1.0", "an index"),
    ],
)
def test_poison_is_an_error_where_it_matters(body, reaches):
    x = np.zeros(4, np.float32)
    with pytest.raises(InterpreterError, match=f"uninitialised element of `.` reaches {reaches}"):
        interpret(with_temporaries(body), x)
    assert not x.any()


@pytest.mark.parametrize(
    "body",
    [
        "t[0] = sqrt(t[1]) + f32(k); t[0] = 1.0; x[1] = t[0]",
        "x[1] = select(x[0] > 0.0, 1.0, t[0])",
        "if x[0] > 0.0 or t[0] < 1.0: x[1] = 1.0",
    ],
)
def test_poison_that_goes_nowhere_is_harmless(body):
    x = np.zeros(4, np.float32)
    interpret(with_temporaries(body), x)
    assert x.tolist() == [7, 1, 0, 0]


def test_an_allocation_is_fresh_in_each_iteration():
    @proc
    def carried(x: f32[2]):
        for i in seq(0, 2):
            t: f32
            if i == 0:
                t = 1.0
            x[i] = t

    with pytest.raises(InterpreterError, match="`t`") as caught:
        interpret(carried, np.zeros(2, np.float32))
    assert caught.value.statements[0] == "x[i] = t"
    assert caught.value.spans[0].filename == __file__


@proc
def configured(x: f32[2]):
    x[0] = Cfg.scale + f32(Cfg.count)
    Cfg.scale = 2.5
    Cfg.count = 3
    x[1] = Cfg.scale + f32(Cfg.count)


def test_configs_are_zero_at_the_start_of_every_call():
    for run in (lambda x: interpret(configured, x), build(configured)):
        for _ in range(2):
            x = f32s(9, 9)
            run(x)
            assert x.tolist() == [0, 5.5]


def test_the_fuzzer_can_set_and_read_configs():
    from loopwright._compiler.runtime.interpreter import interpret_with_configs

    scale, count, x = Cfg.symbol("scale"), Cfg.symbol("count"), f32s(0, 0)
    final = interpret_with_configs(configured._root, [x], {scale: 0.5, count: 1})
    assert (x[0], final) == (1.5, {scale: 2.5, count: 3})


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("types", "expr", "operands", "expected"),
    [
        ("i8", "a + b", (127, 1), -128),
        ("ui8", "a - b", (0, 1), 255),
        ("i32", "a / b", (-7, 2), -3),
        ("i32", "a / b", (5, 0), 0),
        ("i32", "a / b", (-(2**31), -1), -(2**31)),
        ("i32", "a % b", (-7, 2), 1),
        ("i32", "a % b", (7, 0), 0),
        ("i8", "abs(a)", (-128,), -128),
        ("i32", "a << b", (1, 32), 0),
        ("i32", "a >> b", (-8, -1), -1),
        ("ui64", "~a", (0,), 2**64 - 1),
        ("f32 i8", "a", (-2.9,), -2),
        ("f32 i8", "a", (300,), 127),
        ("f32 i32", "a", (NAN,), 0),
        ("f64 ui64", "a", (INF,), 2**64 - 1),
        ("i64 f32", "a", (2**60 + 2**36 + 1,), 2**60 + 2**37),
        ("f64 f16", "a", (1 + 2**-11 + 2**-40,), 1),
        ("f32 i32", "bitcast(a, i32)", (-2.0,), -(2**30)),
        ("f32", "a % b", (-1, 3), 2),
        ("f32", "a % b", (1, 0), NAN),
        ("f32", "max(b, a)", (NAN, 1), NAN),
        ("f32", "min(b, a)", (1, NAN), NAN),
        ("f32", "max(a, b)", (0.0, -0.0), -0.0),
        ("f32", "pow(a, b)", (-INF, 0.5), INF),
        ("f32", "a * b + c", (1 + 2**-12, 1 + 2**-12, -1), 2**-11),
        ("f32", "fma(a, b, c)", (1 + 2**-12, 1 + 2**-12, -1), 2**-11 + 2**-24),
        ("f32", "fma(a, b, c)", (1 + 2**-12, 1 + 2**-12, 2**-80), 1 + 2**-11 + 2**-23),
        ("f64", "fma(a, b, c)", (1 + 2**-30, 1 - 2**-30, -1), -(2**-60)),
        ("f64", "fma(a, b, c)", (1e308, 10, -INF), -INF),
        ("f16", "a + b + b", (2048, 1), 2048),
    ],
)
def test_arithmetic_at_the_edges(types, expr, operands, expected):
    source, target = (types.split() * 2)[:2]
    params = "".join(f"{name}: {source}, " for name in "abc"[: len(operands)])
    p = parse_proc(f"def p({params}out: {target}):\n    out = {expr}")
    dtype = np.dtype(f"{target[0]}{int(target.lstrip('fui')) // 8}")
    out = np.zeros((), dtype)
    interpret(p, *operands, out)
    assert repr(out[()]) == repr(dtype.type(expected))


def test_an_extern_needs_its_own_meaning():
    class Cube(Extern):
        def interpret(self, args):
            return args[0] ** 3

    x = f32s(2)
    interpret(parse_proc("def p(x: f32[1]): x[0] = f(x[0])", {"f": Cube("f")}), x)
    assert x[0] == 8
    with pytest.raises(InterpreterError, match="no `interpret` method"):
        interpret(parse_proc("def p(x: f32[1]): x[0] = f(x[0])", {"f": Extern("f")}), x)


def test_an_impossible_allocation_is_an_error_in_both():
    @proc
    def greedy(n: size, x: f32[1]):
        t: f32[n, n]
        for i in seq(0, n):
            t[i, i] = x[0] + f32(i)
        for i in seq(0, n):
            x[0] += t[n - 1 - i, n - 1 - i]

    with pytest.raises(KernelError, match="allocate"):
        interpret(greedy, 2**28, f32s(0))
    with pytest.raises(KernelError, match="allocate"):
        build(greedy)(2**28, f32s(0))


def test_a_plain_function_is_not_a_proc():
    for function in (interpret, build):
        with pytest.raises(ArgumentTypeError, match="decorate the function with @proc"):
            function(f32s)
