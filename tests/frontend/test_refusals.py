from __future__ import annotations

import pickle
import subprocess
import sys

import pytest

from loopwright import (
    AliasError,
    BoundsError,
    LoopwrightError,
    ParseError,
    TypeCheckError,
    config,
    interpret,
    parse_proc,
    proc,
)

HEADER = "def p(n: size, k: index, x: f32[n], m: f32[n, 4], a: i32[n], s: f32, d: f64):\n"


@config
class Cfg:
    count: index
    scale: f32


@proc
def pair(u: [f32][4], v: [f32][4]):
    assert stride(u, 0) == 1
    u[0] = v[3]


@proc
def sized(n: size):
    assert n % 2 == 0


@proc
def scales(value: f32):
    Cfg.scale = 2.0
    Cfg.scale = value


NOT_CAPTURED = [1, 2]


def define(body):
    return parse_proc(HEADER + "".join(f"    {line}\n" for line in body.split("\n")))


@pytest.mark.parametrize(
    ("body", "error", "cause"),
    [
        ("while n > 0:\n    pass", ParseError, "`while`"),
        ("return", ParseError, "`return`"),
        ("for i in range(n):\n    pass", ParseError, "seq(lo, hi)"),
        ("for i in seq(n):\n    pass", ParseError, "seq(lo, hi)"),
        ("x[n // 2] = 0.0", ParseError, "`//`"),
        ("s = s ** 2", ParseError, "pow"),
        ("s = 1.0 if n > 1 else 2.0", ParseError, "select"),
        ("s -= 1.0", ParseError, "not a reduction"),
        ("t = 1.0", ParseError, "not declared"),
        ("s = tt", ParseError, "`tt` is not defined"),
        ("t: f32 = 1.0", ParseError, "initial value"),
        ("t: float", ParseError, "not a type"),
        ("t: f32 @ Nowhere", ParseError, "Nowhere"),
        ("t: [f32][4]", ParseError, "window"),
        ("s = NOT_CAPTURED", ParseError, "Python list"),
        ("s = 'text'", ParseError, "Python str"),
        ("s = d = 1.0", ParseError, "one target"),
        ("w = x[0:n:2]", ParseError, "step"),
        ("pass\nassert n > 1", ParseError, "come first"),
        ("assert n > 1, 'why'", ParseError, "message"),
        ("print(s)", ParseError, "not a proc"),
        ("s = sigmoid(s)", ParseError, "extern in scope"),
        ("sized(n=2)", ParseError, "positional"),
        ("Cfg.nothing = 1", ParseError, "no field"),
        ("s = (1.0", ParseError, "never closed"),
        ("n = 1", TypeCheckError, "control value"),
        ("s = n", TypeCheckError, "f32(n)"),
        ("x[s] = 0.0", TypeCheckError, "index is needed"),
        ("x[0.0] = 0.0", TypeCheckError, "index is needed"),
        ("x[k * k] = 0.0", TypeCheckError, "constant"),
        ("x[k / n] = 0.0", TypeCheckError, "positive literal"),
        ("x[k % 0] = 0.0", TypeCheckError, "positive literal"),
        ("x[k & 1] = 0.0", TypeCheckError, "not defined on indices"),
        ("x[0, 0] = 0.0", TypeCheckError, "1 dimensions"),
        ("m[0] = 0.0", TypeCheckError, "every dimension"),
        ("s = x", TypeCheckError, "every dimension"),
        ("if n:\n    pass", TypeCheckError, "not a bool"),
        ("s = s > 0.0", TypeCheckError, "not a number"),
        ("s = s & s", TypeCheckError, "not defined on f32"),
        ("a[0] = sqrt(a[0])", TypeCheckError, "not defined on i32"),
        ("d = bitcast(s, f64)", TypeCheckError, "width"),
        ("t: size", TypeCheckError, "cannot be allocated"),
        ("t: f32[a[0]]", TypeCheckError, "depend on data"),
        ("x[stride(x, 0) - 1] = 0.0", TypeCheckError, "stride"),
        ("assert s > 0.0", TypeCheckError, "cannot read data"),
        ("sized()", TypeCheckError, "takes 1 arguments"),
        ("scales(x[0])", TypeCheckError, "bare name"),
        ("pair(m, x)", TypeCheckError, "dimensions"),
        ("for i in seq(0, n):\n    Cfg.count = i", TypeCheckError, "loop variable"),
        ("x[n] = 0.0", BoundsError, "bounds of `x`"),
        ("s = x[k]", BoundsError, "bounds of `x`"),
        ("w = m[0, 0:2]\nw[2] = 0.0", BoundsError, "bounds of `w`"),
        ("w = m[0, 2:6]\nw[3] = 0.0", BoundsError, "bounds of `m`"),
        ("t: f32[4]\npair(t[0:4], m[0, 1:5])", BoundsError, "bounds of `m`"),
        ("s = x[a[0]]", BoundsError, "bounds of `x`"),
        ("if 0 <= a[0] < n:\n    a[0] += 1\n    s = x[a[0]]", BoundsError, "bounds of `x`"),
        ("if x[k] > 0.0 and 0 <= k < n:\n    pass", BoundsError, "bounds of `x`"),
        ("for i in seq(2, n):\n    pass", BoundsError, "end before it starts"),
        ("w = x[k:0]", BoundsError, "end before it starts"),
        ("t: f32[n - 1]", BoundsError, "positive"),
        ("assert n < 1", BoundsError, "never"),
        ("sized(2 * k)", BoundsError, "positive"),
        ("sized(n)", BoundsError, "n % 2 == 0"),
        ("pair(m[0, 0:3], x[0:4])", BoundsError, "another shape"),
        ("assert n > 4\npair(m[0:4, 0], x[0:4])", BoundsError, "stride(u, 0) == 1"),
        ("w = m[0]\npair(w, m[0, :])", AliasError, "twice"),
        ("scales(Cfg.scale)", AliasError, "writes it"),
    ],
)
def test_refused_at_definition(body, error, cause):
    with pytest.raises(error) as caught:
        define(body)
    assert cause in str(caught.value)
    assert caught.value.spans[0].line > 1


