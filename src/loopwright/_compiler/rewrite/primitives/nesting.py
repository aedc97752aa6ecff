"""Swap a loop or an `if` with the one that holds it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.accesses import Access
from ...analysis.dependence import find_conflict, two_runs
from ...analysis.terms import Formula
from ...ir import nodes as ir
from ...ir.errors import SchedulingError
from ...ir.traverse import Block, clone, expr_syms, loop_like, operands
from ..cursors.statements import ForCursor, IfCursor
from ..edit import Edit
from ..kinds import LoopNest, LoopOrIf
from ..obligations import refuse_conflict, require_initialised, require_stable
from ..primitive import primitive
from ..sites import context_at

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def reorder_loops(proc: Procedure, nested_loops: LoopNest) -> Edit:
    """Swap a loop with the loop that forms its whole body.

    Safe when any two iterations that trade places commute.
    """
    inner = nested_loops._node.body[0]
    assert isinstance(inner, ir.For)
    return _swap(nested_loops, inner)


@primitive
def lift_scope(proc: Procedure, scope_cursor: LoopOrIf) -> Edit:
    """Swap a loop or an `if` with the loop or `if` of which it is the only statement."""
    outer = scope_cursor.parent()
    if not isinstance(outer, ForCursor | IfCursor):
        raise SchedulingError(
            "it is at the top level already",
            at=scope_cursor,
            hint="choose a loop or an `if` inside it, or wrap it first with `add_loop`",
        )
    if len(scope_cursor._place.block) > 1:
        raise SchedulingError(
            "it must be the only statement of its block",
            at=scope_cursor,
            hint="separate it from the others with `fission`",
        )
    return _swap(outer, scope_cursor._node)


def _swap(outer_cursor: ForCursor | IfCursor, inner: ir.For | ir.If) -> Edit:
    outer, ctx = outer_cursor._node, context_at(outer_cursor)
    if isinstance(outer, ir.For) and outer.name in expr_syms(*operands(inner)):
        part = (
            f"the bounds of `{inner.name}` depend"
            if isinstance(inner, ir.For)
            else "the condition depends"
        )
        hint = f"keep `{outer.name}` outside, or `cut_loop` it where the dependence ends"
        raise SchedulingError(f"{part} on `{outer.name}`", at=inner, hint=hint)
    # The inner heading now runs once, and first; the outer one may run again and again.
    require_initialised(outer_cursor, ctx, operands(inner))
    if isinstance(outer, ir.For):
        require_stable(ctx, operands(inner), inner, [outer])
    if isinstance(inner, ir.If):
        branches = _wrapped(outer, inner, inner.body), _else_branch(outer, inner)
        return Edit.rewrite(outer_cursor, [replace(inner, body=(branches[0],), orelse=branches[1])])

    require_stable(ctx, operands(outer), outer, [outer])
    if isinstance(outer, ir.For):
        refuse_conflict(
            find_conflict(*two_runs(ctx, [outer]), when=_trade_places),
            f"swapping `{outer.name}` and `{inner.name}` would change `{{}}`",
            f"keep `{outer.name}` outside `{inner.name}`",
        )
    elif outer.orelse:
        hint = "give each branch its own `if` with `fission`"
        raise SchedulingError("a loop cannot leave an `if` that has an `else`", at=outer, hint=hint)
    swapped = replace(inner, body=(replace(outer, body=inner.body),))
    return Edit.rewrite(outer_cursor, [swapped]).rechecking([swapped], deep=False)


def _trade_places(a: Access, b: Access) -> Formula:
    ours, theirs = a.iterations, b.iterations
    if len(ours) < 2 or len(theirs) < 2:
        return terms.FALSE  # a read in a bound, which is known to be stable
    return terms.all_of(
        [terms.lt(ours[0].term, theirs[0].term), terms.gt(ours[1].term, theirs[1].term)]
    )


def _wrapped(outer: ir.For | ir.If, inner: ir.If, branch: Block) -> ir.Stmt:
    """`outer` with `branch` in the place of `inner`."""
    if isinstance(outer, ir.If) and inner in outer.orelse:
        return replace(outer, orelse=branch)
    return replace(outer, body=branch or (ir.Pass(inner.span),))


def _else_branch(outer: ir.For | ir.If, inner: ir.If) -> Block:
    if not inner.orelse and not (isinstance(outer, ir.If) and outer.orelse):
        return ()
    if isinstance(outer, ir.For):
        return (loop_like(outer, inner.orelse),)
    copy = ir.If(outer.cond, clone(outer.body), clone(outer.orelse), outer.span)
    if inner in outer.orelse:
        return (replace(copy, orelse=inner.orelse),)
    return (replace(copy, body=inner.orelse or (ir.Pass(inner.span),)),)
