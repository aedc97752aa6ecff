from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from loopwright import LimitError, SchedulingError, build, interpret, parse_proc, proc
from loopwright.stdlib.scheduling import *


@proc
def fill(n: size, x: f32[n]):
    for i in seq(0, n):
        x[i] = 1.0


def nest(depth):
    loops = "".join(f"{' ' * (k + 1)}for i{k} in seq(0, 1):\n" for k in range(depth))
    return parse_proc(f"def p(x: f32):\n{loops}{' ' * (depth + 1)}x += 1.0")


def long_sum(terms):
    return parse_proc(f"def p(x: f32):\n    x = {' + '.join(['x'] * terms)}")


@pytest.mark.parametrize(("p", "result"), [(lambda: nest(96), 2), (lambda: long_sum(490), 490)])
def test_everything_works_up_to_the_limits(p, result):
    p = simplify(bind_expr(p(), "1.0" if result == 2 else "x", "t"))
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()
    for run in (build(p), lambda x: interpret(p, x)):
        x = np.ones(1, np.float32)
        run(x)
        assert x[0] == result


def doubling_calls():
    p = parse_proc("def f(x: f32):\n    x = 1.0")
    for _ in range(64):
        p = parse_proc("def f(x: f32):\n    f(x)\n    f(x)", {"f": p})


def doubling_expression():
    lines = ["t0: f32", "t0 = x"]
    for k in range(1, 40):
        lines += [f"t{k}: f32", f"t{k} = t{k - 1} * t{k - 1}"]
    p = parse_proc("def p(x: f32):\n    " + "\n    ".join([*lines, "x = t39"]))
    for k in range(40):
        p = inline_assign(p, f"t{k} = _")


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: nest(97),
        lambda: nest(500),
        lambda: long_sum(520),
        lambda: long_sum(100_000),
        lambda: parse_proc("def p(x: f32):\n    x = " + "(" * 1000 + "x" + ")" * 1000),
        lambda: parse_proc("def p(x: f32):\n    x = " + "-" * 5000 + "x"),
        lambda: unroll_loop(fill.partial_eval(10**9), "i"),
        lambda: specialize(fill, fill.body(), [f"n == {k}" for k in range(2000)]),
        lambda: repeat(divide_loop)(fill, "i", 2, ["io", "i"]),
        lambda: cut_loop(fill, "i", "0 + " * 5000 + "0"),
        lambda: fill.find("x" + " + x" * 5000),
        lambda: simplify(
            divide_loop(divide_loop(fill, "i", 2**62, ["a", "b"]), "a", 4, ["c", "d"])
        ),
        doubling_calls,
        pytest.param(doubling_expression, marks=pytest.mark.slow),
    ],
)
def test_past_a_limit_the_refusal_says_so(attempt):
    with pytest.raises(LimitError):
        attempt()


def test_a_proof_that_takes_too_much_effort_is_unknown(monkeypatch):
    monkeypatch.setattr("loopwright._compiler.analysis.smt.EFFORT", 1)
    with pytest.raises(LimitError, match="unknown"):
        divide_loop(fill, "i", 4, ["io", "ii"], perfect=True)


def test_threads_schedule_at_once():
    def schedule(width):
        p = divide_loop(fill, "i", width, ["io", "ii"], tail="cut")
        with pytest.raises(SchedulingError) as caught:
            divide_loop(fill, "i", width, ["io", "ii"], perfect=True)
        assert caught.value.example.sizes["n"] % width != 0
        return simplify(stage_mem(p, p.find_loop("ii"), "x", "tile")).c_code_str()

    widths = list(range(2, 10)) * 6
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(schedule, widths)) == list(map(schedule, widths))
