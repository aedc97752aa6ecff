"""How AVX2 and AVX-512 spell the vector operations."""

from __future__ import annotations

from .._vector.gnu import gnu
from .._vector.portable import portable
from .._vector.roles import WIDER
from .._vector.spelling import Spellings, Vector
from ._transposes import SQUARE_OF_TALL, transposes

_PREDICATES = {
    "lt": "LT_OQ",
    "le": "LE_OQ",
    "eq": "EQ_OQ",
    "ne": "NEQ_UQ",
    "gt": "GT_OQ",
    "ge": "GE_OQ",
}
_ROUNDINGS = {"floor": "NEG_INF", "ceil": "POS_INF", "trunc": "ZERO"}

_ANY_TYPE = {
    "fence": "_mm_sfence()",
    # Allocators promise only 16 bytes of alignment, and such pieces are combined just as well.
    "stream": """
        void $self($T *p, $V x) {
            const union { $V whole; __m128i pieces[sizeof($V) / 16]; } u = {x};
            if ((uintptr_t)p % sizeof x == 0) ${mm}_stream_$whole((void *)p, x);
            else if ((uintptr_t)p % 16) $store(p, x);
            else
                for (size_t k = 0; k < sizeof x / 16; k++)
                    _mm_stream_si128((__m128i *)(void *)p + k, u.pieces[k]);
        }""",
    "zero": "${mm}_setzero_$whole()",
}
_FLOATS = {
    "all": "${mm}_set1_$s($0)",
    "load": "${mm}_loadu_$s($0)",
    "store": "${mm}_storeu_$s($0, $1)",
    "sqrt": "${mm}_sqrt_$s($0)",
    **{op: f"${{mm}}_{op}_$s($0, $1)" for op in ("add", "sub", "mul", "div")},
    "fma": "${mm}_fmadd_$s($0, $1, $2)",
    "fms": "${mm}_fmsub_$s($0, $1, $2)",
    "fnma": "${mm}_fnmadd_$s($0, $1, $2)",
    # x86's own min and max give their second operand if either is NaN.
    "relu": "${mm}_max_$s($0, $zero)",
    "clamp": "${mm}_min_$s($all($2), ${mm}_max_$s($all($1), $0))",
    # When it tunes for Zen, gcc loads a value again at each use, however many registers are free.
    "pinned": """
        $V $self($V x) {
        #ifdef $HAS_FMA
            __asm__("" : "+v"(x));
        #endif
            return x;
        }""",
    # With few registers to spare, gcc reloads an intrinsic's operands and spills its sum.
    "fma_pinned": """
        $V $self($V x, $V y, $V sum) {
        #ifdef $HAS_FMA
            __asm__("vfmadd231$s {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(y));
            return sum;
        #else
            return $fma(x, y, sum);
        #endif
        }""",
}
_INTEGERS = {
    "load": "${mm}_loadu_$whole((const void *)($0))",
    "store": "${mm}_storeu_$whole((void *)($0), $1)",
    **{op: f"${{mm}}_{op}_$whole($0, $1)" for op in ("and", "or", "xor")},
}
_TRUNCATION = """
    $V $self($f32.V x) {
        /* x86 gives the least integer for NaN and for what is too large. */
        const $V truncated = $where($f32.eq(x, x), ${mm}_cvttps_epi32(x), $zero);
        return $where($f32.ge(x, $f32.all(0x1p31)), $all(INT32_MAX), truncated);
    }"""


def _either(v: Vector) -> dict[str, str]:
    bits, letter = v.isa.bits, {"f32": "", "f64": "d"}.get(v.type, "i")
    suffix = {"f32": "ps", "f64": "pd"}.get(v.type, f"epi{v.bits}")
    table = portable(v) | gnu(v) | _ANY_TYPE | (_FLOATS if v.is_float else _INTEGERS)
    table |= {"V": f"__m{bits}{letter}", "M": f"__m{bits}i", "mm": f"_mm{bits}", "s": suffix}
    table["whole"] = suffix if v.is_float else f"si{bits}"
    if not v.is_float and (bits == 256 or v.bits >= 32):
        table |= {op: f"${{mm}}_{op}_$s($0, $1)" for op in ("add", "sub")}
        if bits == 512 or v.bits < 64:
            ordered = f"ep{v.type[0]}{v.bits}"
            table |= {op: f"${{mm}}_{op}_{ordered}($0, $1)" for op in ("min", "max")}
    if v.bits >= 32:
        table |= transposes(v)
    if v.type == "i32":
        table["cast_f32"] = _TRUNCATION
    return table


