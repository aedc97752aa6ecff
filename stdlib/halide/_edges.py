"""Cut the edges off a loop, so that its middle needs no `min` or `max`."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from loopwright import Procedure
from loopwright.cursors import Cursor, ExternFunctionCursor, ForCursor
from loopwright.primitives import cut_loop, simplify, surely

from .._effects import named_in, symbol
from .._index_text import clamped, crossing, least, most
from .._moving import loops_round
from .._nests import Loop, variable
from ..inspection import nlr
from ._stages import loops_named


def partition(proc: Procedure, loop: Loop) -> Procedure:
    """Give a loop's first and last iterations copies of their own, where a clamp acts in them.

    That sets apart a partial or shifted tile, and the border of an image.
    """
    for each in loops_named(proc, loop):
        proc = cut_edges(proc, each, each.body())
    return proc


def cut_edges(p: Procedure, loop: ForCursor, within: Cursor) -> Procedure:
    """As `partition`, for the clamps in one part of the loop."""
    loop = p.forward(loop)
    clamps = dict.fromkeys(_clamps(loop, within))
    ends = [
        at for name, at in clamps if name == "min" and not surely(p, loop, f"{at} <= {loop.lo()}")
    ]
    starts = [at for name, at in clamps if name == "max"]
    end = clamped(functools.reduce(functools.partial(least, loop), ends, str(loop.hi())), loop)
    start = least(
        loop, functools.reduce(functools.partial(most, loop), starts, str(loop.lo())), end
    )
    pieces = 1
    for at, edge in (end, loop.hi()), (start, loop.lo()):
        if not surely(loop.proc(), loop, f"{at} == {edge}"):
            p, pieces = cut_loop(p, loop, at), pieces + 1
    return simplify(p, p.forward(loop).expand(0, pieces - 1)) if pieces > 1 else p


def _clamps(loop: ForCursor, within: Cursor) -> Iterator[tuple[str, str]]:
    """Each `min` and `max` whose choice depends on the loop, and the iteration where it changes."""
    p, seen = loop.proc(), set()
    known = {*map(variable, (loop, *loops_round(loop))), *map(symbol, p.args())}
    for e in nlr(p, within):
        if not (isinstance(e, ExternFunctionCursor) and e.name() in ("min", "max")):
            continue
        if e.type().is_indexable() and named_in([e.node()]) <= known and str(e) not in seen:
            seen.add(str(e))
            a, b = e.args()
            is_min = e.name() == "min"
            if at := crossing(a, b, loop, is_min) or crossing(b, a, loop, is_min):
                yield e.name(), at
