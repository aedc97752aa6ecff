"""Schedules that take a plain loop nest to a TPU. See docs/pallas.md."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, IfCursor, StmtCursor
from loopwright.errors import trim_tracebacks as _trim_tracebacks
from loopwright.platforms.tpu import VMEM
from loopwright.primitives import (
    expand_dim,
    fission,
    lift_alloc,
    parallelize_loop,
    set_memory,
    shift_loop,
    simplify,
    stage_mem,
)

from ._nests import (
    Loop,
    Stmts,
    arrange,
    block_at,
    expect,
    literal,
    loop_at,
    nest,
    require_counts,
    scopes,
    split,
    statements,
    without_guards,
)

__all__ = ["distribute", "stage_block", "tile_to_grid"]


def tile_to_grid(p: Procedure, loop: Loop, sizes: Sequence[int]) -> Procedure:
    """Cut a perfect nest into blocks, and make the loops over blocks a parallel grid.

    Those are named `i_block` and so on. The loops within a block keep their names, and have guards
    unless the assertions say that the sizes divide. One whose steps depend on each other, as a
    sum's do, stays sequential, and goes innermost if it can.
    """
    require_counts(sizes=sizes)
    outer, inner = [], []
    for each, size in zip(nest(loop_at(p, loop), len(sizes)), sizes, strict=True):
        p, blocks, elements = split(p, each, size, f"{each.name()}_block")
        outer.append(blocks)
        inner.append(elements)
    p = arrange(p, [*outer, *inner])
    parallel, carried = _parallelized(p, outer)
    free = [blocks for blocks in outer if blocks not in carried]
    if [*free, *carried] != outer:
        with contextlib.suppress(SchedulingError):
            parallel, _ = _parallelized(arrange(p, [*free, *carried]), free)
    return simplify(parallel)


def _parallelized(p: Procedure, loops: Sequence[ForCursor]) -> tuple[Procedure, list[ForCursor]]:
    """Gives the loops that would race too, which it leaves alone."""
    racing = []
    for loop in loops:
        try:
            p = parallelize_loop(p, loop, check=True)
        except SchedulingError:
            racing.append(loop)
    return p, racing


def stage_block(p: Procedure, block: Stmts, window: str, name: str) -> Procedure:
    """Make statements work on a copy in VMEM of a window, or of what they touch of a buffer."""
    block = block_at(p, block)
    p = stage_mem(p, block, window, name)
    before = p.forward(block).expand(None, 0)
    *_, copy = (s for s in before if isinstance(s, AllocCursor) and s.name() == name)
    return simplify(set_memory(p, copy, VMEM))


def distribute(p: Procedure, loop: Loop) -> Procedure:
    """Give each statement in a loop its own nest, which the vector unit can then run at once.

    A buffer that the loop allocates moves out of it, with a dimension for each loop that it leaves.
    Guards go wherever the extra work is harmless.
    """
    loop = loop_at(p, loop)
    depth, inside = len(scopes(loop)), list(statements(loop))
    for each in inside:
        if isinstance(each, ForCursor) and literal(each.lo().node()) != 0:
            p = shift_loop(p, each, 0)
    for each in inside:
        if isinstance(each, AllocCursor):
            crossed = scopes(p.forward(each))[: len(scopes(each)) - depth]
            for scope in crossed:
                if isinstance(scope, ForCursor):
                    p = expand_dim(p, each, str(scope.hi()), scope.name())
            p = lift_alloc(p, each, len(crossed))
    leaves = [s for s in inside if not isinstance(s, AllocCursor | ForCursor | IfCursor)]
    for each in leaves:
        p = _split_before(p, each, depth)
    around = [s for each in leaves for s in scopes(p.forward(each))[::-1][depth:]]
    return simplify(without_guards(p, (s for s in around if isinstance(s, IfCursor))))


def _split_before(p: Procedure, stmt: StmtCursor, depth: int) -> Procedure:
    """Part it from what precedes it, in each scope that is deeper than `depth`."""
    stmt = p.forward(stmt)
    while (levels := len(scopes(stmt)) - depth) > 0:
        if stmt.prev():
            return fission(p, stmt.before(), levels)
        stmt = expect(StmtCursor, stmt.parent())
    return p


_trim_tracebacks(globals())
