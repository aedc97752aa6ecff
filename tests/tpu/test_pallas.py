"""Kernels of many shapes, run from their emitted text and compared with `interpret`."""

from __future__ import annotations

import sys

import numpy as np
import pytest

from loopwright import (
    ArgumentValueError,
    BuildError,
    DeviceError,
    Extern,
    RaceError,
    build,
    instr,
    interpret,
    parse_proc,
    proc,
)
from loopwright.externs import relu
from loopwright.platforms import tpu
from loopwright.platforms.tpu import HBM, SMEM, VMEM
from loopwright.primitives import divide_loop, lift_scope
from loopwright.stdlib.tpu import distribute, stage_block, tile_to_grid
from loopwright.targets import Affine
from support import operations


@proc
def ragged_gemm(M: size, N: size, K: size, A: f32[M, K], B: f32[N, K], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[j, k]


def blocked_gemm():
    p = divide_loop(tile_to_grid(ragged_gemm, "i", (8, 128)), "k", 128, ["ko", "k"])
    for _ in range(4):
        p = lift_scope(p, "ko")
    return stage_block(stage_block(p, p.find_loop("i"), "A", "a"), "for i in _: _", "B", "b")


@proc
def gram(n: size, x: i8[n, 4], y: i32[n, n]):
    """Two blocks of one argument, with no staging, and bounds in place of guards."""
    for io in par(0, (n + 7) / 8):
        for jo in par(0, (n + 127) / 128):
            for i in seq(8 * io, min(8 * io + 8, n)):
                for j in seq(128 * jo, min(128 * jo + 128, n)):
                    for k in seq(0, 4):
                        y[i, j] += i32(x[i, k]) * i32(x[j, k])


@proc
def normalize(m: size, n: size, eps: f32, x: f32[m, n], gain: f32[n], y: bf16[m, n]):
    for i in seq(0, m):
        mean: f32
        mean = 0.0
        for j in seq(0, n):
            mean += x[i, j]
        for j in seq(0, n):
            y[i, j] = relu((x[i, j] - mean) * gain[j] + eps)


@proc
def diffuse(steps: size, n: size, u: f32[8 * n + 2, 16] @ HBM):
    """Several kernels in a loop of the host's, through HBM, with a halo."""
    t: f32[8 * n, 16] @ HBM
    for step in seq(0, steps):
        for io in par(0, n):
            for i in seq(0, 8):
                for j in seq(0, 16):
                    t[8 * io + i, j] = u[8 * io + i, j] + u[8 * io + i + 2, j] + f32(step)
        for i in seq(0, 8 * n):
            for j in seq(1, 15):
                u[i + 1, j] = t[i, j - 1] - t[i, j + 1]


@proc
def gather(n: size, flip: bool, at: i32[n] @ SMEM, x: f32[5, 7], y: f32[n, 7], hits: i32, top: f32):
    """Scalars, indices from data, and a dependence between the trips of a loop."""
    for i in seq(0, n):
        if 0 <= at[i] < 5:
            hits += 1
            for j in seq(0, 7):
                y[i, j] = x[at[i], j]
        else:
            for j in seq(0, 7):
                if flip and j % 2 == 0:
                    y[i, j] = -y[i, j]
    for i in seq(1, n):
        for j in seq(0, 7):
            y[i, j] += y[i - 1, j]
    for i in seq(0, n):
        for j in seq(0, 7):
            if j <= i:
                top = max(top, y[i, j])


@proc
def transposes(b: size, n: size, x: f32[b, n, 3], y: f32[b, 3, n], sums: f32[3], v: f32[n]):
    for k in blocks(0, b):
        image = x[k, :, :]
        for i in seq(0, n):
            for j in seq(0, 3):
                y[k, j, i] = image[i, j]
        for j in seq(0, 3):
            for i in seq(0, n):
                sums[j] += image[i, j]
    for io in par(0, n / 128):
        for i in seq(0, 128):
            v[128 * io + i] *= 2.0
    for i in seq(0, n % 128):
        v[n / 128 * 128 + i] = f32(i)


KERNELS = {
    "gemm": (blocked_gemm, [(9, 130, 3), (2, 3, 131)]),
    "gram": (lambda: gram, [(131,)]),
    "normalize": (lambda: distribute(tile_to_grid(normalize, "i", [8]), "i"), [(19, 5)]),
    "diffuse": (lambda: diffuse, [(2, 3)]),
    "gather": (lambda: gather, [(9, True)]),
    "transposes": (lambda: transposes, [(2, 260), (1, 5)]),
}


def arguments(p, controls):
    """Small integers, so that sums are exact in any order."""
    rng, args = np.random.default_rng(0), list(controls)
    sizes = {param.name: value for param, value in zip(p.node().params, controls, strict=False)}
    for param in p.node().params[len(controls) :]:
        extents = map(Affine.of, param.shape)
        shape = [e.const + sum(n * sizes[a.expr.name] for a, n in e.terms.items()) for e in extents]
        args.append(np.array(rng.integers(-3, 7, shape)).astype(operations.DTYPES[str(param.type)]))
    return args


def check(on_tpu, p, controls, tolerance=0):
    got, expected = arguments(p, controls), arguments(p, controls)
    interpret(p, *expected)
    source = on_tpu(p, *got)
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(np.float64(ours), np.float64(theirs), tolerance, err_msg=source)


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_kernels(on_tpu, name):
    make, calls = KERNELS[name]
    for controls in calls:
        check(on_tpu, make(), controls)


@proc
def column_sums(m: size, n: size, x: f32[m, n], y: f32[n]):
    for i in seq(0, m):
        for j in seq(0, n):
            y[j] += x[i, j]


def test_a_sum_stays_sequential_and_goes_innermost_in_the_grid():
    text = str(tile_to_grid(column_sums, "i", (8, 128)))
    assert text.index("for j_block in par") < text.index("for i_block in seq")


@pytest.mark.slow
def test_a_grid_over_a_sum(on_tpu):
    p = tile_to_grid(column_sums, "i", (8, 128))
    check(on_tpu, stage_block(p, p.find_loop("i"), "x", "block"), (19, 130))


@pytest.mark.slow
def test_branches_that_assign_one_element(on_tpu):
    @proc
    def leaky(n: size, x: f32[n, 128], y: f32[n, 128]):
        for i in seq(0, n):
            for j in seq(0, 128):
                if x[i, j] > 4.0:
                    y[i, j] = 4.0
                elif j < 100:
                    y[i, j] = x[i, j]
                else:
                    y[i, j] = 0.5 * x[i, j] + y[i, j]

    check(on_tpu, distribute(tile_to_grid(leaky, "i", [8]), "i"), (19,))


@pytest.mark.slow
def test_one_half_of_a_buffer_from_the_other(on_tpu):
    check(on_tpu, kernel(COLUMNS, "x[j] = 2.0 * x[j + 128]", x="f32[256]"), (1,))
    with pytest.raises(DeviceError, match="no trip reads what another writes"):
        tpu.emit(kernel(COLUMNS, "x[j + 127] = 2.0 * x[j]", x="f32[256]"))


def test_text(golden):
    golden(tpu.emit([make() for make, _ in KERNELS.values()]))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["f32", "bf16", "i32", "ui32", "i8"])
