"""Vectorize every innermost loop."""

from __future__ import annotations

from loopwright import DRAM, Procedure, ir
from loopwright.cursors import ArgCursor, AssignCursor, ForCursor, ReduceCursor
from loopwright.platforms import Machine
from loopwright.primitives import simplify, unroll_loop

from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import Stmts, declaration, require_counts, statements, variable
from .._unrolling import unroll_and_jam_parent
from .._vector import vectorize
from ._reading import accesses, at_each, is_costly, is_fixed, is_innermost, is_sequential, stores

_MOST_UNROLLED = 64  # statements


def vectorize_loops(
    proc: Procedure,
    machine: Machine,
    block: Stmts | None = None,
    unroll: int | None = None,
    stream: bool = False,
) -> Procedure:
    """`vectorize` each innermost loop that can be, with these options, and leave the rest."""
    require_counts(unroll=1 if unroll is None else unroll)

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        if not is_innermost(loop) or (constant_trips(loop) or 2) < 2 or not _is_plain(loop):
            return p
        streams = stream and all(map(_is_final, stores(loop)))
        return vectorize(p, loop, machine, unroll=unroll or _copies(loop), stream=streams)

    return at_each(proc, block, ForCursor, step)


def _is_plain(loop: ForCursor) -> bool:
    return is_sequential(loop) and all(
        issubclass(declaration(s, s.name()).mem(), DRAM) for s in stores(loop)
    )


def _is_final(store: AssignCursor | ReduceCursor) -> bool:
    is_result = isinstance(declaration(store, store.name()), ArgCursor)
    return not len(store.idx()) or (is_result and not isinstance(store, ReduceCursor))


def _copies(loop: ForCursor) -> int | None:
    """Long chains, such as a polynomial's, need independent work beside them."""
    values = ir.subexprs(s.rhs().node() for s in stores(loop))
    return 4 if sum(map(is_costly, values)) == 1 else None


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


def jam_sums(p: Procedure, rows: int) -> Procedure:
    """Where an outer loop adds rows to one row, add several for each load and store of it."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        outer = loop.parent()
        if not isinstance(outer, ForCursor) or len(outer.body()) != 1 or not is_innermost(loop):
            return p
        sums = [s for s in accesses(loop) if isinstance(s, ir.Reduce)]
        if sums and all(is_fixed(s, variable(outer)) > is_fixed(s, variable(loop)) for s in sums):
            if is_sequential(outer) and (constant_trips(outer) or rows) >= rows:
                return unroll_and_jam_parent(p, loop, rows)
        return p

    return at_each(p, None, ForCursor, step) if rows > 1 else p
