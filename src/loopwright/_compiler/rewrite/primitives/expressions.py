"""Rewrite one expression into an equal one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.effects import expr_reads
from ...frontend.typecheck import Checker
from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.nodes import BinaryOp, ScalarType
from ...ir.operators import operation
from ...ir.printer import describe
from ...ir.spelling import REDUCTIONS
from ...ir.traverse import is_buffer, operands, with_exprs, with_operands
from ..conversions import combined
from ..edit import Edit
from ..kinds import AllExpressions, Expression, NewExpr
from ..obligations import require, require_initialised
from ..primitive import primitive
from ..sites import expr_context, owner_of, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure

_REGROUPABLE = (BinaryOp.Add, BinaryOp.Mul)


@primitive
def commute_expr(proc: Procedure, expr_cursors: AllExpressions) -> Edit:
    """Swap the operands of each `+` or `*` on data, or of another operator of reductions."""
    for cursor in expr_cursors:
        if operation(cursor._node) not in REDUCTIONS or not cursor._node.type.is_numeric():
            raise ArgumentValueError(f"`{cursor}` is not a sum or a product of data", at=cursor)
    return Edit.exprs(expr_cursors, lambda e: with_operands(e, operands(e)[::-1]))


@primitive
def left_reassociate_expr(proc: Procedure, expr: Expression) -> Edit:
    """Make `a + (b + c)` into `a + b + c`, and likewise for `*`."""
    e = expr._node
    if not (isinstance(e, ir.Binary) and e.op in _REGROUPABLE and operation(e.rhs) is e.op):
        raise ArgumentValueError("expected `a + (b + c)` or `a * (b * c)`", at=expr)
    b, c = operands(e.rhs)
    left = make.binary(e.op, e.lhs, b) if e.type.is_indexable() else combined(e.op, e.lhs, b)
    return Edit.exprs([expr], lambda _: replace(e, lhs=left, rhs=c))


@primitive
def rewrite_expr(proc: Procedure, expr_cursor: Expression, new_expr: NewExpr) -> Edit:
    """Put for a control expression another that is provably equal at that place."""
    old, owner = expr_cursor._node, owner_of(expr_cursor)
    s = owner._node
    is_passed = isinstance(s, ir.Call) and is_buffer(s.callee.params[expr_cursor._path[0]])
    if not old.type.is_control() or (is_passed and len(expr_cursor._path) == 1):
        raise SchedulingError(
            f"`{describe(old)}` is not a control expression",
            at=expr_cursor,
            hint="rewrite data with `commute_expr`, `left_reassociate_expr` or `simplify`",
        )
    new = new_expr.typed(owner, ScalarType.Index if old.type.is_indexable() else old.type)
    ctx = expr_context(expr_cursor, track_data=bool(expr_reads([new])))
    hint = "`specialize` or `add_assertion` can make them equal"
    require(ctx, make.eq(old, new), "the two expressions may differ", expr_cursor, hint)
    require_initialised(owner, ctx, [new])
    edit = Edit.exprs([expr_cursor], lambda _: new)
    # A factor or a divisor must stay a constant.
    Checker(scope_at(owner)).heading(with_exprs(s, edit.headings[s.id][1]))
    return edit.rechecking([s], deep=False) if expr_reads([old, new]) else edit
