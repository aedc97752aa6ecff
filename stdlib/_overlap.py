"""Steps that the schedules for GPUs and for accelerators share."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, StmtCursor
from loopwright.primitives import (
    cut_loop,
    expand_dim,
    extend_loop,
    fission,
    fuse,
    lift_alloc,
    lift_scope,
    resize_dim,
    shift_loop,
)

from ._nests import Loop, expect, loop_at, privatize, scopes


def hoist_loop(p: Procedure, loop: Loop, out_of: Loop) -> Procedure:
    """Move a loop out to where `out_of` stands, as a sum's loop moves out of a tile's.

    What came before and after it gets nests of its own, and the buffers declared on the way gain a
    dimension for each loop that they leave.
    """
    loop, top = loop_at(p, loop), loop_at(p, out_of)
    if top not in scopes(loop):
        message = f"the loop over `{loop.name()}` is not inside that over `{top.name()}`"
        raise SchedulingError(message, at=(loop, top))
    levels = scopes(loop).index(top) + 1
    for height, s in enumerate([loop, *scopes(loop)[: levels - 1]]):
        for before in s.expand(None, 0):
            if isinstance(before, AllocCursor):
                p = privatize(p, before, levels - height)
    for _ in range(levels):
        if p.forward(loop).next():
            p = fission(p, loop.after())
        if p.forward(loop).prev():
            p = fission(p, loop.before())
        p = lift_scope(p, loop)
    return p


def load_ahead(
    p: Procedure, loop: ForCursor, tiles: Sequence[AllocCursor], stages: int
) -> tuple[Procedure, ForCursor, ForCursor]:
    """Make rings of the tiles that begin a loop's body, each followed by its load.

    Gives the loop that fills the rings, and the one that refills them and does the work.
    """
    ahead, count = stages - 1, str(loop.hi())

    # With a tile of its own for each iteration, all the loads can come first.
    last_load = expect(StmtCursor, tiles[-1].next())
    for tile in tiles:
        p = lift_alloc(expand_dim(p, tile, f"max({count}, 1)", loop.name()), tile)
    p = fission(p, last_load.after())
    first = p.forward(loop)
    work = expect(ForCursor, first.next())

    # The first few stay in front, and the others go back into the loop, early.
    p = cut_loop(p, first, f"min({ahead}, {count})")
    rest = expect(ForCursor, p.forward(first).next())
    p = extend_loop(p, first, 0, ahead)
    p = extend_loop(shift_loop(p, rest, 0), rest, 0, count)
    p = fuse(p, rest, work)
    for tile in tiles:
        p = resize_dim(p, tile, 0, stages, 0, fold=True)
    return p, p.forward(first), p.forward(rest)
