"""Overlap the loads of later tiles with the work on this one."""

from __future__ import annotations

from loopwright import ArgumentValueError, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, AssignCursor, ForCursor, IfCursor, StmtCursor
from loopwright.gpu import Space
from loopwright.platforms.cuda import barrier, cp_async_commit, cp_async_wait
from loopwright.primitives import (
    bind_expr,
    fission,
    insert_noop_call,
    reorder_stmts,
    simplify,
)

from .._nests import Loop, chain, expect, fresh, literal, loop_at, privatize
from .._overlap import load_ahead


def pipeline(p: Procedure, loop: Loop, stages: int) -> Procedure:
    """Load the tiles of a loop `stages - 1` iterations before their use, into a ring of `stages`.

    The loop's body must begin with what `stage_shared` leaves: tiles, each followed by its load.
    Asynchronous loads get their commits, their wait and the barrier after it. Loads by elements are
    read into registers before the rest of the body and stored after it; `insert_barriers` adds
    their barrier.
    """
    if not isinstance(stages, int) or stages < 2:
        raise ArgumentValueError(f"a pipeline has at least 2 stages, not {stages!r}")
    loop, ahead = loop_at(p, loop), stages - 1
    tiles = _leading_tiles(loop)
    is_async = any(_is_async(expect(StmtCursor, tile.next())) for tile in tiles)
    p, first, rest = load_ahead(p, loop, tiles, stages)

    refill = p.forward(rest).body()[0]
    if is_async:
        # Each iteration commits, even with nothing to load, so the count of batches stays regular.
        p = insert_noop_call(p, p.forward(first).body().after(), cp_async_commit, [])
        p = insert_noop_call(p, refill.after(), cp_async_commit, [])
        p = insert_noop_call(p, refill.before(), cp_async_wait, [ahead - 1])
        p = insert_noop_call(p, refill.before(), barrier, [])
    elif isinstance(refill, IfCursor):
        p = _store_late(p, refill)
    return simplify(p)


def _leading_tiles(loop: ForCursor) -> list[AllocCursor]:
    tiles = []
    for s in list(loop.body())[:-2:2]:
        if not (isinstance(s, AllocCursor) and s.mem().space is Space.Shared):
            break
        tiles.append(s)
    if not tiles or literal(loop.lo().node()) != 0:
        raise SchedulingError(
            "expected a loop from 0 whose body begins by loading tiles into shared memory",
            at=loop,
            hint="stage them with `stage_shared`",
        )
    return tiles


def _is_async(load: StmtCursor) -> bool:
    instrs = (s.callee.instr for s in ir.walk([load.node()]) if isinstance(s, ir.Call))
    return any(instr and instr.traits and instr.traits.is_async for instr in instrs)


def _store_late(p: Procedure, refill: IfCursor) -> Procedure:
    """Split each load at a register, and move the halves that store to the end of the body."""
    stores = []
    for load in refill.body():
        *holders, copy = chain(load)
        if isinstance(copy, AssignCursor):
            p = bind_expr(p, [copy.rhs()], fresh(p, f"{copy.name()}_next", copy))
            p = privatize(p, expect(AllocCursor, p.forward(copy).prev(2)), len(holders) + 1)
            p = fission(p, copy.before(), len(holders))
            stores.append(expect(StmtCursor, p.forward(load).next()))
    for store in stores:
        p = _to_end(p, store)
    if stores:
        p = fission(p, stores[0].before())
        p = _to_end(p, expect(IfCursor, p.forward(refill).next()))
    return p


def _to_end(p: Procedure, s: StmtCursor) -> Procedure:
    while p.forward(s).next():
        p = reorder_stmts(p, p.forward(s).expand(0, 1))
    return p
