"""Move data expressions without changing the precision that they are computed in."""

from __future__ import annotations

import math
from dataclasses import replace

from ..analysis.precision import concrete, converted_type
from ..ir import nodes as ir
from ..ir.limits import MAX_LITERAL
from ..ir.nodes import ScalarType
from ..ir.operators import adopts_type, value_operands
from ..ir.traverse import operands, with_operands


def pinned(e: ir.Expr, type: ScalarType) -> ir.Expr:
    """`e` with its literals cast to `type`, if it would take its precision from its place."""
    if not adopts_type(e):
        return e
    if isinstance(e, ir.Const):
        is_index = isinstance(e.value, int) and abs(e.value) <= MAX_LITERAL
        return ir.Cast(replace(e, type=ScalarType.Int) if is_index else e, type, e.span)
    values = value_operands(e)
    parts = [*operands(e)[: -len(values)], *(pinned(part, type) for part in values)]
    return replace(with_operands(e, parts), type=type)


def converted(e: ir.Expr, type: ScalarType) -> ir.Expr:
    """The value that storing `e` in a buffer of this type leaves there."""
    source = converted_type(e, type)
    return e if source is concrete(type) else ir.Cast(pinned(e, source), type, e.span)


def identity(op: ir.ReduceOp, type: ScalarType) -> ir.Const:
    """The value that a reduction in this type leaves unchanged."""
    least, most = (-math.inf, math.inf) if type.is_float() else type.limits()
    ones = -1 if type.is_signed() else most
    values = {
        ir.ReduceOp.Mul: 1.0,
        ir.ReduceOp.Max: least,
        ir.ReduceOp.Min: most,
        ir.ReduceOp.BitAnd: ones,
    }
    value = values.get(op, 0.0)
    return ir.Const(bool(value), type) if type.is_bool() else ir.Const(value, ScalarType.R)


def combined(op: ir.BinaryOp | ir.Function, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    type = b.type if a.type is ScalarType.R else a.type
    if isinstance(op, ir.Function):
        return ir.Intrinsic(op, (a, b), type, a.span)
    return ir.Binary(op, a, b, type, a.span)
