"""Round work up to a convenient shape, with iterations that do nothing or nothing that matters."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.accesses import accesses
from ...analysis.dependence import written_buffers
from ...analysis.effects import evaluated_operands, expr_reads, is_steered
from ...analysis.flow import Flows
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.traverse import walk
from ..cursors.statements import IfCursor
from ..edit import Edit
from ..kinds import Branch, Loop, NewExpr
from ..obligations import refuse_conflict, require, require_stable
from ..primitive import primitive
from ..sites import context_at, lifetime, point_of, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def extend_loop(proc: Procedure, loop_cursor: Loop, new_lo: NewExpr, new_hi: NewExpr) -> Edit:
    """Run a loop over a wider range, with its body under an `if` that keeps it to the old one."""
    loop, ctx = loop_cursor._node, context_at(loop_cursor)
    lo, hi, index = new_lo.index(loop_cursor), new_hi.index(loop_cursor), make.var(loop.name)
    covers = make.all_of([make.le(lo, loop.lo), make.le(loop.hi, hi), make.le(lo, hi)])
    require(ctx, covers, "the new range may not hold the old one", loop, "`cut_loop` narrows one")
    require_stable(ctx, [loop.lo, loop.hi], loop, [loop])
    wider = replace(loop, lo=lo, hi=hi)
    inside = ctx.enter_loop(wider)
    tests = (make.le(loop.lo, index), make.lt(index, loop.hi))
    if needed := [test for test in tests if not inside.surely(inside.condition(test))]:
        wider = replace(wider, body=(ir.If(make.all_of(needed), loop.body, (), loop.span),))
    return Edit.replace(loop_cursor, [wider])


@primitive
def remove_guard(proc: Procedure, if_cursor: Branch) -> Edit:
    """Run the body of an `if` always, where what it would add is never used.

    That suits the last, partial tile of a staged buffer: the extra work stays in bounds and writes
    only elements of local buffers that nothing else goes on to read.
    """
    guard, ctx = if_cursor._node, context_at(if_cursor)
    if guard.orelse:
        raise SchedulingError("it has an `else`", at=guard, hint="split that off with `fission`")
    calls = (s for s in walk(guard.body) if isinstance(s, ir.Call))
    if is_steered(guard) or any(map(_passes_data_by_value, calls)):
        message = "data or a config steers this code, and the extra work may find it uninitialised"
        raise SchedulingError(message, at=guard, hint="remove a guard that is further in")
    allocated = {
        sym for sym, decl in scope_at(if_cursor).items() if isinstance(decl.node, ir.Alloc)
    }
    for base in sorted(written_buffers(ctx, [guard]), key=lambda sym: sym.age):
        if base not in allocated:
            hint = "`stage_mem` it first, so that only the store back needs the guard"
            raise SchedulingError(f"it writes the argument `{base}`", at=guard, hint=hint)
        _require_extra_writes_dead(if_cursor, base)
    return Edit.replace(if_cursor, guard.body).rechecking(guard.body)


def _passes_data_by_value(call: ir.Call) -> bool:
    inner = (s for s in walk(call.callee.body) if isinstance(s, ir.Call))
    return bool(expr_reads(evaluated_operands(call))) or any(map(_passes_data_by_value, inner))


def _require_extra_writes_dead(cursor: IfCursor, base: Sym) -> None:
    """No original read sees a write that is made while the condition is false."""
    guard = cursor._node
    ctx, stmts = lifetime(cursor, base)
    at, trail = point_of(ctx, stmts, cursor._place)
    skipped = accesses(at.enter_branch(guard, False), guard.body, {base})
    extra = [a._replace(trail=(*trail, 1, *a.trail)) for a in skipped if a.writes]
    flows = Flows(ctx, stmts, {base})
    refuse_conflict(
        flows.find(extra, flows.reads),
        "without the guard, it would change an element of `{}` that is read later",
        "only work on elements that the guarded code never uses can be added",
    )
