"""Identities on data that hold for every value, infinities, NaNs and both zeros included."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..analysis.precision import fits, operand_types
from ..ir import nodes as ir
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import adopts_type, operation, value_operands
from ..ir.traverse import operands, same_exprs, with_operands
from .conversions import pinned
from .simplifier import rounded

_Table = dict[object, Callable[..., Any]]
_ON_NUMBERS: _Table = {
    BinaryOp.Add: operator.add,
    BinaryOp.Sub: operator.sub,
    BinaryOp.Mul: operator.mul,
    UnaryOp.Neg: operator.neg,
    Function.Abs: abs,
    Function.Min: lambda a, b: a if a < b else b,
    Function.Max: lambda a, b: a if a > b else b,
}
_ON_INTEGERS: _Table = {
    **_ON_NUMBERS,
    BinaryOp.BitAnd: operator.and_,
    BinaryOp.BitOr: operator.or_,
    BinaryOp.BitXor: operator.xor,
    UnaryOp.Invert: operator.invert,
}
_ON_FLOATS: _Table = {
    **_ON_NUMBERS,
    BinaryOp.Div: operator.truediv,
    Function.Reciprocal: lambda x: 1 / x,
    Function.Exp2: lambda x: 2.0**x,
    **{f: getattr(math, f.name.lower()) for f in (Function.Sqrt, Function.Pow, Function.Exp)},
    **{f: getattr(math, f.name.lower()) for f in (Function.Log, Function.Log2, Function.Tanh)},
    **{f: getattr(math, f.name.lower()) for f in (Function.Sin, Function.Cos)},
    Function.Floor: lambda x: math.copysign(math.floor(x), x),
    Function.Ceil: lambda x: math.copysign(math.ceil(x), x),
    Function.Trunc: lambda x: math.copysign(math.trunc(x), x),
}
_NEGATED = {BinaryOp.Add: BinaryOp.Sub, BinaryOp.Sub: BinaryOp.Add}


def simplified(e: ir.Expr, type: ScalarType, is_stored_as: ScalarType) -> ir.Expr:
    """`e`, which is computed in `type`, as the right side of a write to `is_stored_as`."""
    new = _simplified(e, type)
    return _bare(new, type) if type is is_stored_as else new


def _simplified(e: ir.Expr, type: ScalarType) -> ir.Expr:
    """A constant comes back as a cast, so that it cannot lose its precision to its place."""
    if isinstance(e, ir.Read | ir.Const) or e.type.is_indexable():
        return e
    types = operand_types(e, type)
    new = with_operands(e, list(map(_simplified, operands(e), types)))
    if type in (ScalarType.F32, ScalarType.F64) or type.is_integer():
        # `R` may yet be given another precision.
        if e.type is type or adopts_type(e):
            value = _value(new, type, types)
            shorter = (
                _identity(new, type) if value is None else ir.Const(value, ScalarType.R, e.span)
            )
            if shorter is not new:
                shorter = pinned(shorter, type)
                # What was on literals alone may now have a cast among its operands.
                return replace(shorter, type=type) if adopts_type(e) else shorter
    if adopts_type(e):
        return e
    anchored = any(
        _constant(x, types[-1]) is None and not adopts_type(x) for x in value_operands(new)
    )
    if anchored and isinstance(new, ir.Binary | ir.Intrinsic):
        return with_operands(new, [_bare(part, types[-1]) for part in operands(new)])
    return new


def _bare(e: ir.Expr, type: ScalarType) -> ir.Expr:
    value = _constant(e, type) if isinstance(e, ir.Cast) else None
    return e if value is None else ir.Const(value, ScalarType.R, e.span)


def _constant(e: ir.Expr, type: ScalarType) -> int | float | None:
    """The value of a finite literal, or of a cast of one, in `type`."""
    if isinstance(e, ir.Cast) and e.type is type:
        e = e.arg
    if not (isinstance(e, ir.Const) and type.is_numeric() and not e.type.is_bool()):
        return None
    if type.is_integer():
        return int(e.value) if fits(e.value, type) else None
    if type not in (ScalarType.F32, ScalarType.F64):
        return None
    is_exact = abs(e.value) < (2**53 if isinstance(e.value, int) else 3e38)
    return rounded(e.value, type) if is_exact else None


def _value(e: ir.Expr, type: ScalarType, types: list[ScalarType]) -> int | float | None:
    function = (_ON_FLOATS if type.is_float() else _ON_INTEGERS).get(operation(e))
    args = list(map(_constant, operands(e), types))
    if function is None or None in args:
        return None
    try:
        value: int | float = function(*args)
        if type.is_integer():
            least = type.limits()[0]
            return int((value - least) % 2**type.bits + least)
        value = rounded(value, type)
    except (ArithmeticError, ValueError):
        return None
    # The shortest decimal that gives this float reads best.
    shortest = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next((x for x in shortest if abs(x) < 3e38 and rounded(x, type) == value), None)


def _identity(e: ir.Expr, type: ScalarType) -> ir.Expr:
    if isinstance(e, ir.Cast):
        return e.arg if e.arg.type is type else e
    op, parts = operation(e), value_operands(e)
    if op is None:
        return e
    x, y = parts[0], parts[-1]
    a, b = _constant(x, type), _constant(y, type)
    is_twice = len(parts) == 2 and same_exprs([x], [y])
    match op:
        case UnaryOp.Neg | UnaryOp.Invert if operation(x) is op:
            return operands(x)[0]
        case Function.Abs if operation(x) is Function.Abs:
            return x
        case Function.Abs if operation(x) is UnaryOp.Neg and type.is_float():
            return with_operands(e, operands(x))
        case Function.Min | Function.Max | Function.Select | BinaryOp.BitAnd | BinaryOp.BitOr if (
            is_twice
        ):
            return x
        case BinaryOp.Add | BinaryOp.Sub if (
            isinstance(e, ir.Binary) and operation(y) is UnaryOp.Neg
        ):
            return replace(e, op=_NEGATED[op], rhs=operands(y)[0])
        case BinaryOp.Mul if operation(x) is operation(y) is UnaryOp.Neg:
            return with_operands(e, [*operands(x), *operands(y)])
        case BinaryOp.Mul if 1 in (a, b) or -1 in (a, b):
            other, sign = (x, b) if b in (1, -1) else (y, a)
            return other if sign == 1 else ir.Unary(UnaryOp.Neg, pinned(other, type), type, e.span)
        case BinaryOp.Div | Function.Pow if b == 1:
            return x
        case Function.Pow if b == 2 and isinstance(x, ir.Read):
            return ir.Binary(BinaryOp.Mul, x, x, type, e.span)
        case BinaryOp.Div if type.is_float() and b and a is None and _is_power_of_two(b):
            factor = ir.Const(1 / b, ScalarType.R, y.span)
            return ir.Binary(BinaryOp.Mul, pinned(x, type), factor, type, e.span)
    return _on_integers(e, op, x, y, a, b, is_twice) if type.is_integer() else e


def _is_power_of_two(x: float) -> bool:
    mantissa, exponent = math.frexp(x)
    return abs(mantissa) == 0.5 and abs(exponent) < 100


def _on_integers(
    e: ir.Expr, op: object, x: ir.Expr, y: ir.Expr, a: float | None, b: float | None, is_twice: bool
) -> ir.Expr:
    """None of these holds of floats, where `x` may be infinite."""
    zero = ir.Const(0, ScalarType.R, e.span)
    if op in (BinaryOp.Mul, BinaryOp.BitAnd) and 0 in (a, b):
        return zero
    if op in (BinaryOp.Sub, BinaryOp.BitXor) and is_twice:
        return zero
    if op in (BinaryOp.Add, BinaryOp.BitOr, BinaryOp.BitXor) and 0 in (a, b):
        return x if b == 0 else y
    return x if op in (BinaryOp.Sub, BinaryOp.Shl, BinaryOp.Shr) and b == 0 else e
