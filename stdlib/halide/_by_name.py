"""The same steps, with a stage and one of its loops as two names."""

from __future__ import annotations

from loopwright import Procedure, SchedulingError
from loopwright.cursors import ForCursor

from .._effects import symbol, used
from .._threads import parallelize
from ..inspection import get_top_level_stmt
from ._compute import compute_and_store_at, compute_at
from ._inlining import compute_inline
from ._loops import split, tile
from ._stages import deepest, loop_named, scratch_of, stage_loops, stores_of
from ._storage import fold_storage, sliding_window, store_at


def _loop(p: Procedure, stage: str, name: str) -> ForCursor:
    return deepest(stage_loops(p, stage, name))


def halide_tile(
    p: Procedure, buffer: str, y: str, x: str, yi: str, xi: str, yTile: int, xTile: int
) -> Procedure:
    """Tile a stage. The loops over the tiles keep their names, and the last tiles may be short."""
    rows, columns = _loop(p, buffer, y), _loop(p, buffer, x)
    return tile(p, rows, columns, [y, yi], [x, xi], yTile, xTile, perfect=False)


def halide_split(
    p: Procedure, stage: str, x: str, xo: str, xi: str, split_factor: int, tail: str = "perfect"
) -> Procedure:
    """`split` each loop `x` of a stage."""
    for loop in stage_loops(p, stage, x):
        p = split(p, loop, xo, xi, split_factor, tail)
    return p


def halide_parallel(p: Procedure, loop: str) -> Procedure:
    """`parallelize` a loop."""
    return parallelize(p, loop_named(p, loop))


def halide_compute_at(
    p: Procedure, producer: str, consumer: str, loop: str, with_prologue: bool = True
) -> Procedure:
    """`compute_at` a loop of the consumer."""
    return compute_at(p, producer, _loop(p, consumer, loop), with_prologue)


def halide_store_at(p: Procedure, producer: str, consumer: str, loop: str) -> Procedure:
    """`store_at` a loop of the consumer."""
    return store_at(p, producer, _loop(p, consumer, loop))


def halide_compute_and_store_at_same(
    p: Procedure, producer: str, consumer: str, loop: str
) -> Procedure:
    """`compute_and_store_at` a loop of the consumer."""
    return compute_and_store_at(p, producer, _loop(p, consumer, loop))


def halide_compute_and_store_at(
    p: Procedure, producer: str, consumer: str, compute_loop: str, store_loop: str | None = None
) -> Procedure:
    """A window that slides along `compute_loop`, in a ring that `store_loop` allocates."""
    if store_loop in (None, compute_loop):
        return halide_compute_and_store_at_same(p, producer, consumer, compute_loop)
    assert store_loop is not None
    alloc, outer = scratch_of(p, producer), _loop(p, consumer, store_loop)
    p = compute_at(p, alloc, _loop(p, consumer, compute_loop), with_prologue=True)
    p = store_at(p, alloc, outer)
    return fold_storage(p, alloc) if sliding_window(p.forward(alloc)) else p


def halide_fully_inline(p: Procedure, producer: str, consumer: str) -> Procedure:
    """`compute_inline` a stage that the consumer reads."""
    alloc, stores = scratch_of(p, producer), stores_of(p, consumer)
    if symbol(alloc) not in used(*(get_top_level_stmt(p, s) for s in stores)):
        message = f"`{consumer}` does not read `{producer}`"
        raise SchedulingError(message, at=stores[0], hint="name a stage that does")
    return compute_inline(p, alloc)
