"""Look a loop over before it is divided: refuse it, tidy it, and choose its vectors."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError, externs, ir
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
    delete_unread,
    inline_assign,
    inline_window,
)

from .._accesses import accesses_in
from .._effects import symbol
from .._nests import fresh, statements, variable, variables
from .._recorded import stage_mem_
from ._shapes import body_of, concrete, declarations, is_literal, source
from ._unit import Unit

_MATH = ("Exp", "Exp2", "Log", "Log2", "Sin", "Cos", "Tanh", "Pow")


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
    idx = [i for access in accesses_in(body_of(loop)) for i in access.idx]
    indices = {e.name for e in ir.subexprs(idx) if isinstance(e, ir.Read) and not e.idx}
    allocs = {symbol(s): s for s in statements(loop.body()) if isinstance(s, AllocCursor)}
    for s in list(statements(loop.body()))[::-1]:
        if isinstance(s, AssignCursor) and (name := symbol(s)) in indices & allocs.keys():
            with contextlib.suppress(SchedulingError):
                p = delete_buffer(inline_assign(p, s), allocs[name])
                indices |= {e.name for e in ir.subexprs([s.rhs().node()]) if isinstance(e, ir.Read)}
    return p


def with_own_scalars(p: Procedure, loop: ForCursor) -> Procedure:
    """Where each iteration sets an outer scalar and then reads it, give it one of its own."""
    local = {s.name for s in ir.walk(body_of(loop)) if isinstance(s, ir.Alloc)}
    read = {e.name for e in accesses_in(body_of(loop)) if isinstance(e, ir.Read)}
    for s in statements(loop.body()):
        node = s.node()
        if isinstance(node, ir.Assign) and not node.idx and node.name in read - local:
            local.add(node.name)
            with contextlib.suppress(SchedulingError):
                own, body = fresh(p, f"{node.name.name}_own", loop), p.forward(loop).body()
                q, staged = stage_mem_(p, body, node.name.name, own, rc=True)
                p = delete_unread(q, staged.load_stage)
    return p


def holds_loops(loop: ForCursor) -> bool:
    return any(isinstance(s, ir.For) for s in ir.walk(body_of(loop)))


def unit_for(loop: ForCursor, machine: Machine, streams: bool) -> Unit:
    """Vectors of the widest type that the loop computes in, of those that the machine has.

    A narrower type goes first if it has a math function, which is slow lane by lane.
    """
    declared, values = declarations(loop), []
    types = set[ir.ScalarType]()
    for s in ir.walk(body_of(loop)):
        if isinstance(s, ir.Assign | ir.Reduce):
            types.add(source(declared, s.name)[0].type)
            values += _values(s.rhs)
        elif isinstance(s, ir.If):
            values += _values(s.cond)
    types |= {e.type for e in values}
    costly = {concrete(e.type) for e in values if _is_math(e) and variable(loop) in variables(e)}

    def merit(unit: Unit) -> tuple[object, ...]:
        type = unit.lead
        return unit.holds(type), type in costly, type.bits, type.is_float(), type.is_signed()

    numeric = {concrete(type) for type in types if type.is_numeric()} or {ir.ScalarType.F32}
    return max((Unit(machine, type, streams) for type in numeric), key=merit)


def _values(e: ir.Expr) -> list[ir.Expr]:
    """An expression and its parts, less indices and literals."""
    if e.type.is_indexable():
        return []
    inner = () if isinstance(e, ir.Read) else ir.operands(e)
    return [*([] if is_literal(e) else [e]), *(x for part in inner for x in _values(part))]


def _is_math(e: ir.Expr) -> bool:
    if isinstance(e, ir.ExternCall):
        return e.extern in (externs.expf, externs.sigmoid)
    return isinstance(e, ir.Intrinsic) and e.function.name in _MATH
