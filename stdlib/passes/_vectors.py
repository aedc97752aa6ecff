"""Vectorize every innermost loop."""

from __future__ import annotations

import contextlib
from collections import Counter

from loopwright import DRAM, LoopwrightError, Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    ArgCursor,
    AssignCursor,
    CallCursor,
    ForCursor,
    ReadCursor,
    ReduceCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import simplify, surely, unroll_loop

from .._effects import symbol, used, written
from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import Stmts, declaration, expect, require_counts, statements, variable, variables
from .._recorded import specialize_
from .._sharing import cse
from .._unrolling import unroll_and_jam_parent
from .._vector import vectorize, vectorize_outer
from ..inspection import nlr
from ._reading import (
    accesses,
    at_each,
    carried_sums,
    is_costly,
    is_fixed,
    is_innermost,
    is_sequential,
    slope,
    stores,
)

_LONG = 16  # trips, which fill a vector on any machine
_MOST_UNROLLED = 64  # statements
_MOST_JAMMED_READS = 16  # beyond which the values that rows share would not fit in registers


def vectorize_loops(
    proc: Procedure,
    machine: Machine,
    block: Stmts | None = None,
    unroll: int | None = None,
    stream: bool | None = None,
) -> Procedure:
    """`vectorize` each innermost loop that can be, with these options, and leave the rest."""
    require_counts(unroll=1 if unroll is None else unroll)

    short: list[ForCursor] = []

    def set_apart(p: Procedure, rows: ForCursor) -> Procedure:
        test = _short_rows_test(rows, machine)
        if test is None or surely(p, rows, f"not ({test})"):
            return p
        if not surely(p, rows, test):
            p, (branch,) = specialize_(p, rows, test, rc=True)
            rows = expect(ForCursor, branch.body()[0])
        short.append(rows)
        return p

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        if not is_innermost(loop) or (constant_trips(loop) or 2) < 2 or not _is_plain(loop):
            return p
        if any(p.forward(rows).is_ancestor_of(loop) for rows in short):
            return p
        streams = _outgrows_the_caches(loop, machine) if stream is None else stream
        streams = streams and all(map(_is_final, stores(loop)))
        options = {"unroll": unroll or _copies(loop), "stream": streams}
        if _can_repeat(loop) and not streams:  # A masked store is slow on some CPUs.
            with contextlib.suppress(LoopwrightError):
                return vectorize(p, loop, machine, tail="shift", **options)
        return vectorize(p, loop, machine, **options)

    p = at_each(at_each(proc, block, ForCursor, set_apart), block, ForCursor, step)
    while short:  # Last, since they make the most code.
        rows = short.pop()
        with contextlib.suppress(LoopwrightError):
            p = vectorize_outer(p, rows, machine, tail="cut")
            continue
        p = at_each(p, rows, ForCursor, step)
    return p


def _short_rows_test(rows: ForCursor, machine: Machine) -> str | None:
    """A sum over a short row would leave lanes idle, so then each lane takes a row of its own."""
    inside = list(statements(rows.body()))
    passes = [s for s in inside if isinstance(s, ForCursor)]
    lengths = {str(each.hi()) for each in passes}
    if len(lengths) != 1 or not all(map(is_innermost, passes)) or not machine.has("load"):
        return None
    if carried_sums(rows) or not any(map(carried_sums, passes)) or not _is_plain(passes[0]):
        return None
    is_ragged = variable(rows) in variables(passes[0].hi().node())
    if is_ragged or any(isinstance(s, CallCursor) for s in inside):
        return None
    lanes = machine.lanes()
    return f"{lengths.pop()} < {2 * lanes} and {rows.hi()} - ({rows.lo()}) >= {4 * lanes}"


def _is_plain(loop: ForCursor) -> bool:
    return is_sequential(loop) and all(
        issubclass(declaration(s, s.name()).mem(), DRAM) for s in stores(loop)
    )


def _is_final(store: AssignCursor | ReduceCursor) -> bool:
    is_result = isinstance(declaration(store, store.name()), ArgCursor)
    return not len(store.idx()) or (is_result and not isinstance(store, ReduceCursor))


def _can_repeat(loop: ForCursor) -> bool:
    """May its last vector overlap the one before?"""
    is_plain = all(isinstance(s, AssignCursor | AllocCursor) for s in loop.body())
    is_long = (constant_trips(loop) or _LONG) >= _LONG
    return is_plain and is_long and not written(loop) & used(loop) - _own(loop)


def _outgrows_the_caches(loop: ForCursor, machine: Machine) -> bool:
    """Is it one long run of little arithmetic, whose result would be evicted before its use?"""
    arrays = {access.name for access in accesses(loop) if access.idx}
    size = (constant_trips(loop) or 0) * len(arrays) * machine.vector_bytes // machine.lanes()
    return size >= machine.l3_bytes and not _costly_operations(loop)


def _costly_operations(loop: ForCursor) -> int:
    return sum(map(is_costly, ir.subexprs(s.rhs().node() for s in stores(loop))))


def _copies(loop: ForCursor) -> int | None:
    """A long chain, such as a polynomial's, needs independent work beside it."""
    return 4 if _costly_operations(loop) == 1 else None


def unroll_short_loops(p: Procedure, lanes: int) -> Procedure:
    """A loop that cannot fill a vector goes, so that the one round it is innermost."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        trips, around = constant_trips(loop), loops_round(loop)
        if not trips or trips >= lanes or not around or not is_innermost(loop):
            return p
        if trips * len(list(statements(loop.body()))) > _MOST_UNROLLED:
            return p
        return unroll_loop(p, loop) if _is_plain(loop) else p

    return simplify(at_each(p, None, ForCursor, step, inner_first=True))


def jam_rows(p: Procedure, rows: int) -> Procedure:
    """Do several rows at once, where they add to one row or read the same ones."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        outer = loop.parent()
        if not isinstance(outer, ForCursor) or len(outer.body()) != 1 or not is_innermost(loop):
            return p
        if not is_sequential(outer) or (constant_trips(outer) or rows) < rows:
            return p
        if _adds_rows(loop, outer):
            return unroll_and_jam_parent(p, loop, rows)
        if _is_stencil(loop, outer):
            p = unroll_and_jam_parent(p, loop, rows)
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
    is_small = len(reads) <= _MOST_JAMMED_READS and not written(loop) & used(loop) - _own(loop)
    return is_small and not carried_sums(loop) and max(rows.values(), default=0) > 1


def _own(loop: ForCursor) -> set[ir.Sym]:
    return {symbol(s) for s in statements(loop) if isinstance(s, AllocCursor)}
