"""Config state and precisions, where calls and loops stand between cause and effect."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import DRAM, BoundsError, build, config, interpret, parse_proc, proc
from loopwright.stdlib.scheduling import *


@config
class Cfg:
    k: index


@proc
def set_k(v: index):
    Cfg.k = v


@proc
def use_k(y: [f32][1]):
    assert Cfg.k == 1
    y[0] += 1.0


@proc
def configured(m: size, n: size, y: f32[n]):
    for j in seq(0, m):
        for i in seq(0, n):
            set_k(1)
            use_k(y[i : i + 1])
    set_k(1)
    use_k(y[0:1])


def test_a_config_call_is_hoisted_and_its_repeat_deleted():
    p = fission(configured, configured.find("set_k(_)").after(), n_lifts=2)
    p = delete_config(remove_loop(remove_loop(p, "i"), "j"), "set_k(_) #1")
    assert [call.parent() for call in p.find_all("set_k(_)")] == [InvalidCursor()]
    y = np.zeros(2, np.float32)
    build(p)(3, 2, y)
    assert y.tolist() == [4, 3]


@pytest.mark.parametrize(
    ("call", "cause"), [("set_k(_)", "later read"), ("use_k(_)", "nothing else")]
)
def test_a_call_that_matters_is_not_deleted(call, cause):
    with pytest.raises(SchedulingError, match=cause):
        delete_config(configured, call)


def test_a_value_outlasts_loops_exactly_when_they_run():
    text = (
        "def p(m: size, n: size, y: f32[1]):\n    for j in seq(0, m):\n"
        "        for i in seq(0, n - 1):\n            Cfg.k = 1\n"
    )
    assert parse_proc(text + "    if n > 1:\n        use_k(y)").name() == "p"
    with pytest.raises(BoundsError, match="n=1"):
        parse_proc(text + "    use_k(y)")


def test_a_callee_that_was_scheduled_in_one_precision_is_not_used_in_another():
    text = "def copy(y: [{0}][4], x: [{0}][4]):\n    for i in seq(0, 4):\n        y[i] = x[i]"
    narrow, wide = parse_proc(text.format("f32")), parse_proc(text.format("f64"))
    called = replace(wide, wide.body(), narrow)
    with pytest.raises(SchedulingError, match="in f32, not f64"):
        call_eqv(called, "copy", bind_expr(narrow, "x[_]", "t"))


def test_a_maximum_may_be_taken_once():
    p = parse_proc("def p(x: f32, s: f32):\n    for i in seq(0, 4):\n        s = max(s, x)")
    assert str(remove_loop(p, "i")).endswith("):\n    s = max(s, x)")


@pytest.mark.parametrize("value", ["16777216.0 + 1.0 - 16777216.0", "0.1 * 3.0", "1.0 / 3.0"])
def test_constants_fold_to_what_they_compute(value):
    p = parse_proc(f"def p(y: f32):\n    y = {value}")
    folded, before, after = simplify(p), np.ones(1, np.float32), np.ones(1, np.float32)
    interpret(p, before)
    interpret(folded, after)
    assert isinstance(folded.body()[0].rhs(), LiteralCursor)
    assert before[0] == after[0]


def test_a_memorys_hook_may_multiply_the_extents():
    class Heap(DRAM):
        @classmethod
        def alloc(cls, name, ctype, shape, srcinfo):
            return f"{ctype} *{name} = malloc({' * '.join(shape)} * sizeof({ctype}));"

    p = parse_proc(
        "def p(n: size, y: f32):\n    t: f32[n + 1, 2] @ Heap\n    t[n, 1] = 2.0\n    y = t[n, 1]"
    )
    assert "malloc((n + 1) * 2 * sizeof(float))" in p.c_code_str()
    y = np.zeros(1, np.float32)
    build(p)(1000, y)
    assert y[0] == 2.0


def test_a_copy_of_an_uninitialised_value_is_not_branched_on_early():
    text = (
        "def p(n: size, y: f32):\n    t: i32\n    u: i32\n    v: i32\n    {}\n    u = t\n"
        "    v = u + 1\n    if n > 1:\n        if v > 0:\n            y = 1.0"
    )
    with pytest.raises(SchedulingError, match="initialise `t` first"):
        lift_scope(parse_proc(text.format("pass")), "if v > 0: _")
    lifted = lift_scope(parse_proc(text.format("t = 0")), "if v > 0: _")
    y = np.zeros(1, np.float32)
    interpret(lifted, 2, y)
    assert y[0] == 1.0
