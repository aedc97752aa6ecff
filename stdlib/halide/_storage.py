"""Choose where a stage is stored, and how much of it."""

from __future__ import annotations

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, IfCursor, StmtCursor
from loopwright.primitives import FormattedExprStr, resize_dim, simplify, surely

from .._effects import mentioned, symbol, written
from .._index_text import constant_limit, region
from .._moving import later, sink_into
from .._nests import Loop, else_of, require_counts
from ._stages import Stage, loop_named, scratch_of


def store_at(proc: Procedure, producer_alloc: Stage, target_loop: Loop) -> Procedure:
    """Allocate a stage in each iteration of a loop, and only as much as the iteration touches."""
    alloc, loop = scratch_of(proc, producer_alloc), loop_named(proc, target_loop)
    if alloc.parent() != loop:
        _require_all_uses_inside(alloc, loop)
        proc = sink_into(proc, alloc, loop)
    return simplify(shrink(proc, alloc))


def _require_all_uses_inside(alloc: AllocCursor, loop: ForCursor) -> None:
    users = _users(alloc, later(alloc))
    while len(users) == 1 and users[0] != loop and users[0].is_ancestor_of(loop):
        users = _users(alloc, _inside(users[0]))
    if users != [loop]:
        raise SchedulingError(
            f"`{alloc.name()}` must be declared outside `{loop.name()}`, and used only inside it",
            at=[*(s for s in users if not s.is_ancestor_of(loop)), loop][0],
            hint=f"`compute_at` it first, at `{loop.name()}` or at a loop inside it",
        )


def _users(alloc: AllocCursor, stmts: list[StmtCursor]) -> list[StmtCursor]:
    return [s for s in stmts if symbol(alloc) in mentioned(s)]


def _inside(s: StmtCursor) -> list[StmtCursor]:
    if isinstance(s, IfCursor):
        return [*s.body(), *else_of(s)]
    return list(s.body()) if isinstance(s, ForCursor) else []


def shrink(p: Procedure, alloc: AllocCursor) -> Procedure:
    """Keep what the buffer's uses touch. An extent that has a constant limit becomes that."""
    alloc = p.forward(alloc)
    users = _users(alloc, later(alloc))
    for dim, span in enumerate(region(users[0] | users[-1], alloc.name())):
        extent = alloc.shape()[dim]
        size = constant_limit(alloc, span.size) or span.size
        if not surely(alloc.proc(), alloc, f"{span.lo} == 0 and {size} == {extent}"):
            p = resize_dim(p, alloc, dim, size, span.lo)
    return p


def align_storage(proc: Procedure, producer: Stage, multiple: int) -> Procedure:
    """Pad each row of a stage to a multiple of so many elements, so that all start aligned."""
    alloc = scratch_of(proc, producer)
    require_counts(multiple=multiple)
    if not alloc.is_tensor():
        raise SchedulingError(f"`{alloc.name()}` is a scalar", at=alloc, hint="it needs no padding")
    padded = FormattedExprStr(f"(_ + {multiple - 1}) / {multiple} * {multiple}", alloc.shape()[-1])
    return simplify(resize_dim(proc, alloc, len(alloc.shape()) - 1, padded, 0), alloc)


def fold_storage(proc: Procedure, producer: Stage, factor: int | None = None) -> Procedure:
    """Keep a sliding stage in a ring of `factor` slots: by default, the least power of two."""
    alloc = scratch_of(proc, producer)
    if factor is not None:
        require_counts(factor=factor)
    found = sliding_window(alloc)
    if found is None:
        raise SchedulingError(
            f"no loop computes and reads `{alloc.name()}` in a window of bounded size",
            at=alloc,
            hint="first `compute_at` it with `with_prologue=True`",
        )
    dim, live = found
    size = factor or 1 << (live - 1).bit_length()
    if surely(proc, alloc, f"{alloc.shape()[dim]} <= {size}"):
        return proc
    return simplify(resize_dim(proc, alloc, dim, size, 0, fold=True))


def sliding_window(alloc: AllocCursor) -> tuple[int, int] | None:
    """The dimension that a loop moves along, and the most of it that is live at once."""
    return _sliding(alloc, _users(alloc, later(alloc)))


def _sliding(alloc: AllocCursor, users: list[StmtCursor]) -> tuple[int, int] | None:
    if not users or symbol(alloc) not in written(users[-1]):
        return None
    *prologues, loop = users
    if not prologues and (inner := _sliding(alloc, _users(alloc, _inside(loop)))):
        return inner
    if not isinstance(loop, ForCursor):
        return None
    for dim, span in enumerate(region(loop.body(), alloc.name())):
        if loop.name() in span.names:
            live = [constant_limit(loop.body()[0], span.size)]
            live += [constant_limit(s, region(s, alloc.name())[dim].size) for s in prologues]
            if None not in live:
                return dim, max(n for n in live if n)
    return None
