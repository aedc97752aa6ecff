from __future__ import annotations

import importlib
import random
import re
import shutil

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from fuzz import meaning, programs
from fuzz.library import program
from loopwright import *
from loopwright import ir
from loopwright.stdlib import auto_schedule, passes, tensor
from loopwright.testing import assert_equivalent


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def two_stages(x):
    e = np.exp(x[:, 1:] * x[:, :-1] / 8)
    return e[2:] + e[1:-1] + e[:-2]


def channels_first(x, w):
    return (sliding_window_view(x, (3, 3), (1, 2)) * w[:, :, None, None]).sum((1, 4, 5))


def forces(p):
    d = p - p[:, None]
    return (d / (1 + (d * d).sum(-1, keepdims=True))).sum(1)


PROGRAMS = {
    "chain": (lambda a, b: np.tanh(a * b + 1), (70001,), (70001,)),
    "total": (lambda a: (a * a).sum(), (200003,)),
    "columns": (lambda x: x.max(0), (301, 203)),
    "softmax": (softmax, (91, 403)),
    "short rows": (softmax, (5001, 9)),
    "stencil": (two_stages, (203, 131)),
    "turned": (lambda x, y: x.T - y, (403, 131), (131, 403)),
    "padded": (lambda x: np.pad(x, 1)[::-1] * 2, (37, 41)),
    "batched": (lambda a, b: np.maximum(a @ b, 0), (3, 13, 32), (3, 32, 19)),
    "filter": (lambda x, w: sliding_window_view(x, 17) @ w, (301,), (17,)),
    "distances": (lambda a, b: ((a[:, None] - b) ** 2).sum(-1), (12, 17), (16, 17)),
    "channels first": (channels_first, (2, 5, 18), (6, 2, 3, 3)),
    "forces": (forces, (41, 3)),
    "symmetric": (lambda x: x + x.T, (203, 203)),
    "planes": (lambda x: x - x.max((0, 2), keepdims=True), (9, 5, 30)),
    "records": (lambda a, b: a @ b, (101, 4, 4), (101, 4, 4)),
}


def check(name, **options):
    function, *shapes = PROGRAMS[name]
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    jitted = tensor.jit(function, **options)
    expected = function(*(each.astype(np.float64) for each in arrays))
    np.testing.assert_allclose(jitted(*arrays), expected, rtol=1e-4, atol=1e-5)
    assert jitted.proc.derives_from(jitted.proc.as_written())
    return str(jitted.proc)


@pytest.mark.parametrize("name", ["total", "columns", "softmax", "stencil"])
def test_on_threads(name):
    assert "par(" in check(name, threads=3)


def scheduled_for_avx2(name):
    function, *shapes = PROGRAMS[name]
    p = tensor.jit(function).algorithm(*(np.empty(shape, np.float32) for shape in shapes))
    q = auto_schedule(p, "avx2")
    assert_equivalent(p, q, trials=1, target="interpreter")
    return str(q)


@pytest.mark.parametrize("name", ["filter", "distances", "channels first"])
def test_sums_that_reuse_their_operands_stay_in_registers(name):
    text = scheduled_for_avx2(name)
    assert "sums[5, " in text
    assert "_lanes" not in text


@pytest.mark.slow
def test_columns_that_are_read_many_times_are_turned_once():
    assert "strided" not in scheduled_for_avx2("forces")


def test_records_are_left_to_the_compiler():
    assert "AVX2" not in scheduled_for_avx2("records")


def test_a_matrix_that_is_read_both_ways_is_turned_by_tiles():
    text = check("symmetric")
    assert "x_turned: f32[32, 128]" in text
    assert "strided" not in text


@pytest.mark.parametrize(
    "function, shape, least",
    [
        (lambda x: (x.min(), x.max()), (70, 300), 70),
        (lambda x: x.sum((0, 2)), (9, 5, 30), 5),
        (lambda x: (x * x).sum(-1) + 1, (80, 70, 3), 10),
    ],
)
def test_a_gpu_gets_enough_blocks(function, shape, least):
    p = tensor.jit(function).algorithm(np.empty(shape, np.float32))
    counts = re.findall(r"blocks\(0, (\d+)\)", str(auto_schedule(p, "cuda")))
    assert max(map(int, counts)) >= least


