"""Compute a stage where it is read."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    ForCursor,
    IfCursor,
)
from loopwright.primitives import (
    delete_buffer,
    delete_unread,
    inline_assign,
    inline_buffer,
    simplify,
)

from .._effects import symbol, used, written
from .._moving import earlier, later, loops_round
from .._nests import statements
from ._compute import compute_and_store_at
from ._stages import Stage, scratch_of, stores_of


def compute_inline(proc: Procedure, producer: Stage) -> Procedure:
    """Compute each element of a stage where it is read, and drop its buffer.

    A stage that is no single expression, such as a sum, is computed and stored at the innermost
    loop round its reads.
    """
    alloc = scratch_of(proc, producer)
    store, *others = stores_of(proc, alloc)
    if not others and isinstance(store, AssignCursor):
        with contextlib.suppress(SchedulingError):
            return simplify(_substituted(proc, alloc, store))
    readers = [s for s in later(alloc) if symbol(alloc) in used(s) - written(s)]
    reads = [s for r in readers for s in statements(r) if not isinstance(s, ForCursor | IfCursor)]
    nests = [loops_round(s) for s in reads if symbol(alloc) in used(s)]
    common = [loops[0] for loops in zip(*nests, strict=False) if len(set(loops)) == 1]
    if not common or common[-1] in loops_round(alloc):
        # With no loop to compute it at, the reason why it is no expression is the useful one.
        return simplify(inline_buffer(proc, alloc))
    return compute_and_store_at(proc, alloc, common[-1])


def _substituted(p: Procedure, alloc: AllocCursor, store: AssignCursor) -> Procedure:
    nest = next(s for s in later(alloc) if s.is_ancestor_of(store))
    while nest != store and (steps := _steps(p.forward(store))):
        temporary = scratch_of(p, steps[-1])
        p = inline_assign(p, steps[-1])
        with contextlib.suppress(SchedulingError):
            p = delete_buffer(p, temporary)
    is_alone = written(p.forward(nest)) == {symbol(alloc)}
    p = inline_buffer(p, alloc)
    return delete_unread(p, nest) if is_alone and nest != store else p


def _steps(store: AssignCursor) -> list[AssignCursor]:
    """The assignments before a store that name a value for it, in a scalar."""
    before = (s for s in earlier(store) if isinstance(s, AssignCursor))
    return [s for s in before if not len(s.idx()) and written(s) <= used(store)]
