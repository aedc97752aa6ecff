"""Fences, config state, capacities, and the steps that hoist configuration."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import (
    ArgumentTypeError,
    BoundsError,
    BuildError,
    ConfigError,
    DeviceError,
    KernelError,
    MemGenError,
    build,
    compile_procs_to_strings,
    interpret,
)
from loopwright.platforms.gemmini import *


def run_both(p, *args):
    expected = [a.copy() if isinstance(a, np.ndarray) else a for a in args]
    interpret(p, *expected)
    kernel = build(p, "gemmini-model")
    kernel(*args)
    for ours, theirs in zip(args, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    return kernel


def tiles(*shape):
    return np.random.default_rng(sum(shape)).integers(-128, 128, shape, np.int8)


def fences(p):
    return p.c_code_str().count("gemmini_fence();")


@proc
def copy_tile(src: [i8][16, 16], dst: [i8][16, 16]):
    assert stride(src, 1) == 1 and stride(dst, 1) == 1
    t: i8[16, 16] @ GEMM_SCRATCH
    ld_i8(16, 16, src, t)
    st_i8(16, 16, t, dst)


@pytest.mark.slow
def test_the_host_and_gemmini_see_each_others_writes():
    @proc
    def relay(n: size, x: i8[16, 16], y: i8[16, 16], z: i8[3, 16, 16]):
        t: i8[16, 16] @ GEMM_SCRATCH
        for step in seq(0, n):
            ld_i8(16, 16, x, t)
            x[0, 0] += 1
            st_i8(16, 16, t, y)
            view = y[1]
            x[1, 1] = view[0] + y[0, 0]
        temporary: i8[16, 16]
        st_i8(16, 16, t, temporary)
        ld_i8(16, 16, temporary, t)
        st_i8(16, 16, t, z[0])
        copy_tile(z[0], y)
        z[2, 0, 0] = y[0, 0]

    run_both(relay, 3, tiles(16, 16), tiles(16, 16) // 2, tiles(3, 16, 16))


@pytest.mark.slow
def test_only_a_conflict_costs_a_fence():
    @proc
    def stream(n: size, x: i8[n, 16, 16], y: i8[n, 16, 16], z: i8[n, 16, 16]):
        t: i8[16, 16] @ GEMM_SCRATCH
        for i in seq(0, n):
            ld_i8(16, 16, x[i], t)
            st_i8(16, 16, t, y[i])
        for i in seq(0, n):
            ld_i8(16, 16, y[i], t)
            st_i8(16, 16, t, z[i])

    kernel = run_both(stream, 5, tiles(5, 16, 16), tiles(5, 16, 16) // 2, tiles(5, 16, 16) // 3)
    assert kernel.counts() == (20, 10, 10, 0, 0, 2, 2560, 2560, 2560)
    assert fences(insert_noop_call(stream, stream.body().after(), fence, [])) == 2


def test_a_callee_that_is_exported_too_is_emitted_once():
    @proc
    def caller(x: i8[16, 16], y: i8[16, 16]):
        copy_tile(x, y)

    source, _ = compile_procs_to_strings([caller, copy_tile], "both.h")
    assert source.count("gemmini_extended_mvout(") == 1


@pytest.mark.slow
def test_an_instruction_that_configures_itself_puts_the_settings_back():
    @proc
    def mixed(scale: f32, a: i8[16, 20], b: i8[16, 48], c: i8[16, 24], d: i32[16, 16]):
        t: i8[4, 12, 16] @ GEMM_SCRATCH
        s: i32[16, 16] @ GEMM_ACCUM
        config_ld_i8(stride(a, 0))
        config_st_acc_i8(scale, stride(c, 0), True)
        ld_i8_block(12, 3, b[0:12], t[0:3])
        ld_acc_i8(16, 16, b[:, 0:16], s)
        st_acc_i32(16, 16, s, d)
        do_ld_i8(12, 16, a[0:12, 0:16], t[3])
        do_st_acc_i8(16, 16, s, c[:, 0:16])
        st_i8(12, 16, t[3], b[0:12, 0:16])
        st_i8(12, 16, t[2], b[0:12, 16:32])

    run_both(mixed, 1.5, tiles(16, 20), tiles(16, 48), tiles(16, 24), np.zeros((16, 16), np.int32))


def test_an_instruction_needs_its_configuration():
    with pytest.raises(BoundsError, match="ConfigLoad.src_stride == stride"):

        @proc
        def stale(a: i8[16, 16]):
            t: i8[16, 16] @ GEMM_SCRATCH
            config_ld_i8(stride(a, 0))
            config_ld_acc_i32_vector(True)
            do_ld_i8(16, 16, a, t)

    @proc
    def unset(a: i8[16, 16]):
        t: i8[16, 16] @ GEMM_SCRATCH
        ConfigLoad.src_stride = stride(a, 0)
        do_ld_i8(16, 16, a, t)

    with pytest.raises(ConfigError):
        unset.c_code_str()
    assert "config_ld(" in replace(unset, "ConfigLoad.src_stride = _", config_ld_i8).c_code_str()


@proc
def gather(n: size, a: i8[n, 16, 16], b: i8[n, 16, 32]):
    t: i8[16, 16] @ GEMM_SCRATCH
    for i in seq(0, n):
        ld_i8(16, 16, a[i], t)
        if i > 1:
            ld_i8_id1(16, 16, b[i, :, 0:16], t)


def test_a_rewrite_cannot_take_an_instruction_from_its_configuration():
    p = hoist_configs(gather)
    assert [s.subproc().name() for s in p.body()[:2]] == ["config_ld_i8_id1", "config_ld_i8"]
    assert p.derives_from(gather) and len(p.find_all("config_ld_i8(_)")) == 1
    with pytest.raises(SchedulingError):
        delete_config(p, p.body()[0])
    with pytest.raises(SchedulingError):
        write_config(p, p.find_loop("i").before(), ConfigLoad, "src_stride", 0)
    with pytest.raises(SchedulingError):
        replace(p, "do_ld_i8(_)", ld_i8_v2)


def test_of_two_loads_that_take_turns_on_a_unit_one_stays_whole():
    p = hoist_configs(call_eqv(gather, ld_i8_id1, ld_i8))
    assert p.body()[0].subproc() == config_ld_i8 and p.find_loop("i").find("ld_i8(_)")


def test_lifting_one_config_as_exo_schedules_do():
    p = inline(call_eqv(gather, "ld_i8(_)", ld_i8_v2), "ld_i8_v2(_)")
    p = lift_config(p, "config_ld_i8(_)")
    assert p.body()[0].subproc() == config_ld_i8 and len(p.find_all("config_ld_i8(_)")) == 1
    with pytest.raises(ArgumentTypeError, match="writes config fields"):
        lift_config(p, "do_ld_i8(_)")


def test_exos_other_helpers():
    @proc
    def staged(x: i8[16, 16], y: i8[16, 16]):
        for i in seq(0, 16):
            for j in seq(0, 16):
                t: i8
                t = x[i, j]
                y[i, j] = t

    p = old_fission_after(old_lift_alloc(staged, "t: _", n_lifts=2), "t[_] = _", n_lifts=2)
    p = replace_all(set_prec_mem(p, "t", "i8", GEMM_SCRATCH), [ld_i8, st_i8])
    assert [s.subproc() for s in p.body()[1:]] == [ld_i8, st_i8]


def test_buffers_over_capacity_are_refused_with_their_line():
    @proc
    def inner():
        second: i32[25, 16, 16] @ GEMM_ACCUM
        zero_acc_i32(16, 16, second[0])

    @proc
    def outer():
        first: i32[40, 16, 16] @ GEMM_ACCUM
        inner()
        zero_acc_i32(16, 16, first[0])

    with pytest.raises(MemGenError, match="`second`, with `first`, needs 1040 rows") as refusal:
        outer.c_code_str()
    assert "second: i32[25, 16, 16]" in str(refusal.value) and "divide_loop" in refusal.value.hint
    assert reorder_stmts(outer, outer.body()[:2]).c_code_str()


@pytest.mark.slow
def test_a_symbolic_buffer_is_checked_when_it_runs():
    @proc
    def wide(n: size):
        t: i8[n, 16, 16] @ GEMM_SCRATCH
        zero_i8(16, 16, t[n - 1])

    kernel = build(wide, "gemmini-model")
    with pytest.raises(KernelError, match="could not allocate"):
        kernel(1025)
    kernel(1024)


def test_what_cannot_run_is_refused():
    with pytest.raises(DeviceError, match="Gemmini belongs to one"):
        parallelize_loop(gather, "i").c_code_str()
    with pytest.raises(BuildError, match="gemmini-model"):
        build(copy_tile)
    with pytest.raises(BuildError, match="numpy array cannot be"):
        build(set_memory(copy_tile, "src", GEMM_SCRATCH), "gemmini-model")
