from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentValueError, MemGenError, parse_proc, proc
from loopwright.platforms import MACHINES, neon, rvv, sve
from support.emulators import build_for
from support.instructions import assert_signatures, exported

FLOATS = "4xf32", "2xf64", "8xf16"
# Exo's names, with the operands that schedules pass by position.
NEON = {
    FLOATS: """neon_vld_T(dst,src) neon_vst_T(dst,src) neon_zero_T(dst) neon_broadcast_T(dst,src)
        neon_vadd_T(dst,lhs,rhs) neon_vmul_T(dst,lhs,rhs) neon_vfmadd_T_T(dst,lhs,rhs)""",
    FLOATS[:2]: """neon_reg_copy_T(dst,src) neon_broadcast_T_scalar(dst,src) neon_vneg_T(dst,src)
        neon_reduce_vadd_T(dst,src) neon_assoc_reduce_add_instr_T(result,x)""",
    FLOATS[::2]: "neon_vfmadd_ex_T_T(dst,res,lhs,rhs) neon_vfmla_T_T(dst,lhs,rhs,lane)",
    FLOATS[:1]: """neon_vmul2_T(dst,lhs,rhs) neon_vfmla2_T_T(dst,b,lhs,rhs,lane)
        neon_vfmadd_T_1xf32(dst,lhs,rhs) neon_vfmadd_1xf32_T(dst,lhs,rhs)
        neon_convert_f32_lower_to_f64(dst,src) neon_convert_f32_upper_to_f64(dst,src)""",
    FLOATS[2:]: "neon_vfmadd_T_1xf16(dst,lhs,rhs) neon_vfmadd_1xf16_T(dst,lhs,rhs)",
}
RVV = """
    rvv_vld_4xf32(dst,src,vl) rvv_vst_4xf32(dst,src,vl) rvv_broadcast_4xf32(dst,src,vl)
    rvv_broadcast_4xf32_scalar(dst,src,vl) rvv_broadcast_4xf32_0(dst,vl)
    rvv_vfmacc_4xf32_4xf32(dst,lhs,rhs,vl) rvv_vfmacc_4xf32_1xf32(dst,lhs,rhs,vl)
    rvv_vfmacc_1xf32_4xf32(dst,lhs,rhs,vl)
"""


def star(module):
    names = {}
    exec(f"from loopwright.{module} import *", names)
    return names


@pytest.mark.parametrize("module", ["platforms.neon", "stdlib.inspection"])
def test_import_star_brings_exos_names_for_neon(module):
    names = star(module)
    assert {"Neon", "DRAM", "instr"} <= set(names)
    for types, signatures in NEON.items():
        for type in types:
            assert_signatures(names, signatures.replace("T", type))


def test_import_star_brings_exos_names_for_rvv_and_sve():
    assert {"RVV", "DRAM", "instr"} <= set(star("platforms.rvv"))
    assert_signatures(star("platforms.rvv"), RVV)
    assert_signatures(star("platforms.sve"), "svmla_n_f32_x_vla(N,dst,src1,src2)")
    fixed = "svld1_f32(dst,src) svst1_f32(dst,src) svmla_n_f32_x(dst,src1,src2)"
    assert_signatures(vars(sve.SVE_VLS(512)), fixed)


def test_every_name_and_meaning(golden):
    golden("\n\n".join(str(p) for module in (neon, rvv, sve) for p in exported(module)))


def test_sve_has_one_object_for_each_length_that_exists():
    assert sve.SVE_VLS(256).machine is MACHINES["sve"]
    assert sve.SVE_VLS(384).machine.lanes() == 12
    for bits in (0, 64, 200, 4096, "256", 256.0):
        with pytest.raises(ArgumentValueError, match="multiple of 128"):
            sve.SVE_VLS(bits)


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("f32[8] @ Neon", "must be 4"),
        ("bf16[8] @ Neon", "not lw_bf16"),
        ("f32[5] @ RVV", "must be 1 or 2 or 3 or 4"),
        ("f32[4] @ NeonMask", "holds bools"),
        ("bool[4] @ Neon", "holds numbers"),
        ("f32 @ Neon", "last extent"),
    ],
)
def test_a_register_has_its_lanes(declaration, complaint):
    p = parse_proc(f"def p():\n    v: {declaration}", {**star("platforms.neon"), "RVV": rvv.RVV})
    with pytest.raises(MemGenError, match=complaint):
        p.c_code_str()


@pytest.mark.slow
def test_an_array_of_short_rvv_registers():
    """C has no arrays of these, and the subscripts here are variables."""

    @proc
    def squares(x: f32[2, 3, 3], y: f32[2, 3, 3]):
        v: f32[2, 3, 3] @ rvv.RVV
        w: f32[3] @ rvv.RVV
        for i in seq(0, 2):
            for j in seq(0, 3):
                rvv.rvv_vld_4xf32(v[i, j, 0:4], y[i, j, 0:4], 3)
        for j in seq(0, 3):
            for i in seq(0, 2):
                rvv.rvv_vld_4xf32(w[0:4], x[i, j, 0:4], 3)
                rvv.rvv_vfmacc_4xf32_1xf32(v[i, j, 0:4], w[0:4], x[0, 0, 1:2], 3)
                rvv.rvv_vst_4xf32(y[i, j, 0:4], v[i, j, 0:4], 3)

    x, y = np.arange(1, 19, dtype=np.float32).reshape(2, 3, 3), np.ones((2, 3, 3), np.float32)
    build_for(MACHINES["rvv"], squares)(x, y)
    assert np.array_equal(y, 1 + 2 * x)
