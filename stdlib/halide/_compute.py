"""Choose where a stage is computed: at a consumer's loop, or in a window that slides along it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from loopwright import Procedure, SchedulingError
from loopwright.cursors import (
    AllocCursor,
    BlockCursor,
    ForCursor,
    IfCursor,
    StmtCursor,
)
from loopwright.primitives import (
    delete_unread,
    simplify,
    surely,
)

from .._effects import mentioned, named_in, symbol, used, written
from .._index_text import Span, least, most, region
from .._moving import earlier, later, reorder_stmt_backwards, sink_beside, sink_into
from .._nests import Loop, scopes, statements
from .._recorded import stage_mem_
from ..inspection import get_observed_stmts
from ._placing import compute_before
from ._stages import Stage, loop_named, scratch_of, stores_of
from ._storage import fold_storage, shrink, store_at


def compute_at(
    proc: Procedure, producer_assign: Stage, target_loop: Loop, with_prologue: bool = False
) -> Procedure:
    """In each iteration of a consumer's loop, compute the part of a stage that it reads.

    What iterations share is computed again by each. With `with_prologue` it is computed once:
    a prologue fills the start, and each iteration adds what is new.
    """
    alloc, loop = scratch_of(proc, producer_assign), loop_named(proc, target_loop)
    _require_consumer(alloc, loop)
    stores = stores_of(proc, alloc)
    if all(map(loop.is_ancestor_of, stores)):
        return _in_place_already(proc, alloc, loop)
    p = _with_tails_served(proc, alloc, loop)
    p, producer = _gathered(p, p.forward(alloc), p.forward(loop))
    if with_prologue and _sliding_dim(p.forward(alloc), p.forward(loop)) is not None:
        return simplify(_slid(p, alloc, producer, loop))
    consumers = _consumers(p.forward(alloc), p.forward(loop).body())
    return simplify(_moved(p, alloc, producer, consumers))


def compute_and_store_at(proc: Procedure, producer: Stage, target_loop: Loop) -> Procedure:
    """`compute_at` and `store_at`, at one loop."""
    alloc, loop = scratch_of(proc, producer), loop_named(proc, target_loop)
    return store_at(compute_at(proc, alloc, loop), alloc, loop)


def slide(proc: Procedure, producer: Stage, target_loop: Loop) -> Procedure:
    """Compute a stage in a window that slides along a consumer's loop, and keep only a ring."""
    alloc, loop = scratch_of(proc, producer), loop_named(proc, target_loop)
    _require_consumer(alloc, loop)
    if _sliding_dim(alloc, loop) is None:
        raise SchedulingError(
            f"what `{loop.name()}` reads of `{alloc.name()}` does not advance along one dimension",
            at=loop,
            hint="use `compute_and_store_at`",
        )
    p = compute_at(proc, alloc, loop, with_prologue=True)
    first = next(s for s in p.forward(loop).expand(None, 0) if symbol(alloc) in mentioned(s))
    p = simplify(shrink(sink_beside(p, alloc, first), alloc))
    return fold_storage(p, alloc)


def _require_consumer(alloc: AllocCursor, loop: ForCursor) -> None:
    body = [s for s in statements(loop) if not isinstance(s, ForCursor | IfCursor)]
    if not any(symbol(alloc) in used(s) - written(s) for s in body):
        raise SchedulingError(
            f"nothing in the loop over `{loop.name()}` reads `{alloc.name()}`",
            at=loop,
            hint='name a consumer\'s loop, as "consumer.loop", and place the consumers first',
        )


def _in_place_already(p: Procedure, alloc: AllocCursor, loop: ForCursor) -> Procedure:
    if any(symbol(alloc) in used(s) - written(s) for s in _consumers(alloc, loop.body())):
        return p
    raise SchedulingError(
        f"`{alloc.name()}` is already computed further inside `{loop.name()}`",
        at=stores_of(p, alloc)[0],
        hint="a stage moves inwards only, so start from the proc before that step",
    )


