from __future__ import annotations

import numpy as np
import pytest

from loopwright import build, proc
from loopwright.platforms import MACHINES, x86
from loopwright.targets import missing_features
from support.instructions import assert_signatures, exported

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


def require(name):
    if missing := missing_features(MACHINES[name].features):
        pytest.skip(f"this CPU lacks {', '.join(missing)}")


def test_import_star_brings_exos_names():
    names = {}
    exec("from loopwright.platforms.x86 import *", names)
    assert {"AVX2", "AVX512", "DRAM", "instr", "relu", "select"} <= set(names)
    for p, s in (("_ps", "_ss"), ("_pd", "_sd")):
        assert_signatures(names, EXO.replace("_P", p).replace("_S", s))
    assert names["mm256_loadu_ps"] is MACHINES["avx2"].instr("load")
    assert x86.avx512_exp_f64 is MACHINES["avx512"].instr("exp", "f64")
    assert not hasattr(x86, "mm256_no_such_ps")


def test_every_name_and_meaning(golden):
    golden("\n\n".join(map(str, sorted(exported(x86), key=lambda p: p.name()))))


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
