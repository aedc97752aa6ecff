"""`vectorize` and `vectorize_outer` for a machine."""

from __future__ import annotations

import dataclasses
import textwrap

import numpy as np
import pytest

from loopwright import SchedulingError, build, interpret, ir, parse_proc, proc
from loopwright.cursors import InvalidCursor
from loopwright.externs import relu, sigmoid
from loopwright.memories import AVX2
from loopwright.platforms import MACHINES, native
from loopwright.stdlib import batch_loop, parallelize, vectorize, vectorize_outer
from support.equivalence import refused
from support.random_loops import PARAMS, arguments

AVX = MACHINES["avx2"]


@proc
def negate(v: f32):
    v = -v


SCOPE = {"relu": relu, "sigmoid": sigmoid, "negate": negate, "AVX2": AVX2}


def kernel(text):
    return parse_proc(f"def f({PARAMS}):\n{textwrap.indent(text, ' ')}", SCOPE)


def loop(body, lo="0", hi="n"):
    return kernel(f"for i in seq({lo}, {hi}):\n{textwrap.indent(body, ' ')}")


def calls(q, roles):
    """Does the proc call an instruction in each of these roles?"""
    called = {s.callee.name for s in ir.walk(q.node().body) if isinstance(s, ir.Call)}
    return all(
        any(
            i.name() in called
            for type in ("f32", "f64", "i32")
            for i in AVX.instrs(role, type=type)
        )
        for role in roles.split()
    )


def lane_writes(q):
    return [s for s in ir.walk(q.node().body) if isinstance(s, ir.Assign | ir.Reduce) and s.idx]


def assert_same(p, q, sizes=(3, 43)):
    """Compiled code is held to the interpreter in test_vectorize_random.py."""
    assert q.derives_from(p)
    for n in sizes:
        got, expected = arguments(n, n), arguments(n, n)
        interpret(q, *got)
        interpret(p, *expected)
        for ours, theirs in zip(got, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, err_msg=str(q))


IN_REGISTERS = {
    "y[i] += a * x[i]": "mul_add masked_store",
    "y[i] = 2.0 - x[i] * x[i]": "neg_mul_add copy",
    "sums[0] += x[i] * y[i]": "fma masked_fma sum",
    "sums[0] = x[i] + (sums[0] + y[i])": "accumulate sum",
    "a = max(x[i], a)": "accumulate_max reduce_max_scalar",
    "counts[0] ^= ints[i] >> 1": "accumulate_xor shr",
    "a = a - x[i]": "neg accumulate",
    "a = fma(x[i], y[i], a)": "fma sum_scalar",
    "a = x[i] + (a - y[i])": "accumulate",
    "a = min(min(a, x[i]), y[i])": "accumulate_min",
    "if x[i] > a:\n a = x[i]": "accumulate_max eq",
    "if counts[0] >= ints[i]:\n counts[0] = ints[i]": "accumulate_min",
    "t += x[i]": "load_f32 sum_scalar",
    "y[i] = wide[i] * t": "store_f32",
    "y[i] = f32(bytes[i]) * f32(i)": "load_ui8 iota",
    "q: f32\nq = x[i]\nq += y[i]\ny[i] = q * q": "accumulate mul",
    "y[i] = exp(x[i]) + sigmoid(x[i])": "exp sigmoid",
    "if x[i] > 0.0 and y[i] != a:\n y[i] = x[i]\nelse:\n y[i] = 0.5": "select mask_and",
    "if i < m:\n y[i] = x[i]": "load store",
    "if i < m:\n pass\nelse:\n y[i] = x[i]": "load store",
    "if n > 8:\n y[i] = x[8]": "broadcast",
    "columns[i, 0] = grid[i, 1]": "load_strided store_strided",
    "y[i] = w[i]": "load load_strided",
    "r = long[i:i + 2]\ny[i] = r[0] + r[1]": "add",
    "z[i + 8] = z[i] + 1.0": "add",
    "z[i] = x[i]\ny[i] = z[i + 1]": "store",
    "y[i] = z[i]\nz[i + 1] = x[i]": "store",
}


@pytest.mark.parametrize("body", IN_REGISTERS)
def test_the_whole_loop_becomes_instructions(body):
    q = vectorize(p := loop(body), "i", AVX)
    assert calls(q, IN_REGISTERS[body])
    assert not lane_writes(q)
    assert_same(p, q)


