"""The target "c-emulator", and the flags and errors for other CPUs."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentTypeError, BuildError, build, instr, parse_proc, proc
from loopwright.errors import KernelError
from loopwright.platforms import MACHINES, x86
from loopwright.targets import feature_flags, missing_features
from loopwright.testing import InstrMismatchError, check_instr
from support.emulators import VECTOR_MACHINES, build_for, machines, skipped_without_an_emulator


def axpy_and_sum(machine, T):
    """One text for every machine. Its last vector overhangs the arrays."""
    lanes, Reg = machine.lanes(T), machine.vector_memory
    roles = "broadcast_scalar", "masked_load_zero", "masked_fma", "masked_store", "sum"
    broadcast, load, multiply_add, store, add_up = (machine.instr(role, T) for role in roles)

    @proc
    def kernel(n: size, a: T, x: T[n], y: T[n], total: T[1]):
        v: T[lanes] @ Reg
        broadcast(v, a)
        for i in seq(0, (n + lanes - 1) / lanes):
            xs: T[lanes] @ Reg
            ys: T[lanes] @ Reg
            load(n - lanes * i, xs, x[lanes * i : lanes * i + lanes])
            load(n - lanes * i, ys, y[lanes * i : lanes * i + lanes])
            multiply_add(n - lanes * i, ys, v, xs)
            store(n - lanes * i, y[lanes * i : lanes * i + lanes], ys)
            add_up(total, ys)

    return kernel


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("machine", machines())
def test_a_kernel_with_masked_tails(machine, type):
    kernel, dtype = build_for(machine, axpy_and_sum(machine, type)), f"float{type[1:]}"
    for n in (1, 3, 8, 15, 17, 39):
        x, padded, total = np.arange(n, dtype=dtype), np.ones(n + 16, dtype), np.zeros(1, dtype)
        kernel(2.0, x, padded[:n], total)
        assert padded.tolist() == [*(2 * x + 1), *[1] * 16]
        assert total[0] == n * n


@pytest.mark.parametrize("name", VECTOR_MACHINES)
def test_what_the_host_lacks_is_named(name, monkeypatch):
    machine = MACHINES[name]
    if not (missing := ", ".join(missing_features(machine.features))):
        pytest.skip("this CPU has it")
    p = axpy_and_sum(machine, "f32")
    with pytest.raises(BuildError, match=f"(?s)needs {missing}, which this CPU lacks.*c-emulator"):
        build(p)
    if not name.startswith("avx"):
        monkeypatch.setenv("PATH", "")
        with pytest.raises(BuildError, match=f"(?s)needs {missing}.*apt install.*qemu-user"):
            build(p, "c-emulator")


def test_views_and_scalars_are_copied_in_and_out():
    @proc
    def mmap(m: size, n: size, a: f32, x: [f32][m, n], y: [f32][n, m], count: i32):
        for i in seq(0, m):
            for j in seq(0, n):
                y[j, i] += a * x[i, j]
                count += 1

    kernel, count = build(mmap, "c-emulator"), np.zeros((), np.int32)
    x, whole = np.arange(24, dtype=np.float32).reshape(4, 6)[::-1, ::2], np.ones((6, 9), np.float32)
    expected = whole.copy()
    expected[::-2, 1::2] += 2 * x.T
    kernel(2.0, x, whole[::-2, 1::2], count)
    assert np.array_equal(whole, expected) and count == 12
    with pytest.raises(ArgumentTypeError, match="must have dtype float32"):
        kernel(2.0, x.astype(float), whole[::-2, 1::2], count)


@pytest.mark.parametrize("stray", ["*{dst} = {src}[1];", "*{dst} = {src}[-1];", "{dst}[9] = 0;"])
def test_a_stray_access_is_an_error_and_changes_nothing(stray):
    @instr(stray)
    def wrong(dst: f32, src: f32):
        dst = src

    kernel = build(parse_proc("def p(x: f32, y: f32): wrong(x, y)"), "c-emulator")
    x = np.ones(1, np.float32)
    with pytest.raises(KernelError, match="`p` crashed"):
        kernel(x, 2.0)
    assert x[0] == 1


def test_a_failed_allocation_is_reported():
    p = parse_proc(
        "def p(n: size, x: f32):\n t: f32[n]\n t[n - 1] = x\n keep(n, t)", {"keep": keep}
    )
    with pytest.raises(KernelError, match="could not allocate"):
        build(p, "c-emulator")(2**50, 1.0)


@instr('__asm__ volatile("" : : "r"({t}) : "memory");')
def keep(n: size, t: f32[n]):
    pass


@pytest.mark.slow
def test_an_emulated_mistake_is_caught():
    @instr("{dst_data} = _mm512_maskz_loadu_ps((1u << {n}) - 1, &{src_data});")
    def zeroing(n: size, dst: [f32][16] @ x86.AVX512, src: [f32][n]):
        assert n <= 16 and stride(src, 0) == 1
        for i in seq(0, n):
            dst[i] = src[i]

    with skipped_without_an_emulator(), pytest.raises(InstrMismatchError, match="changes `dst"):
        check_instr(zeroing)


def test_a_feature_that_the_users_headers_emulate(monkeypatch):
    @instr("*{x} = 3;", features=["avx512er", "xop"])
    def exotic(x: f32):
        x = 3.0

    p, x = parse_proc("def p(x: f32): exotic(x)"), np.zeros(1, np.float32)
    with pytest.raises(BuildError, match="can be emulated"):
        build(p, "c-emulator")
    monkeypatch.setenv("LOOPWRIGHT_EMULATED_FEATURES", "avx512er,xop")
    build(p)(x)
    assert x[0] == 3


def test_flags_follow_from_features():
    assert {name: machine.flags for name, machine in MACHINES.items()} == {
        "avx512": ("-mavx512f",),
        "avx2": ("-mavx2", "-mfma"),
        "sve": ("-march=armv8.2-a+sve", "-msve-vector-bits=256"),
        "neon": (),
        "rvv": ("-march=rv64gcv",),
        "portable": (),
    }
    assert feature_flags(["neon", "fp16"]) == ["-march=armv8.2-a+fp16"]
    for mixed in (["neon", "avx2"], ["sve-vector-bits=256", "sve-vector-bits=512"]):
        with pytest.raises(BuildError, match="no CPU has all of"):
            feature_flags(mixed)
