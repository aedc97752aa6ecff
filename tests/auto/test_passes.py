from __future__ import annotations

import textwrap

import pytest

from loopwright import *
from loopwright.platforms import MACHINES, native
from loopwright.stdlib.passes import *
from loopwright.testing import assert_equivalent
from support.equivalence import body_lines


def kernel(signature, body):
    return parse_proc(f"def f({signature}):\n" + textwrap.indent(textwrap.dedent(body), "    "))


def after(step, p, *args, target="interpreter", **kwargs):
    q = step(p, *args, **kwargs)
    assert q.derives_from(p)
    assert_equivalent(p, q, trials=4, target=target)
    return [line.removesuffix(" @ DRAM") for line in body_lines(q)]


VECTORS = "n: size, a: f32, x: f32[n], y: f32[n]"
MATRICES = "m: size, n: size, x: f32[m, n], y: f32[m, n]"


def test_constants_fold_through_scalars():
    p = kernel("y: f32", "t: f32\nu: f32\nt = sqrt(16.0)\nu = max(t, 1.0) + 1.0\ny = y * u")
    assert after(fold_constants, p) == ["y = y * 5.0"]


def test_algebra_and_indices():
    p = kernel(VECTORS, "for i in seq(0, n):\n y[(4 * i + 1) / 4] = - -x[i] / 2.0 + 0.0 * a")
    assert after(simplify_algebra, p)[1] == "y[i] = x[i] * 0.5 + 0.0 * a"


def test_trivial_loops_close():
    body = """
        for i in seq(0, n):
            y[0] += a
        for i in seq(0, n):
            y[0] = x[0]
        for i in seq(0, n):
            if i < 3:
                y[0] += f32(i)
        for i in seq(n - 1, n):
            x[i] += 1.0
    """
    assert not any(line.startswith("for") for line in after(close_loops, kernel(VECTORS, body)))


def test_invariants_leave_their_loop():
    p = kernel(VECTORS, "for i in seq(0, n):\n t: f32\n t = a * a\n y[i] = x[i] * exp(t + a)")
    assert after(hoist_invariants, p)[-3:] == [
        "fixed = exp(t + a)",
        "for i in seq(0, n):",
        "y[i] = x[i] * fixed",
    ]


def test_a_reduction_stays_in_a_scalar():
    p = kernel(MATRICES, "for i in seq(0, m):\n for j in seq(0, n):\n  y[i, 0] += x[i, j]")
    assert after(localize_reductions, p)[-3:] == [
        "for j in seq(0, n):",
        "y_own += x[i, j]",
        "y[i, 0] += y_own",
    ]


def test_loops_merge():
    body = """
        for i in seq(0, n):
            for j in seq(0, 3):
                x[3 * i + j] = 1.0
        for k in seq(0, 3 * n):
            y[k] += x[k]
        for k in seq(0, 3 * n):
            x[3 * n - 1 - k] = y[k]
    """
    assert after(merge_loops, kernel("n: size, x: f32[3 * n], y: f32[3 * n]", body)) == [
        "for i in seq(0, 3 * n):",
        "x[i] = 1.0",
        "y[i] += x[i]",
        "for k in seq(0, 3 * n):",
        "x[-1 - k + 3 * n] = y[k]",
    ]


def test_loops_split_to_lose_divisions():
    p = kernel(
        "n: size, x: f32[n, 6], y: f32[6 * n]", "for i in seq(0, 6 * n):\n y[i] = x[i / 6, i % 6]"
    )
    assert after(split_loops, p)[-1] == "y[i + 6 * io] = x[io, i]"


def test_padding_guards_only_what_needs_it():
    p = kernel("x: f32[6]", "for i in seq(0, 6):\n t: f32\n t = f32(i)\n x[i] = t")
    lines = after(pad_loop, p, "i", 4)
    assert lines[0] == "for i in seq(0, 8):"
    assert lines[-3:] == ["t = f32(i)", "if i < 6:", "x[i] = t"]


def test_the_contiguous_loop_goes_innermost():
    body = "for j in seq(0, n):\n y[0, j] = 0.0\n for i in seq(0, m):\n  y[0, j] += x[i, j]"
    lines = after(order_loops, kernel(MATRICES, body), MACHINES["avx2"])
    assert lines[-3:] == ["for i in seq(0, m):", "for j in seq(0, n):", "y[0, j] += x[i, j]"]


STAGES = """
    t: f32[m + 1, n]
    for i in seq(0, m + 1):
        for j in seq(0, n):
            t[i, j] = exp(x[min(i, m - 1), j])
    for i in seq(0, m):
        for j in seq(0, n):
            y[i, j] = {}
"""


@pytest.mark.parametrize(
    "reads, buffers",
    [("t[i + 1, j]", []), ("t[i, j] * t[i + 1, j] + t[i, 0]", ["t: f32[2, n]"])],
)
def test_producers_are_inlined_or_slide(reads, buffers):
    lines = after(fuse_producers, kernel(MATRICES, STAGES.format(reads)))
    assert [line for line in lines if ": f32" in line] == buffers


def test_passes_over_rows_fuse():
    body = """
        total: f32[m]
        for i in seq(0, m):
            total[i] = 0.0
            for j in seq(0, n):
                total[i] += x[i, j]
        for i in seq(0, m):
            for j in seq(0, n):
                y[i, j] = x[i, j] - total[i]
    """
    lines = after(fuse_producers, kernel(MATRICES, body))
    assert lines[:2] == ["for i in seq(0, m):", "total_0: f32"]


def test_what_cannot_be_vectorized_is_left():
    body = "for i in seq(1, n):\n y[i] += y[i - 1]\nfor i in seq(0, n):\n x[i] = a * y[i]"
    lines = after(vectorize_loops, kernel(VECTORS, body), MACHINES["avx2"])
    assert lines[:2] == ["for i in seq(1, n):", "y[i] += y[i - 1]"]
    assert any("mm256_mul_ps" in line for line in lines)


PRODUCT = """
    for i in seq(0, 12):
        for j in seq(0, 16):
            for k in seq(0, 32):
                c[i, j] += f32(a[i, k]) * f32(b[k, j])
"""


def test_products_get_a_kernel():
    p = kernel("a: f32[12, 32], b: f32[32, 16], c: f32[12, 16]", PRODUCT.replace("f32", ""))
    (call,) = after(use_matmuls, p, native(), target="c")
    assert "gemm" in call or "tile" in call


@pytest.mark.slow
def test_products_go_to_tensor_cores():
    p = kernel("a: f16[12, 32], b: f16[32, 16], c: f32[12, 16]", PRODUCT)
    q = use_tensor_cores(p)
    assert "mma.sync" in q.c_code_str()
    assert_equivalent(p, q, trials=1, target="interpreter")


@pytest.mark.parametrize("step", [order_loops, use_matmuls, vectorize_loops])
def test_a_machine_may_be_named(step):
    p = kernel(MATRICES, "for j in seq(0, n):\n for i in seq(0, m):\n  y[i, j] = x[i, j]")
    assert str(step(p, "neon")) == str(step(p, MACHINES["neon"]))
    assert str(step(p)) == str(step(p, native()))
    with pytest.raises(ArgumentValueError, match="no machine 'cuda'"):
        step(p, "cuda")