def _consumers(alloc: AllocCursor, block: BlockCursor) -> BlockCursor:
    """The least part of a block that names the buffer, inside any guards round all of it."""
    users = [s for s in block if symbol(alloc) in mentioned(s)]
    only = users[0] if len(users) == 1 else None
    if isinstance(only, IfCursor) and not only.orelse():
        if symbol(alloc) not in named_in([only.cond().node()]):
            return _consumers(alloc, only.body())
    return users[0] | users[-1]


def _with_tails_served(p: Procedure, alloc: AllocCursor, loop: ForCursor) -> Procedure:
    """Give each tail that was cut off the consumer's loops the stage in a buffer of its own."""
    name, results = symbol(alloc), written(loop) - {symbol(alloc)}
    for holder in reversed((loop, *scopes(loop))):
        holder = p.forward(holder)
        ends = [s for s in later(holder) if results & written(s)]
        tail = [s for s in (holder | ends[-1] if ends else [])[1:] if name in mentioned(s)]
        if not tail or name in written(*tail):
            continue
        p, producer = _gathered(p, p.forward(alloc), holder)
        if producer[0].parent() != p.forward(holder).parent():
            p = _moved(p, alloc, producer, _consumers(alloc, p.forward(holder).expand(None, None)))
            p, producer = _gathered(p, p.forward(alloc), p.forward(holder))
        readers = p.forward(tail[0] | tail[-1])
        position = len(earlier(readers[0]))
        p = compute_before(p, alloc, producer, readers[0], region(readers, name.name))
        both = p.forward(readers).expand(None, 0)[position:]
        p, (own, load, _, store) = stage_mem_(p, both, name.name, name.name, rc=True)
        for copy in filter(None, (store, load)):
            p = delete_unread(p, copy)
        p = shrink(p, own)
    return p


def _gathered(p: Procedure, alloc: AllocCursor, site: StmtCursor) -> tuple[Procedure, BlockCursor]:
    """The statements before `site` that write the buffer, side by side and with their scratch."""
    holders = {site, *scopes(site)}
    before = (s for s in get_observed_stmts(site) if isinstance(s, StmtCursor) and s not in holders)
    parts = [s for s in before if symbol(alloc) in written(s)][::-1]
    strays = [s for s in stores_of(p, alloc) if not any(each.is_ancestor_of(s) for each in parts)]
    if strays or parts[0].parent() != parts[-1].parent():
        raise SchedulingError(
            f"`{alloc.name()}` must be complete before the consumer's loop starts",
            at=[*strays[:1], site],
            hint="place each stage once, or give the later stores a buffer of their own",
        )
    for s in parts[0] | parts[-1]:
        while s not in parts and p.forward(parts[0]) in earlier(p.forward(s)):
            p = reorder_stmt_backwards(p, s)
    for part in parts:
        p = _with_own_scratch(p, alloc, part)
    return p, p.forward(parts[0]) | p.forward(parts[-1])


def _with_own_scratch(p: Procedure, alloc: AllocCursor, part: StmtCursor) -> Procedure:
    """Sink the other buffers that only this part of the producer uses, as far as they go."""
    part = p.forward(part)
    others = written(part) - {symbol(alloc)}
    for other in list(get_observed_stmts(part)):
        if isinstance(other, AllocCursor) and symbol(other) in others:
            with contextlib.suppress(SchedulingError):
                while isinstance(loop := _only_user(p.forward(other)), ForCursor):
                    p = sink_into(p, other, loop)
    return p


def _only_user(alloc: AllocCursor) -> StmtCursor | None:
    users = [s for s in later(alloc) if symbol(alloc) in mentioned(s)]
    return users[0] if len(users) == 1 else None


def _moved(
    p: Procedure, alloc: AllocCursor, producer: BlockCursor, consumers: BlockCursor
) -> Procedure:
    """Compute just before the consumers what they read, and nothing anywhere else."""
    p, left = _copied(p, alloc, producer, consumers[0], region(consumers, alloc.name()))
    p = _without(p, alloc, left)
    return _with_inner_stages_narrowed(p, p.forward(consumers[0]), alloc)


