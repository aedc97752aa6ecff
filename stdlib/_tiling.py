"""Tile nests, and give loops convenient ranges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from loopwright import ArgumentTypeError, ArgumentValueError, InvalidCursorError, Procedure
from loopwright.cursors import ForCursor, InvalidCursor
from loopwright.primitives import (
    cut_loop,
    extend_loop,
    rewrite_expr,
    shift_loop,
    simplify,
    surely,
    unroll_loop,
)

from ._moving import innermost, loops_round, put_in_order
from ._nests import Loop, literal, loop_at, nest, require_counts
from ._recorded import cut_loop_, divide_loop_
from ._records import recording


class DividedRecursively(NamedTuple):
    outer_loops: list[ForCursor]
    inner_loops: list[ForCursor]
    tail_loop: ForCursor | InvalidCursor


class Peeled(NamedTuple):
    loop: ForCursor | InvalidCursor


def divides(loop: ForCursor, factor: int) -> bool:
    return surely(loop.proc(), loop, f"({_trips(loop)}) % {factor} == 0")


def _trips(loop: ForCursor) -> str:
    return str(loop.hi()) if literal(loop.lo().node()) == 0 else f"{loop.hi()} - ({loop.lo()})"


def from_zero(p: Procedure, loop: ForCursor) -> Procedure:
    return p if literal(p.forward(loop).lo().node()) == 0 else simplify(shift_loop(p, loop, 0))


def tile_loops(
    proc: Procedure, loop_tile_pairs: Sequence[tuple[Loop, int]], perfect: bool = False
) -> tuple[Procedure, list[ForCursor]]:
    """Divide nested loops, and put all the inner parts innermost. Gives those too.

    A partial tile has a guard. With `perfect`, it is proved that there is none.
    """
    pairs = loop_tile_pairs if isinstance(loop_tile_pairs, list | tuple) else []
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ArgumentTypeError(f"expected a list of (loop, size) pairs, not {loop_tile_pairs!r}")
    sizes = [(loop_at(proc, loop), size) for loop, size in pairs]
    return _tiled(proc, sizes, "perfect" if perfect else "guard")


def _tiled(
    p: Procedure, sizes: Sequence[tuple[ForCursor, int | None]], tail: str
) -> tuple[Procedure, list[ForCursor]]:
    inner = []
    for loop, size in sizes:
        if size is not None:
            require_counts(tiles=size)
            p = from_zero(p, loop)
            own_tail = "perfect" if divides(p.forward(loop), size) else tail
            p, divided = divide_loop_(p, loop, size, own_tail, rc=True)
            inner.append(divided.inner_loop)
    if not inner:
        return p, []
    order = [p.forward(loop) for loop in (*(loop for loop, _ in sizes), *inner)]
    anchor = innermost(order).body()[0]
    p = put_in_order(p, order)
    around = {loop.name(): loop for loop in loops_round(p.forward(anchor))}
    return p, [around[loop.name()] for loop in inner]


def tile_loops_bottom_up(proc: Procedure, loop: Loop, tiles: Sequence[int | None]) -> Procedure:
    """Tile a perfect nest, with a size or `None` for each level from `loop` inwards.

    The partial tiles get nests of their own, so the whole ones have constant bounds and no guards.
    """
    if not isinstance(tiles, list | tuple):
        raise ArgumentTypeError(f"`tiles` is a list of sizes, not {tiles!r}")
    loops = nest(loop_at(proc, loop), len(tiles))
    sizes = list(zip(loops, tiles, strict=True))
    proc, _ = _tiled(proc, sizes, "min")
    for each, size in reversed(sizes):
        if size is not None and not divides(each, size):
            proc = cut_loop(proc, each, f"({_trips(each)}) / {size}")
    return simplify(proc)


@recording
def divide_loop_recursive(
    proc: Procedure, loop: Loop, factor: int, tail: str = "cut"
) -> tuple[Procedure, DividedRecursively]:
    """Divide a loop by `factor`, its tail by half of that, and so on down to 2."""
    rest: ForCursor | InvalidCursor = loop_at(proc, loop)
    require_counts(factor=factor)
    if tail not in ("cut", "cut_and_guard"):
        raise ArgumentValueError(f"`tail` is cut or cut_and_guard, not {tail!r}")
    outers, inners = [], []
    while factor > 1:
        proc, (outer, inner, rest) = divide_loop_(proc, rest, factor, tail, rc=True)
        outers.append(outer)
        inners.append(inner)
        factor //= 2
    return proc, DividedRecursively(outers, inners, rest)


def round_loop(proc: Procedure, loop: Loop, factor: int, up: bool = True) -> Procedure:
    """Make the trip count a multiple of `factor`: up, with a guard, or down, with a second loop."""
    loop = loop_at(proc, loop)
    require_counts(factor=factor)
    if divides(loop, factor):
        return proc
    end = f"({_trips(loop)}{f' + {factor - 1}' if up else ''}) / {factor} * {factor}"
    if literal(loop.lo().node()) != 0:
        end = f"{loop.lo()} + {end}"
    return extend_loop(proc, loop, loop.lo(), end) if up else cut_loop(proc, loop, end)


@recording
def cut_loop_and_unroll(
    proc: Procedure, loop: Loop, const: int, front: bool = True
) -> tuple[Procedure, Peeled]:
    """Peel `const` trips off the front or the back of a loop. The rest runs from zero."""
    loop = loop_at(proc, loop)
    require_counts(const=const)
    cut = f"{loop.lo()} + {const}" if front else f"{loop.hi()} - {const}"
    proc, (first, second) = cut_loop_(proc, loop, cut, rc=True)
    peeled, rest = (first, second) if front else (second, first)
    proc = shift_loop(shift_loop(proc, rest, 0), peeled, 0)
    proc = unroll_loop(rewrite_expr(proc, proc.forward(peeled).hi(), const), peeled)
    proc = simplify(proc)
    try:
        return proc, Peeled(proc.forward(rest))
    except InvalidCursorError:
        return proc, Peeled(InvalidCursor())
