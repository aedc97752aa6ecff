from __future__ import annotations

import platform
import shutil
import subprocess

import numpy as np
import pytest

from loopwright import BuildError, build, compile_procs, parse_proc, proc
from loopwright.platforms import MACHINES, x86
from loopwright.targets import missing_features
from loopwright.testing import InstrMismatchError, check_instr
from support.avx512 import compiler, emulate_avx512

NOT_INSTRUCTIONS = {"AVX2", "AVX512", "DRAM", "instr", "relu", "select"}
NAMES = [name for name in x86.__all__ if name not in NOT_INSTRUCTIONS]

# Exo's names, with the operands that schedules pass by position.
EXO = """
    mm256_setzero_P(dst) mm512_setzero_ps(dst) avx2_set0_ps(out) mm256_loadu_P(dst,src)
    mm256_loadu_si256(dst,src) mm512_loadu_ps(dst,src) mm256_storeu_P(dst,src)
    mm256_storeu_si256(dst,src) mm512_storeu_ps(dst,src) avx2_reg_copy_P(dst,src)
    mm256_broadcast_S(out,val) mm256_broadcast_S_scalar(out,val) mm512_set1_ps(dst,src)
    mm256_add_P(out,x,y) mm256_sub_P(out,x,y) mm256_mul_P(out,x,y) mm256_div_P(out,x,y)
    mm256_add_epi16(out,x,y) mm512_add_ps(out,x,y) mm256_fmadd_P(dst,src1,src2)
    mm256_fmadd_ps_broadcast(dst,lhs,rhs) mm512_fmadd_ps(A,B,C) avx2_reduce_add_wide_P(dst,src)
    avx2_fmadd_memu_ps(dst,val) avx2_assoc_reduce_add_P(x,result) avx2_sign_P(dst,src)
    mm512_relu_ps(dst,src) avx2_select_P(out,x,v,y,z) avx2_ui16_divide_by_3(out,x)
    avx2_convert_f32_lower_to_f64(dst,src) avx2_convert_f32_upper_to_f64(dst,src)
    mm256_prefix_load_ps(dst,src,bound) mm256_prefix_store_ps(dst,src,bound)
    mm256_prefix_add_ps(out,x,y,bound) mm256_prefix_sub_ps(out,x,y,bound)
    mm256_prefix_mul_ps(out,x,y,bound) mm256_prefix_div_ps(out,x,y,bound)
    mm256_prefix_broadcast_ss(out,val,bound) mm512_maskz_loadu_ps(N,dst,src)
    mm512_mask_storeu_ps(N,dst,src) avx2_mask_storeu_ps(N,dst,src) mm512_mask_add_ps(N,out,x,y)
    mm512_mask_fmadd_ps(N,A,B,C) mm512_mask_set1_ps(N,dst,src) prefetch(A,locality_hint)
"""


def family(name):
    return [getattr(x86, n) for n in NAMES if ("512" in n) == (name == "avx512")]


def operands(p):
    """Each parameter's name, and its declaration."""
    head = " ".join(str(p).partition("):")[0].partition("(")[2].split())
    return dict(param.split(": ") for param in head.split(", "))


def require(name):
    if missing := missing_features(MACHINES[name].features):
        pytest.skip(f"this CPU lacks {', '.join(missing)}")


def test_import_star_brings_exos_names():
    names = {}
    exec("from loopwright.platforms.x86 import *", names)
    assert NOT_INSTRUCTIONS <= set(names)
    for entry in EXO.split():
        pattern, _, params = entry.rstrip(")").partition("(")
        for p, s in (("_ps", "_ss"), ("_pd", "_sd")):
            name = pattern.replace("_P", p).replace("_S", s)
            assert names[name] is getattr(x86, name) and names[name].name() == name
            assert list(operands(names[name])) == params.split(",")
    assert not hasattr(x86, "mm256_no_such_ps")


def test_every_name_and_meaning(golden):
    golden("\n\n".join(str(getattr(x86, name)) for name in NAMES))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_instructions_do_what_they_say(name):
    require(name)
    check_instr(*family(name))


@pytest.mark.slow
def test_avx512_instructions_under_emulation(monkeypatch):
    emulate_avx512(monkeypatch)
    check_instr(*family("avx512"))

    @x86.instr("{dst_data} = _mm512_maskz_loadu_ps((1u << {n}) - 1, &{src_data});")
    def zeroing(n: size, dst: [f32][16] @ x86.AVX512, src: [f32][n]):
        assert n <= 16 and stride(src, 0) == 1
        for i in seq(0, n):
            dst[i] = src[i]

    with pytest.raises(InstrMismatchError, match="changes `dst"):
        check_instr(zeroing)


def test_division_by_three_for_every_value():
    require("avx2")

    @proc
    def thirds(x: ui16[4096, 16]):
        for i in seq(0, 4096):
            a: ui16[16] @ x86.AVX2
            b: ui16[16] @ x86.AVX2
            x86.mm256_loadu_si256(a, x[i, :])
            x86.avx2_ui16_divide_by_3(b, a)
            x86.mm256_storeu_si256(x[i, :], b)

    x = np.arange(2**16).astype(np.uint16)
    build(thirds)(x.reshape(-1, 16))
    assert np.array_equal(x, np.arange(2**16) // 3)


def caller_of(p):
    """A proc that takes the instruction's other operands, and declares its registers."""
    params, body, scope = [], [], {"callee": p, **vars(x86)}
    for name, declared in operands(p).items():
        declared = (
            declared.replace("[", "", 1).replace("]", "", 1) if "][" in declared else declared
        )
        (body if "AVX" in declared else params).append(f"{name}: {declared}")
    lines = [line.strip() for line in str(p).splitlines()]
    asserts = [line for line in lines if line.startswith("assert") and "stride" not in line]
    lines = [f"def call_{p.name()}({', '.join(params)}):", *asserts, *body]
    return parse_proc("\n    ".join([*lines, f"callee({', '.join(operands(p))})"]), scope)


@pytest.mark.parametrize("cc", ["default", pytest.param("clang", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_instructions_compile_without_warnings(name, cc, tmp_path):
    if platform.machine() != "x86_64" or (cc == "clang" and not shutil.which(cc)):
        pytest.skip(f"needs the {cc} compiler for x86")
    compile_procs(list(map(caller_of, family(name))), tmp_path, "all.c", "all.h")
    flags = ["-std=c11", "-O1", "-Wall", "-Wextra", "-Werror", *MACHINES[name].flags]
    command = [*(compiler() if cc == "default" else [cc]), *flags, "-c", "all.c"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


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


def check_tails(machine, type):
    kernel, dtype = build(axpy_and_sum(machine, type)), f"float{type[1:]}"
    for n in range(1, 40):
        x, padded, total = np.arange(n, dtype=dtype), np.ones(n + 16, dtype), np.zeros(1, dtype)
        kernel(2.0, x, padded[:n], total)
        assert padded.tolist() == [*(2 * x + 1), *[1] * 16]
        assert total[0] == n * n


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_a_kernel_with_masked_tails(name, type):
    if missing_features(MACHINES[name].features):
        with pytest.raises(BuildError, match=f"needs .*{name}.*, which this CPU lacks"):
            check_tails(MACHINES[name], type)
    else:
        check_tails(MACHINES[name], type)


@pytest.mark.slow
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_an_avx512_kernel_under_emulation(type, monkeypatch):
    emulate_avx512(monkeypatch)
    check_tails(MACHINES["avx512"], type)
