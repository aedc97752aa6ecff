"""`schedule_matmul` on the ways in which people write a product."""

import numpy as np
import pytest

from loopwright import LoopwrightError, SchedulingError, build, interpret, parse_proc
from loopwright.platforms import native
from loopwright.stdlib import schedule_matmul
from support.dense import with_small_caches

SMALL = with_small_caches(native())
SIZES = "M: size, N: size, K: size"
PLAIN = "A: f32[M, K], B: f32[K, N], C: f32[M, N]"
IJK = "for i in seq(0, M):\n  for j in seq(0, N):\n   for k in seq(0, K):\n    "
UNIT = "assert stride(A, 1) == 1 and stride(B, 1) == 1\n assert stride(C, 1) == 1\n "

# Each has its parameters, its body, and what it leaves in C.
FORMS = {
    "plain": (PLAIN, IJK + "C[i, j] += A[i, k] * B[k, j]", lambda a, b, c: c + a @ b),
    "reordered": (
        PLAIN,
        "for k in seq(0, K):\n  for j in seq(0, N):\n   for i in seq(0, M):\n"
        "    C[i, j] = C[i, j] + B[k, j] * A[i, k]",
        lambda a, b, c: c + a @ b,
    ),
    "fused": (PLAIN, IJK + "C[i, j] = fma(A[i, k], B[k, j], C[i, j])", lambda a, b, c: c + a @ b),
    "cleared": (
        PLAIN,
        "for i in seq(0, M):\n  for j in seq(0, N):\n   C[i, j] = 0.0\n"
        "   for k in seq(0, K):\n    C[i, j] += A[i, k] * B[k, j]",
        lambda a, b, c: a @ b,
    ),
    "scalar sum": (
        PLAIN,
        "for i in seq(0, M):\n  for j in seq(0, N):\n   s: f32\n   s = 1.0\n"
        "   for k in seq(0, K):\n    s += A[i, k] * B[k, j]\n   C[i, j] = max(s, C[i, j])",
        lambda a, b, c: np.maximum(1 + a @ b, c),
    ),
    "hoisted operand": (
        PLAIN,
        "for i in seq(0, M):\n  row = C[i, :]\n  for k in seq(0, K):\n   a: f32\n   a = A[i, k]\n"
        "   for j in seq(0, N):\n    row[j] += a * B[k, j]",
        lambda a, b, c: c + a @ b,
    ),
    "declared outside": (
        PLAIN,
        "s: f32\n for i in seq(0, M):\n  for j in seq(0, N):\n   s = 0.0\n   for k in seq(0, K):\n"
        "    t: f32\n    t = A[i, k] * B[k, j]\n    s = t + s\n   C[i, j] = s",
        lambda a, b, c: a @ b,
    ),
    "scaled": (PLAIN, IJK + "C[i, j] += A[i, k] * B[k, j] * 2.0", lambda a, b, c: c + 2 * a @ b),
    "transposed A": (
        "A: f32[K, M], B: f32[K, N], C: f32[M, N]",
        IJK + "C[i, j] += A[k, i] * B[k, j]",
        lambda a, b, c: c + a.T @ b,
    ),
    "transposed B": (
        "A: f32[M, K], B: f32[N, K], C: f32[M, N]",
        IJK + "C[i, j] += A[i, k] * B[j, k]",
        lambda a, b, c: c + a @ b.T,
    ),
    "transposed C": (
        "A: f32[M, K], B: f32[K, N], C: f32[N, M]",
        IJK + "C[j, i] += A[i, k] * B[k, j]",
        lambda a, b, c: c + (a @ b).T,
    ),
    "one operand twice": (
        "A: f32[M, K], B: f32[K, N], C: f32[M, M]",
        IJK.replace("N", "M") + "C[i, j] += A[i, k] * A[j, k]",
        lambda a, b, c: c + a @ a.T,
    ),
    "windows": (
        "A: [f32][M, K], B: [f32][K, N], C: [f32][M, N]",
        UNIT + IJK + "C[i, j] += A[i, k] * B[k, j]",
        lambda a, b, c: c + a @ b,
    ),
    "any strides": (
        "A: [f32][M, K], B: [f32][K, N], C: [f32][M, N]",
        IJK + "C[i, j] += A[i, k] * B[k, j]",
        lambda a, b, c: c + a @ b,
    ),
    "batch inside": (
        "A: f32[3, M, K], B: f32[K, N], C: f32[M, 3, N]",
        IJK + "for b in seq(0, 3):\n     C[i, b, j] += A[b, i, k] * B[k, j]",
        lambda a, b, c: c + (a @ b).swapaxes(0, 1),
    ),
    "offsets": (
        PLAIN,
        IJK.replace("0, K", "1, K") + "C[i, j] += A[i, k] * B[k - 1, j]",
        lambda a, b, c: c + a[:, 1:] @ b[:-1],
    ),
    "casts": (
        "A: i8[M, 2 * K], B: f32[K, N], C: f32[M, N]",
        IJK + "C[i, j] += f32(A[i, 2 * k]) * B[k, j]",
        lambda a, b, c: c + a[:, ::2] @ b,
    ),
    "matrix by vector": (
        "A: f32[M, K], B: f32[K, N], C: f32[M]",
        "for k in seq(0, K):\n  for i in seq(0, M):\n   C[i] += B[k, 0] * A[i, k]",
        lambda a, b, c: c + a @ b[:, 0],
    ),
    "vector by matrix": (
        "A: f32[M, K], B: f32[K, N], C: f32[N]",
        "for j in seq(0, N):\n  for k in seq(0, K):\n   C[j] += A[0, k] * B[k, j]",
        lambda a, b, c: c + a[0] @ b,
    ),
    "f64": (
        PLAIN.replace("f32", "f64"),
        IJK + "C[i, j] += A[i, k] * B[k, j]",
        lambda a, b, c: c + a @ b,
    ),
}