@pytest.mark.parametrize(
    ("body", "role"),
    [
        ("y[i] = (x[i] + a) % 3.0 * y[i]", "mul"),
        ("j: i32\nj = ints[i] & 255\ny[i] = table[j] * a", "mul"),
        ("if 0 <= ints[i] < n:\n sums[0] += x[ints[i]]", "accumulate"),
        ("bins[bytes[i]] += ints[i] >> 1", "shr"),
        ("y[i] = x[n - 1 - i]", "load_reversed"),
        ("t += f64(exp(x[i])) * wide[i]", "exp"),
        ("a = x[i] + 1.0\ny[i] = a * a", "mul"),
        ("if i >= 1:\n y[i] += x[i - 1]\nif i + 1 < n:\n y[i] = x[i + 1]", "load"),
    ],
)
def test_what_has_no_instruction_goes_lane_by_lane(body, role):
    q = vectorize(p := loop(body), "i", AVX)
    assert calls(q, role)
    assert_same(p, q, (1, 19))


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = x[max(i - 2, 0)] + x[min(i + 1, n - 1)]",
        "if i == 0 or i == n - 1:\n y[i] = 0.0\nelse:\n y[i] = x[i - 1] + x[i + 1]",
        "y[i] = select(i > 0, x[i - 1], 0.0)",
    ],
)
def test_edges_are_peeled(body):
    q, made = vectorize(p := loop(body), "i", AVX, rc=True)
    assert not lane_writes(made.loop)
    assert_same(p, q, (1, 2, 3, 19))


def test_a_machine_may_lack_any_role_but_load_and_store():
    p = loop("y[i] += a * x[i]\nsums[0] += y[i]")
    few = {key: AVX.instructions[key] for key in [("load", "f32"), ("store", "f32")]}
    assert_same(p, vectorize(p, "i", dataclasses.replace(AVX, instructions=few)))


def test_invariants_are_computed_before_the_loop():
    q, made = vectorize(loop("y[i] = x[i] * (1.0 / a) + 2.0"), "i", machine=AVX, rc=True)
    inside = [s.subproc() for s in made.loop.body() if hasattr(s, "subproc")]
    assert inside == AVX.instrs("load", "mul_add", "store")
    assert made.tail_loop == made.loop.next()
    assert made.block == q.body()


@pytest.mark.parametrize(("unroll", "count"), [(None, 4), (1, 1), (3, 3)])
def test_each_copy_of_the_body_has_an_accumulator(unroll, count):
    p = loop("sums[0] += x[i] * y[i]", lo="1")
    q, made = vectorize(p, "i", AVX, unroll=unroll, rc=True)
    sums = [str(s.args()[0]) for s in made.loop.body() if "fmadd" in _callee(s)]
    assert len(set(sums)) == len(sums) == count
    assert_same(p, q)


def _callee(s):
    return s.subproc().name() if hasattr(s, "subproc") else ""


def test_a_maximum_by_comparison_passes_over_nan():
    @proc
    def largest(n: size, x: f32[n], top: f32[1]):
        for i in seq(0, n):
            if x[i] > top[0]:
                top[0] = x[i]

    run, x = build(vectorize(largest, "i", native())), -np.arange(2, 77, dtype=np.float32)
    x[[0, 33, 74]] = np.nan
    for start, expected in (-np.inf, -3), (5, 5), (np.nan, np.nan):
        run(x, top := np.float32([start]))
        np.testing.assert_equal(top[0], expected)


def test_tails():
    p = loop("y[i] = x[i]")
    masked, made = vectorize(p, "i", AVX, tail="predicate", rc=True)
    assert calls(masked, "masked_load_zero masked_store") and not calls(masked, "load")
    assert made.tail_loop == InvalidCursor()
    scalar = vectorize(p, "i", AVX, tail="cut")
    assert "masked" not in str(scalar) and len(lane_writes(scalar)) == 1
    assert "masked" not in str(vectorize(p.add_assertion("n % 16 == 0"), "i", AVX))
    refused(SchedulingError, "8", vectorize, p, "i", AVX, tail="perfect")
    assert_same(p, masked)
    assert_same(p, scalar)


def test_one_vector_needs_no_loop_and_registers_are_used_as_they_are():
    p = kernel(
        "r: f32[2, 8] @ AVX2\n"
        "for i in seq(0, 8):\n r[1, i] = table[i]\n"
        "for i in seq(0, 8):\n if i < n:\n  y[i] = relu(r[1, i] + x[i])"
    )
    q = vectorize(vectorize(p, "i", AVX), "i", AVX)
    assert not any(isinstance(s, ir.For) for s in ir.walk(q.node().body))
    assert_same(p, q)


