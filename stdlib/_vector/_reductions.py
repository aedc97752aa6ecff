"""Keep a reduction's partial results in the lanes of vectors, and combine them after the loop."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable

from loopwright import Memory, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import fold_into_reduce, if_to_select, spread_reduction

from .._nests import chain, expect, fresh, statements, variable, variables
from ._operations import role_name
from ._shapes import element, place
from ._staging import broadcast
from ._unit import Unit


def fold_updates(p: Procedure, loop: ForCursor) -> Procedure:
    """Make a reduction of each `s = s + e` or `if e > s: s = e`, where the loop stays on `s`."""
    for s in list(statements(loop.body())):
        node = s.node()
        if isinstance(s, AssignCursor) and isinstance(node, ir.Assign):
            if variable(loop) not in variables(*node.idx) or _is_scatter(node):
                with contextlib.suppress(SchedulingError):
                    p = _folded(p, s, place(node))
    return p


def _is_scatter(s: ir.Assign) -> bool:
    return any(isinstance(e, ir.Read) for e in ir.subexprs(s.idx))


def _folded(p: Procedure, s: AssignCursor, target: Hashable) -> Procedure:
    def reads_target(e: ir.Expr) -> bool:
        return any(isinstance(x, ir.Read) and place(x) == target for x in ir.subexprs([e]))

    if reads_target(s.rhs().node()):
        return fold_into_reduce(p, s, regroup=True)
    if isinstance(test := s.parent(), IfCursor) and reads_target(test.cond().node()):
        if len(list(statements(test))) == 2:
            p = if_to_select(p, test)
            return fold_into_reduce(p, p.forward(test.as_block())[0], regroup=True)
    return p


def reductions_in(lanes: ForCursor) -> list[ReduceCursor]:
    """One statement for each element, outside the loop, that all its iterations reduce into."""
    inner = {s.name for s in ir.walk([lanes.node()]) if isinstance(s, ir.Alloc | ir.For)}
    found: dict[Hashable, ReduceCursor] = {}
    for s in statements(lanes.body()):
        if isinstance(s, ReduceCursor) and isinstance(node := s.node(), ir.Reduce):
            named = (e.name for e in ir.subexprs(node.idx) if isinstance(e, ir.Var | ir.Read))
            if inner.isdisjoint({node.name, *named}):
                found.setdefault(place(node), s)
    return list(found.values())


def spread(
    p: Procedure,
    s: ReduceCursor,
    block: StmtCursor,
    loop: ForCursor,
    memory: type[Memory],
) -> tuple[Procedure, AllocCursor]:
    """Give each iteration of `loop` its own part of what `s` reduces into, throughout `block`."""
    s = p.forward(s)
    name = fresh(p, f"{s.name()}_parts", s)
    p = spread_reduction(p, block, element(s), name, loop, memory)
    return p, expect(AllocCursor, p.forward(block).prev(2))


def spread_over_lanes(
    p: Procedure, block: ForCursor, lanes: ForCursor, unit: Unit
) -> tuple[Procedure, list[AllocCursor]]:
    """Returns the accumulators too. A result that the loop also reads is left as it is."""
    accumulators = []
    for s in reductions_in(p.forward(lanes)):
        type = s.type()
        try:
            p, alloc = spread(p, s, block, lanes, unit.home(type))
        except SchedulingError:
            continue
        accumulators.append(alloc)
        p = _begin_and_end(p, alloc, p.forward(block), unit, is_across_lanes=True)
    return p, accumulators


def spread_over_vectors(
    p: Procedure, accumulator: AllocCursor, outer: ForCursor, copies: ForCursor, unit: Unit
) -> Procedure:
    """An accumulator for each copy of the body, so that none waits for another's result."""
    accumulator = p.forward(accumulator)
    window, name = f"{accumulator.name()}[0:{unit.width}]", fresh(p, accumulator.name(), outer)
    p = spread_reduction(p, outer, window, name, copies, accumulator.mem())
    alloc = expect(AllocCursor, p.forward(outer).prev(2))
    return _begin_and_end(p, alloc, p.forward(outer), unit, is_across_lanes=False)


def _begin_and_end(
    p: Procedure, alloc: AllocCursor, block: StmtCursor, unit: Unit, is_across_lanes: bool
) -> Procedure:
    """Implement the loops that `spread_reduction` has put round a block."""
    start, end = (chain(expect(ForCursor, s)) for s in (alloc.next(), block.next()))
    node = end[-1].node()
    assert isinstance(node, ir.Reduce)
    if node.op is ir.ReduceOp.Add:
        name = "sum" if is_across_lanes else "accumulate"
    else:
        name = f"{'reduce' if is_across_lanes else 'accumulate'}_{role_name(node.op)}"
    name += "_scalar" * (not node.idx)
    first, last = (expect(ForCursor, nest[not is_across_lanes]) for nest in (start, end))
    p = broadcast(p, first, unit, fresh(p, "identity", block))
    return unit.implement(p, last, unit.role(name, alloc.type()))
