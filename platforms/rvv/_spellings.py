"""How RISC-V's vector extension spells the vector operations, on one register of 128 bits."""

from __future__ import annotations

from .._vector.portable import portable
from .._vector.spelling import Spellings, Vector


def _binary(name: str) -> str:
    return f"__riscv_v{name}_vv_$s($0, $1, $N)"


def _comparison(name: str) -> str:
    return f"__riscv_vm{name}_vv_${{s}}_$b($0, $1, $N)"


def _reduction(name: str, start: str) -> str:
    return f"$T $self($V x) {{ return $lane0(__riscv_v{name}_vs_${{s}}_$s(x, {start}, $N)); }}"


_ANY_TYPE = {
    "M": "vbool${BITS}_t",
    "b": "b$BITS",
    "none": "__riscv_vmclr_m_$b($N)",
    "load": "__riscv_vle${BITS}_v_$s($0, $N)",
    "store": "__riscv_vse${BITS}_v_$s($0, $1, $N)",
    "load_first": "__riscv_vle${BITS}_v_${s}_tu($zero, $1, $active($0))",
    "store_first": "__riscv_vse${BITS}_v_$s($1, $2, $active($0))",
    "load_where": "__riscv_vle${BITS}_v_${s}_mu($0, $zero, $1, $N)",
    "store_where": "__riscv_vse${BITS}_v_${s}_m($0, $1, $2, $N)",
    "load_apart": "__riscv_vlse${BITS}_v_${s}_tu($zero, $1, ($2) * sizeof($T), $active($0))",
    "load_strided": "__riscv_vlse${BITS}_v_$s($0, ($1) * sizeof($T), $N)",
    "store_apart": "__riscv_vsse${BITS}_v_$s($1, ($2) * sizeof($T), $3, $active($0))",
    "where": "__riscv_vmerge_vvm_$s($2, $1, $0, $N)",
    "both": "__riscv_vmand_mm_$b($0, $1, $N)",
    "either": "__riscv_vmor_mm_$b($0, $1, $N)",
    "not": "__riscv_vmnot_m_$b($0, $N)",
    "any": "(__riscv_vcpop_m_$b($0, $N) != 0)",
    "reverse": "__riscv_vrgather_vv_$s($0, $u.sub($u.all($N - 1), $u.numbers()), $N)",
}
_FLOATS = {
    "all": "__riscv_vfmv_v_f_$s($0, $N)",
    "lane0": "__riscv_vfmv_f_s_${s}_f$BITS($0)",
    **{op: _binary(f"f{op}") for op in ("add", "sub", "mul", "div")},
    **{op: f"__riscv_vf{op}_v_$s($0, $N)" for op in ("neg", "abs", "sqrt")},
    **{op: _comparison(f"f{op}") for op in ("lt", "le", "eq", "ne")},
    "fma": "__riscv_vfmacc_vv_$s($2, $0, $1, $N)",
    "fnma": "__riscv_vfnmsac_vv_$s($2, $0, $1, $N)",
    "reduce_add": _reduction("fredusum", "$all(-0.0)"),
    # RVV's own ignore NaN.
    **{f"number_{op}": _reduction(f"fred{op}", "x") for op in ("min", "max")},
    **{
        f"reduce_{op}": f"$T $self($V x) {{ return $any($ne(x, x)) ? NAN : $number_{op}(x); }}"
        for op in ("min", "max")
    },
    "nearest": """
        $V $self($V x) {
            /* From 2^23 on, or 2^52, every number is whole. */
            const $V a = $abs(x), whole = $all(($i.T)1 << $FRACTION_BITS);
            return $where($lt(a, whole), $flip($sub($add(a, whole), whole), $sign_of(x)), x);
        }""",
    "floor": """
        $V $self($V x) {
            const $V n = $nearest(x);
            return $where($gt(n, x), $sub(n, $all(1)), n);
        }""",
    "ceil": "$neg($floor($neg($0)))",
    "trunc": "$V $self($V x) { return $flip($floor($abs(x)), $sign_of(x)); }",
}
_INTEGERS = {
    "all": "__riscv_vmv_v_x_$s($0, $N)",
    "lane0": "__riscv_vmv_x_s_${s}_$element($0)",
    "numbers": "$V $self(void) { return $of_unsigned(__riscv_vid_v_$u.s($N)); }",
    **{op: _binary(op) for op in ("add", "sub", "mul", "and", "or", "xor")},
    "neg": "$sub($zero, $0)",
    "eq": _comparison("seq"),
    "shift_left": "__riscv_vsll_vv_$s($0, $as_unsigned($1), $N)",
    "reduce_add": _reduction("redsum", "$zero"),
    "reduce_xor": _reduction("redxor", "$zero"),
    **{f"reduce_{op}": _reduction(f"red{op}", "x") for op in ("and", "or")},
}


def _integers(v: Vector) -> dict[str, str]:
    u, table = "u" * v.is_unsigned, dict(_INTEGERS)
    table |= {op: _comparison(f"s{op}{u}") for op in ("lt", "le")}
    table |= {op: _binary(op + u) for op in ("min", "max")}
    table |= {f"reduce_{op}": _reduction(f"red{op}{u}", "x") for op in ("min", "max")}
    table["shift_right"] = f"__riscv_vsr{'l' if u else 'a'}_vv_$s($0, $as_unsigned($1), $N)"
    if v.bits >= 32:  # Not by `vfcvt.rtz`, on which qemu 7.2 crashes.
        source = f"$f{v.bits}"
        table[f"cast_f{v.bits}"] = f"""
            $V $self({source}.V x) {{
                /* It saturates, but gives the greatest integer for NaN. */
                const $V whole = __riscv_vfcvt_x{u}_f_v_$s({source}.trunc(x), $N);
                return $where({source}.eq(x, x), whole, $zero);
            }}"""
    return table


def rvv(v: Vector) -> Spellings:
    element = f"{v.type[0]}{v.bits}"
    table = portable(v) | _ANY_TYPE | (_FLOATS if v.is_float else _integers(v))
    table |= {"V": f"v{v.c_family}m1_t", "s": f"{element}m1", "element": element}
    for other in v.same_width():
        table[f"bitcast_{other.type}"] = f"__riscv_vreinterpret_v_${other.type}.{{s}}_$s($0)"
        if v.is_float:
            table[f"cast_{other.type}"] = f"__riscv_vfcvt_f_x{'u' * other.is_unsigned}_v_$s($0, $N)"
    return table
