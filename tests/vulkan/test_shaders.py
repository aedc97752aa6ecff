from __future__ import annotations

import subprocess
import sys

import numpy as np
import pytest

from loopwright import (
    ArgumentValueError,
    BuildError,
    DeviceError,
    Extern,
    KernelError,
    RaceError,
    build,
    interpret,
    parse_proc,
    proc,
)
from loopwright.platforms import cuda, vulkan
from loopwright.platforms.cuda import Global, Registers, Shared, SwizzledShared, barrier
from loopwright.platforms.vulkan import _run
from support import operations

copy4, shuffle = cuda.vector_copy("f32", 16), cuda.shuffle_xor(1)
add_f32, add_i32 = cuda.atomic_add("f32"), cuda.atomic_add("i32")
fetch, add_f64 = cuda.cp_async("f32", 4), cuda.atomic_add("f64")
commit, wait = cuda.cp_async_commit, cuda.cp_async_wait
Padded = cuda.shared(padding=3)


@proc
def passes(n: size, odd: bool, scale: f64, x: [f32][n, 8] @ Global, calls: i32):
    """Host code that computes, allocates, loops and branches, round kernels with WGSL's words."""
    loop: f32
    loop = f32(scale) / 2.0
    t: f32[n, 8] @ Global
    for step in seq(0, 3):
        for b in blocks(0, n):
            tile: f32[2, 4] @ Padded
            let: f32[2, 4] @ SwizzledShared
            for i in threads(0, 2):
                for j in threads(0, 4):
                    tile[i, j] = x[b, 4 * i + j] * loop
                    let[i, j] = f32(step - b)
            barrier()
            for i in threads(0, 8):
                t[n - 1 - b, i] = tile[i % 2, i / 2] + let[(i - 8) % 2, (i - 8) / 2 + 4]
        if odd or step == 1:
            calls += 1
            for b in blocks(0, n - 1):
                for i in threads(0, 8):
                    x[b, i] = t[b + 1, i]


@proc
def tally(
    n: size,
    keys: ui8[n] @ Global,
    x: f32[4 * n] @ Global,
    out: f32[256] @ Global,
    hits: i32[1] @ Global,
):
    """Atomics, an index from data, and an instruction that one thread runs."""
    for b in blocks(0, (n + 63) / 64):
        for w in warps(0, 2):
            for t in threads(0, 32):
                if 64 * b + 32 * w + t < n:
                    v: f32[4] @ Registers
                    copy4(v, x[256 * b + 128 * w + 4 * t : 256 * b + 128 * w + 4 * t + 4])
                    total: f32
                    total = v[0] + v[3]
                    add_f32(out[keys[64 * b + 32 * w + t] : keys[64 * b + 32 * w + t] + 1], total)
                    one: i32
                    one = 1
                    add_i32(hits, one)


@proc
def reverse(n: size, x: i16[n, 64] @ Global, flags: bool[n, 64] @ Global):
    """A block's threads meet in global memory."""
    for b in blocks(0, n):
        for t in threads(0, 64):
            x[b, t] += 30000
        barrier()
        for t in threads(0, 64):
            flags[b, t] ^= x[b, 63 - t] < 0


@proc
def gather(n: size, at: i64[8] @ Global, x: f32[n] @ Global, y: f32[8] @ Global):
    for b in blocks(0, 1):
        for t in threads(0, 8):
            y[t] = x[max(0, min(at[t], n - 1))]
            if 0 <= at[t] < n:
                y[t] += x[at[t]]


def integers(dtype, *shape, most=9):
    return np.random.default_rng(0).integers(-most, most, shape).astype(dtype)


