from __future__ import annotations

import random

import pytest

from loopwright import *
from loopwright.platforms import MACHINES
from loopwright.primitives import *
from loopwright.stdlib import cost, footprint, parallelize, predict_time


@proc
def gemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


def test_counts_of_a_matmul():
    counts = cost(gemm)
    assert str(counts.flops) == "2 * K * M * N"
    assert {name: n.at(M=2, N=3, K=5) for name, n in counts.operations.items()} == {
        "add": 30,
        "mul": 30,
    }
    assert (counts.bytes_read.at(M=2, N=3, K=5), counts.bytes_written.at(M=2, N=3, K=5)) == (
        360,
        120,
    )
    assert counts.is_exact


@pytest.mark.parametrize("tail", ["guard", "min", "cut"])
def test_tiling_leaves_the_closed_form(tail):
    p = divide_loop(divide_loop(gemm, "i", 6, ["io", "ii"], tail), "j", 8, ["jo", "ji"], tail)
    assert cost(p).flops == cost(gemm).flops


def test_registers_and_scalars_move_no_bytes():
    p = stage_mem(gemm, gemm.find_loop("k"), "C[i, j]", "total")
    assert str(cost(p).bytes_written) == "4 * M * N"


def random_nest(rng):
    """Loops and guards round a counter, whose final value the interpreter finds."""
    names, lines = ["n", "m"], []
    for depth in range(rng.randint(1, 4)):
        a, b, c = rng.choice(names), rng.choice(names), rng.randint(1, 4)
        if rng.random() < 0.4:
            test = rng.choice(
                [f"{c} * {a} < {b} + 3", f"{a} % {c} == 0", f"{a} >= {c} or {b} != 2"]
            )
            lines.append(rng.choice([f"if {test}:", f"if not ({test}):"]))
        else:
            hi = rng.choice([a, f"{a} / {c}", f"min({a}, {b} + {c})", f"{a} + {b}", f"{a} % {c}"])
            lines.append(f"for i{depth} in seq(0, {hi}):")
            names.append(f"i{depth}")
    body = "\n".join("    " * (1 + k) + line for k, line in enumerate([*lines, "x += 1.0"]))
    return parse_proc(f"def nest(n: size, m: size, x: f64):\n{body}")


def test_counts_agree_with_the_interpreter():
    import numpy as np

    rng = random.Random(0)
    for _ in range(80):
        p, n, m, x = random_nest(rng), rng.randint(1, 7), rng.randint(1, 7), np.zeros(1)
        interpret(p, n, m, x)
        flops = cost(p).flops
        assert flops.at(n=n, m=m) == x[0] == eval(str(flops), {"n": n, "m": m}), p


def test_data_gives_upper_bounds():
    @proc
    def spmv(m: size, nnz: size, start: i32[m + 1], a: f32[nnz], y: f32[m]):
        for i in seq(0, m):
            for k in seq(max(0, start[i]), min(nnz, start[i + 1])):
                if a[k] > 0.0:
                    y[i] += a[k]

    assert not cost(spmv).is_exact
    assert cost(spmv).flops.at(m=3, nnz=10) == 30


def test_footprints():
    def text(*block):
        return {name: str(n) for name, n in footprint(gemm, *block).items()}

    assert text() == {"A": "4 * K * M", "B": "4 * K * N", "C": "4 * M * N"}
    assert text(gemm.find_loop("k")) == {"A": "4 * K", "B": "4 * K", "C": "4"}


def test_a_missing_size_is_named():
    with pytest.raises(ArgumentValueError, match="depends on K"):
        cost(gemm).flops.at(M=1, N=1)
    with pytest.raises(ArgumentValueError, match="depends on K"):
        predict_time(gemm, M=1, N=1)
    with pytest.raises(ArgumentValueError, match="`K` must be at least 1"):
        predict_time(gemm, "avx2", M=1, N=1, K=-1)


def test_the_model_knows_of_locality_and_threads():
    def predicted(p, n=1024):
        return predict_time(p, MACHINES["avx2"], M=n, N=n, K=n)

    by_rows = reorder_loops(gemm, "j k")
    by_columns = reorder_loops(reorder_loops(gemm, "i j"), "i k")
    assert 5 * predicted(by_rows) < predicted(by_columns)
    assert predicted(parallelize(by_rows, "i", 4)) < predicted(by_rows) / 1.5
    assert predicted(parallelize(by_rows, "i", 4), 4) > predicted(by_rows, 4)
