"""Unroll short loops, and do several iterations of an outer loop in each one of an inner."""

from __future__ import annotations

from collections import Counter

from loopwright import Procedure, ir
from loopwright.cursors import AllocCursor, ForCursor, IfCursor, ReadCursor
from loopwright.primitives import divide_loop, simplify, unroll_loop

from .._accesses import slope
from .._effects import symbol, written
from .._index_text import constant_trips
from .._moving import earlier, loops_round, put_in_order
from .._nests import expect, fresh, statements, variable
from .._sharing import cse
from .._tiling import from_zero
from .._unrolling import unroll_and_jam_parent
from ..inspection import nlr
from ._reading import (
    accesses,
    at_each,
    carried_sums,
    is_contiguous,
    is_fixed,
    is_innermost,
    is_plain,
    is_sequential,
    local_buffers,
    reads_its_results,
)

_MOST_UNROLLED = 64  # statements
_MOST_JAMMED_READS = 16  # beyond which the values that rows share would not fit in registers
_LONG_BODY = 8  # statements
_SIDE_BY_SIDE = 16  # vectors of recurrences, which hide one another's latency


def unroll_short_loops(p: Procedure, lanes: int) -> Procedure:
    """A loop that cannot fill a vector goes, so that the one round it is innermost."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        trips, around = constant_trips(loop), loops_round(loop)
        if not trips or trips >= lanes or not around or not is_innermost(loop):
            return p
        if trips * len(list(statements(loop.body()))) > _MOST_UNROLLED:
            return p
        return unroll_loop(p, loop) if is_plain(loop) else p

    return simplify(at_each(p, None, ForCursor, step, inner_first=True))


def batch_recurrences(p: Procedure, lanes: int) -> Procedure:
    """Where each element repeats a step on its own scalars, as in Horner's rule, step many."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        outer = loop.parent()
        if not isinstance(outer, ForCursor) or not is_innermost(loop) or not is_plain(outer):
            return p
        scalars = {symbol(s) for s in earlier(loop) if isinstance(s, AllocCursor)}
        state = [a for a in accesses(loop) if a.name in written(loop) - local_buffers(loop)]
        name = variable(outer)
        if not reads_its_results(loop) or not all(is_fixed(a, variable(loop)) for a in state):
            return p
        if any(a.name not in scalars and is_fixed(a, name) for a in state):
            return p
        if not all(is_fixed(a, name) or is_contiguous(a, name) for a in accesses(loop)):
            return p
        names = [fresh(p, "batch", outer), outer.name()]
        p = divide_loop(from_zero(p, outer), outer, _SIDE_BY_SIDE * lanes, names, tail="min")
        return simplify(put_in_order(p, [loop, expect(ForCursor, p.forward(outer).body()[0])]))

    return at_each(p, None, ForCursor, step)


def jam_rows(p: Procedure, rows: int) -> Procedure:
    """Do several rows at once, where they add to one row or read the same ones."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        outer = loop.parent()
        if not isinstance(outer, ForCursor) or len(outer.body()) != 1 or not is_innermost(loop):
            return p
        if not is_sequential(outer) or (constant_trips(outer) or rows) < rows:
            return p
        if any(isinstance(s, IfCursor) for s in loop.body()):  # Nothing is shared across a branch.
            return p
        if _adds_rows(loop, outer):
            return unroll_and_jam_parent(p, loop, rows)
        if _is_stencil(loop, outer):
            is_long = len(loop.body()) > _LONG_BODY
            p = unroll_and_jam_parent(p, loop, max(2, rows // 2) if is_long else rows)
            return cse(p, p.forward(outer))
        return p

    return at_each(p, None, ForCursor, step) if rows > 1 else p


def _adds_rows(loop: ForCursor, outer: ForCursor) -> bool:
    sums = [s for s in accesses(loop) if isinstance(s, ir.Reduce)]
    is_row = (is_fixed(s, variable(outer)) and not is_fixed(s, variable(loop)) for s in sums)
    return bool(sums) and all(is_row)


def _is_stencil(loop: ForCursor, outer: ForCursor) -> bool:
    reads = [e for e in nlr(loop.proc(), loop) if isinstance(e, ReadCursor) and len(e.idx()) > 1]
    moving = [e for e in reads if slope(e.idx()[-2].node(), variable(outer)) == 1]
    rows = Counter(name for name, _ in {(e.name(), str(e.idx()[-2])) for e in moving})
    is_small = len(reads) <= _MOST_JAMMED_READS and not reads_its_results(loop)
    return is_small and not carried_sums(loop) and max(rows.values(), default=0) > 1
