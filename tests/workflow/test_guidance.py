"""`p.history`, `diff`, `options`, `why_not_replace`, `assembly` and `benchmark`."""

from __future__ import annotations

import inspect

import numpy as np
import pytest

from loopwright import (
    ArgumentTypeError,
    SchedulingError,
    diff,
    instr,
    options,
    parse_proc,
    primitives,
    proc,
    why_not_replace,
)
from loopwright.memories import DRAM_STACK
from loopwright.primitives import divide_loop, rename, repeat, replace, simplify, unroll_loop
from loopwright.stdlib import auto_schedule, auto_stage_mem, benchmark, nlr_stmts
from loopwright.testing import assert_equivalent
from support.installed import require


@proc
def smear(n: size, a: f32[n + 1, 9], out: f32[n]):
    for i in seq(0, n):
        t: f32[2, 2]
        t[0, 0] = 0.0
        for j in seq(0, 8):
            a[i + 1, j] = a[i, j + 1]
        if i < 3:
            out[i] = out[i] + a[i, 0] * t[0, 0]


def test_history_names_the_users_line_and_the_library_call():
    line = inspect.currentframe().f_lineno
    p = divide_loop(smear, "j", 2, ["jo", "ji"], perfect=True)
    p = repeat(unroll_loop)(unroll_loop(p, "jo"), "ji")
    steps = p.history
    assert [(s.primitive, s.line - line, s.operator) for s in steps[:3]] == [
        ("divide_loop", 1, None),
        ("unroll_loop", 2, None),
        ("unroll_loop", 2, "repeat"),
    ]
    assert [len(call) for call in steps.calls()] == [1, 1, 4] and not smear.history
    assert (steps[0].before, steps[-1].after, steps[0].arguments["div_const"]) == (smear, p, 2)
    assert steps[0].source().startswith("p = divide_loop(") and "2  repeat: 4 steps" in str(steps)
    assert auto_stage_mem(smear, smear.find_loop("j"), "a").history[0].operator == "auto_stage_mem"
    assert p.as_written() == smear != simplify(fixed := p.partial_eval(3)).as_written() == fixed


def test_diff():
    lines = diff(smear, unroll_loop(smear, "j"), context=0).split("\n")
    assert lines[3] == "-        for j in seq(0, 8):" and len(lines) == 5 + 8
    assert diff(smear, rename(smear, "smear")) == ""
    with pytest.raises(ArgumentTypeError):
        diff(smear, "smear")


def test_options_are_legal_and_can_be_pasted():
    cursors = [*nlr_stmts(smear), smear.find("a[_] * _"), smear.find_loop("j").after()]
    cursors += [smear.args()[1], smear.find_loop("j").expand(0, 1)]
    results = {}
    for c in cursors:
        for option in options(c):
            pasted = eval(option.code, vars(primitives), {"p": smear, "c": c})
            assert pasted.fingerprint() == option.result.fingerprint()
            results[option.name] = pasted
    assert {"divide_loop", "reorder_stmts", "lift_alloc", "commute_expr", "stage_mem"} < set(
        results
    )
    for q in results.values():
        assert_equivalent(smear, q, target="interpreter", trials=1, sizes={"n": 4})


def test_options_leave_out_what_would_change_the_result():
    outer, inner = options(smear.find_loop("i")), options(smear.find_loop("j"))
    assert "parallelize_loop" in inner and unroll_loop in inner
    assert "parallelize_loop" not in outer and "unroll_loop" not in outer
    refusal = outer.refused["parallelize_loop(p, c, check=True)"]
    assert isinstance(refusal, SchedulingError) and refusal.example


@instr("")
def madd(dst: [f32][4] @ DRAM_STACK, x: [f32][4], y: [f32][4]):
    assert stride(x, 0) == 1
    for k in seq(0, 4):
        dst[k] += x[k] * y[k]


def loop_of(statement, trips=4):
    head = "def f(a: f32[8] @ DRAM_STACK, b: f32[8], c: f32[8], m: f32[8, 8]):"
    return parse_proc(f"{head}\n  for i in seq(0, {trips}):\n    {statement}")


@pytest.mark.parametrize(
    "statement, trips, shown",
    [
        ("a[i] += b[i] + c[i]", 4, "+= b[i] + c[i]  # <-- HERE\n" + " " * 16 + "^" * 11),
        ("a[i] += b[i] * 2.0", 4, "x[k] * y[k]  # <-- HERE\n" + " " * 25 + "^^^^\n"),
        ("a[i] = b[i] * c[i]", 4, "fold_into_reduce"),
        ("a[i] += b[i] * c[i]", 8, "for k in seq(0, 4):  # <-- HERE"),
        ("a[i] += b[i] * c[i]; b[i] = 0.0", 4, "b[i] = 0.0  # <-- HERE"),
        ("a[i] += b[2 * i] * c[i]", 4, "c[i]  # <-- HERE"),
        ("a[i] += m[i, 0] * c[i]", 4, "stride(x, 0) == 1"),
        ("m[0, i] += b[i] * c[i]", 4, "`m` is in DRAM, not in DRAM_STACK"),
    ],
)
def test_why_not_replace(statement, trips, shown):
    assert shown in why_not_replace(loop_of(statement, trips), "for i in _: _", madd)


def test_why_not_replace_agrees_with_replace():
    p = loop_of("a[i] += m[2, i] * c[i]")
    assert why_not_replace(p, p.body(), madd) is None and "madd(" in str(replace(p, p.body(), madd))
    assert options(p.body()[0], [madd])[-1].code == "replace(p, c, madd)"


def test_assembly_has_the_function_and_no_directives():
    lines = smear.assembly().split("\n")
    assert lines[0].lstrip("_") == "smear:" and any("ret" in line for line in lines)
    assert not [line for line in lines if line.startswith(" ") and line.strip().startswith(".")]


def on_gpu():
    p = parse_proc("def f(n: size, x: f32[n]):\n  for i in seq(0, n): x[i] = x[i] * x[i] + 1.0")
    return auto_schedule(p, "cuda")


@pytest.mark.slow
def test_the_assembly_of_a_gpu_proc_is_ptx():
    require("nvcc")
    assert ".target sm_80" in on_gpu().assembly()
    ptx = on_gpu().assembly("sm_90")
    assert ".target sm_90" in ptx and "mul.rn.f32" in ptx and "fma" not in ptx and "//" not in ptx


def test_benchmark_says_when_a_gpu_proc_ran_on_the_cpu():
    timed = benchmark(on_gpu(), n=64, seconds=0)
    assert timed.limits is None and 'target="cuda"' in str(timed)


def test_benchmark_counts_the_algorithms_work_and_restores_the_arguments():
    p = parse_proc("def f(n: size, x: f32[n], y: f32[n]):\n  for i in seq(0, n): y[i] *= x[i]")
    x, y = np.full(100, 0.6, np.float32), np.ones(100, np.float32)
    timed = benchmark(p, x, y, seconds=0)
    assert timed.sizes == {"n": 100} and np.all(y == 1)
    assert (timed.gflops * timed.seconds, timed.gbps / timed.gflops) == pytest.approx((1e-7, 12))
    assert "GB/s" in str(timed) and timed.limits.gbps > 0
    assert benchmark(p.add_assertion("n % 3 == 0 and n < 50"), seconds=0).sizes == {"n": 48}
