"""The operations that an instruction set need not spell, in terms of those that it must.

It must give the types `V` (a vector) and `M` (a mask), and:

    all(x) load(p) store(p, x) bitcast_S(x)             for each other type S of the same width
    add sub mul neg                                     which wrap on integers
    lt le eq where(m, x, y) both(m, n) either not       on masks, which a width's types share
    div sqrt abs fma(x, y, z) floor ceil trunc          on floats
    and or xor shift_left shift_right                   on integers, for counts below the width

What is here lane by lane is right anywhere, and a set replaces it if it can do better.
"""

from __future__ import annotations

from . import functions
from .roles import WIDER
from .spelling import Spellings, Vector, by_lanes

_TRANSPOSE = """
    void $self($T *to, int64_t to_stride, const $T *from, int64_t stride) {{
        for (int i = 0; i < {1}; i++)
            $store_first({0}, to + i * to_stride, $load_apart({0}, from + i, stride));
    }}"""

_ANY_TYPE = {
    "zero": "$all(0)",
    "gt": "$lt($1, $0)",
    "ge": "$le($1, $0)",
    "ne": "$not($eq($0, $1))",
    # For a reduction, which may keep either of two zeros.
    "any_min": "$min($0, $1)",
    "any_max": "$max($0, $1)",
    "pinned": "$0",
    "fma_pinned": "$fma($0, $1, $2)",
    "relu": "$V $self($V x) { return $where($gt(x, $zero), x, $zero); }",
    "stream": "$store($0, $1)",
    "fence": "(void)0",
    "active": "int $self(int64_t n) { return n < 0 ? 0 : n > $N ? $N : (int)n; }",
    "numbers": """
        $V $self(void) {
            $T xs[$N];
            for (int i = 0; i < $N; i++) xs[i] = ($T)i;
            return $load(xs);
        }""",
    "first": "$u.lt($u.numbers(), $u.all(($u.T)$active($0)))",
    "any": """
        int $self($M mask) {
            bool flags[$N], found = 0;
            $store_mask(flags, mask);
            for (int i = 0; i < $N; i++) found |= flags[i];
            return found;
        }""",
    "load_mask": """
        $M $self(const bool *flags) {
            $i.T xs[$N];
            for (int i = 0; i < $N; i++) xs[i] = flags[i];
            return $i.gt($i.load(xs), $i.zero);
        }""",
    "store_mask": """
        void $self(bool *flags, $M mask) {
            $i.T xs[$N];
            $i.store(xs, $i.where(mask, $i.all(1), $i.zero));
            for (int i = 0; i < $N; i++) flags[i] = xs[i];
        }""",
    # Lanes that are not loaded are zero.
    "load_first": """
        $V $self(int64_t n, const $T *p) {
            if (n >= $N) return $load(p);
            $T xs[$N] = {0};
            for (int i = 0; i < $N - 1; i++)
                if (i < n) xs[i] = p[i];
            return $load(xs);
        }""",
    "store_first": """
        void $self(int64_t n, $T *p, $V x) {
            if (n >= $N) { $store(p, x); return; }
            $T xs[$N];
            $store(xs, x);
            for (int i = 0; i < $N - 1; i++)
                if (i < n) p[i] = xs[i];
        }""",
    "add_to_first": "$store_first($0, $1, $add($load_first($0, $1), $2))",
    "load_where": """
        $V $self($M mask, const $T *p) {
            bool flags[$N];
            $T xs[$N];
            $store_mask(flags, mask);
            for (int i = 0; i < $N; i++) xs[i] = flags[i] ? p[i] : 0;
            return $load(xs);
        }""",
    "store_where": """
        void $self($M mask, $T *p, $V x) {
            bool flags[$N];
            $T xs[$N];
            $store_mask(flags, mask), $store(xs, x);
            for (int i = 0; i < $N; i++)
                if (flags[i]) p[i] = xs[i];
        }""",
    "load_strided": "$load_apart($N, $0, $1)",
    "load_even": "$load_strided($0, 2)",
    "load_apart": """
        $V $self(int64_t n, const $T *p, int64_t stride) {
            $T xs[$N];
            for (int i = 0; i < $N; i++) xs[i] = i < n ? p[i * stride] : 0;
            return $load(xs);
        }""",
    "store_apart": """
        void $self(int64_t n, $T *p, int64_t stride, $V x) {
            $T xs[$N];
            $store(xs, x);
            for (int i = 0; i < $N; i++)
                if (i < n) p[i * stride] = xs[i];
        }""",
    # Which indices are in a table of m elements?
    "below": """
        $M $self($i.V at, int64_t m) {
            const uint64_t most = UINT64_C(1) << ($BITS - 1);
            const $u.T limit = (uint64_t)m < most ? (uint64_t)m : most;
            return $u.lt($i.as_unsigned(at), $u.all(limit));
        }""",
    "gather": """
        $V $self(int64_t m, const $T *table, $i.V at, $V others) {
            $i.T ats[$N];
            $T xs[$N];
            $i.store(ats, at), $store(xs, others);
            for (int i = 0; i < $N; i++)
                if (0 <= ats[i] && ats[i] < m) xs[i] = table[ats[i]];
            return $load(xs);
        }""",
    "transpose": _TRANSPOSE.format("$N", "$N"),
    "transpose_tall": _TRANSPOSE.format("$N", "$Q"),
    "transpose_small": _TRANSPOSE.format("$Q", "$Q"),
}