def test_small_sizes_do_not_fork():
    p = parse_proc("""
def double(m: size, n: size, x: f32[m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            x[i, j] = 2.0 * x[i, j]
""")
    q = auto_schedule(p, threads=2)
    (test,) = q.body()
    assert test.body()[0].node().kind is ir.LoopKind.Par
    assert test.orelse()[0].node().kind is ir.LoopKind.Seq
    for n in (3, 301):
        assert_equivalent(p, q, sizes={"m": n, "n": n}, trials=1)


def test_recurrences_run_side_by_side():
    p = parse_proc("""
def horner(n: size, k: size, c: f32[k], x: f32[n], y: f32[n]):
    for i in seq(0, n):
        z: f32
        z = 0.0
        for t in seq(0, k):
            z = z * x[i] + c[t]
        y[i] = z
""")
    q = auto_schedule(p, "avx2")
    assert "mul_add" in str(q)
    assert_equivalent(p, q, sizes={"n": 139, "k": 3}, trials=1, target="interpreter")


def test_a_sum_may_be_spelt_as_an_assignment():
    p = parse_proc("""
def product(a: f32[6, 32], b: f32[32, 16], c: f32[6, 16]):
    for i in seq(0, 6):
        for j in seq(0, 16):
            for k in seq(0, 32):
                c[i, j] = c[i, j] + a[i, k] * b[k, j]
""")
    q = auto_schedule(p)
    assert "gemm" in str(q)
    assert_equivalent(p, q, trials=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_with_other_options(name):
    check(name, unroll=2, jam=2, stream=True, recompute=0, tile=16)
    check(name, machine="portable", threads=2)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
@pytest.mark.parametrize("name", PROGRAMS)
def test_on_a_gpu(name):
    assert "threads(" in check(name, machine="cuda", target="cuda-emulator")


@pytest.mark.slow
@pytest.mark.parametrize("app", ["conv2d", "attention", "layernorm", "unsharp", "transpose"])
def test_the_apps_algorithms(app):
    algorithm = importlib.import_module(f"apps.{app}").algorithm
    p = auto_schedule(algorithm, threads=2)
    assert p.derives_from(algorithm)
    assert_equivalent(algorithm, p)
    assert_equivalent(algorithm, p, sizes={algorithm.args()[1].name(): 131}, trials=3)


STEPS = [
    lambda p: auto_schedule(p, "avx2", threads=2),
    lambda p: auto_schedule(p, "cuda"),
    passes.hoist_invariants,
    passes.localize_reductions,
    passes.merge_loops,
]


def fuzz(seed, count):
    """The fuzzer's programs have windows, calls, configs, and branches on data."""
    rng = random.Random(seed)
    for _ in range(count):
        try:
            p = program(programs.generate(rng)[0])
        except LoopwrightError:
            continue
        inputs = meaning.inputs_for(rng, p.node())[-1:]
        for step in STEPS:
            q = step(p)
            assert q.derives_from(p)
            for given in inputs:
                if (want := meaning.run(p.node(), given)) and not meaning.rounds(p.node(), given):
                    assert not meaning.difference(want, meaning.run(q.node(), given)), f"{p}\n{q}"


def test_no_valid_proc_is_refused():
    fuzz(0, 6)


@pytest.mark.slow
def test_no_valid_proc_is_refused_at_length():
    fuzz(1, 50)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"machine": "z80"}, "no machine 'z80'"),
        ({"machine": 3}, "is a Machine"),
        ({"threads": 0}, "at least 1"),
        ({"tiles": 3}, "no option `tiles`"),
        ({"jam": 0}, "positive"),
        ({"stream": "yes"}, "True or False"),
        ({"machine": "cuda", "jam": 2}, "no option `jam`"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(LoopwrightError, match=cause):
        auto_schedule(parse_proc("def f(x: f32):\n x = 1.0"), **arguments)
