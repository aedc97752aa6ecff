"""The functions that a shader defines if it mentions them."""

from __future__ import annotations

import functools
import re
import textwrap

_FLOATS, _INTEGERS = ("f32", "f64"), ("i32", "u32", "i64", "u64")
_NAN, _INF = "lw_float(0x7fc00000u)", "lw_float(0x7f800000u)"

# By name: the parameters, the result and the body. T is the type in the name.
_ON_ANY = {"late": ("a", "T", "return a;")}
_ON_FLOATS = {
    **{
        name: ("a b", "bool", f"return a {symbol} b && !lw_nan_T(a) && !lw_nan_T(b);")
        for name, symbol in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items()
    },
    "nan": ("a", "bool", "return (bitcast<u32>(f32(a)) & 0x7fffffffu) > 0x7f800000u;"),
    "min": ("a b", "T", "return select(b, a, lw_lt_T(a, b) || lw_nan_T(a));"),
    "max": ("a b", "T", "return select(b, a, lw_gt_T(a, b) || lw_nan_T(a));"),
    "fmax": ("a b", "T", "return select(b, a, lw_gt_T(a, b) || lw_nan_T(b));"),
    "relu": ("a", "T", "return select(T(0), a, lw_gt_T(a, T(0)));"),
    "select": ("a b c d", "T", "return select(d, c, lw_lt_T(a, b));"),
    "sqrt": ("a", "T", f"return select(sqrt(a), T({_NAN}), lw_lt_T(a, T(0)));"),
    # WGSL's `%` rounds its quotient. Long division in powers of two is exact.
    "mod": (
        "a b",
        "T",
        f"""
        let most = T({_INF});
        if (!lw_lt_T(abs(a), most) || !lw_gt_T(abs(b), T(0))) {{ return T({_NAN}); }}
        var rest = abs(a);
        var step = abs(b);
        while (step <= rest * 0.5) {{ step += step; }}
        while (step >= abs(b) && rest >= abs(b)) {{
            rest = select(rest, rest - step, rest >= step);
            step *= 0.5;
        }}
        rest = select(rest, -rest, a < 0);
        return select(rest, rest + b, rest != 0 && (a < 0) != (b < 0));""",
    ),
}
# WGSL leaves these open outside the usual domain.
_ON_F32 = {
    **{name: ("a", "T", f"return select({name}(a), a, lw_nan_T(a));") for name in ("exp", "exp2")},
    **{
        name: (
            "a",
            "T",
            f"""
            if (!lw_ge_T(a, 0.0)) {{ return {_NAN}; }}
            return select(select({name}(a), a, a == {_INF}), -{_INF}, a == 0.0);""",
        )
        for name in ("log", "log2")
    },
    **{
        name: ("a", "T", f"return select({_NAN}, {name}(a), lw_lt_T(abs(a), {_INF}));")
        for name in ("sin", "cos")
    },
    "tanh": (
        "a",
        "T",
        """
        let square = a * a;
        let tail = square * (0.133333333 - square * 0.0539682540);
        let series = a * (1.0 + square * (tail - 0.333333333));
        return select(tanh(clamp(a, -10.0, 10.0)), series, abs(a) < 0.125 || lw_nan_T(a));""",
    ),
    "sigmoid": ("a", "T", "return 1.0 / (1.0 + lw_exp_T(-a));"),
    "pow": (
        "a b",
        "T",
        f"""
        let is_endless = lw_eq_T(abs(b), {_INF});
        if (lw_eq_T(b, 0.0) || lw_eq_T(select(a, abs(a), is_endless), 1.0)) {{ return 1.0; }}
        let is_whole = is_endless || b == trunc(b);
        let is_complex = a < 0.0 && a > -{_INF} && !is_whole;
        if (lw_nan_T(a) || lw_nan_T(b) || is_complex) {{ return {_NAN}; }}
        let size = exp2(b * lw_log2_T(abs(a)));
        let is_odd = !is_endless && is_whole && b * 0.5 != trunc(b * 0.5);
        return select(size, -size, is_odd && bitcast<i32>(a) < 0);""",
    ),
}
_ON_INTEGERS = {
    "div": ("a b", "T", "return select(a / b, T(0), b == 0);"),
    "mod": ("a b", "T", "let r = a % b;\nreturn select(r, r + b, r != 0 && (r < 0) != (b < 0));"),
    "shl": ("a b", "T", "return select(T(0), a << u32(b), b >= 0 && b < BITS);"),
    "shr": (
        "a b",
        "T",
        "return select((a >> u32(BITS - 1)) >> 1u, a >> u32(b), b >= 0 && b < BITS);",
    ),
    "relu": ("a", "T", "return max(a, T(0));"),
    "select": ("a b c d", "T", "return select(d, c, a < b);"),
}
_OTHERS = {
    "lw_float": ("bits: u32", "f32", "return bitcast<f32>(bits);"),
    "lw_to_f16": ("a: f32", "f16", "return f16(a);"),
    "lw_to_bf16": (
        "a: f32",
        "f32",
        """
        let bits = bitcast<u32>(a);
        let rounded = bits + 0x7fffu + ((bits >> 16u) & 1u);
        return bitcast<f32>(select(rounded, bits | 0x400000u, lw_nan_f32(a)) & 0xffff0000u);""",
    ),
    "lw_floor_div": ("a: i32, n: i32", "i32", "return a / n - i32(a % n < 0);"),
    "lw_floor_mod": ("a: i32, n: i32", "i32", "return a % n + select(0, n, a % n < 0);"),
}


def _function(name: str, params: str, result: str, body: str) -> str:
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"fn {name}({params}) -> {result} {{\n{lines}\n}}"


def _saturation(source: str, target: str) -> tuple[str, str, str]:
    bits, is_signed = int(target[1:]), target[0] == "i"
    end = 2 ** (bits - is_signed)
    most = f"{end - 1}{'l' * (bits == 64)}{target[0]}"
    body = f"""
        if (lw_nan_{source}(a)) {{ return {target}(0); }}
        return select({target}(max(a, {-end * is_signed}.0)), {most}, a >= {end}.0);"""
    return f"a: {source}", target, body


@functools.cache
def _definitions() -> dict[str, str]:
    found = {name: _function(name, *parts) for name, parts in _OTHERS.items()}
    for kinds, table in (
        (_FLOATS + _INTEGERS, _ON_ANY),
        (_FLOATS, _ON_FLOATS),
        (("f32",), _ON_F32),
        (_INTEGERS, _ON_INTEGERS),
    ):
        for kind in kinds:
            for name, (params, result, body) in table.items():
                typed = ", ".join(f"{param}: T" for param in params.split())
                text = _function(f"lw_{name}_T", typed, result, body).replace("BITS", kind[1:])
                found[f"lw_{name}_{kind}"] = re.sub(r"(?<![A-Z])T\b", kind, text)
    for source in _FLOATS:
        for target in _INTEGERS:
            name = f"lw_{target}_of_{source}"
            found[name] = _function(name, *_saturation(source, target))
    return found


def helpers_for(text: str) -> list[str]:
    """Those that `text` needs, directly or not."""
    definitions, needed, pending = _definitions(), set[str](), [text]
    for part in pending:
        new = (set(re.findall(r"\blw_\w+", part)) & definitions.keys()) - needed
        needed |= new
        pending += (definitions[name] for name in new)
    return [definition for name, definition in definitions.items() if name in needed]