def kernel(params, body):
    return parse_proc(f"def product({SIZES}, {params}):\n {body}")


def first_loop(p):
    return p.find("for _ in _: _")


def check(p, run, expected, *shapes):
    rng = np.random.default_rng(0)
    for shape in shapes:
        sizes = dict(zip("MNK", shape, strict=True))
        a, b, c = (
            rng.integers(-4, 5, [eval(str(n), sizes) for n in arg.shape()]).astype(
                {"F32": np.float32, "F64": np.float64, "I8": np.int8}[arg.type().name]
            )
            for arg in list(p.args())[-3:]
        )
        wanted = expected(a, b, c)
        run(*shape[: len(p.args()) - 3], a, b, c)
        assert np.array_equal(c, wanted), shape


@pytest.mark.parametrize("form", [form for form in FORMS if form != "f64"])
def test_each_form_in_the_interpreter(form):
    params, body, expected = FORMS[form]
    plain = kernel(params, body)
    p, made = schedule_matmul(plain, first_loop(plain), None, rc=True)
    assert p.derives_from(plain) and made.call.subproc().name().startswith(("gem", "matmul"))
    check(p, lambda *args: interpret(p, *args), expected, (1, 1, 1), (7, 17, 3))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["transposed B", "transposed C", "f64"])
def test_layouts_and_precisions_across_blocks(form):
    params, body, expected = FORMS[form]
    p = schedule_matmul(kernel(params, body), "i", SMALL, threads=3)
    shapes = (
        (1, 70, 50),
        (5, 9, 300),
        (50, 1, 50),
        (33, 3, 41),
        (451, 37, 101),
        (61, 1403, 99),
        (401, 403, 60),
        (3, 40, 5),
    )
    check(p, build(p), expected, *shapes)


@pytest.mark.slow
def test_more_threads_than_equal_parts():
    params, body, expected = FORMS["plain"]
    p = schedule_matmul(kernel(params, body), "i", threads=9)
    check(p, build(p), expected, (700, 300, 20), (100, 100, 200), (9, 200, 900), (9, 9, 30000))


@pytest.mark.parametrize("shape", [(13, 21, 5), (1, 100, 30)])
def test_literal_sizes_build_only_what_they_reach(shape):
    params, body, expected = FORMS["plain"]
    plain = kernel(params, body).partial_eval(*shape)
    p = schedule_matmul(plain, "i", threads=2)
    run = build(p)
    check(p, run, expected, shape)
    assert "panels" not in run.source and "omp" not in run.source.split()
    assert len(run.source.splitlines()) < 700


@pytest.mark.parametrize(
    ("params", "body", "message"),
    [
        (PLAIN, IJK + "C[i, j] += A[i, k] + B[k, j]", "no sum of products"),
        (PLAIN, IJK + "C[i, j] += A[i, 0] * B[k, j]", "not a matrix product"),
        (PLAIN, IJK + "if k < i:\n     C[i, j] += A[i, k] * B[k, j]", "whole rectangle"),
        (PLAIN, IJK.replace("0, K", "0, min(i, K)") + "C[i, j] += A[i, k] * B[k, j]", "rectangle"),
        (PLAIN.replace("f32", "i32"), IJK + "C[i, j] += A[i, k] * B[k, j]", "all be f32"),
        (PLAIN, IJK + "C[i, j] += C[i, min(k, N - 1)] * B[k, j]", "would change `C`"),
    ],
)
def test_what_is_no_matrix_product_is_refused(params, body, message):
    with pytest.raises(SchedulingError, match=message):
        schedule_matmul(kernel(params, body), "i")


@pytest.mark.parametrize("arguments", [{"threads": 0}, {"threads": "2"}, {"machine": "avx2"}])
def test_bad_arguments(arguments):
    with pytest.raises(LoopwrightError, match=next(iter(arguments))):
        schedule_matmul(kernel(*FORMS["plain"][:2]), "i", **arguments)
