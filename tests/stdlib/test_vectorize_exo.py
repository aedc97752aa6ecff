"""`vectorize` in Exo's form, and the steps that it is made of."""

from __future__ import annotations

import inspect

import pytest

from loopwright import DRAM, SchedulingError, ir, proc, stdlib
from loopwright.errors import MemoryError
from loopwright.externs import select
from loopwright.memories import AVX2, DRAM_STACK
from loopwright.platforms import x86
from loopwright.targets import missing_features
from support.equivalence import (
    CompiledBatch,
    assert_results_equal,
    body_lines,
    data,
    interpreted,
    refused,
)

WHOLE = """mm256_loadu_ps mm256_storeu_ps mm256_setzero_ps mm256_broadcast_ss_scalar mm256_add_ps
mm256_mul_ps mm256_fmadd_ps avx2_reduce_add_wide_ps avx2_assoc_reduce_add_ps avx2_reg_copy_ps"""
MASKED = "mm256_prefix_load_ps mm256_prefix_store_ps avx2_masked_fma_ps avx2_masked_accumulate_ps"


def instructions(names):
    return [getattr(x86, name) for name in names.split()]


@proc
def axpy(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] += a * x[i]


@proc
def norm(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        a += x[i] * x[i]


@proc
def mixed(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        t: f32
        t = x[i] + 2.0
        y[i] = t * t
        a += t


@proc
def magnitude(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] = select(0.0, x[i], x[i], -x[i])


def sample(n):
    return [n, data(0), data(1, n), data(2, n)]


def same(p, q):
    assert q.derives_from(p)
    for n in (2, 23):
        assert_results_equal(interpreted(q, sample(n)), interpreted(p, sample(n)), q)
    return body_lines(q)


@pytest.fixture(scope="module")
def in_c():
    batch = CompiledBatch()
    yield batch
    if not missing_features(("avx2", "fma")):
        batch.run()


@pytest.mark.parametrize("p", [axpy, norm, mixed], ids=lambda p: p.name())
@pytest.mark.parametrize(
    ("tail", "rules"),
    [("cut_and_predicate", [stdlib.fma_rule]), ("predicate", []), ("cut", [stdlib.fma_rule])],
)
def test_vectorize(p, tail, rules, in_c):
    listed = instructions(f"{WHOLE} {MASKED}")
    q, (loop,) = stdlib.vectorize(p, p.find_loop("i"), 8, "f32", AVX2, listed, rules, tail, True)
    assert loop.name() == "io"
    assert not any(isinstance(s, ir.For) for s in ir.walk(loop.node().body))
    assert ("fmadd" in str(q)) == (bool(rules) and p is not mixed)
    same(p, q)
    in_c.add(f"{p.name()} {tail}", q, sample(23), interpreted(p, sample(23)))


def test_signatures():
    names = "proc loop vec_width precision mem_type instructions rules tail rc".split()
    assert list(inspect.signature(stdlib.vectorize).parameters)[:9] == names
    assert list(inspect.signature(stdlib.vectorize_predicate_tail).parameters) == names


def test_instructions_can_be_put_in_afterwards():
    q = stdlib.vectorize(axpy, "i", 8, "f32", AVX2, rules=[stdlib.fma_rule], tail="cut")
    load = next(s for s in q.find_loop("ii", many=True) if "y" in str(s.body()[0].rhs()))
    assert stdlib.checked_replace(q, load, x86.mm256_loadu_ps).derives_from(axpy)
    refused(MemoryError, "does not fit", stdlib.checked_replace, q, load, x86.mm256_storeu_ps)
    wrong = stdlib.replace(q, load, x86.mm256_storeu_ps)
    refused(MemoryError, "AVX2", stdlib.check_call_site, wrong, "mm256_storeu_ps(_)")
    q = stdlib.replace_all_stmts(q, instructions(WHOLE))
    assert stdlib.check_call_site(q, "mm256_fmadd_ps(_)") == q
    assert len(q.find_loop("ii", many=True)) == 1
    same(axpy, q)


def test_vectorize_predicate_tail():
    q = stdlib.vectorize_predicate_tail(
        axpy, "i", 8, "f32", AVX2, instructions(f"{WHOLE} {MASKED}")
    )
    assert any("prefix_store" in line for line in same(axpy, q))
    refused(
        ValueError, "tail", stdlib.vectorize_predicate_tail, axpy, "i", 8, "f32", AVX2, tail="cut"
    )


def writes(p, q):
    return [line for line in same(p, q) if "=" in line]


def test_stage_compute_and_its_rules():
    assert writes(axpy, stdlib.stage_compute(axpy, memory=DRAM_STACK)) == [
        "var0 = y[i]",
        "var2 = a",
        "var3 = x[i]",
        "var1 = var2 * var3",
        "var0 += var1",
        "y[i] = var0",
    ]
    fused = stdlib.stage_compute(axpy, memory=DRAM_STACK, children_ops=[stdlib.fma_rule])
    assert "var0 += var1 * var2" in writes(axpy, fused)
    fused = stdlib.stage_compute(magnitude, memory=DRAM_STACK, children_ops=[stdlib.abs_rule])
    assert "var0 = select(0.0, var1, var1, -var1)" in writes(magnitude, fused)
    assert stdlib.fma_rule(mixed, mixed.find("t * t")) is None
    assert stdlib.abs_rule(mixed, mixed.find("t * t")) is None


def test_binding():
    q, made = stdlib.bind_and_set_expr(norm, norm.find_all("x[_]"), "f32", DRAM_STACK, "v", rc=True)
    assert (made.alloc.mem(), str(made.bound_expr)) == (DRAM_STACK, "x[i]")
    assert list(map(str, made.expr_reads)) == ["v", "v"]
    assert stdlib.stage_expr_into_memory(q, made.expr_reads[0], "f32", DRAM_STACK)[0] == q
    r, e = stdlib.stage_expr_into_memory(q, made.expr_reads[0], "f32", DRAM)
    assert writes(norm, r) == ["v = x[i]", "var0 = v", "a += var0 * v"] and str(e) == "v"


def test_ordered_stage_expr():
    q = stdlib.ordered_stage_expr(mixed, mixed.find("x[_]"), "v", "f32")
    assert same(mixed, q)[:3] == ["v: f32[n] @ DRAM", "for i in seq(0, n):", "v[i] = x[i]"]
    q = stdlib.ordered_stage_expr(axpy, axpy.find("a"), "v", "f32")
    assert same(axpy, q)[:2] == ["v: f32 @ DRAM", "v = a"]


def test_one_statement_to_a_loop():
    q = stdlib.parallelize_allocs(mixed, "i")
    assert str(q) == str(stdlib.parallelize_and_lift_alloc(mixed, "t"))
    assert same(mixed, stdlib.fission_into_singles(q, "i")).count("for i in seq(0, n):") == 3
    refused(SchedulingError, "cut off", stdlib.fission_into_singles, mixed, "i")


def test_partial_results():
    q = stdlib.parallelize_reduction(norm, "a += _", 4)
    assert "a_parts[ii] += x[4 * io + ii] * x[4 * io + ii]" in same(norm, q)
    divided = stdlib.divide_loop_(norm, "i", 4, "cut")
    assert str(stdlib.parallelize_reduction(divided, "a += _")) == str(q)
    assert str(stdlib.parallelize_reduction(divided, "a += _", nth_loop=2)) == str(q)
    q = stdlib.parallelize_all_reductions(mixed, "i", 2, unroll=True)
    assert "a += a_parts_1" in same(mixed, q)
    assert stdlib.parallelize_all_reductions(axpy, "i", 2) == axpy
    refused(SchedulingError, "another element", stdlib.parallelize_reduction, axpy, "y += _", 4)


@pytest.mark.parametrize("tail", ["cut", "cut_and_guard", "recursive", "specialize"])
def test_interleave_loop(tail):
    q = stdlib.interleave_loop(mixed, "i", 4, par_reduce=True, tail=tail)
    targets = [s.name() for s in q.find_loop("io").body()[1:]]
    assert targets == ["t"] * 4 + ["y"] * 4 + ["a_parts"] * 4
    same(mixed, q)


def test_dealias():
    assert writes(norm, stdlib.dealias(norm, "a += _")) == ["var0 = x[i]", "a += x[i] * var0"]
    q = stdlib.dealiasing_pass(stdlib.unfold_reduce(mixed, "a += _"))
    assert {"y[i] = t * var0", "a = var1 + t"} <= set(writes(mixed, q))
