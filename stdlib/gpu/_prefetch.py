"""Overlap the loads of the next step's fragments with this step's products."""

from __future__ import annotations

import contextlib
import functools
import itertools

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, CallCursor, ForCursor, StmtCursor
from loopwright.gpu import Space
from loopwright.primitives import (
    cut_loop,
    expand_dim,
    extend_loop,
    fission,
    fuse,
    lift_alloc,
    reorder_stmts,
    resize_dim,
    shift_loop,
    simplify,
    unroll_loop,
)

from .._nests import Loop, arrange, expect, loop_at, nest, privatize, trips


def prefetch_fragments(p: Procedure, loop: Loop) -> Procedure:
    """Load each step's fragments before the products of the step before, into two sets.

    The loop's body must end with a sum that `tensorize` made, of an even number of steps. The last
    products of each iteration move into the next, where they hide the loads that follow a barrier.
    """
    loop = loop_at(p, loop)
    *lead, work = loop.body()
    *warps, step = nest(work) or [loop]
    fragments = [s for s in step.body() if isinstance(s, AllocCursor)]
    if not warps or {s.mem().space for s in fragments} != {Space.Fragment} or trips(step) % 2:
        raise SchedulingError(
            "expected the body to end with a sum on tensor cores, of an even number of steps",
            at=loop,
            hint="`tensorize` it, and `peel_loop` a partial tile off it",
        )
    count = str(loop.hi())

    # With fragments of its own for each step, its loads can part from its products.
    for s in fragments:
        p = privatize(p, s, len(warps) + 1)
        p = lift_alloc(expand_dim(p, s, f"max({count}, 1)", loop.name()), s)
    p = fission(arrange(p, [step, *warps]), step.body()[-1].before(), len(warps))
    p = unroll_loop(p, step)
    parts = list(p.forward(loop).body())[len(lead) :]
    loads, products = parts[::2], parts[1::2]
    for load in loads[1:]:
        p = reorder_stmts(p, p.forward(load).expand(1, 0))

    p, late = _delay(p, loop, products[-1], count)
    p = _move_after(p, late, loads[0])
    # Loads of later tiles, if that is what they are, can wait until the tensor cores have work.
    refill = list(itertools.dropwhile(lambda s: isinstance(s, CallCursor), lead))
    with contextlib.suppress(SchedulingError):
        p = functools.reduce(lambda q, part: _move_after(q, part, late), reversed(refill), p)
    for s in fragments:
        p = resize_dim(p, s, 0, 1, 0, fold=True)
        if len(loads) > 2:
            p = resize_dim(p, s, len(warps) + 1, 2, 0, fold=True)
    return simplify(p)


def _delay(
    p: Procedure, loop: ForCursor, last: StmtCursor, count: str
) -> tuple[Procedure, StmtCursor]:
    """Run a loop's last statement one iteration late. Gives it in its new place, under a guard."""
    p = fission(p, last.before())
    late = expect(ForCursor, p.forward(loop).next())
    p = cut_loop(p, late, f"max({count} - 1, 0)")
    p = extend_loop(shift_loop(p, late, f"min({count}, 1)"), late, 0, count)
    p = fuse(p, loop, late)
    return p, p.forward(loop).body()[-1]


def _move_after(p: Procedure, s: StmtCursor, other: StmtCursor) -> Procedure:
    def position(cursor: StmtCursor) -> int:
        return len(p.forward(cursor).expand(None, 0))

    while position(s) != position(other) + 1:
        is_early = position(s) < position(other)
        p = reorder_stmts(p, p.forward(s).expand(0, 1) if is_early else p.forward(s).expand(1, 0))
    return p
