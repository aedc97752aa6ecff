"""How SVE spells the vector operations."""

from __future__ import annotations

from .._vector.portable import SECOND_IF_EQUAL, portable
from .._vector.roles import WIDER
from .._vector.spelling import Spellings, Vector

_ANY_TYPE = {
    "M": "svbool_t",
    # Not all the lanes that the CPU has, so that the code is right on a longer vector too.
    "P": "svwhilelt_b${BITS}_s32(0, $N)",
    "none": "svpfalse_b()",
    "first": "svwhilelt_b${BITS}_s32(0, $active($0))",
    "all": "svdup_n_$s($0)",
    "load": "$load_where($P, $0)",
    "store": "$store_where($P, $0, $1)",
    "load_where": "svld1_$s($0, $1)",
    "store_where": "svst1_$s($0, $1, $2)",
    "load_first": "$load_where($first($0), $1)",
    "store_first": "$store_where($first($0), $1, $2)",
    "stream": "svstnt1_$s($P, $0, $1)",
    "where": "svsel_$s($0, $1, $2)",
    "both": "svand_b_z($P, $0, $1)",
    "either": "svorr_b_z($P, $0, $1)",
    "not": "svnot_b_z($P, $0)",
    "any": "svptest_any($P, $0)",
    "reverse": "svtbl_$s($0, svindex_u$BITS($N - 1, ($u.T)-1))",
    "fma": "svmla_${s}_x($P, $2, $0, $1)",
    **{op: f"svcmp{op}_$s($P, $0, $1)" for op in ("lt", "le", "eq", "ne", "gt", "ge")},
    **{f"any_{op}": f"sv{op}_${{s}}_x($P, $0, $1)" for op in ("min", "max")},
    **{op: f"sv{op}_${{s}}_x($P, $0, $1)" for op in ("add", "sub", "mul", "min", "max")},
    **{f"reduce_{op}": f"(($T)sv{op}v_$s($P, $0))" for op in ("add", "min", "max")},
    "gather": """
        $V $self(int64_t m, const $T *table, $i.V at, $V others) {
            const $M inside = $below(at, m);
            return $where(inside, svld1_gather_index(inside, table, at), others);
        }""",
}
_FLOATS = {
    "div": "svdiv_${s}_x($P, $0, $1)",
    "fnma": "svmls_${s}_x($P, $2, $0, $1)",
    **{op: f"sv{op}_${{s}}_x($P, $0)" for op in ("neg", "abs", "sqrt")},
    "floor": "svrintm_${s}_x($P, $0)",
    "ceil": "svrintp_${s}_x($P, $0)",
    "trunc": "svrintz_${s}_x($P, $0)",
    # With one instruction to scale by any power of two, exp needs no shortcut.
    "scale": "svscale_${s}_x($P, $0, $i.sub($as_signed($1), $as_signed($all($ROUNDER))))",
    "exp": "$exp_far($0)",
}
_LOGIC = {"and": "and", "or": "orr", "xor": "eor"}
_INTEGERS = {
    "numbers": "$V $self(void) { return svindex_$s(0, 1); }",
    "neg": "$sub($zero, $0)",
    "shift_left": "svlsl_${s}_x($P, $0, $as_unsigned($1))",
    "shl": "$shift_left($0, $1)",
    "shr": "$shift_right($0, $1)",
    **{op: f"sv{name}_${{s}}_x($P, $0, $1)" for op, name in _LOGIC.items()},
    **{f"reduce_{op}": f"sv{name.replace('rr', 'r')}v_$s($P, $0)" for op, name in _LOGIC.items()},
}


def sve(v: Vector) -> Spellings:
    table = portable(v) | _ANY_TYPE | (_FLOATS if v.is_float else _INTEGERS)
    table |= {"V": f"sv{v.c_family}_t", "s": v.arm_suffix}
    for other in v.same_width():
        table[f"bitcast_{other.type}"] = f"svreinterpret_${{s}}_{other.arm_suffix}($0)"
        if v.is_float or other.is_float:  # It saturates, and gives 0 for NaN.
            table[f"cast_{other.type}"] = f"svcvt_${{s}}_{other.arm_suffix}_x($P, $0)"
    if v.is_float:
        table["numbers"] = f"$V $self(void) {{ return $cast_i{v.bits}($i.numbers()); }}"
        return table | SECOND_IF_EQUAL
    shift = "lsr" if v.is_unsigned else "asr"
    table["shift_right"] = f"sv{shift}_${{s}}_x($P, $0, $as_unsigned($1))"
    if v.bits >= 32:  # It gives 0 for a divisor of 0.
        table["div"] = "svdiv_${s}_x($P, $0, $1)"
    for other in (v.of(name) for name, types in WIDER.items() if v.type in types):
        size, target = (
            {8: "b", 16: "h", 32: "w"}[other.bits],
            f"{'u' * v.is_unsigned}int{other.bits}_t",
        )
        table[f"load_{other.type}"] = f"svld1{other.arm_suffix[0]}{size}_$s($P, $0)"
        table[f"store_{other.type}"] = f"svst1{size}_$s($P, ({target} *)($0), $1)"
    return table
