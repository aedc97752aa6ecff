"""How Neon spells the vector operations."""

from __future__ import annotations

from .._vector.gnu import gnu
from .._vector.portable import SECOND_IF_EQUAL, portable
from .._vector.spelling import Spellings, Vector

_ANY_TYPE = {
    "M": "uint${BITS}x${N}_t",
    "all": "vdupq_n_$s($0)",
    "load": "vld1q_$s($0)",
    "store": "vst1q_$s($0, $1)",
    "where": "vbslq_$s($0, $1, $2)",
    "transpose_tall": "$transpose",
    "transpose_small": "$transpose",
    "any": "vmaxvq_u32((uint32x4_t)$0)",
    **{op: f"vc{op}q_$s($0, $1)" for op in ("lt", "le", "eq", "gt", "ge")},
}
_EXTREMA = {
    **{op: f"v{op[-3:]}q_$s($0, $1)" for op in ("min", "max", "any_min", "any_max")},
    **{f"reduce_{op}": f"v{op}vq_$s($0)" for op in ("min", "max", "add")},
}
_FLOATS = {
    **{op: f"v{op}q_$s($0, $1)" for op in ("add", "sub", "mul", "div")},
    **{op: f"v{op}q_$s($0)" for op in ("neg", "abs", "sqrt")},
    "floor": "vrndmq_$s($0)",
    "ceil": "vrndpq_$s($0)",
    "trunc": "vrndq_$s($0)",
    "fma": "vfmaq_$s($2, $0, $1)",
    "fnma": "vfmsq_$s($2, $0, $1)",
}
_DOUBLES = {
    "load_f32": "vcvt_f64_f32(vld1_f32($0))",
    "store_f32": "vst1_f32($0, vcvt_f32_f64($1))",
}


def neon(v: Vector) -> Spellings:
    table = portable(v) | gnu(v) | _ANY_TYPE
    table |= {"V": f"{v.c_family}x{v.lanes}_t", "s": v.arm_suffix}
    if v.type == "f16":  # The intrinsics take pointers to `__fp16`, which is not `_Float16`.
        table |= {op: gnu(v)[op] for op in ("load", "store")}
    if v.is_float or v.bits < 64:
        table |= _EXTREMA
    if v.is_float:
        return table | _FLOATS | SECOND_IF_EQUAL | (_DOUBLES if v.bits == 64 else {})
    # It saturates, and gives 0 for NaN.
    return table | {f"cast_f{v.bits}": f"vcvtq_${{s}}_f{v.bits}($0)"}