def test_arithmetic(on_tpu, kind):
    def nests(statements):
        each = (f"    for i in seq(0, {operations.COUNT}): {s}" for s in statements)
        return ["for once in seq(0, 1):", *each]

    operations.check(kind, nests, on_tpu)


@pytest.mark.slow
def test_each_instruction_does_what_its_body_says(on_tpu):
    params, calls, scope = [], [], {"VMEM": VMEM}
    extents = {"m": 8, "n": 16, "l": 4}
    for number, instruction in enumerate(tpu.instructions()):
        scope[instruction.name()], args = instruction, []
        for param in instruction.node().params:
            name = param.name.name
            if param.shape:
                shape = [extents[e.name.name] for e in param.shape]
                params.append(f"{name}{number}: {param.type}{shape} @ VMEM")
            args.append(f"{name}{number}" if param.shape else str(extents[name]))
        calls.append(f"{instruction.name()}({', '.join(args)})")
    text = f"def every({', '.join(params)}):\n    for once in seq(0, 1): {'; '.join(calls)}"
    check(on_tpu, parse_proc(text, scope), (), tolerance=1e-6)


@instr("{dst_data} = pltpu.roll({src_data}, {by}, 1)", features=("tpu",))
def roll(by: size, dst: [f32][8, 128] @ VMEM, src: [f32][8, 128] @ VMEM):
    for i in seq(0, 8):
        for j in seq(0, 128):
            dst[i, (j + by) % 128] = src[i, j]


