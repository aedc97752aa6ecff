"""Factor a reduction into partial results that are independent, and a merge of them."""

from __future__ import annotations

from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, ReduceCursor
from loopwright.primitives import simplify, spread_reduction, stage_mem

from .._effects import named_in, symbol, used
from .._moving import loops_round, with_constant_bound
from .._nests import Loop, expect, fresh, statements, variable
from .._records import recording
from ._stages import Stage, buffer_of, loop_named, stores_of


class Factored(NamedTuple):
    alloc: AllocCursor
    init: ForCursor
    loop: ForCursor
    merge: ForCursor


@recording
def rfactor(
    proc: Procedure, stage: Stage, loop: Loop, name: str | None = None
) -> tuple[Procedure, Factored]:
    """Give each iteration of a reduction's loop a partial result, and merge these afterwards.

    The loop then carries no dependence: an outer one can be made `par`, an inner one vectorized.
    """
    buffer, loop = buffer_of(proc, stage), loop_named(proc, loop)
    stores = stores_of(proc, stage)
    updates = [s for s in stores if loop.is_ancestor_of(s) and isinstance(s, ReduceCursor)]
    if not updates or _steps_through(loop, updates):
        raise SchedulingError(
            f"the loop over `{loop.name()}` does not reduce into `{buffer.name()}`",
            at=loop,
            hint="choose a loop round a reduction whose target its variable does not index",
        )
    top = loop
    for outer in reversed(loops_round(loop)):
        only_updates = all(s in updates for s in stores if outer.is_ancestor_of(s))
        is_local = outer.is_ancestor_of(buffer) if isinstance(buffer, AllocCursor) else False
        if is_local or not only_updates or symbol(buffer) in used(outer):
            break
        if _steps_through(outer, updates) or _is_parallel(outer):
            break
        top = outer
    p = with_constant_bound(proc, loop) if top != loop else proc
    name = fresh(p, f"{buffer.name()}_part", top) if name is None else name
    p = spread_reduction(p, top, buffer.name(), name, loop)
    init = expect(ForCursor, p.forward(top).prev())
    alloc, merge = expect(AllocCursor, init.prev()), expect(ForCursor, p.forward(top).next())
    if len(alloc.shape()) == 1 and any(isinstance(s, ForCursor) for s in statements(loop.body())):
        # Neighbouring slots share a cache line, which threads would fight over.
        own = fresh(p, f"{buffer.name()}_own", top)
        p = stage_mem(p, p.forward(loop).body(), f"{name}[{loop.name()}]", own, accum=True)
    return simplify(p), Factored(alloc, init, loop, merge)


def _steps_through(loop: ForCursor, updates: list[ReduceCursor]) -> bool:
    """Does its variable choose the element, other than by way of data, as in a histogram?"""
    indices = [i.node() for s in updates for i in s.idx()]
    direct = [i for i in indices if not any(isinstance(e, ir.Read) for e in ir.subexprs([i]))]
    return variable(loop) in named_in(direct)


def _is_parallel(loop: ForCursor) -> bool:
    node = loop.node()
    return isinstance(node, ir.For) and node.kind is not ir.LoopKind.Seq
