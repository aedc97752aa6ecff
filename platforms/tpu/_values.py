"""Expressions in Python and `jax.numpy`, with the language's arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopwright import DeviceError, externs, ir
from loopwright.ir import BinaryOp, Function, ScalarType, UnaryOp
from loopwright.targets import Affine, Atom

from .._source import is_index, sum_text

DTYPES = {
    ScalarType.F32: "jnp.float32",
    ScalarType.BF16: "jnp.bfloat16",
    ScalarType.I8: "jnp.int8",
    ScalarType.I16: "jnp.int16",
    ScalarType.I32: "jnp.int32",
    ScalarType.UI8: "jnp.uint8",
    ScalarType.UI16: "jnp.uint16",
    ScalarType.UI32: "jnp.uint32",
}

# Python's precedence.
_OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_XOR, _BIT_AND, _SUM, _PRODUCT, _SIGN, _ATOM = range(11)
_OPERATORS = {
    BinaryOp.Add: ("+", _SUM),
    BinaryOp.Sub: ("-", _SUM),
    BinaryOp.Mul: ("*", _PRODUCT),
    BinaryOp.Div: ("/", _PRODUCT),
    BinaryOp.BitAnd: ("&", _BIT_AND),
    BinaryOp.BitOr: ("|", _BIT_OR),
    BinaryOp.BitXor: ("^", _BIT_XOR),
    BinaryOp.And: ("&", _BIT_AND),
    BinaryOp.Or: ("|", _BIT_OR),
    BinaryOp.Lt: ("<", _COMPARE),
    BinaryOp.Le: ("<=", _COMPARE),
    BinaryOp.Eq: ("==", _COMPARE),
    BinaryOp.Ne: ("!=", _COMPARE),
    BinaryOp.Gt: (">", _COMPARE),
    BinaryOp.Ge: (">=", _COMPARE),
}
_FUNCTIONS: dict[object, str] = {
    **{f: f"jnp.{f.name.lower()}" for f in Function},
    Function.Min: "jnp.minimum",
    Function.Max: "jnp.maximum",
    Function.Pow: "jnp.power",
    Function.Trunc: "lw_trunc",
    BinaryOp.Mod: "jnp.mod",
    externs.expf: "jnp.exp",
    externs.sigmoid: "lax.logistic",
    externs.fmaxf: "lw_fmax",
    externs.relu: "lw_relu",
    externs.select: "lw_select",
}
_ON_INTEGERS = {
    BinaryOp.Div: "lw_divide",
    BinaryOp.Mod: "lw_modulo",
    BinaryOp.Shl: "lw_shift_left",
    BinaryOp.Shr: "lw_shift_right",
}

# Each is defined in a file that mentions it.
HELPERS = {
    "lw_trunc": "(x):\n    return jnp.where(x < 0, jnp.ceil(x), jnp.floor(x))",
    "lw_fmax": "(x, y):\n    return jnp.where((x > y) | (y != y), x, y)",
    "lw_relu": "(x):\n    return jnp.where(x > 0, x, 0)",
    "lw_select": "(x, v, y, z):\n    return jnp.where(x < v, y, z)",
    "lw_divide": "(a, b):\n    return jnp.where(b == 0, 0, lax.div(a, jnp.where(b == 0, 1, b)))",
    "lw_modulo": "(a, b):\n    return jnp.mod(a, jnp.where(b == 0, 1, b))",
    "lw_shift_left": "(a, n):\n    return jnp.where((n >= 0) & (n < 32), a << (n & 31), 0)",
    "lw_shift_right": """(a, n):
    return jnp.where((n >= 0) & (n < 32), a >> (n & 31), a >> 16 >> 16)""",
    "lw_saturate": """(x, dtype):
    least, most = jnp.iinfo(dtype).min, jnp.iinfo(dtype).max
    is_over, wide = x >= float(most + 1), jnp.uint32 if dtype is jnp.uint32 else jnp.int32
    inside = jnp.where(is_over | (x != x), 0.0, jnp.maximum(x, float(least)))
    return dtype(jnp.where(is_over, wide(most), wide(inside)))""",
}


class Value(NamedTuple):
    text: str
    level: int = _ATOM
    is_static: bool = False  # a Python number, which has no dtype

    def at(self, level: int = _ATOM) -> str:
        return self.text if self.level >= level else f"({self.text})"


def call(function: str, *args: Value | str) -> Value:
    return Value(f"{function}({', '.join(a if isinstance(a, str) else a.text for a in args)})")


def operator(op: BinaryOp, a: Value, b: Value) -> Value:
    (symbol, level), is_static = _OPERATORS[op], a.is_static and b.is_static
    if is_static and op in (BinaryOp.And, BinaryOp.Or):
        symbol, level = ("and", _AND) if op is BinaryOp.And else ("or", _OR)
    return Value(
        f"{a.at(level + (level == _COMPARE))} {symbol} {b.at(level + 1)}", level, is_static
    )


def negation(cond: Value) -> Value:
    if cond.is_static:
        return Value(f"not {cond.at(_NOT)}", _NOT, True)
    return call("jnp.logical_not", cond)


def dtype(kind: ScalarType, at: object = ()) -> str:
    if kind not in DTYPES:
        raise DeviceError(
            f"a TPU has no {kind}",
            at=at,
            hint=f"its types are {', '.join(map(str, DTYPES))}: use `set_precision`",
        )
    return DTYPES[kind]


def widened(kind: ScalarType) -> ScalarType:
    """The type of 32 bits that arithmetic on `kind` is done in."""
    if kind.bits == 32 or kind.is_control():
        return kind
    return ScalarType.F32 if kind.is_float() else ScalarType.I32


def convert(value: Value, source: ScalarType, target: ScalarType) -> Value:
    if source is target:
        return value
    if target.is_bool():
        return operator(BinaryOp.Ne, convert(value, source, widened(source)), Value("0"))
    if source.is_float() and not target.is_float():
        return call("lw_saturate", call("jnp.float32", value), dtype(target))
    if source.is_control():
        is_typed = is_index(source) and not value.is_static
        value, source = value if is_typed else call("jnp.int32", value), ScalarType.I32
    elif value.is_static:
        value = call(dtype(source), value)
    if widened(source) not in (source, target) and target.bits < 32:
        value = call(dtype(widened(source)), value)
    return value if source is target else call(dtype(target), value)


def literal(value: float, kind: ScalarType) -> Value:
    if kind.is_bool():
        return Value(str(bool(value)), is_static=True)
    text = repr(value) if math.isfinite(value) else repr(value).replace("inf", "jnp.inf")
    number = Value(text.replace("nan", "jnp.nan"), _SIGN if text[0] == "-" else _ATOM, True)
    return number if kind in (ScalarType.F32, ScalarType.I32) else call(dtype(kind), number)


def arithmetic(op: object, kind: ScalarType, args: Sequence[Value]) -> Value:
    """One operation on operands of one type."""
    wide = widened(kind)
    args = [convert(arg, kind, wide) for arg in args]
    is_typed = kind.is_integer() and op in _ON_INTEGERS
    if kind.is_numeric() and (is_typed or all(arg.is_static for arg in args)):
        args = [call(dtype(wide), arg) if arg.is_static else arg for arg in args]
    if is_typed:
        assert isinstance(op, BinaryOp)
        result = call(_ON_INTEGERS[op], *args)
    elif isinstance(op, BinaryOp) and op in _OPERATORS:
        result = operator(op, *args)
        if result.level == _COMPARE:
            return result
    elif isinstance(op, UnaryOp):
        if kind.is_bool():
            return negation(args[0])
        result = Value(("-" if op is UnaryOp.Neg else "~") + args[0].at(), _SIGN)
    elif op is Function.Fma:
        result = operator(BinaryOp.Add, operator(BinaryOp.Mul, *args[:2]), args[2])
    elif op is Function.Reciprocal:
        result = operator(BinaryOp.Div, Value("1.0"), args[0])
    else:
        result = call(_FUNCTIONS[op], *args)
    return convert(result, wide, kind)


class Expressions:
    """Given the value of each variable and of each read."""

    def __init__(
        self, variable: Callable[[ir.Sym], Value], load: Callable[[ir.Read], Value]
    ) -> None:
        self._variable, self._load = variable, load

    def index(self, index: Affine) -> Value:
        atoms = {atom: self._atom(atom) for atom in index.terms}
        if list(index.terms.values()) == [1] and not index.const:
            return next(iter(atoms.values()))
        text = sum_text(index, lambda atom, is_factor: atoms[atom].at(_SIGN if is_factor else _SUM))
        level = _ATOM if text.isdigit() else _SUM
        return Value(text, level, all(value.is_static for value in atoms.values()))

    def _atom(self, atom: Atom) -> Value:
        match e := atom.expr:
            case ir.Var():
                return self._variable(e.name)
            case ir.Binary():
                a, b = self.value(e.lhs), self.value(e.rhs)
                symbol = "//" if e.op is BinaryOp.Div else "%"
                return Value(f"{a.at(_PRODUCT)} {symbol} {b.at()}", _PRODUCT, a.is_static)
            case ir.Intrinsic(Function.Min | Function.Max):
                args = list(map(self.value, e.args))
                if all(arg.is_static for arg in args):
                    return call(e.function.name.lower(), *args)._replace(is_static=True)
                return call(_FUNCTIONS[e.function], *args)
            case ir.Cast() if is_index(e.arg.type):
                return self.value(e.arg)
            case ir.Cast():
                data = self.value(e.arg)
                if e.arg.type is ScalarType.UI32:  # It saturates.
                    data = call("jnp.where", f"{data.at()} >> 31 == 0", data, str(2**31 - 1))
                return convert(data, e.arg.type, ScalarType.I32)
        raise DeviceError("a TPU has neither strides nor config state", at=e)

    def is_natural(self, index: Affine) -> Value:
        """`index >= 0`, with no negative term on either side."""
        more = Affine({a: n for a, n in index.terms.items() if n > 0}, max(index.const + 1, 0))
        return operator(BinaryOp.Lt, self.index(more - index - 1), self.index(more))

    def value(self, e: ir.Expr) -> Value:
        if is_index(e.type):
            return self.index(Affine.of(e))
        if not e.type.is_bool():
            dtype(e.type, e)
        match e:
            case ir.Var():
                return self._variable(e.name)
            case ir.Const():
                return literal(e.value, e.type)
            case ir.Read():
                return self._load(e)
            case ir.Cast():
                return convert(self.value(e.arg), e.arg.type, e.type)
            case ir.Bitcast():
                typed = call(dtype(e.arg.type), self.value(e.arg))
                return call("lax.bitcast_convert_type", typed, dtype(e.type))
            case ir.Intrinsic(Function.Select):
                return call("jnp.where", *map(self.value, e.args))
            case ir.ExternCall() if e.extern not in _FUNCTIONS:
                raise DeviceError(
                    f"the extern `{e.extern.name()}` is C, which Pallas cannot call",
                    at=e,
                    hint="write it with the language's own functions",
                )
            case ir.Unary(op) | ir.Binary(op) | ir.Intrinsic(op) | ir.ExternCall(op):
                parts = ir.operands(e)
                return arithmetic(op, parts[0].type, list(map(self.value, parts)))
        raise DeviceError("a TPU has no config state", at=e)
