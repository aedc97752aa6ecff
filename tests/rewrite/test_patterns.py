"""What each form of pattern matches."""

from __future__ import annotations

import pytest

from loopwright import LoopwrightError, SchedulingError, config, proc
from loopwright.cursors import ArgCursor
from loopwright.externs import sin
from loopwright.memories import DRAM_STACK
from support.equivalence import body_lines, refused


@config
class Unit:
    gain: f32


@proc
def clear(v: [f32][4]):
    v[0] = 0.0


@proc
def sample(n: size, a: f32[n, 8], x: f32[8], s: f32):
    assert n > 7
    t: f32[8]
    u: f64 @ DRAM_STACK
    for i in seq(0, n):
        w = a[i, 0:4]
        clear(w)
        for j in par(0, 8):
            t[j] = 2.0
            a[i, j] += x[j] * -s
    for i in seq(0, 8):
        if i < n:
            x[i] = sin(t[i]) + 2.0
        else:
            pass
    if stride(a, 1) == 1:
        Unit.gain = s
        s = Unit.gain


def heading(cursor):
    return repr(cursor).split(" ", 1)[1][:-1].removesuffix(":").removesuffix(" @ DRAM")


OUTER, INNER, LAST = "for i in seq(0, n)", "for j in par(0, 8)", "for i in seq(0, 8)"
REDUCE, SINE = "a[i, j] += x[j] * -s", "x[i] = sin(t[i]) + 2.0"


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("for _ in _: _", [OUTER, INNER, LAST]),
        ("for i in _: _", [OUTER, LAST]),
        ("for i in _: _ #1", [LAST]),
        ("for _ in seq(0, 8): _", [INNER, LAST]),
        ("for _ in par(_, n): _", [OUTER]),
        ("for _ in _:\n  t[_] = _", [INNER]),
        ("for _ in _:\n  _\n  clear(_)", [OUTER]),
        ("if _: _", ["if i < n", "if stride(a, 1) == 1"]),
        ("if i < n: _", ["if i < n"]),
        ("if _:\n  _\nelse:\n  pass", ["if i < n"]),
        ("x[_] = _", [SINE]),
        ("x = _", [SINE]),
        ("s[_] = _", ["s = Unit.gain"]),
        ("a[_] += _", [REDUCE]),
        ("a[i, _] += x[_] * _", [REDUCE]),
        ("_ = 2.0", ["t[j] = 2.0"]),
        ("_ = _", ["w = a[i, 0:4]", "t[j] = 2.0", SINE, "s = Unit.gain"]),
        ("w = _", ["w = a[i, 0:4]"]),
        ("t: _", ["t: f32[8]"]),
        ("t: i8[8] @ DRAM_STACK", ["t: f32[8]"]),
        ("u: f32", ["u: f64 @ DRAM_STACK"]),
        ("clear(_)", ["clear(w)"]),
        ("clear(x, 3)", ["clear(w)"]),
        ("Unit.gain = _", ["Unit.gain = s"]),
        ("Unit.gain = 1.0", ["Unit.gain = s"]),
        ("pass", ["pass"]),
        ("x", ["x[j]"]),
        ("t[_]", ["t[i]"]),
        ("a[_]", ["a[i, 0:4]"]),
        ("x[_] * _", ["x[j] * -s"]),
        ("-_", ["-s"]),
        ("2.0", ["2.0", "2.0"]),
        ("n", ["n", "n"]),
        ("8", ["8", "8"]),
        ("Unit.gain", ["Unit.gain"]),
        ("stride(a, _)", ["stride(a, 1)"]),
        ("sin(_)", ["sin(t[i])"]),
    ],
)
def test_matches(pattern, matches):
    assert list(map(heading, sample.find_all(pattern))) == matches
    assert sample.find(pattern) == sample.find(pattern, many=True)[0]


@pytest.mark.parametrize(
    "pattern",
    [
        "for k in _: _",
        "for i in _: _ #2",
        "for _ in _:\n  clear(_)",
        "a = _",
        "x += _",
        "a[j, _] += _",
        "t: f32[4]",
        "_ * x[_]",
        "n > 7",
        "n > i",
        "stride(a, 0)",
        "relu(_)",
        "t: _\nfor i in _: _",
        "s = _ ; _",
    ],
)
def test_no_match(pattern):
    for many in (False, True):
        refused(SchedulingError, "failed to find matches", sample.find, pattern, many)


@pytest.mark.parametrize(
    ("pattern", "start", "stop"),
    [
        ("t: _ ; u: _", 0, 2),
        ("t: _\nu: _", 0, 2),
        ("u: _ ; _", 1, 5),
        ("t: _\n_\nfor i in seq(0, 8): _", 0, 4),
        ("_\nfor i in _: _", 0, 3),
    ],
)
def test_blocks(pattern, start, stop):
    assert sample.find(pattern) == sample.body()[start:stop]


@pytest.mark.parametrize("pattern", ["_", "", "for i in", "a[0:4]", "while x: _", "x +"])
def test_a_bad_pattern_is_refused(pattern):
    refused(LoopwrightError, "", sample.find, pattern)


def test_shorthands():
    assert sample.find_loop("i") == sample.find_loop("for i in _: _") == sample.body()[2]
    assert sample.find_loop("i #1") == sample.find_loop("i#1") == sample.body()[3]
    assert sample.find_loop("i", many=True) == list(sample.body()[2:4])
    assert sample.find_alloc_or_arg("x") == sample.args()[2]
    assert sample.find_alloc_or_arg("u") == sample.find_alloc_or_arg("u: _") == sample.body()[1]
    refused(TypeError, "string", sample.find, 3)


def test_a_shadowed_name_keeps_its_spelling():
    @proc
    def p(x: f32[2]):
        for i in seq(0, 2):
            for i in seq(0, 2):
                x: f32
                x = 1.0

    assert body_lines(p)[1:3] == ["for i_1 in seq(0, 2):", "x_1: f32 @ DRAM"]
    assert p.find_loop("i #1").name() == "i"
    assert isinstance(p.find_alloc_or_arg("x"), ArgCursor)
    assert "still `x`" in refused(SchedulingError, "failed", p.find, "x_1 = _").hint


def test_find_within_a_cursor_includes_it():
    first, second = sample.find_loop("i", many=True)
    assert second.find("for i in _: _") == second
    assert first.find("2.0", many=True) == sample.find_all("2.0")[:1]
    assert second.find("2.0 #0") == sample.find("2.0 #1")
    product = sample.find("_ * _")
    assert product.find("_ * _") == product and product.find("s") == product.rhs().arg()
    assert sample.body()[0:2].find("t: _ ; _") == sample.body()[0:2]
    refused(SchedulingError, "failed to find matches", first.find, "pass")
