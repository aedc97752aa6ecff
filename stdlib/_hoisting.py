"""Move statements out of loops, and into them."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, InvalidCursor, StmtCursor
from loopwright.primitives import (
    add_loop,
    fission,
    fuse,
    lift_alloc,
    remove_loop,
    shift_loop,
    sink_alloc,
)

from ._effects import mentioned, symbol, used, written
from ._moving import earlier, reorder_stmt_backwards
from ._nests import Loop, Stmts, expect, literal, loop_at, stmt_at, variable
from ._records import recording


class HoistedStmt(NamedTuple):
    allocs: list[AllocCursor]
    stmt: StmtCursor
    loop: ForCursor | InvalidCursor


class Hoisted(NamedTuple):
    hoisted: list[StmtCursor]
    loop: ForCursor | InvalidCursor


class Jammed(NamedTuple):
    loop: ForCursor
    stmt: StmtCursor


@recording
def hoist_stmt(proc: Procedure, stmt: Stmts) -> tuple[Procedure, HoistedStmt]:
    """Run a statement once, before its loop. The buffers that it needs go with it."""
    stmt = stmt_at(proc, stmt)
    loop = stmt.parent()
    if not isinstance(loop, ForCursor):
        hint = "hoist the `if` round it" if loop else "choose a statement in a loop"
        raise SchedulingError("it is not directly in a loop", at=stmt, hint=hint)
    if isinstance(stmt, AllocCursor):
        return lift_alloc(proc, stmt), HoistedStmt([], stmt, loop)
    if variable(loop) in used(stmt):
        hint = "`bind_expr` the part that does not, and hoist that"
        raise SchedulingError(f"it depends on `{loop.name()}`", at=stmt, hint=hint)
    allocs = _own_buffers(stmt)
    for alloc in allocs:
        proc = lift_alloc(proc, alloc)
    while proc.forward(stmt).prev():
        proc = reorder_stmt_backwards(proc, stmt)
    rest: ForCursor | InvalidCursor = InvalidCursor()
    if proc.forward(stmt).next():
        proc = fission(proc, proc.forward(stmt).after())
        rest = expect(ForCursor, proc.forward(loop).next())
    return remove_loop(proc, loop), HoistedStmt(allocs, stmt, rest)


def _own_buffers(stmt: StmtCursor) -> list[AllocCursor]:
    names = mentioned(stmt)
    return [s for s in earlier(stmt) if isinstance(s, AllocCursor) and symbol(s) in names]


@recording
def hoist_from_loop(proc: Procedure, loop: Loop) -> tuple[Procedure, Hoisted]:
    """Hoist each statement of a loop's body that can go."""
    rest: ForCursor | InvalidCursor = loop_at(proc, loop)
    hoisted: list[StmtCursor] = []
    for stmt in loop_at(proc, loop).body():
        if _looks_invariant(proc, stmt):
            with contextlib.suppress(SchedulingError):
                proc, (allocs, moved, rest) = hoist_stmt(proc, stmt, rc=True)
                hoisted += [*allocs, moved]
    return proc, Hoisted(hoisted, rest)


def _looks_invariant(p: Procedure, stmt: StmtCursor) -> bool:
    """A refusal waits for the solver, so the plain cases are ruled out by names."""
    if isinstance(stmt, AllocCursor):
        return False
    stmt = p.forward(stmt)
    loop, node = expect(ForCursor, stmt.parent()), stmt.node()
    if isinstance(node, ir.Reduce | ir.Pass) or variable(loop) in used(stmt):
        return False
    if isinstance(node, ir.Call) and not written(stmt):
        return False  # a barrier or a prefetch, which is there to be repeated
    others = written(*(s for s in loop.body() if s != stmt))
    is_scalar = isinstance(node, ir.Assign) and not node.idx
    return others.isdisjoint(mentioned(stmt) if is_scalar else used(stmt) - written(stmt))


@recording
def jam_stmt(
    proc: Procedure, stmt: Stmts, unsafe_disable_check: bool = False
) -> tuple[Procedure, Jammed]:
    """Move a statement into the loop that follows it, so that every iteration runs it."""
    stmt = stmt_at(proc, stmt)
    loop = stmt.next()
    if not isinstance(loop, ForCursor):
        hint = "bring it next to one with `reorder_stmt_forward`"
        raise SchedulingError("a loop must come directly after it", at=stmt, hint=hint)
    if isinstance(stmt, AllocCursor):
        return sink_alloc(proc, stmt), Jammed(loop, stmt)
    from_zero = literal(loop.lo().node()) == 0
    trips = loop.hi() if from_zero else f"{loop.hi()} - ({loop.lo()})"
    proc = add_loop(proc, stmt, loop.name(), trips, unsafe_disable_check=unsafe_disable_check)
    added = proc.forward(stmt).parent()
    if not from_zero:
        proc = shift_loop(proc, added, loop.lo())
    return fuse(proc, added, loop, unsafe_disable_check), Jammed(loop, stmt)
