"""The language's arithmetic in WGSL.

A type that WGSL lacks is held in one of 32 bits, and brought back into its range after each
operation. A driver may take floats to be finite, so NaN is told by its bits.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from loopwright import DeviceError, externs
from loopwright.ir import BinaryOp, Function, ScalarType, UnaryOp

BOOL, F16, BF16, F32, F64 = (ScalarType[name] for name in ("Bool", "F16", "BF16", "F32", "F64"))
I32, UI32 = ScalarType.I32, ScalarType.UI32

_SYMBOLS = {
    BinaryOp.Add: "+",
    BinaryOp.Sub: "-",
    BinaryOp.Mul: "*",
    BinaryOp.Div: "/",
    BinaryOp.BitAnd: "&",
    BinaryOp.BitOr: "|",
    BinaryOp.BitXor: "^",
    BinaryOp.And: "&&",
    BinaryOp.Or: "||",
}
_COMPARISONS = {
    BinaryOp.Lt: "<",
    BinaryOp.Le: "<=",
    BinaryOp.Eq: "==",
    BinaryOp.Ne: "!=",
    BinaryOp.Gt: ">",
    BinaryOp.Ge: ">=",
}
_BUILT_IN = {
    Function.Abs,
    Function.Fma,
    Function.Floor,
    Function.Ceil,
    Function.Trunc,
    Function.Min,
    Function.Max,
}
_EXTERNS = {
    externs.expf: "exp",
    externs.sigmoid: "sigmoid",
    externs.fmaxf: "fmax",
    externs.relu: "relu",
    externs.select: "select",
}
_F32_ONLY = {"exp", "exp2", "log", "log2", "sin", "cos", "tanh", "pow", "sigmoid"}
_SUFFIXES = {"f32": "f", "f64": "lf", "i32": "i", "u32": "u", "i64": "li", "u64": "lu"}


class Value(NamedTuple):
    """WGSL has few rules of precedence, so an operand that is not an atom is always grouped."""

    text: str
    is_atom: bool = True
    is_constant: bool = False  # WGSL evaluates it early, and refuses an overflow

    def __str__(self) -> str:
        return self.text if self.is_atom else f"({self.text})"


def call(function: str, *args: Value | str) -> Value:
    return Value(f"{function}({', '.join(a if isinstance(a, str) else a.text for a in args)})")


def infix(symbol: str, a: Value, b: Value) -> Value:
    return Value(f"{a} {symbol} {b}", is_atom=False)


def held(kind: ScalarType) -> str:
    """The type of a variable."""
    if kind.is_control():
        return "bool" if kind.is_bool() else "i32"
    if kind.is_float():
        return "f32" if kind is BF16 else str(kind)
    return f"{'i' if kind.is_signed() else 'u'}{max(kind.bits, 32)}"


def stored(kind: ScalarType) -> str:
    """The type of an element of a buffer that the host fills."""
    return "u32" if kind.is_bool() else held(kind)


def _computed(kind: ScalarType) -> str:
    return "f32" if kind is F16 else held(kind)


def _helper(name: str, kind: ScalarType, *args: Value) -> Value:
    return call(f"lw_{name}_{_computed(kind)}", *args)


def _widened(value: Value, kind: ScalarType) -> Value:
    return call("f32", value)._replace(is_constant=value.is_constant) if kind is F16 else value


def _narrowed(value: Value, kind: ScalarType) -> Value:
    """From the type that `kind` is computed in."""
    if kind in (F16, BF16):
        return call(f"lw_to_{kind}", value)
    if kind.is_integer() and kind.bits < 32:
        return call("extractBits", value, "0u", f"{kind.bits}u")
    return value


def _late(value: Value, kind: ScalarType) -> Value:
    return _helper("late", kind, value) if value.is_constant else value


def literal(number: float, kind: ScalarType) -> Value:
    if kind.is_bool():
        return Value(str(bool(number)).lower(), is_constant=True)
    name = _computed(kind)
    if name == "f32" and math.isfinite(number):
        number = _rounded(number)
    if not math.isfinite(number):
        special = call("lw_float", f"{struct.unpack('I', struct.pack('f', number))[0]:#x}u")
        return call("f64", special) if kind is F64 else _narrowed(special, kind)
    if kind.is_integer() and kind.is_signed() and number == -(2 ** (max(kind.bits, 32) - 1)):
        return Value(f"{number + 1}{_SUFFIXES[name]} - 1", False, True)
    text = (f"{number:.9g}" if name == "f32" else repr(number)) + _SUFFIXES[name]
    value = Value(text, text[0] != "-", True)
    return _narrowed(value, kind) if kind.is_float() else value


def index_literal(number: int, kind: ScalarType) -> Value:
    """A constant index, converted to data."""
    if kind.is_integer():
        least, _ = kind.limits()
        return literal((number - least) % 2**kind.bits + least, kind)
    return literal(float(number), kind)


def _rounded(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def convert(value: Value, source: ScalarType, target: ScalarType) -> Value:
    if source is target:
        return value
    if target.is_bool():
        return operation(
            BinaryOp.Ne, source, [value, literal(0, source if source.is_numeric() else I32)]
        )
    value, before, after = _widened(value, source), _computed(source), _computed(target)
    if source.is_bool():
        value, before = call("u32", value), "u32"
    elif before != after and not (value.is_constant and after[0] == "f" and before[0] != "f"):
        value = _late(value, source)
    if source.is_float() and not target.is_float():
        whole = call(f"lw_{after}_of_{before}", value)
        if target.bits >= 32:
            return whole
        return call("clamp", whole, *(literal(limit, target) for limit in target.limits()))
    if (before, after) in (("i32", "u64"), ("u32", "i64")):
        value = call(f"{before[0]}64", value)  # so that the source decides how it is extended
    if before != after:
        value = call(after, value)._replace(is_constant=value.is_constant)
    return _narrowed(value, target)


def as_index(value: Value, kind: ScalarType) -> Value:
    """Data that 32 bits cannot hold saturates."""
    if kind.is_integer() and kind.limits()[1] > I32.limits()[1]:
        least, most = max(kind.limits()[0], I32.limits()[0]), I32.limits()[1]
        value = call("clamp", value, literal(least, kind), literal(most, kind))
    return convert(value, kind, I32)


def reinterpret(value: Value, source: ScalarType, target: ScalarType) -> Value:
    if source is F16:
        value = call("pack2x16float", call("vec2", _widened(value, source), "0.0"))
    elif source is BF16:
        value = infix(">>", call("bitcast<u32>", _late(value, source)), Value("16u"))
    else:
        value = _late(value, source)
    if target is F16:
        return call("f16", Value(f"unpack2x16float({call('bitcast<u32>', value)}).x"))
    if target is BF16:
        return call("bitcast<f32>", infix("<<", call("bitcast<u32>", value), Value("16u")))
    return _narrowed(call(f"bitcast<{held(target)}>", value), target)


def operation(op: object, kind: ScalarType, args: Sequence[Value]) -> Value:
    """One operation on operands of one type."""
    args = [_widened(arg, kind) for arg in args]
    if kind.is_numeric() and all(arg.is_constant for arg in args):
        args[0] = _late(args[0], kind)
    if isinstance(op, BinaryOp) and op in _COMPARISONS:
        if not kind.is_float():
            return infix(_COMPARISONS[op], *args)
        name = "eq" if op is BinaryOp.Ne else op.name.lower()
        return Value(
            f"{'!' * (op is BinaryOp.Ne)}{_helper(name, kind, *args)}", op is not BinaryOp.Ne
        )
    if kind.is_bool():
        if isinstance(op, BinaryOp):
            return infix("!=" if op is BinaryOp.BitXor else _SYMBOLS[op], *args)
        return Value(f"!{args[0]}", is_atom=False)
    return _narrowed(_on_numbers(op, kind, args), kind)


def _on_numbers(op: object, kind: ScalarType, args: Sequence[Value]) -> Value:
    if op is UnaryOp.Invert:
        return Value(f"~{args[0]}", is_atom=False)
    if op is UnaryOp.Neg:
        return (
            Value(f"-{args[0]}", False) if kind.is_signed() else infix("-", literal(0, kind), *args)
        )
    if op is Function.Reciprocal:
        return infix("/", Value("1.0"), args[0])
    if op is Function.Fma and not kind.is_float():
        return infix("+", infix("*", _late(args[0], kind), args[1]), args[2])
    if isinstance(op, BinaryOp) and op in _SYMBOLS and (kind.is_float() or op is not BinaryOp.Div):
        return infix(_SYMBOLS[op], *args)
    if isinstance(op, BinaryOp | Function):
        name = op.name.lower()
        if op in _BUILT_IN and not (kind.is_float() and op in (Function.Min, Function.Max)):
            return call(name, *args)
    elif op in _EXTERNS:
        name = _EXTERNS[op]
    else:
        raise DeviceError(
            "this extern is C, which a shader cannot call",
            hint="write it with the language's own functions",
        )
    if kind is F64 and name in _F32_ONLY:
        raise DeviceError(f"Vulkan has no `{name}` of f64", hint="convert its operand: `f32(...)`")
    return _helper(name, kind, *args)
