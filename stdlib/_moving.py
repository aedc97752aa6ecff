"""Move statements, allocations and loops past their neighbours."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, Cursor, ForCursor, IfCursor, StmtCursor
from loopwright.primitives import (
    expand_dim,
    extend_loop,
    fission,
    lift_alloc,
    lift_scope,
    reorder_stmts,
    sink_alloc,
    surely,
)

from ._effects import mentioned, symbol
from ._index_text import constant_limit
from ._nests import Stmts, scopes, stmt_at, variable, variables
from .inspection import constant_bound


def reorder_stmt_forward(proc: Procedure, stmt: Stmts) -> Procedure:
    """Swap a statement with the next."""
    cursor = stmt_at(proc, stmt)
    if not cursor.next():
        raise SchedulingError("no statement follows it", at=cursor, hint=_LEAVE_THE_BLOCK)
    return reorder_stmts(proc, cursor.expand(0, 1))


def reorder_stmt_backwards(proc: Procedure, stmt: Stmts) -> Procedure:
    """Swap a statement with the one before."""
    cursor = stmt_at(proc, stmt)
    if not cursor.prev():
        raise SchedulingError("no statement precedes it", at=cursor, hint=_LEAVE_THE_BLOCK)
    return reorder_stmts(proc, cursor.expand(1, 0))


_LEAVE_THE_BLOCK = "`fission` or `hoist_stmt` takes it out of its block"


def later(stmt: StmtCursor) -> list[StmtCursor]:
    """The rest of its block."""
    return list(stmt.expand(0, None))[1:]


def earlier(stmt: StmtCursor) -> list[StmtCursor]:
    return list(stmt.expand(None, 0))[:-1]


def sink_beside(p: Procedure, alloc: AllocCursor, target: StmtCursor) -> Procedure:
    """Move an allocation down to just before a later statement, at any depth."""
    while (alloc := p.forward(alloc)).next() != (target := p.forward(target)):
        if alloc.next() in scopes(target):
            p = sink_alloc(p, alloc)
        else:
            p = reorder_stmt_forward(p, alloc)
    return p


def sink_into(p: Procedure, alloc: AllocCursor, loop: ForCursor) -> Procedure:
    """Move an allocation to the start of a later loop's body."""
    return sink_alloc(sink_beside(p, alloc, loop), alloc)


def isolate(p: Procedure, stmt: StmtCursor) -> Procedure:
    """Split the loop or `if` round a statement, so that it is alone there.

    A buffer that the split would cut off from a use moves out, with a slot for each iteration.
    """
    stmt = p.forward(stmt)
    for alloc in earlier(stmt):
        if isinstance(alloc, AllocCursor) and symbol(alloc) in mentioned(stmt, *later(stmt)):
            p = _lift_with_slots(p, alloc)
    if p.forward(stmt).next():
        p = fission(p, p.forward(stmt).after())
    return fission(p, p.forward(stmt).before()) if p.forward(stmt).prev() else p


def _lift_with_slots(p: Procedure, alloc: AllocCursor) -> Procedure:
    loop = p.forward(alloc).parent()
    if isinstance(loop, ForCursor):
        trips, slot = str(loop.hi()), loop.name()
        if constant_bound(loop.lo(), {}) != (0, 0):
            trips, slot = f"{trips} - ({loop.lo()})", f"{slot} - ({loop.lo()})"
        slots = constant_limit(loop, trips) or trips
        is_positive = surely(p, loop, f"{slots} > 0")
        p = expand_dim(p, alloc, slots if is_positive else f"max(1, {slots})", slot)
    return lift_alloc(p, alloc)


def with_constant_bound(p: Procedure, loop: ForCursor) -> Procedure:
    """Turn a bound such as `min(8, n - 8 * io)` into a constant and a guard, if it has a limit."""
    loop = p.forward(loop)
    limit = constant_limit(loop, str(loop.hi())) if variables(loop.hi().node()) else None
    return extend_loop(p, loop, loop.lo(), limit) if limit else p


def lift_alone(p: Procedure, scope: ForCursor | IfCursor) -> Procedure:
    """Swap a loop or an `if` with the one round it, which its neighbours get copies of."""
    p = isolate(p, scope)
    scope = p.forward(scope)
    outer = scope.parent()
    if isinstance(scope, ForCursor) and isinstance(outer, ForCursor):
        if variable(outer) in variables(scope.hi().node()):
            p = with_constant_bound(p, scope)
    return lift_scope(p, scope)


def put_in_order(p: Procedure, order: Sequence[ForCursor]) -> Procedure:
    """Nest these loops in this order, outermost first. The others keep their depths."""
    chosen = [p.forward(loop) for loop in order]
    # A split leaves a loop's cursor with the first part, so loops are found from a statement.
    anchor = innermost(chosen).body()[0]
    around = loops_round(anchor)
    if len(set(chosen)) < len(chosen) or not set(chosen) <= set(around):
        raise SchedulingError(
            "expected different loops, each inside or round the others",
            at=chosen,
            hint="order the loops of one nest at a time",
        )
    queue = iter(chosen)
    wanted = [next(queue) if loop in chosen else loop for loop in around]
    for level, loop in enumerate(wanted):
        for depth in range(around.index(loop), level, -1):
            p = _lift_to(p, anchor, depth)
        around.remove(loop)
        around.insert(level, loop)
    return p


def innermost(loops: Sequence[ForCursor]) -> ForCursor:
    return max(loops, key=lambda loop: len(scopes(loop)))


def loops_round(stmt: Cursor) -> list[ForCursor]:
    """Outermost first."""
    return [s for s in reversed(scopes(stmt)) if isinstance(s, ForCursor)]


def _lift_to(p: Procedure, anchor: StmtCursor, depth: int) -> Procedure:
    """Swap the loop at this depth round `anchor` with the next one out."""
    loop = loops_round(p.forward(anchor))[depth]
    while isinstance(p.forward(loop).parent(), IfCursor):
        p = lift_alone(p, loop)
    return lift_alone(p, loop)
