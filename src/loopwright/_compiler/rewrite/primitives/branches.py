"""Add and remove `if`s."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.limits import check_nesting, check_size, measure
from ...ir.nodes import ScalarType
from ...ir.operators import operation
from ...ir.printer import describe
from ...ir.spelling import COMPARISONS, CONNECTIVES
from ...ir.traverse import clone, operands, subexprs
from ..edit import Edit
from ..kinds import Block, LoopOrIf, NewExpr, NewExprs
from ..obligations import require, require_no_escape
from ..primitive import primitive
from ..sites import context_at, following

if TYPE_CHECKING:
    from ...procedure import Procedure

_WIDEN = "widen the block to hold every use, or `lift_alloc` the buffer"


def _compares_controls(test: ir.Expr) -> bool:
    op, parts = operation(test), operands(test)
    if op in CONNECTIVES or op is ir.UnaryOp.Not:
        return all(map(_compares_controls, parts))
    inside = list(subexprs(parts))
    # A product of sizes is no index, so it is written on casts of them.
    has_casts = any(isinstance(e, ir.Cast) for e in inside)
    is_data = any(
        isinstance(e, ir.Read)
        or not (e.type.is_control() or (has_casts and not isinstance(e, ir.ReadConfig)))
        for e in inside
    )
    return op in COMPARISONS and not is_data and not parts[0].type.is_bool()


@primitive
def specialize(proc: Procedure, block: Block, conds: NewExprs) -> Edit:
    """Copy a block into each branch of an `if` chain, one for each condition and one for `else`."""
    if not conds:
        raise ArgumentValueError("expected at least one condition")
    stmts = block._stmts
    check_nesting(len(conds), block[0])
    check_size(len(conds) * measure(stmts).statements, block[0])
    require_no_escape(stmts, following(block), _WIDEN)
    tests = [cond.typed(block, ScalarType.Bool) for cond in conds]
    for test in tests:
        if not _compares_controls(test):
            raise SchedulingError(
                f"`{describe(test)}` is not made of comparisons of indices",
                at=block[0],
                hint="compare sizes, indices or strides, and join them with `and`, `or` and `not`",
            )
    chain = clone(stmts)
    for test in reversed(tests):
        chain = (ir.If(test, clone(stmts), chain, stmts[0].span),)
    return Edit.replace(block, chain)


@primitive
def eliminate_dead_code(proc: Procedure, stmt_cursor: LoopOrIf) -> Edit:
    """Keep the one branch of an `if` that can run, or delete a loop that never does."""
    s, ctx = stmt_cursor._node, context_at(stmt_cursor)
    hint = "decide it first, with `specialize`, `cut_loop` or `add_assertion`"
    if isinstance(s, ir.For):
        require(ctx, make.le(s.hi, s.lo), "the loop may run", s, hint)
        return Edit.delete(stmt_cursor)
    if ctx.proves(ctx.condition(s.cond)):
        return Edit.replace(stmt_cursor, s.body)
    require(ctx, make.not_(s.cond), "either branch may run", s, hint)
    return Edit.replace(stmt_cursor, s.orelse)


@primitive
def add_unsafe_guard(proc: Procedure, block_cursor: Block, var_expr: NewExpr) -> Edit:
    """Put the block's first statement under an `if`, with no proof that this is harmless."""
    first = block_cursor[0]
    cond = var_expr.typed(first, ScalarType.Bool)
    require_no_escape([first._node], following(first), _WIDEN)
    edit = Edit.wrap(first, lambda stmts: ir.If(cond, stmts, (), first._node.span))
    return edit.unchecked("add_unsafe_guard")