_FLOATS = {
    "fms": "$fma($0, $1, $neg($2))",
    "fnma": "$fma($neg($0), $1, $2)",
    "reciprocal": "$div($all(1), $0)",
    "mod": by_lanes("$remainder(xs[i], ys[i])"),
    "remainder": """
        $T $self($T x, $T y) {
            const $T r = fmod$f(x, y);
            return r == 0 ? copysign$f(0, y) : (r < 0) != (y < 0) ? r + y : r;
        }""",
    "min": "$V $self($V x, $V y) { return $where($either($lt(x, y), $ne(x, x)), x, y); }",
    "max": "$V $self($V x, $V y) { return $where($either($gt(x, y), $ne(x, x)), x, y); }",
    "fmaxf": "$V $self($V x, $V y) { return $where($either($gt(x, y), $ne(y, y)), x, y); }",
    # Between two numbers; a NaN stays one.
    "clamp": "$any_min($all($2), $any_max($all($1), $0))",
    "count_from": """
        $V $self(int64_t n) {
            if (-(1 << 24) < n && n < (1 << 24) - $N) return $add($all(($T)n), $numbers());
            $T xs[$N];
            for (int i = 0; i < $N; i++) xs[i] = ($T)(n + i);
            return $load(xs);
        }""",
}

_INTEGERS = {
    "fma": "$add($mul($0, $1), $2)",
    "invert": "$xor($0, $all(($T)-1))",
    "abs": "$V $self($V x) { return $max(x, $neg(x)); }",
    "relu": "$max($0, $zero)",
    "min": "$V $self($V x, $V y) { return $where($lt(x, y), x, y); }",
    "max": "$V $self($V x, $V y) { return $where($gt(x, y), x, y); }",
    "count_from": "$add($all(($T)$0), $numbers())",
    "shl_by": "$shift_left($0, $all($1))",
    "shr_by": "$shift_right($0, $all($1))",
    "shl": """
        $V $self($V x, $V count) {
            const $M is_narrow = $u.lt($as_unsigned(count), $u.all($BITS));
            return $where(is_narrow, $shift_left(x, $and(count, $all($BITS - 1))), $zero);
        }""",
}
_UNSIGNED = {
    "div": by_lanes("ys[i] ? xs[i] / ys[i] : 0"),
    "mod": by_lanes("ys[i] ? xs[i] % ys[i] : 0"),
    "shr": _INTEGERS["shl"].replace("left", "right"),
}
_SIGNED = {
    "div": by_lanes("ys[i] == -1 ? ($T)(0 - ($u.T)xs[i]) : ys[i] ? xs[i] / ys[i] : 0"),
    "mod": by_lanes("$remainder(xs[i], ys[i])"),
    "remainder": """
        $T $self($T x, $T y) {
            const $T r = y == 0 || y == -1 ? 0 : x % y;
            return r != 0 && (r < 0) != (y < 0) ? r + y : r;
        }""",
    "shr": "$shift_right($0, $of_unsigned($u.min($as_unsigned($1), $u.all($BITS - 1))))",
}


# For Arm, whose own min and max give NaN if an operand is, but take -0.0 to be less than 0.0.
SECOND_IF_EQUAL = {
    op: f"$V $self($V x, $V y) {{ return $where($eq(x, y), y, $any_{op}(x, y)); }}"
    for op in ("min", "max")
}


