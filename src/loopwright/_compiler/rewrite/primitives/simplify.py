"""`simplify`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.context import Context
from ...analysis.effects import expr_reads
from ...ir import make
from ...ir import nodes as ir
from ...ir.config import FieldSym
from ...ir.traverse import operands, same_exprs, with_blocks, with_exprs
from ..edit import Edit
from ..kinds import OptionalBlock
from ..primitive import primitive
from ..simplifier import Known, Simplifier, equalities
from ..sites import context_at, operand_type, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def simplify(proc: Procedure, block: OptionalBlock = None) -> Edit:
    """Fold constants and identities, put sums in a standard order, resolve `/`, `%`, `min` and
    `max` where ranges decide them, and drop constant branches and empty loops. The shapes of
    arguments stay as they were written, and so does everything outside `block`."""
    if block:
        return Edit.rewrite(block, _block(context_at(block), {}, block._stmts))
    root = proc._root
    # An assertion must not be simplified by assuming itself.
    unassuming = Simplifier(Context.of(replace(root, preds=(), body=())), {})
    preds = (unassuming.expr(pred, pred.type) for pred in root.preds)
    return Edit.of_proc(
        preds=tuple(pred for pred in preds if make.literal(pred) is not True),
        body=tuple(_block(Context.of(root), {}, root.body) or [ir.Pass(root.span)]),
    )


def _block(ctx: Context, known: Known, stmts: Sequence[ir.Stmt]) -> list[ir.Stmt]:
    result = []
    for s in stmts:
        result += _stmt(ctx, known, s)
        ctx = ctx.after(s)
    return result


def _may_cross(ctx: Context, loop: ir.For) -> bool:
    """Only bounds that are read from data are allowed to."""
    reads_data = any(not isinstance(name, FieldSym) for name in expr_reads(operands(loop)))
    return not reads_data and not ctx.proves(ctx.condition(make.le(loop.lo, loop.hi)))


def _stmt(ctx: Context, known: Known, old: ir.Stmt) -> list[ir.Stmt]:
    simplifier, target = Simplifier(ctx, known), target_type(ctx, old)
    s = with_exprs(
        old, [simplifier.expr(e, operand_type(old, k, target)) for k, e in enumerate(operands(old))]
    )
    if isinstance(s, ir.For):
        lo, hi = make.literal(s.lo), make.literal(s.hi)
        if same_exprs([s.lo], [s.hi]) or (lo is not None and hi is not None and hi <= lo):
            return []
        if isinstance(old, ir.For) and expr_reads(operands(old)) and _may_cross(ctx, s):
            s = old
        body = _block(ctx.enter_loop(s), known, s.body)
        return [with_blocks(s, [body])] if body else []
    if isinstance(s, ir.If):
        if isinstance(s.cond, ir.Const):
            return _block(ctx, known, s.body if s.cond.value else s.orelse)
        body = _block(ctx.enter_branch(s, True), {**known, **equalities(s.cond)}, s.body)
        orelse = _block(ctx.enter_branch(s, False), known, s.orelse)
        return [with_blocks(s, [body or [ir.Pass(s.span)], orelse])]
    return [s]