WIDE = [0, 3, -1, 2**32 + 1, -(2**32) + 2, 2**31, 2**63 - 1, 4]
CALLS = {
    "gather": (gather, lambda: (np.int64(WIDE), np.arange(1, 6, dtype="f"), np.zeros(8, "f"))),
    "passes": (passes, lambda: (True, 4.0, integers("f", 5, 16)[:, ::2], np.zeros(1, "i"))),
    "empty grid": (passes, lambda: (False, 4.0, integers("f", 1, 8), np.zeros(1, "i"))),
    "tally": (
        tally,
        lambda: (integers("B", 150), integers("f", 600), np.ones(256, "f"), np.ones(1, "i")),
    ),
    "reverse": (reverse, lambda: (integers("h", 3, 64, most=9999), integers("b", 3, 64) > 0)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_it_agrees_with_the_interpreter(on_vulkan, name):
    p, make = CALLS[name]
    got, expected = make(), make()
    interpret(p, *expected)
    on_vulkan(p)(*got)
    for ours, theirs in zip(got, expected, strict=True):
        assert np.array_equal(ours, theirs)


def test_text(golden):
    golden(
        "\n".join(s.source for p in (passes, tally, reverse) for s in vulkan.shaders(p)), ".wgsl"
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", operations.DTYPES)
def test_arithmetic(on_vulkan, kind):
    def nests(statements):
        heading = ["for b in blocks(0, 1):", f"    for i in threads(0, {operations.COUNT}):"]
        return heading + [f"        {s}" for s in statements]

    operations.check(
        kind, nests, lambda p, *args: on_vulkan(p)(*args), Global, approximate=kind != "f64"
    )


def kernel(*lines, x="f32[64]", threads=32):
    body = "".join(f"\n            {line}" for line in lines)
    heading = f"def f(n: size, x: {x} @ Global):\n    for b in blocks(0, 1):"
    return parse_proc(f"{heading}\n        for t in threads(0, {threads}):{body}", globals())


@pytest.mark.slow
def test_constants_that_wgsl_would_refuse(on_vulkan):
    values = ["i32(2147483647) + 1", "i32(-2147483648)", "i32(f32(1.0) / 0.0)", "i32(3e9)"]
    values += ["i32(7) / 0", "i32(1) << 40", "bitcast(f32(-0.0), i32)", "i32(ui32(4294967295))"]
    values += ["i32(bitcast(f16(1.5), i16))", "i32(bitcast(ui16(16320), bf16))", "i32(n < 2)"]
    p = kernel(*(f"x[{k}] = {v}" for k, v in enumerate(values)), x="i32[16]", threads=1)
    got, expected = np.zeros((2, 16), np.int32)
    interpret(p, 1, expected)
    on_vulkan(p)(1, got)
    assert got.tolist() == expected.tolist()


class Cube(Extern):
    def compile(self, args, prim_type):
        return f"pow({args[0]}, 3)"


cube = Cube("cube")


@proc
def shuffled(x: f32[32] @ Global):
    for b in blocks(0, 1):
        for w in warps(0, 1):
            u: f32[32] @ Registers
            v: f32[32] @ Registers
            for t in threads(0, 32):
                u[t] = x[t]
            shuffle(v, u)


@proc
def staged(x: f32[32] @ Global):
    for b in blocks(0, 1):
        tile: f32[32] @ Shared
        for t in threads(0, 32):
            fetch(tile[t : t + 1], x[t : t + 1])
        commit()
        wait(0)


@proc
def roomy(x: f32[32] @ Global):
    for b in blocks(0, 1):
        tile: f32[8193] @ Shared


@proc
def plain(x: f32[1]):
    x[0] = 1.0


@pytest.mark.parametrize(
    ("p", "message", "step"),
    [
        (shuffled, "shuffle_xor1_f32", "reduce_over_block"),
        (staged, "cp_async", "inline"),
        (roomy, "32784 bytes of shared", "smaller tiles"),
        (plain, "no kernel", "tile_to_grid"),
        (kernel("x[t] = 0.0", x="f32[2048]", threads=2048), "2048 threads", "divide_loop"),
        (kernel("x[t] = cube(x[t])"), "extern", "own functions"),
        (kernel("x[t] = exp(x[t])", x="f64[64]"), "`exp` of f64", "f32"),
        (kernel("x[t] = f32(t + 4000000000)"), "32-bit indices", "i64"),
        (kernel("v: f64", "v = 1.0", "add_f64(x[0:1], v)", x="f64[1]"), "atomics", "set_precision"),
    ],
)
def test_refusals_give_the_line_and_a_step(p, message, step):
    with pytest.raises(DeviceError, match=message) as caught:
        vulkan.shaders(p)
    assert caught.value.spans and step in caught.value.hint


def test_a_race_is_refused():
    with pytest.raises(RaceError):
        build(kernel("x[0] += 1.0"), "vulkan")


@pytest.mark.slow
def test_the_solver_survives_the_drivers_own_z3(on_vulkan):
    on_vulkan(reverse)
    script = """if True:
        import wgpu, loopwright
        wgpu.gpu.enumerate_adapters_sync()
        try:
            loopwright.parse_proc("def f(n: size, x: f32[n]):\\n    x[n] = 0.0")
        except loopwright.BoundsError as error:
            print(error.example)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "n=1" in result.stdout, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("is_software", "target"), [(True, "c"), (False, "vulkan")])
def test_auto_prefers_the_cpu_to_a_software_driver(on_vulkan, monkeypatch, is_software, target):
    p, x = kernel("x[t] = 2.0"), np.zeros(64, np.float32)
    on_vulkan(p)
    driver = _run.device()._replace(is_software=is_software)
    monkeypatch.setattr(_run, "device", lambda: driver)
    chosen = build(p, "auto")
    chosen(1, x)
    assert chosen.target in (target, "cuda") and x[31] == 2


def test_without_wgpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "wgpu", None)
    with pytest.raises(BuildError, match=r"loopwright\[vulkan\]"):
        build(reverse, "vulkan")


@pytest.mark.slow
def test_indices_must_fit_in_32_bits(on_vulkan):
    run, x = on_vulkan(kernel("x[t] = f32((t + 1000 * n) / 7)")), np.zeros(64, np.float32)
    with pytest.raises(ArgumentValueError, match="32-bit indices") as caught:
        run(2**22, x)
    assert caught.value.spans
    with pytest.raises(ArgumentValueError, match="at most"):
        run(2**31, x)
    assert not x.any()
    run(7, x)
    assert x[31] == 1004


@pytest.mark.slow
def test_a_long_loop_is_never_cut_short_in_silence(on_vulkan):
    run, x = on_vulkan(kernel("for i in seq(0, n): x[t] += 1.0")), np.zeros(64, np.float32)
    run(60_000, x)
    try:
        run(70_000, x)
        assert x[0] == 130_000
    except KernelError as error:
        assert "65,535" in error.message and x[0] == 60_000
