"""Find the reduction that an assignment spells out, wherever its target stands on the right."""

from __future__ import annotations

from ..ir import make
from ..ir import nodes as ir
from ..ir.nodes import BinaryOp, Function, ReduceOp
from ..ir.operators import operation
from ..ir.spelling import REDUCERS, REDUCTIONS
from ..ir.traverse import operands, same_exprs
from .conversions import combined, identity, pinned

Update = tuple[ReduceOp, ir.Expr]

# The reduction that keeps a comparison's left operand when it holds, and that for the right.
_KEEPS = {
    **dict.fromkeys((BinaryOp.Gt, BinaryOp.Ge), (ReduceOp.Max, ReduceOp.Min)),
    **dict.fromkeys((BinaryOp.Lt, BinaryOp.Le), (ReduceOp.Min, ReduceOp.Max)),
}


def leading_update(e: ir.Expr, target: ir.Read) -> Update | None:
    """The operator and the right operand of `e`, if its left operand is `target`."""
    op, parts = operation(e), operands(e)
    if isinstance(op, BinaryOp | Function) and op in REDUCTIONS and same_exprs(parts[:1], [target]):
        return REDUCTIONS[op], parts[1]
    return None


def regrouped_update(e: ir.Expr, target: ir.Read) -> Update | None:
    """How `e` combines `target` with the rest of itself, if it does so by one operator."""
    if operation(e) is Function.Select:
        return _extremum(e, target) if e.type.is_numeric() else None
    if not (terms := _terms(e)):
        return None
    op, first, second = terms
    for holder, other in ((first, second), (second, first)):
        if same_exprs([holder], [target]):
            return op, other
        if (inner := regrouped_update(holder, target)) and inner[0] is op:
            return op, combined(REDUCERS[op], pinned(inner[1], e.type), pinned(other, e.type))
    return None


def _terms(e: ir.Expr) -> tuple[ReduceOp, ir.Expr, ir.Expr] | None:
    op, parts = operation(e), operands(e)
    if op is BinaryOp.Sub:
        taken = pinned(parts[1], e.type)
        return ReduceOp.Add, parts[0], ir.Unary(ir.UnaryOp.Neg, taken, taken.type, taken.span)
    if op is Function.Fma:
        factors = (pinned(factor, e.type) for factor in parts[:2])
        return ReduceOp.Add, parts[2], combined(BinaryOp.Mul, *factors)
    if isinstance(op, BinaryOp | Function) and op in REDUCTIONS:
        return REDUCTIONS[op], parts[0], parts[1]
    return None


def _extremum(e: ir.Expr, target: ir.Read) -> Update | None:
    """`select(x > a, x, a)` is a maximum, but for a NaN in `x`, which it passes over."""
    test, taken, kept = operands(e)
    if not (isinstance(test, ir.Binary) and test.op in _KEEPS and same_exprs([kept], [target])):
        return None
    for op, sides in zip(_KEEPS[test.op], ([taken, kept], [kept, taken]), strict=True):
        if same_exprs(operands(test), sides):
            if e.type.is_integer():
                return op, taken
            value = pinned(taken, e.type)
            choice = make.eq(value, value), value, identity(op, e.type)
            return op, ir.Intrinsic(Function.Select, choice, e.type, e.span)
    return None