def _avx2_in_pieces(adds: bool) -> str:
    """A masked store is slow on AMD's CPUs, and stalls a load of the elements beside it."""
    whole, lower = ("$add($load(p), x)", "_mm_add_$s(_mm_loadu_$s(p), h)") if adds else "xh"
    return f"""
        void $self(int64_t n, $T *p, $V x) {{
            if (n >= $N) {{ $store(p, {whole}); return; }}
            $HALF h = _mm256_cast${{s}}256_${{s}}128(x);
            if (n >= $N / 2) {{
                _mm_storeu_$s(p, {lower});
                h = _mm256_extractf128_$s(x, 1), p += $N / 2, n -= $N / 2;
            }}
            for (int i = 0; i < $N / 2 - 1; i++)
                if (i < n) p[i] {"+=" if adds else "="} h[i];
        }}"""


_AVX2_FLOATS = {
    "HAS_FMA": "__FMA__",
    **{op: f"(($M)_mm256_cmp_$s($0, $1, _CMP_{name}))" for op, name in _PREDICATES.items()},
    **{
        op: f"_mm256_round_$s($0, _MM_FROUND_TO_{to} | _MM_FROUND_NO_EXC)"
        for op, to in _ROUNDINGS.items()
    },
    # A mask's all ones are a NaN. The test is an operator, so that it folds for a constant.
    **{
        op: f"$V $self($V x, $V y) {{ return _mm256_or_$s(_mm256_{op}_$s(x, y), ($V)(x != x)); }}"
        for op in ("min", "max")
    },
    "where": "_mm256_blendv_$s($2, $1, ($V)$0)",
    "any": "_mm256_movemask_$s(($V)$0)",
    "store_mask": """
        void $self(bool *flags, $M mask) {
            /* The product has copies of seven bits side by side, so bit k starts byte k. */
            const uint64_t bits = (uint64_t)$any(mask);
            const uint64_t spread = (bits & 0x7F) * 0x0002040810204081 | (bits >> 7) << 56;
            const uint64_t bytes = spread & 0x0101010101010101;
            __builtin_memcpy(flags, &bytes, $N);
        }""",
    "load_where": "_mm256_maskload_$s($1, $0)",
    "store_where": "_mm256_maskstore_$s($1, $0, $2)",
    "store_first": _avx2_in_pieces(adds=False),
    "add_to_first": _avx2_in_pieces(adds=True),
}
_AVX2_WORDS = {
    "load_where": "_mm256_maskload_$s((const void *)($1), $0)",
    "store_where": "_mm256_maskstore_$s((void *)($1), $0, $2)",
    "shl": "_mm256_sllv_$s($0, $1)",
}
_AVX2_DOUBLES = {
    "load_f32": "_mm256_cvtps_pd(_mm_loadu_ps($0))",
    "store_f32": "_mm_storeu_ps($0, _mm256_cvtpd_ps($1))",
    "load_i32": "_mm256_cvtepi32_pd(_mm_loadu_si128((const void *)($0)))",
    "store_i32": """
        void $self(int32_t *p, $V x) {
            x = $clamp($where($eq(x, x), x, $zero), INT32_MIN, INT32_MAX);
            _mm_storeu_si128((void *)p, _mm256_cvttpd_epi32(x));
        }""",
}