def test_bounds_may_be_read_from_data():
    p = loop("sums[0] += x[i]", "max(0, ints[0])", "min(n, 11 + ints[n - 1])")
    assert_same(p, vectorize(p, "i", AVX), (1, 5, 20))


def test_the_portable_machine_only_regroups_reductions():
    p = loop("y[i] = a * x[i]")
    assert str(vectorize(p, "i", MACHINES["portable"])) == str(p)
    q = vectorize(p := loop("sums[0] += x[i]"), "i", MACHINES["portable"])
    assert "sums_parts: f32[16]" in str(q)
    assert_same(p, q)


@pytest.mark.parametrize("tail", ["cut", "cut_and_predicate"])
def test_an_outer_loop(tail):
    p = loop(
        "q: f32\nq = 0.0\nfor j in seq(0, 3):\n q += grid[i, j] * table[j]\ny[i] = q\na += q",
    )
    q, made = vectorize_outer(p, "i", AVX, tail, rc=True)
    assert calls(q, "fma load_strided")
    assert not lane_writes(made.loop)
    assert_same(p, q)


def test_batch_loop():
    p = loop(
        "q: f32\nq = 0.0\nfor j in seq(0, 3):\n q += grid[i, j]\n"
        "for j in seq(0, 2):\n columns[i, j] = q",
        lo="1",
    )
    q, made = batch_loop(p, "i", 4, rc=True)
    assert [len(each.body()) for each in made.passes] == [2, 1]
    assert_same(p, q, (1, 5, 11))
    carried = loop("for j in seq(0, 3):\n a += grid[i, j]\ny[i] = a")
    refused(SchedulingError, "would change `a`", batch_loop, carried, "i", 4)


@pytest.mark.parametrize("machine", [AVX, MACHINES["portable"]], ids=lambda m: m.name)
@pytest.mark.parametrize(
    ("body", "cause", "culprit"),
    [
        ("y[i] = 0.0\nz[i + 1] = z[i] + x[i]", "depend on one another through `z`", "z["),
        ("a += x[i]\ny[i] = a", "depend on one another through `a`", "a +="),
        ("a = a * 0.5 + x[i]", "depend on one another through `a`", "a = "),
        ("if x[i] > a:\n a = y[i]", "depend on one another through `a`", "a = "),
        ("y[i] = a\nnegate(a)", "calls `negate`", "negate(a)"),
        ("for j in seq(0, 3):\n y[i] += grid[i, j]", "holds the loop over `j`", "for j"),
    ],
)
def test_a_refusal_names_the_statement_and_the_cause(machine, body, cause, culprit):
    error = refused(SchedulingError, cause, vectorize, loop(body), "i", machine)
    assert error.primitive == "vectorize" and error.hint
    assert any(text.startswith(culprit) for text in error.statements)


def test_bad_arguments():
    p = loop("y[i] = x[i]")
    refused(TypeError, "Machine", vectorize, p, "i")
    refused(TypeError, "Machine", vectorize, p, "i", "avx2")
    refused(TypeError, "Machine", vectorize, p, "i", 8)
    refused(TypeError, "Machine", vectorize, p, "i", AVX, "f32")
    refused(TypeError, "Machine", vectorize_outer, p, "i", 8)
    refused(TypeError, "ForCursor", vectorize, p, p.find("y = _"), AVX)
    refused(ValueError, "vec_width", vectorize, p, "i", 0, "f32", AVX2)
    refused(ValueError, "`size`", batch_loop, p, "i", 0)
    refused(ValueError, "tail", vectorize, p, "i", AVX, tail="pad")
    refused(ValueError, "unroll", vectorize, p, "i", AVX, unroll=0)


def test_streaming_stores_suit_any_alignment_and_threads():
    @proc
    def double(n: size, x: f32[n], y: f32[n]):
        for i in seq(0, n):
            y[i] = x[i] + x[i]

    assert calls(vectorize(double, "i", AVX, stream=True), "stream_store fence")
    run = build(vectorize(parallelize(double, "i", 2), "i", native(), stream=True))
    x = np.arange(100, dtype=np.float32)
    for offset in range(16):
        y = np.zeros(120, np.float32)
        run(x, y[offset : offset + 100])
        assert np.array_equal(y, np.pad(2 * x, (offset, 20 - offset)))
