from __future__ import annotations

import numpy as np
import pytest

from loopwright import build, config, instr, interpret, parse_proc, proc
from loopwright.externs import relu, select, sin
from loopwright.memories import DRAM_STACK
from loopwright.stdlib.scheduling import bind_expr, divide_loop, unroll_loop


@config
class Cfg:
    step: stride
    scale: f32
    on: bool


@proc
def rowsum(m: size, n: size, keep: bool, a: [f32][m, n], out: f32[m]):
    assert stride(a, 1) == 1
    for i in seq(0, m):
        row = a[i]
        acc: f32
        acc = 0.0
        for j in seq(0, n):
            acc += relu(row[j])
        out[i] = acc


@instr("first({x_data});\nsecond();")
def touch(x: [f32][4]):
    pass


@proc
def everything(n: size, k: index, s: stride, x: f32[n + 4], b: ui8[n], flags: bool[n], r: f64):
    """Uses each form once.

    A second paragraph.
    """
    assert 0 <= k < n
    Cfg.step = stride(x, 0)
    Cfg.on = not k != 0
    touch(x[:4])
    for i in par(0, n):
        t: f32[2] @ DRAM_STACK
        t[0] = -(-x[i]) - (x[i] - 1) / (2 * x[i + 1])  # noqa: B002
        t[1] = select(t[0], 0.0, sin(t[0]), fma(t[0], t[0], -inf))
        flags[i] = t[0] > t[1] or s == 1 and i % 2 == 0
        b[i] ^= ~(b[i] << 1 | 3) & ui8(bitcast(t[0], i32) >> 4)
    for i in seq(max(k - 1, 0), min(n, k + 2)):
        if i == 0:
            r *= f64(i / 2)
        elif b[i] < n:
            r = max(r, f64(select(flags[i], x[b[i]], Cfg.scale)))
        else:
            r += mod(r, 2) + abs(neg(r))


def test_printed_form_is_the_documented_one():
    assert str(divide_loop(rowsum, "j", 4, ["jo", "ji"], tail="cut")).split("\n") == [
        "def rowsum(m: size, n: size, keep: bool @ DRAM, a: [f32][m, n] @ DRAM,",
        "           out: f32[m] @ DRAM):",
        "    assert stride(a, 1) == 1",
        "    for i in seq(0, m):",
        "        row = a[i, 0:n]",
        "        acc: f32 @ DRAM",
        "        acc = 0.0",
        "        for jo in seq(0, n / 4):",
        "            for ji in seq(0, 4):",
        "                acc += relu(row[4 * jo + ji])",
        "        for ji in seq(0, n % 4):",
        "            acc += relu(row[ji + n / 4 * 4])",
        "        out[i] = acc",
    ]


def test_rowsum_matches_numpy():
    a = np.arange(-6, 9, dtype=np.float32).reshape(3, 5)
    for run in (build(rowsum), lambda *args: interpret(rowsum, *args)):
        out = np.zeros(3, np.float32)
        run(True, a, out)
        assert out.tolist() == np.maximum(a, 0).sum(axis=1).tolist()


def test_every_form_prints(golden):
    golden(everything)


@pytest.mark.parametrize("p", [rowsum, touch, everything], ids=lambda p: p.name())
@pytest.mark.parametrize("text", [str, lambda p: p.format(), lambda p: p.format("google")])
def test_text_reads_back(p, text):
    again = parse_proc(text(p))
    assert again != p
    assert again.fingerprint() == p.fingerprint()
    assert again.is_instr() == p.is_instr()


def test_format_takes_a_style():
    narrow = rowsum.format({"based_on_style": "pep8", "column_limit": 40})
    assert max(map(len, narrow.split("\n"))) <= 40


def test_fingerprint_sees_into_callees():
    def caller(value):
        callee = parse_proc(f"def f(x: f32):\n    x = {value}")
        return parse_proc("def g(x: f32):\n    f(x)", {"f": callee})

    assert caller(1.0).fingerprint() == caller(1.0).fingerprint() != caller(2.0).fingerprint()


def test_a_name_in_scope_twice_prints_with_a_number():
    @proc
    def p(x: f32[4], x_1: f32):
        for x in seq(0, 4):
            x_1 = f32(x)

    assert str(p).split("\n")[1:] == ["    for x_2 in seq(0, 4):", "        x_1 = f32(x_2)"]


def test_a_variable_does_not_hide_a_literal_or_a_config():
    @proc
    def p(x: f32[2]):
        x[0] = x[1] * 2.0
        x[1] = inf
        Cfg.scale = 1.0

    for name in ("inf", "Cfg", "DRAM", "f32", "seq"):
        q = bind_expr(p, "x[1]", name)
        assert parse_proc(str(q)).fingerprint() == q.fingerprint()
        x = np.ones(2, np.float32)
        interpret(parse_proc(str(q)), x)
        assert x.tolist() == [2.0, np.inf]


def test_python_values_are_captured():
    def make(width, scale, precision, mem):
        @proc
        def p(x: precision[width]):
            t: precision[width] @ mem
            for i in seq(0, width):
                t[i] = x[i] * scale
                x[i] = t[i]

        return p

    p = make(np.int64(3), 0.5, "f64", DRAM_STACK)
    assert "t: f64[3] @ DRAM_STACK" in str(p)
    x = np.array([2.0, 4.0, 6.0])
    build(p)(x)
    assert x.tolist() == [1.0, 2.0, 3.0]


def test_data_used_as_an_index_does_not_wrap_after_its_size_is_fixed():
    @proc
    def p(n: size, a: ui8[1], out: f32[1]):
        if a[0] + 1 < n:
            out[0] = 1.0

    fixed = p.partial_eval(n=100)
    for q in (fixed, parse_proc(str(fixed))):
        out = np.zeros(1, np.float32)
        build(q)(np.array([255], np.uint8), out)
        assert out[0] == 0.0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffdef p(x: f32):\r\n\tx = 1.0  # é\r\n",
        "\n    @proc\n    def p(x: f32):\n# a comment at the margin\n        x = 1.0\n",
    ],
)
def test_text_as_people_save_it(text):
    assert str(parse_proc(text)) == "def p(x: f32 @ DRAM):\n    x = 1.0"


def test_a_minus_left_on_a_literal_reads_back():
    p = parse_proc("def p(x: f32[4]):\n    for i in seq(-3, 1):\n        x[-i] = 1.0")
    unrolled = unroll_loop(p, "i")
    assert str(parse_proc(str(unrolled))) == str(unrolled)


def test_a_whole_literal_wraps_and_a_real_one_saturates():
    p = parse_proc("def p(x: i8[2]):\n    x[0] = 300\n    x[1] = 300.0")
    for run in (build(p), lambda x: interpret(p, x)):
        x = np.zeros(2, np.int8)
        run(x)
        assert x.tolist() == [44, 127]
    first, second = (store.rhs() for store in p.body())
    assert "x[1] = 300.0" in str(bind_expr(p, [first, second], "t"))