def _reductions(v: Vector) -> Spellings:
    """`reduce_OP(x)` combines the lanes, and `fold_OP(start, x)` a scalar too."""
    table = {
        f"fold_{op}": f"$reduce_{op}(${step}($all($0), $1))"
        for op, step in {"min": "any_min", "max": "any_max", "and": "and", "or": "or"}.items()
    }
    for op, sign in {"add": "+", "mul": "*", "xor": "^"}.items():
        wrapping = f"($T)((uint64_t)$0 {sign} (uint64_t)$1)"
        table[f"scalar_{op}"] = f"($0 {sign} $1)" if v.is_float else wrapping
        table[f"fold_{op}"] = f"$scalar_{op}($0, $reduce_{op}($1))"
    table["reduce_mul"] = """
        $T $self($V x) {
            $T xs[$N];
            $store(xs, x);
            for (int i = 1; i < $N; i++) xs[0] = $scalar_mul(xs[0], xs[i]);
            return xs[0];
        }"""
    return table


def _casts(v: Vector) -> Spellings:
    table = {
        f"bitcast_{v.type}": "$0",
        "as_signed": f"$i.bitcast_{v.type}($0)",
        "as_unsigned": f"$u.bitcast_{v.type}($0)",
        "of_signed": f"$bitcast_i{v.bits}($0)",
        "of_unsigned": f"$bitcast_ui{v.bits}($0)",
    }
    for other in v.same_width():
        least, limit = (0, v.bits) if v.is_unsigned else (f"INT{v.bits}_MIN", v.bits - 1)
        greatest = f"{'U' * v.is_unsigned}INT{v.bits}_MAX"
        saturated = f"x != x ? 0 : x <= {least} ? {least} : x >= 0x1p{limit} ? {greatest} : ($T)x"
        by_lane = f"""
            $V $self(${other.type}.V from) {{
                ${other.type}.T xs[$N];
                $T ys[$N];
                ${other.type}.store(xs, from);
                for (int i = 0; i < $N; i++) {{
                    const ${other.type}.T x = xs[i];
                    ys[i] = {saturated if other.is_float else "($T)x"};
                }}
                return $load(ys);
            }}"""
        is_bitcast = not v.is_float and not other.is_float
        table[f"cast_{other.type}"] = f"$bitcast_{other.type}($0)" if is_bitcast else by_lane
    return table


def _narrower(v: Vector, other: Vector) -> Spellings:
    """Loads and stores that convert from and to a narrower type."""
    name, c = other.type, other.c_element
    load = f"""
        $V $self(const {c} *p) {{
            $T xs[$N];
            for (int i = 0; i < $N; i++) xs[i] = ($T)p[i];
            return $load(xs);
        }}"""
    store = f"""
        void $self({c} *p, $V x) {{
            $T xs[$N];
            $store(xs, x);
            for (int i = 0; i < $N; i++) p[i] = ({c})xs[i];
        }}"""
    if v.is_float and not other.is_float:
        least = 0 if other.is_unsigned else -(2 ** (other.bits - 1))
        clamped = f"$clamp($1, {least}.0, {least + 2**other.bits - 1}.0)"
        load = f"$cast_i{v.bits}($i.load_{name}($0))"
        store = f"$i.store_{name}($0, $i.cast_{v.type}({clamped}))"
    return {
        f"load_{name}": load,
        f"store_{name}": store,
        f"load_first_{name}": f"""
            $V $self(int64_t n, const {c} *p) {{
                if (n >= $N) return $load_{name}(p);
                {c} xs[$N] = {{0}};
                if (n > 0) memcpy(xs, p, n * sizeof *p);
                return $load_{name}(xs);
            }}""",
        f"store_first_{name}": f"""
            void $self(int64_t n, {c} *p, $V x) {{
                {c} xs[$N];
                $store_{name}(n >= $N ? p : xs, x);
                if (0 < n && n < $N) memcpy(p, xs, n * sizeof *p);
            }}""",
    }


def portable(v: Vector) -> dict[str, str]:
    table = {"T": v.c_element, "N": str(v.lanes), "BITS": str(v.bits), "f": "f" * (v.bits < 64)}
    table |= {"Q": str(128 // v.bits), **_ANY_TYPE, **_reductions(v), **_casts(v)}
    for other, types in WIDER.items():
        if v.type in types:
            table |= _narrower(v, v.of(other))
    if v.is_float:
        return {**table, **_FLOATS, **functions.spellings(v)}
    return {**table, **_INTEGERS, **(_UNSIGNED if v.is_unsigned else _SIGNED)}
