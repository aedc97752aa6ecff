"""The small C definitions that emitted code calls. A file gets those that it mentions."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ..ir.nodes import ScalarType
from .code import INDENT, identifiers
from .dialect import Dialect

_MACROS = {
    "lw_int128": "__extension__ typedef __int128 lw_int128;",
    "LW_BITCAST": "#define LW_BITCAST(From, To, x) (((union { From from; To to; }){x}).to)",
    "LW_AT": (
        "/* p[offset], where the origin of a window may lie outside its buffer. */\n"
        "#define LW_AT(T, p, offset) (*(T *)((uintptr_t)(p) + (uintptr_t)(offset) * sizeof(T)))"
    ),
}

# Each is a signature, then its statements. The dialect adds `static inline`.
_Function = tuple[str, ...]


def _general() -> Iterator[_Function]:
    yield (
        "size_t lw_times(size_t size, int64_t count)",
        "/* Saturates, so that a size that overflows fails to allocate. */",
        "return size && (uint64_t)count > SIZE_MAX / size ? SIZE_MAX : size * (size_t)count;",
    )
    yield (
        "void *lw_alloc(size_t align, size_t size)",
        "if (size > PTRDIFF_MAX - align) return NULL;",
        "return aligned_alloc(align, size ? (size + align - 1) / align * align : align);",
    )
    yield (
        "void *lw_calloc(size_t align, size_t size)",
        "void *p = lw_alloc(align, size);",
        "return p ? memset(p, 0, size) : NULL;",
    )
    yield (
        "float lw_f32_from_bf16(lw_bf16 x)",
        "return LW_BITCAST(uint32_t, float, (uint32_t)x.bits << 16);",
    )
    yield (
        "lw_bf16 lw_bf16_from_f32(float x)",
        "uint32_t bits = LW_BITCAST(float, uint32_t, x);",
        "/* Keep a NaN a NaN; round the rest to nearest even. */",
        "bits = x != x ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1);",
        "return (lw_bf16){(uint16_t)(bits >> 16)};",
    )
    for suffix, t in (("", "int64_t"), ("128", "lw_int128")):
        yield f"{t} lw_floor_div{suffix}({t} a, {t} b)", "return a / b - (a % b < 0);"
        yield f"{t} lw_floor_mod{suffix}({t} a, {t} b)", "return a % b + (a % b < 0 ? b : 0);"
        yield f"{t} lw_min{suffix}({t} a, {t} b)", "return a < b ? a : b;"
        yield f"{t} lw_max{suffix}({t} a, {t} b)", "return a > b ? a : b;"


def _for_float(kind: ScalarType) -> Iterator[_Function]:
    t, f = kind.ctype(), "f" * (kind is ScalarType.F32)
    yield f"{t} lw_min_{kind}({t} a, {t} b)", "return a < b || a != a ? a : b;"
    yield f"{t} lw_max_{kind}({t} a, {t} b)", "return a > b || a != a ? a : b;"
    yield (
        f"{t} lw_mod_{kind}({t} a, {t} b)",
        f"{t} r = fmod{f}(a, b);",
        f"return r == 0 ? copysign{f}(0.0{f}, b) : (r < 0) != (b < 0) ? r + b : r;",
    )
    for target in filter(ScalarType.is_integer, ScalarType):
        macro = target.ctype().removesuffix("_t").upper()
        least = f"{macro}_MIN" if target.is_signed() else "0"
        lo, hi = target.limits()
        yield (
            f"{target.ctype()} lw_{target}_from_{kind}({t} x)",
            "if (x != x) return 0;",
            f"if (x <= {lo}.0{f}) return {least};",
            f"if (x >= {hi + 1}.0{f}) return {macro}_MAX;",
            f"return ({target.ctype()})x;",
        )


def _for_integer(kind: ScalarType) -> Iterator[_Function]:
    t, bits = kind.ctype(), kind.bits
    unsigned = f"uint{max(bits, 32)}_t"
    negated = f"({t})(0 - ({unsigned})a)"

    def function(name: str, *body: str) -> _Function:
        return f"{t} lw_{name}_{kind}({t} a, {t} b)", *body

    yield function("min", "return a < b ? a : b;")
    yield function("max", "return a > b ? a : b;")
    yield function("shl", f"return (uint64_t)b < {bits} ? ({t})(({unsigned})a << b) : 0;")
    if not kind.is_signed():
        yield function("shr", f"return b < {bits} ? a >> b : 0;")
        yield function("div", "return b ? a / b : 0;")
        yield function("mod", "return b ? a % b : 0;")
        return
    yield function("shr", f"return a >> ((uint64_t)b < {bits} ? b : {bits - 1});")
    yield function("div", f"return b == 0 ? 0 : b == -1 ? {negated} : a / b;")
    yield function(
        "mod",
        f"{t} r = b == 0 || b == -1 ? 0 : a % b;",
        "return r != 0 && (r < 0) != (b < 0) ? r + b : r;",
    )
    yield f"{t} lw_abs_{kind}({t} a)", f"return a < 0 ? {negated} : a;"


@functools.cache
def _definitions(qualifiers: str) -> dict[str, str]:
    """Every helper by name, each after those that it uses."""
    functions = [*_general(), *_for_float(ScalarType.F32), *_for_float(ScalarType.F64)]
    for kind in filter(ScalarType.is_integer, ScalarType):
        functions += _for_integer(kind)
    found = dict(_MACROS)
    for signature, *body in functions:
        name = signature.partition("(")[0].split()[-1].lstrip("*")
        lines = [f"{qualifiers} {signature} {{", *(INDENT + line for line in body), "}"]
        found[name] = "\n".join(lines)
    return found


def helpers_for(mentioned: set[str], dialect: Dialect) -> list[str]:
    """The definitions of the helpers among the names `mentioned`, and of what they use."""
    ours = _definitions(dialect.helper_qualifiers)
    # What a dialect adds comes first, for its versions of our helpers to use.
    added = {name: text for name, text in dialect.helpers.items() if name not in ours}
    wanted, chosen = set(mentioned), []
    for name, text in reversed({**added, **ours, **dialect.helpers}.items()):
        if name in wanted:
            wanted |= identifiers(text)
            chosen.append(text)
    return chosen[::-1]
