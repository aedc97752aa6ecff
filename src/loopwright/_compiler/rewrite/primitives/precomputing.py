"""`stage_expr`: compute an expression ahead of the statement that uses it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.accesses import accesses, precedes
from ...analysis.context import Context
from ...analysis.dependence import find_conflict, written_buffers
from ...analysis.effects import expr_reads
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.memory import DRAM
from ...ir.nodes import ScalarType
from ...ir.operators import adopts_type
from ...ir.printer import describe
from ...ir.scope import declaration, declarations
from ...ir.traverse import expr_syms, loop_like, operands, same_exprs, subexprs
from ..cursors.expressions import ExprCursor
from ..cursors.statements import ForCursor, StmtCursor
from ..edit import Edit
from ..kinds import AMemory, Expressions, Name, OptionalExpr, OptionalLoop, Statement
from ..obligations import refuse_conflict, require, require_indices_initialised
from ..primitive import primitive
from ..sites import computed_type, context_at, expr_context, owner_of, scope_at
from .values import is_lazy, retyped

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def stage_expr(
    proc: Procedure,
    expr_cursors: Expressions,
    new_name: Name,
    before: Statement,
    over: OptionalLoop = None,
    where: OptionalExpr = None,
    memory: AMemory = DRAM,
) -> Edit:
    """Compute an expression into a new buffer, before a statement that holds its uses.

    The buffer is a scalar, or has an element for each iteration of the loop `over`. Where the
    condition `where` is false, the element is zero and the expression is not evaluated.
    """
    e, ctx = expr_cursors[0]._node, context_at(before)
    for use in expr_cursors:
        _require_stageable(use, e, before, over)
    type = _common_type(expr_cursors)
    cond = where.typed(over.body() if over else before, ScalarType.Bool) if where else None
    ranges = [*(operands(over._node) if over else ()), *([cond] if cond else ())]
    _require_in_scope(e, ranges, before, over)
    if cond:
        hint = "give a condition that is true wherever the value is used"
        for use in expr_cursors:
            require(expr_context(use), cond, "`where` may be false at a use", use, hint)
    _require_unchanged(ctx, expr_cursors, before._node)
    if not any(_is_sure_to_run(use, before, over, cond) for use in expr_cursors):
        require_indices_initialised(before, ctx, e)

    name, span = Sym(new_name), owner_of(expr_cursors[0])._node.span
    idx = (make.var(over._node.name),) if over else ()
    alloc = ir.Alloc(name, type, (over._node.hi,) if over else (), memory, span)
    fill: ir.Stmt = ir.Assign(name, idx, e, span)
    if cond:
        zero = make.const(False) if type.is_bool() else ir.Const(0.0, ScalarType.R)
        fill = ir.If(cond, (fill,), (ir.Assign(name, idx, zero, span),), span)
    if over:
        fill = loop_like(replace(over._node, kind=ir.LoopKind.Seq, threads=None), [fill])

    edit = Edit.exprs(expr_cursors, lambda old: ir.Read(name, idx, type, old.span))
    if adopts_type(e):
        edit = retyped(edit, {**declarations(proc._root), name: declaration(alloc, {})})
    return (edit + Edit.insert(before.before(), [alloc, fill])).rechecking([alloc, fill])


def _require_stageable(
    use: ExprCursor, e: ir.Expr, before: StmtCursor, over: ForCursor | None
) -> None:
    owner = owner_of(use)
    if not same_exprs([use._node], [e]):
        raise ArgumentValueError(f"`{use}` is not spelt as `{describe(e)}` is", at=use)
    if not (e.type.is_numeric() or e.type.is_bool()) or isinstance(e, ir.Window):
        raise ArgumentValueError(f"`{use}` is not scalar data or a condition", at=use)
    if isinstance(owner._node, ir.Call):
        raise ArgumentValueError(f"`{use}` is in a call", at=use, hint="use `bind_expr`")
    if not before.is_ancestor_of(over or owner):
        raise ArgumentValueError("`before` must be or hold `over` and every use", at=before)
    if over and (over == owner or not over.is_ancestor_of(owner)):
        raise ArgumentValueError("the body of `over` must hold every use", at=use)


def _common_type(uses: Sequence[ExprCursor]) -> ScalarType:
    if not adopts_type(uses[0]._node):
        return uses[0]._node.type
    types = set(map(computed_type, uses))
    if len(types) > 1:
        raise SchedulingError(
            "the uses have different precisions", at=uses, hint="stage each alone"
        )
    return types.pop()


def _require_in_scope(
    e: ir.Expr, ranges: Sequence[ir.Expr], before: StmtCursor, over: ForCursor | None
) -> None:
    if expr_reads(ranges):
        raise ArgumentValueError("`where` and the bounds of `over` may not read data or a config")
    visible = {*scope_at(before), *([over._node.name] if over else ())}
    for part in (e, *ranges):
        if missing := {x for x in expr_syms(part) if type(x) is Sym} - visible:
            raise SchedulingError(
                f"`{describe(part)}` depends on `{min(missing, key=lambda sym: sym.age)}`",
                at=before,
                hint="stage it further in, where that is in scope",
            )


def _require_unchanged(ctx: Context, uses: Sequence[ExprCursor], s: ir.Stmt) -> None:
    """Nothing that `s` writes before a use is read there."""
    bases = set(map(ctx.base, expr_reads([uses[0]._node]))) & written_buffers(ctx, [s])
    if not bases:
        return
    parts, owners = set(subexprs(u._node for u in uses)), {owner_of(u)._node for u in uses}
    writes = [a for a in accesses(ctx, [s], bases) if a.writes]
    for read in (a for a in accesses(ctx, [s], bases) if a.stmt in owners and a.node in parts):
        for write in writes:  # Singly: `find_conflict` would merge two that differ only in time.
            refuse_conflict(
                find_conflict([write], [read], when=precedes),
                f"`{describe(read.node)}` reads what has been written to `{{}}` by then",
                "stage it further in, after that write",
            )


def _is_sure_to_run(
    use: ExprCursor, before: StmtCursor, over: ForCursor | None, cond: ir.Expr | None
) -> bool:
    """Would the use have been evaluated for every element that is computed?"""
    owner = owner_of(use)
    for place in owner._place.chain()[len(before._place.chain()) :]:
        holder = place.parent and place.parent.stmt
        is_guard = isinstance(holder, ir.If) and cond and same_exprs([holder.cond], [cond])
        if not ((is_guard and not place.is_in_else) or (over and holder is over._node)):
            return False
    return not is_lazy(operands(owner._node)[use._path[0]], use._path[1:])