@pytest.mark.slow
def test_an_instruction_of_the_users(on_tpu):
    @proc
    def rolled(n: size, x: f32[8 * n, 128] @ VMEM, y: f32[8 * n, 128] @ VMEM):
        for i in par(0, n):
            roll(3, y[8 * i : 8 * i + 8, :], x[8 * i : 8 * i + 8, :])

    check(on_tpu, rolled, (2,))


class Cube(Extern):
    def compile(self, args, prim_type):
        return f"pow({args[0]}, 3)"


cube = Cube("cube")


@instr("memset(&{x_data}, 0, 16);")
def clear(x: [f32][4]):
    for k in seq(0, 4):
        x[k] = 0.0


def kernel(*lines, x="f32[512, 512]"):
    body = "".join(f"\n{'    ' * (depth + 1)}{line}" for depth, line in enumerate(lines))
    return parse_proc(f"def f(n: size, x: {x}):{body}", globals())


ROWS, COLUMNS = "for i in seq(0, 8):", "for j in seq(0, 128):"


@pytest.mark.parametrize(
    ("p", "message", "step"),
    [
        (kernel("x[0, 0] = 1.0"), "store a scalar", "distribute"),
        (kernel("x[0] = 1.0", x="f64[4]"), "no f64", "set_precision"),
        (kernel("x = 1.0", x="bf16"), "32 bits", "set_precision"),
        (kernel("clear(x[0, 0:4])"), "not a TPU's instruction", "inline"),
        (kernel(COLUMNS, "x[0, j] = cube(x[0, j])"), "extern `cube`", "own functions"),
        (kernel("for b in par(0, 5):", COLUMNS, "x[4 * b, j] = 1.0"), "blocks of 4 in", "divide"),
        (
            kernel("for b in par(0, 5):", "for j in seq(0, 100):", "x[0, 100 * b + j] = 1.0"),
            "a multiple of 128",
            "divide_loop",
        ),
        (
            kernel("for b in par(0, 4):", COLUMNS, "x[128 * b + j] = 1.0", x="bf16[512]"),
            "power of two from 256",
            "divide_loop",
        ),
        (
            kernel("for t in blocks(0, n):", "for b in par(0, 4):", ROWS, "x[8 * b + i, 0] += 1.0"),
            "written back",
            "reorder_loops",
        ),
        (kernel("for b in seq(0, 5):", COLUMNS, "x[0, b + j] += 1.0"), "a lane of", "fission"),
        (kernel(COLUMNS, "if j < n:", "x[j] = 1.0", x="f32[n]"), "may leave `x`", "stage_mem"),
        (kernel(COLUMNS, "x[0, j] = 1.0", x="f32[4096, 4096]"), "bytes of VMEM", "stage_mem"),
        (kernel("for b in seq(0, 5):", "t: f32[8] @ HBM; x[0, 0] = 0.0"), "in HBM", "set_memory"),
        (kernel("for t in threads(0, 4):", "x[0, 2 * t] = 1.0"), "no threads", "bind_loop"),
    ],
)
def test_refusals_give_the_line_and_a_step(p, message, step):
    with pytest.raises(DeviceError, match=message) as caught:
        tpu.emit(p)
    assert caught.value.spans and step in caught.value.hint


def test_a_race_is_refused():
    with pytest.raises(RaceError):
        tpu.emit(kernel("for b in par(0, 5):", COLUMNS, "x[0, j] += 1.0"))


def test_without_jax(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(BuildError, match=r"loopwright\[tpu\]"):
        build(gram, "tpu-interpret")


@pytest.mark.slow
def test_bad_calls(on_tpu):
    with pytest.raises(BuildError, match="no TPU"):
        build(gram, "tpu")
    p, x = kernel(COLUMNS, "x[j] = f32(j + 1000 * n)", x="f32[128]"), np.zeros(128, np.float32)
    with pytest.raises(ArgumentValueError, match="32-bit indices") as caught:
        on_tpu(p, 2**22, x)
    assert caught.value.spans and caught.value.call_site[0].endswith("conftest.py")
    with pytest.raises(ArgumentValueError, match="must have shape"):
        build(p, "tpu-interpret")(1, x[1:])