def _copied(
    p: Procedure,
    alloc: AllocCursor,
    producer: BlockCursor,
    site: StmtCursor,
    needed: Sequence[Span],
) -> tuple[Procedure, BlockCursor]:
    """Also gives the block that is left in the producer's place, since cursors follow the copy."""
    producer = p.forward(producer)
    position = list(statements(p.body())).index(producer[0])
    p = compute_before(p, alloc, producer, site, needed)
    return p, list(statements(p.body()))[position].expand(0, len(producer) - 1)


def _without(p: Procedure, alloc: AllocCursor, producer: BlockCursor) -> Procedure:
    try:
        return delete_unread(p, producer)
    except SchedulingError as error:
        error.message = f"`{alloc.name()}` cannot move to that loop: {error.message}"
        error.hint = (
            "choose a loop that holds every read, so place its consumers first;"
            " `fission` a nest that computes other buffers too"
        )
        raise


def _with_inner_stages_narrowed(p: Procedure, site: StmtCursor, alloc: AllocCursor) -> Procedure:
    """Stages that were placed in the producer's loops need less, now that it is narrower."""
    nests = [s for s in earlier(site) if symbol(alloc) in written(s) and s != alloc]
    inner = [s for nest in nests for s in statements(nest) if isinstance(s, AllocCursor)]
    for stage in reversed([s for s in inner if s.is_tensor()]):
        stage = p.forward(stage)
        users = [s for s in later(stage) if symbol(stage) in mentioned(s)]
        readers = [s for s in users if symbol(stage) not in written(s)]
        if readers and readers == users[-len(readers) :] and readers != users:
            with contextlib.suppress(SchedulingError):
                q, producer = _gathered(p, stage, readers[0])
                q = _moved(q, stage, producer, q.forward(readers[0] | readers[-1]))
                p = shrink(q, stage)
    return p


def _sliding_dim(alloc: AllocCursor, loop: ForCursor) -> int | None:
    """The one dimension along which the region that an iteration reads moves, if it advances."""
    name, spans = loop.name(), region(loop.body(), alloc.name())
    moving = [dim for dim, span in enumerate(spans) if name in span.names]
    if len(moving) != 1:
        return None
    now, before = spans[moving[0]], spans[moving[0]].at(name, f"{name} - 1")
    advances = f"{before.lo} <= {now.lo}"
    return moving[0] if surely(loop.proc(), loop.body(), advances) else None


def _slid(p: Procedure, alloc: AllocCursor, producer: BlockCursor, loop: ForCursor) -> Procedure:
    def readers() -> list[StmtCursor]:
        """The loop, and before it the prologues of the stages that slide in it already."""
        around = p.forward(loop).expand(None, 0)
        return [s for s in around if symbol(alloc) in used(s) - written(s)]

    if producer[0].parent() != p.forward(loop).parent():
        p = simplify(_moved(p, alloc, producer, readers()[0] | readers()[-1]))
        p, producer = _gathered(p, p.forward(alloc), p.forward(loop))
    alloc, loop, (*early, _) = p.forward(alloc), p.forward(loop), readers()
    dim, name = _sliding_dim(alloc, loop), loop.name()
    assert dim is not None
    consumers = _consumers(alloc, loop.body())
    each = region(consumers, alloc.name())
    now, before = each[dim], each[dim].at(name, f"{name} - 1")
    new = Span(most(consumers[0], now.lo, before.hi), now.hi)
    start = Span(now.lo, before.hi).at(name, str(loop.lo()))
    first = [*each[:dim], start, *each[dim + 1 :]]
    overlaps = not surely(p, loop, f"{start.hi} <= {start.lo}")
    if early:
        pairs = zip(first, region(early[0] | early[-1], alloc.name()), strict=True)
        first = [Span(least(loop, a.lo, b.lo), most(loop, a.hi, b.hi)) for a, b in pairs]
    p, left = _copied(p, alloc, producer, consumers[0], [*each[:dim], new, *each[dim + 1 :]])
    if early or overlaps:
        p, left = _copied(p, alloc, left, [*early, loop][0], first)
    return _without(p, alloc, left)
