"""C for each operation on data, with the language's meaning and no undefined behaviour."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.spelling import BINARY
from . import code
from .code import Code

F32, F64, BOOL = ScalarType.F32, ScalarType.F64, ScalarType.Bool
HALVES = (ScalarType.F16, ScalarType.BF16)
_WRAPPING = (BinaryOp.Add, BinaryOp.Sub, BinaryOp.Mul)
_BIT_BY_BIT = (BinaryOp.BitAnd, BinaryOp.BitOr, BinaryOp.BitXor)
_ON_BOOLS = {
    BinaryOp.And: "&&",
    BinaryOp.BitAnd: "&&",
    BinaryOp.Or: "||",
    BinaryOp.BitOr: "||",
    BinaryOp.BitXor: "!=",
}


class Value(NamedTuple):
    code: Code
    type: ScalarType
    # The same value in the type that it is computed in, where that is shorter than a conversion:
    # float for a 16-bit float, and an unsigned type, up to wrapping, for an integer.
    working: Code | None = None
    literal: int | float | None = None


def _unsigned_type(kind: ScalarType) -> str:
    """Narrower types would be promoted to `int`, which must not overflow."""
    return f"uint{max(kind.bits, 32)}_t"


def working(v: Value) -> Code:
    """`v` in the type that arithmetic on it is done in."""
    if v.working:
        return v.working
    if v.type is ScalarType.BF16:
        return code.call("lw_f32_from_bf16", v.code)
    if v.type is ScalarType.F16:
        return code.cast("float", v.code)
    if v.type.is_integer() and v.type.ctype() != _unsigned_type(v.type):
        return code.cast(_unsigned_type(v.type), v.code)
    return v.code


def from_working(text: Code, kind: ScalarType) -> Value:
    if kind is ScalarType.BF16:
        return Value(code.call("lw_bf16_from_f32", text), kind)
    if kind is ScalarType.F16:
        return Value(code.cast(kind.ctype(), text), kind)
    if kind.is_integer() and kind.ctype() != _unsigned_type(kind):
        return Value(code.cast(kind.ctype(), text), kind, working=text)
    return Value(text, kind)


def comparable(v: Value) -> Code:
    """`v` in a type that C can compare."""
    return working(v) if v.type in HALVES else v.code


def _rounded(value: float, kind: ScalarType) -> float:
    try:
        if kind is not F64:
            (value,) = struct.unpack("<f", struct.pack("<f", value))
        if kind is ScalarType.F16:
            (value,) = struct.unpack("<e", struct.pack("<e", value))
        elif kind is ScalarType.BF16 and value == value:
            (bits,) = struct.unpack("<I", struct.pack("<f", value))
            bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
            (value,) = struct.unpack("<f", struct.pack("<I", bits))
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _float_literal(value: float, kind: ScalarType) -> Code:
    if not math.isfinite(value):
        text = Code("INFINITY" if math.isinf(value) else "NAN")
        text = code.cast("double", text) if kind is F64 else text
        return code.unary("-", text) if value < 0 else text
    if kind is F64:
        return code.number(repr(value))
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return code.number(f"{next(x for x in candidates if _rounded(x, F32) == value)!r}f")


def literal(value: int | float, kind: ScalarType) -> Value:
    if kind is BOOL:
        return Value(Code("true" if value else "false"), kind)
    if kind.is_float():
        text = _float_literal(_rounded(value, kind), kind)
        return from_working(text, kind)._replace(working=text)
    lo, hi = kind.limits()
    value = (int(value) - lo) % (hi - lo + 1) + lo
    suffix = "ull" if kind.bits == 64 else "u"
    if not kind.is_signed() and kind.bits >= 32:
        text = Code(f"{value}{suffix}")
    elif value == lo and kind.bits >= 32:
        text = Code(f"INT{kind.bits}_MIN")
    else:
        text = code.number(str(value))
    return Value(text, kind, Code(f"{value}{suffix}") if value >= 0 else None, value)


def _arithmetic_type(kind: ScalarType) -> ScalarType:
    return F32 if kind in HALVES or kind is ScalarType.R else kind


def _helper(name: str, *args: Value) -> Value:
    kind = args[0].type
    text = code.call(f"lw_{name}_{_arithmetic_type(kind)}", *map(comparable, args))
    return from_working(text, kind) if kind in HALVES else Value(text, kind)


def unary(op: UnaryOp, v: Value) -> Value:
    if v.type is BOOL:
        return Value(code.unary("!", v.code), BOOL)
    return from_working(code.unary("-" if op is UnaryOp.Neg else "~", working(v)), v.type)


def binary(op: BinaryOp, a: Value, b: Value) -> Value:
    """Any operator but a comparison."""
    kind, symbol = a.type, BINARY[op]
    if kind is BOOL:
        return Value(code.binary(_ON_BOOLS[op], a.code, b.code), BOOL)
    if op in _WRAPPING or (op is BinaryOp.Div and kind.is_float()):
        return from_working(code.binary(symbol, working(a), working(b)), kind)
    if op in _BIT_BY_BIT:
        # Compilers take a decimal `2 ^ 8` for a mistaken power.
        is_power = op is BinaryOp.BitXor and a.literal is not None
        lhs = code.cast(kind.ctype(), a.code) if is_power else a.code
        return Value(code.binary(symbol, lhs, b.code), kind)
    if b.literal is not None and a.literal is None:
        is_short_shift = 0 <= b.literal < kind.bits
        if op is BinaryOp.Shl and is_short_shift:
            return from_working(code.binary("<<", working(a), Code(str(b.literal))), kind)
        if op is BinaryOp.Shr and is_short_shift and b.literal < 32:
            return Value(code.binary(">>", a.code, Code(str(b.literal))), kind)
        if b.literal > 0 and (op is BinaryOp.Div or (op is BinaryOp.Mod and not kind.is_signed())):
            return Value(code.binary(symbol, a.code, b.code), kind)
    return _helper(op.name.lower(), a, b)


def function(which: Function, args: Sequence[Value]) -> Value:
    """Any function but `select`."""
    first, name = args[0], which.name.lower()
    kind = first.type
    if which in (Function.Min, Function.Max):
        return _helper(name, *args)
    if which is Function.Reciprocal:
        return binary(BinaryOp.Div, literal(1, kind), first)
    if kind.is_float():
        name = ("fabs" if which is Function.Abs else name) + "f" * (kind is not F64)
        return from_working(code.call(name, *map(working, args)), kind)
    if which is Function.Abs:
        return _helper(name, first) if kind.is_signed() else first
    assert which is Function.Fma, "the other functions are defined on floats only"
    return binary(BinaryOp.Add, binary(BinaryOp.Mul, first, args[1]), args[2])


def select(cond: Code, a: Value, b: Value) -> Value:
    return Value(code.conditional(cond, a.code, b.code), a.type)


def convert(v: Value, kind: ScalarType) -> Value:
    if v.type is kind:
        return v
    source = comparable(v)
    if kind is BOOL:
        return Value(code.binary("!=", source, Code("0")), BOOL)
    if kind.is_integer() and v.type.is_float():
        return Value(code.call(f"lw_{kind}_from_{_arithmetic_type(v.type)}", source), kind)
    if _arithmetic_type(v.type) is not _arithmetic_type(kind):
        source = code.cast(_arithmetic_type(kind).ctype(), source)
    return from_working(source, kind) if kind in HALVES else Value(source, kind)


def bitcast(v: Value, kind: ScalarType) -> Value:
    if v.type is kind or (v.type.is_integer() and kind.is_integer()):
        return convert(v, kind)
    return Value(code.call("LW_BITCAST", v.type.ctype(), kind.ctype(), v.code), kind)


def has_compound_assignment(op: BinaryOp | Function, kind: ScalarType) -> bool:
    """Does C's `x op= e` mean what ours does?"""
    if kind in HALVES or kind is BOOL or isinstance(op, Function):
        return False
    may_overflow = (kind.is_signed() and kind.bits >= 32) or (
        op is BinaryOp.Mul and kind is ScalarType.UI16
    )
    return kind.is_float() or op in _BIT_BY_BIT or not may_overflow
