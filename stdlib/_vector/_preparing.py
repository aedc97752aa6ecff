"""Look a loop over before it is divided: refuse it, tidy it, and choose its vectors."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    CallCursor,
    ForCursor,
    WindowStmtCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import (
    delete_buffer,
    inline_assign,
    inline_window,
)

from .._nests import statements
from ._shapes import (
    accesses,
    body_of,
    concrete,
    declarations,
    is_literal,
    source,
)
from ._unit import Unit


def require_straight(loop: ForCursor, may_hold_loops: bool) -> None:
    node = loop.node()
    assert isinstance(node, ir.For)
    if node.kind not in (ir.LoopKind.Seq, ir.LoopKind.Par):
        hint = "on a GPU, `stdlib.gpu` makes vector copies"
        raise SchedulingError("it is bound to a GPU", at=loop, hint=hint)
    for s in statements(loop.body()):
        if isinstance(s, ForCursor) and not may_hold_loops:
            hint = f"vectorize `{s.name()}`, remove it with `unroll_loop`, or use `vectorize_outer`"
            raise SchedulingError(f"it holds the loop over `{s.name()}`", at=s, hint=hint)
        if isinstance(s, CallCursor):
            hint = "`inline` the call, or split it off with `fission`"
            raise SchedulingError(f"it calls `{s.subproc().name()}`", at=s, hint=hint)
        if isinstance(s.node(), ir.WriteConfig):
            hint = "move the write out with `hoist_stmt`"
            raise SchedulingError("it writes a config", at=s, hint=hint)


def without_aliases(p: Procedure, loop: ForCursor) -> Procedure:
    """Inline windows, and the scalars that stand in indices: their bounds are known only so."""
    for s in list(statements(loop.body())):
        p = inline_window(p, s) if isinstance(s, WindowStmtCursor) else p
    loop = p.forward(loop)
    idx = [i for access in accesses(body_of(loop)) for i in access.idx]
    indices = {e.name for e in ir.subexprs(idx) if isinstance(e, ir.Read) and not e.idx}
    allocs = {s.node().name: s for s in statements(loop.body()) if isinstance(s, AllocCursor)}
    for s in list(statements(loop.body()))[::-1]:
        if isinstance(s, AssignCursor) and (name := s.node().name) in indices & allocs.keys():
            with contextlib.suppress(SchedulingError):
                p = delete_buffer(inline_assign(p, s), allocs[name])
                indices |= {e.name for e in ir.subexprs([s.rhs().node()]) if isinstance(e, ir.Read)}
    return p


def holds_loops(loop: ForCursor) -> bool:
    return any(isinstance(s, ir.For) for s in ir.walk(body_of(loop)))


def unit_for(loop: ForCursor, machine: Machine, streams: bool) -> Unit:
    """Vectors of the widest type that the loop computes in, of those that the machine has."""
    declared, types = declarations(loop), []

    def visit(e: ir.Expr) -> None:
        types.extend([concrete(e.type)] if e.type.is_numeric() and not is_literal(e) else [])
        for part in () if isinstance(e, ir.Read) or e.type.is_indexable() else ir.operands(e):
            visit(part)

    for s in ir.walk(body_of(loop)):
        if isinstance(s, ir.Assign | ir.Reduce):
            visit(s.rhs)
            target = source(declared, s.name)[0].type
            types.extend([concrete(target)] if target.is_numeric() else [])
        elif isinstance(s, ir.If):
            visit(s.cond)
    units = [Unit(machine, type, streams) for type in types or [ir.ScalarType.F32]]
    return max(units, key=lambda u: (u.holds(u.lead), u.lead.bits, u.lead.is_float()))
