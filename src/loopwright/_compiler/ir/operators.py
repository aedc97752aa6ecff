"""Which data types each operation is defined on, and the values of constant expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable
from typing import Any

from . import nodes as ir
from .errors import TypeCheckError
from .nodes import BinaryOp, Function, ScalarType, UnaryOp
from .spelling import BINARY, BITWISE, COMPARISONS, CONNECTIVES, UNARY
from .traverse import operands

Operation = BinaryOp | UnaryOp | Function

# These evaluate their later operands only as their first one says.
LAZY = (Function.Select, BinaryOp.And, BinaryOp.Or)

_ON_ANY_NUMBER = (Function.Min, Function.Max, Function.Abs, Function.Fma)

ON_INTEGERS: dict[Operation, Callable[..., Any]] = {
    UnaryOp.Neg: operator.neg,
    UnaryOp.Not: operator.not_,
    BinaryOp.Add: operator.add,
    BinaryOp.Sub: operator.sub,
    BinaryOp.Mul: operator.mul,
    BinaryOp.Div: operator.floordiv,
    BinaryOp.Mod: operator.mod,
    BinaryOp.Lt: operator.lt,
    BinaryOp.Le: operator.le,
    BinaryOp.Eq: operator.eq,
    BinaryOp.Ne: operator.ne,
    BinaryOp.Gt: operator.gt,
    BinaryOp.Ge: operator.ge,
    BinaryOp.And: operator.and_,
    BinaryOp.Or: operator.or_,
    Function.Min: min,
    Function.Max: max,
}


def operation(e: ir.Expr) -> Operation | None:
    if isinstance(e, ir.Binary) or isinstance(e, ir.Unary):
        return e.op
    return e.function if isinstance(e, ir.Intrinsic) else None


def leaves_of(exprs: Iterable[ir.Expr], under: Container[Operation | None]) -> list[ir.Expr]:
    """What remains of the expressions, in source order, without these operations at their tops."""
    found = []
    for e in exprs:
        found += leaves_of(operands(e), under) if operation(e) in under else [e]
    return found


def conjuncts(conds: Iterable[ir.Expr]) -> list[ir.Expr]:
    return leaves_of(conds, [BinaryOp.And])


def is_index(type: ScalarType) -> bool:
    """Is it a control integer? Unlike `is_indexable`, this is true of a stride."""
    return type.is_control() and not type.is_bool()


def spelt(op: Operation) -> str:
    if isinstance(op, Function):
        return op.name.lower()
    return BINARY[op] if isinstance(op, BinaryOp) else UNARY[op].strip()


def is_defined(op: Operation, type: ScalarType) -> bool:
    if op in (Function.Select, BinaryOp.Eq, BinaryOp.Ne):
        return True
    if op in (BinaryOp.Shl, BinaryOp.Shr, UnaryOp.Invert):
        return type.is_integer()
    if op in BITWISE:
        return type.is_integer() or type.is_bool()
    if op in CONNECTIVES or op is UnaryOp.Not:
        return type.is_bool()
    if isinstance(op, Function) and op not in _ON_ANY_NUMBER:
        return type.is_float()
    return type.is_numeric() or (op in COMPARISONS and type.is_indexable())


def require_defined(op: Operation, type: ScalarType, at: object) -> None:
    if not is_defined(op, type):
        raise TypeCheckError(
            f"`{spelt(op)}` is not defined on {type}",
            at=at,
            hint="convert the operands first, as in `f32(x)` or `i32(x)`",
        )


def value_operands(e: ir.Expr) -> tuple[ir.Expr, ...]:
    """The operands that share one precision: all but a `select`'s condition."""
    return operands(e)[1:] if operation(e) is Function.Select else operands(e)


def adopts_type(e: ir.Expr) -> bool:
    """Is this data made of literals only, so that it takes its precision from where it stands?"""
    if e.type is not ScalarType.R or isinstance(e, ir.Read | ir.ReadConfig | ir.Cast):
        return False
    return all(map(adopts_type, value_operands(e)))


def constant(e: ir.Expr) -> int | None:
    """The value of a control expression that is made of literals."""
    if isinstance(e, ir.Const):
        return e.value if isinstance(e.value, int) and e.type.is_control() else None
    op = operation(e)
    if op is None or op not in ON_INTEGERS:
        return None
    values = []
    for part in operands(e):
        if (value := constant(part)) is None:
            return None
        values.append(value)
    result: int = ON_INTEGERS[op](*values)
    return result
