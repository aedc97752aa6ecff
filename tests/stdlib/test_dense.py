"""Register tiles, packing and prefetching on a user's own loops, and the microkernel generator."""

import functools

import numpy as np
import pytest

from loopwright import LoopwrightError, SchedulingError, build, interpret, parse_proc
from loopwright.errors import RaceError
from loopwright.platforms import MACHINES
from loopwright.primitives import parallelize_loop
from loopwright.stdlib import (
    insert_prefetch,
    microkernel,
    pack,
    parallelize,
    register_tile,
    tile_shape,
)

AVX2 = MACHINES["avx2"]
IJK = "for i in seq(0, M):\n  for j in seq(0, N):\n   for k in seq(0, K):\n    "


def kernel(body, type="f32"):
    arrays = f"A: {type}[M, K], B: {type}[K, N], C: {type}[M, N]"
    return parse_proc(f"def product(M: size, N: size, K: size, {arrays}):\n {body}")


GEMM = kernel(IJK + "C[i, j] += A[i, k] * B[k, j]")


def check(run, expected, *shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    for m, n, k in shapes:
        a, b, c = (rng.integers(-4, 5, s).astype(dtype) for s in ((m, k), (k, n), (m, n)))
        wanted = expected(a, b, c)
        run(a, b, c)
        assert np.array_equal(c, wanted), (m, n, k)


def interpreted(p):
    return functools.partial(interpret, p)


def product(a, b, c):
    return c + a @ b


SUMS = {
    "another order": (
        "for k in seq(0, K):\n  for j in seq(0, N):\n   for i in seq(0, M):\n"
        "    C[i, j] = A[i, k] * B[k, j] + C[i, j]",
        product,
    ),
    "shortest paths": (
        IJK + "C[i, j] = min(C[i, j], A[i, k] + B[k, j])",
        lambda a, b, c: np.minimum(c, (a[:, :, None] + b).min(1)),
    ),
    "distances": (
        IJK + "C[i, j] += (A[i, k] - B[k, j]) * (A[i, k] - B[k, j])",
        lambda a, b, c: c + ((a[:, :, None] - b) ** 2).sum(1),
    ),
    "in the output": (
        "for i in seq(0, M):\n  for j in seq(0, N):\n   C[i, j] = B[0, j]\n"
        "   for k in seq(0, K):\n    C[i, j] += A[i, k] * B[k, j]\n   C[i, j] = abs(C[i, j])",
        lambda a, b, c: abs(b[0] + a @ b),
    ),
    "from one": (
        IJK.replace("0, N", "1, N") + "C[i, j] += A[i, k] * B[k, j - 1]",
        lambda a, b, c: c + np.pad(a @ b[:, :-1], ((0, 0), (1, 0))),
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_register_tile_takes_any_sum(name):
    plain = kernel(SUMS[name][0])
    p = register_tile(plain, "i", "j", AVX2, rows=2, vectors=1)
    assert p.derives_from(plain) and "@ AVX2" in str(p)
    check(interpreted(p), SUMS[name][1], (1, 1, 1), (3, 12, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "type", "dtype"),
    [(None, "f64", np.float64), (None, "i32", np.int32), (MACHINES["portable"], "f32", np.float32)],
)
def test_register_tile_compiled(machine, type, dtype):
    p = register_tile(kernel(IJK + "C[i, j] += A[i, k] * B[k, j]", type), "i", "j", machine)
    shapes = [(m, n, 3) for m in range(1, 14) for n in range(1, 70, 3)]
    check(build(p), product, *shapes, dtype=dtype)


def test_the_steps_compose_through_their_cursors():
    _, columns = tile_shape(rows=3)
    p, packed = pack(GEMM, GEMM.body(), "B", columns, rc=True)
    p, tile = register_tile(p, "i", "j", rows=3, rc=True)
    p = parallelize(insert_prefetch(p, tile.sum_loop, "A[3 * io + 3, k]"), tile.row_loop, 2)
    assert [loop.name() for loop in tile] == ["io", "jo", "k"] and packed.alloc.name() == "B_packed"
    assert p.derives_from(GEMM)
    check(build(p), product, (1, 1, 1), (20, 2 * columns + 3, 11))


def test_tiles_that_overlap_between_threads_still_race():
    p = kernel(IJK + "C[i / 2, j] += A[i, k] * B[k, j]").partial_eval(N=8)
    p, tile = register_tile(p, "i", "j", AVX2, rows=3, vectors=1, rc=True)
    with pytest.raises(RaceError):
        parallelize_loop(p, tile.row_loop).c_code_str()


def test_sizes_within_an_asserted_range():
    p = register_tile(GEMM.add_assertion("M >= 5 and M < 8 and N == 3"), "i", "j", AVX2)
    check(interpreted(p), product, (5, 3, 2), (6, 3, 2), (7, 3, 2))


def test_sizes_that_divide_need_no_partial_tiles():
    p = register_tile(GEMM.add_assertion("M % 12 == 0 and N % 16 == 0"), "i", "j", AVX2)
    assert "if " not in str(p) and "_tile" not in str(p)
    check(interpreted(p), product, (12, 16, 2))


@pytest.mark.parametrize(
    ("window", "width", "dim", "rank"),
    [
        ("B", None, -1, 2),
        ("B", None, 0, 2),
        ("B", 5, -1, 3),
        ("B[:, :]", 8, 1, 3),
        ("A[0:M, 0:K]", 8, 0, 3),
        ("A", 3, 0, 3),
    ],
)
def test_pack(window, width, dim, rank):
    p, made = pack(GEMM, GEMM.body(), window, width, dim, "copy", AVX2, rc=True)
    shape = made.alloc.shape()
    assert len(shape) == rank and str(shape[-1]) == str(width or "KN"[dim])
    assert "copy[" in str(p.find("C[_] += _").rhs()) and made.copy_loop == made.alloc.next()
    check(interpreted(p), product, (1, 1, 1), (9, 11, 10))


def test_pack_less_than_one_panel():
    p = GEMM.partial_eval(N=5)
    check(interpreted(pack(p, "i", "B", 16, machine=AVX2)), product, (2, 5, 3))


def test_pack_a_window_that_overhangs_at_both_ends():
    p = pack(GEMM, "i", "B[0:K, -1:N]", 8, machine=AVX2)
    check(interpreted(p), product, (2, 9, 3))


def test_pack_within_a_loop():
    p, made = pack(GEMM, GEMM.find_loop("j"), "A", 8, machine=AVX2, rc=True)
    assert made.alloc.parent().name() == "i"
    check(interpreted(p), product, (2, 2, 11))


def test_a_prefetch_may_lie_outside_its_buffer():
    p = insert_prefetch(GEMM, GEMM.find_loop("k").after(), "B[K + 99, j]", AVX2)
    assert p.find_loop("k").next().subproc().name() == AVX2.instr("prefetch").name()
    check(interpreted(p), product, (2, 2, 2))
    assert insert_prefetch(GEMM, "k", "B[k + 8, j]", MACHINES["portable"]) is GEMM


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize(("type", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_microkernel(name, type, dtype):
    p = microkernel(MACHINES[name], type, rows=2, vectors=3)
    rows, columns = tile_shape(MACHINES[name], type, 2, 3)
    assert p is microkernel(MACHINES[name], type, rows=2, vectors=3) and rows == 2
    check(interpreted(p), product, (rows, columns, 2), dtype=dtype)


def test_printed_microkernel(golden):
    golden(microkernel(AVX2, rows=2, vectors=2))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda: microkernel(AVX2, "i8"), '"f32" or "f64"'),
        (lambda: microkernel(AVX2, rows=0), "positive"),
        (lambda: microkernel(AVX2, rows=8, vectors=2), "does not fit in the 16 registers"),
        (lambda: microkernel("avx2"), "Machine or None"),
        (lambda: register_tile(GEMM, "i", "i"), "two loops of one perfect nest"),
        (lambda: register_tile(GEMM, "i", "k"), "one nest of loops, round one reduction"),
        (lambda: register_tile(GEMM, "i", "x"), "failed to find"),
        (lambda: pack(GEMM, GEMM.body(), "C"), "only what is read"),
        (lambda: pack(GEMM, GEMM.body(), "B", dim=2), "no `dim=2`"),
        (lambda: pack(GEMM, GEMM.body(), "B", 0), "positive"),
        (lambda: pack(GEMM, GEMM.body(), "B +"), "not a buffer"),
        (lambda: pack(GEMM, GEMM.body(), "D[0:4]", 4), "`D`"),
        (lambda: pack(GEMM, GEMM.body(), "B[0:1, 0:1, 0:1]", 4), "`B`"),
        (lambda: insert_prefetch(GEMM, "k", "B[k, :]"), "one element"),
        (lambda: insert_prefetch(GEMM, "k", "D[k]"), "`D` is no argument"),
    ],
)
def test_bad_arguments(step, message):
    with pytest.raises(LoopwrightError, match=message):
        step()


def test_a_sum_that_reads_its_own_results_is_refused():
    with pytest.raises(SchedulingError):
        register_tile(kernel(IJK + "C[i, j] += A[i, k] * C[i, 0]"), "i", "j", AVX2)