def _avx2_integers(v: Vector) -> dict[str, str]:
    table = {"where": "_mm256_blendv_epi8($2, $1, $0)"}
    if v.bits >= 32:
        table |= _AVX2_WORDS
    if v.type in ("i32", "ui32", "ui64"):
        table["shr"] = f"_mm256_sr{'l' if v.is_unsigned else 'a'}v_$s($0, $1)"
    if v.type in ("i8", "i16", "i32"):
        table["abs"] = "_mm256_abs_$s($0)"
    for other in (v.of(name) for name, types in WIDER.items() if v.type in types):
        part = "_mm_loadu_si128" if v.lanes * other.bits == 128 else "_mm_loadl_epi64"
        widen = f"_mm256_cvtep{other.type[0]}{other.bits}_$s"
        table[f"load_{other.type}"] = f"{widen}({part}((const void *)($0)))"
        table[f"store_{other.type}"] = _avx2_narrowing(v, other)
    return table


def _avx2_narrowing(v: Vector, other: Vector) -> str:
    """Each half gathers its lanes' low bytes where they belong in the whole, and zeros the rest."""
    kept = [at for at in range(16) if at % (v.bits // 8) < other.bits // 8]
    halves = kept + [-1] * 16, [-1] * len(kept) + kept + [-1] * 16
    places = ", ".join(str(at) for half in halves for at in half[:16])
    return f"""
        void $self({other.c_element} *p, $V x) {{
            x = _mm256_shuffle_epi8(x, _mm256_setr_epi8(
                {places}));
            const __m128i low = _mm256_castsi256_si128(x), high = _mm256_extracti128_si256(x, 1);
            const __m128i both = _mm_or_si128(low, high);
            __builtin_memcpy(p, &both, $N * sizeof *p);
        }}"""


def avx2(v: Vector) -> Spellings:
    table = _either(v) | (_AVX2_FLOATS if v.is_float else _avx2_integers(v))
    table["HALF"] = "__m128" + "d" * (v.bits == 64)
    table["first"] = "$i.gt($i.all(($i.T)$active($0)), $i.numbers())"
    if v.bits >= 32:
        table["load_first"] = "$load_where($first($0), $1)"
        table["transpose"] = SQUARE_OF_TALL
    return table | (_AVX2_DOUBLES if v.type == "f64" else {})


_AVX512_WORDS = {
    "M": "__mmask$N",
    "not": "(($M)~$0)",
    "any": "($0 != 0)",
    "first": "(($M)((1u << $active($0)) - 1))",
    "where": "_mm512_mask_blend_$s($0, $2, $1)",
    "load_where": "_mm512_maskz_loadu_$s($0, $1)",
    "store_where": "_mm512_mask_storeu_$s($1, $0, $2)",
    "load_first": "$load_where($first($0), $1)",
    "store_first": "$store_where($first($0), $1, $2)",
    "gather": """
        $V $self(int64_t m, const $T *table, $i.V at, $V others) {
            return _mm512_mask_i${BITS}gather_$s(others, $below(at, m), at, table, sizeof *table);
        }""",
}
_AVX512_FLOATS = {
    "HAS_FMA": "__AVX512F__",
    **{op: f"_mm512_cmp_${{s}}_mask($0, $1, _CMP_{name})" for op, name in _PREDICATES.items()},
    **{
        op: f"_mm512_roundscale_$s($0, _MM_FROUND_TO_{to} | _MM_FROUND_NO_EXC)"
        for op, to in _ROUNDINGS.items()
    },
    **{
        op: f"$V $self($V x, $V y) {{ return _mm512_mask_{op}_$s(x, $eq(x, x), x, y); }}"
        for op in ("min", "max")
    },
    # With one instruction to scale by any power of two, exp needs no shortcut.
    "scale": "_mm512_scalef_$s($0, $sub($1, $all($ROUNDER)))",
    "exp": "$exp_far($0)",
}


def avx512(v: Vector) -> Spellings:
    """AVX-512F has no instructions on 8 or 16 bits, so there the compiler finds what it can."""
    table = _either(v)
    if v.bits < 32:
        return table
    if v.is_float:
        return table | _AVX512_WORDS | _AVX512_FLOATS
    for op in _PREDICATES:
        table[op] = f"_mm512_cmp_ep{v.type[0]}{v.bits}_mask($0, $1, _MM_CMPINT_{op.upper()})"
    return table | _AVX512_WORDS