@pytest.mark.parametrize(
    "body",
    [
        "w = m[0, 2:6]\nw[1] = 0.0",
        "t: f32[4]\npair(m[0, 3:7], t[0:4])",
        "if 0 <= k < n and x[k] > 0.0:\n    pass",
        "s = select(k < 0 or k >= n, 0.0, x[k])",
        "s = x[max(0, min(a[0], n - 1))]",
        "s = m[0, a[0] & 3] + m[0, a[0] % 4]",
        "j: i32\nj = max(0, min(a[0], 3))\ns = m[0, j]",
        "Cfg.count = n - 1\nfor i in seq(0, n):\n    x[Cfg.count] = 0.0",
        "if k > 0:\n    Cfg.count = 1\nelse:\n    Cfg.count = 3\ns = m[0, Cfg.count]",
        "for i in seq(0, n):\n    Cfg.count = 2\ns = m[0, Cfg.count]",
    ],
)
def test_its_neighbour_is_accepted(body):
    p = define(body)
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()


@pytest.mark.parametrize(
    "body",
    [
        "Cfg.count = 0\nfor i in seq(0, n):\n    s = m[0, Cfg.count]\n    Cfg.count = 4",
        "Cfg.count = 9\nfor i in seq(0, n - 1):\n    Cfg.count = 2\ns = m[0, Cfg.count]",
        "j: i32\nj = 0\nfor i in seq(0, n):\n    s = m[0, j]\n    j = j + 1",
        "if 0 <= a[0] < 4:\n    for i in seq(0, n):\n        s = m[0, a[0]]\n        a[i] = 7",
        "w = a[0:1]\nif 0 <= a[0] < 4:\n    w[0] = 7\n    s = m[0, a[0]]",
        "j: ui8\nj = ui8(a[0])\nif ui8(j + 1) < 5:\n    s = m[0, j]",
    ],
)
def test_what_is_known_of_memory_is_forgotten_when_it_changes(body):
    with pytest.raises(BoundsError):
        define(body)


def test_precisions_wait_for_emission():
    p = define("s = s + d")
    for run in (p.c_code_str, lambda: interpret(p)):
        with pytest.raises(TypeError, match="f32 and f64"):
            run()


def test_an_error_shows_the_users_line():
    with pytest.raises(LoopwrightError) as caught:

        @proc
        def shift(n: size, x: f32[n]):
            for i in seq(0, n):
                x[i] = x[i + 1]

    error, line = caught.value, sys._getframe().f_lineno - 2
    assert (error.spans[0].filename, error.spans[0].line) == (__file__, line)
    assert f"{line} | {' ' * 16}x[i] = x[i + 1]\n" in str(error)
    assert f"| {' ' * 23}^^^^^^^^\n" in str(error)
    assert error.example.sizes == {"n": 1}
    assert error.example.iterations == [{"i": 0}]
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


SCRIPT = "from loopwright import proc\n@proc\ndef p(x: 'f32'):\n    x = 1.0\nprint(p)\n"


def test_source_is_found_under_dash_c():
    script = "from __future__ import annotations\n" + SCRIPT.replace("'", "")
    done = subprocess.run([sys.executable, "-c", script, "arg"], capture_output=True, text=True)
    assert done.stdout == "def p(x: f32 @ DRAM):\n    x = 1.0\n"


def test_without_source_the_error_points_to_parse_proc():
    with pytest.raises(ParseError, match="parse_proc"):
        exec(compile(SCRIPT, "<nowhere>", "exec"), {})
