"""Turn operands that a nest reads across their rows, a tile at a time."""

from __future__ import annotations

import contextlib
from collections import defaultdict

from loopwright import LoopwrightError, Procedure, ir
from loopwright.cursors import AllocCursor, ForCursor, ReadCursor
from loopwright.platforms import Machine
from loopwright.primitives import divide_loop, simplify

from .._accesses import slope
from .._dense import pack, schedule_transpose
from .._dense.steps import trip_counts
from .._effects import written
from .._index_text import constant_trips
from .._moving import loops_round, put_in_order
from .._nests import expect, fresh, nest, variable, variables
from .._tiling import from_zero
from .._vector import ordered_stage_expr
from ..halide._storage import shrink
from ..inspection import get_my_stmt, nlr
from ._reading import accesses, at_each, is_contiguous, is_fixed, is_innermost, is_sequential

_LEAST_USES = 16  # that repay a copy


def turn_reused(p: Procedure, machine: Machine) -> Procedure:
    """Transpose once a matrix whose columns are read many times, as the points of an n-body are."""

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        if not is_innermost(loop) or (constant_trips(loop) or _LEAST_USES) < _LEAST_USES:
            return p
        name = variable(loop)
        columns = [a for a in accesses(loop) if len(a.idx) == 2 and slope(a.idx[0], name) == 1]
        for read in {a.name: a for a in columns if name not in variables(a.idx[1])}.values():
            for outer in loops_round(loop):
                is_long = (constant_trips(outer) or _LEAST_USES) >= _LEAST_USES
                if is_long and is_fixed(read, variable(outer)) and read.name not in written(outer):
                    p = pack(p, outer, read.name.name, dim=0, machine=machine)
                    break
        return p

    return at_each(p, None, ForCursor, step)


def use_transposes(p: Procedure, machine: Machine, threads: int, tile: int) -> Procedure:
    return at_each(p, None, ForCursor, lambda p, loop: _turned(p, loop, machine, threads, tile))


def _turned(p: Procedure, loop: ForCursor, machine: Machine, threads: int, tile: int) -> Procedure:
    around = [each for each in loops_round(loop) if nest(each)[-1] == loop]
    if not around or not is_innermost(loop) or not all(map(is_sequential, around)):
        return p
    name, lanes = variable(loop), machine.lanes()
    strided = [a for a in accesses(loop) if not (is_fixed(a, name) or is_contiguous(a, name))]
    is_remnant = any(not constant_trips(s) and trip_counts(s)[-1] < lanes for s in (*around, loop))
    if not strided or is_remnant:
        return p
    with contextlib.suppress(LoopwrightError):
        return schedule_transpose(p, around[0], machine, threads if len(around) == 1 else 1)
    if any(a.name in written(loop) for a in strided):
        return p
    for across in around:
        is_long = min(constant_trips(each) or lanes for each in (across, loop)) >= lanes
        if is_long and all(_is_plain_turn(a, variable(across), name) for a in strided):
            p, inner = _tiled(p, across, loop, tile)
            return _with_turned_reads(p, inner, machine)
    return p


def _is_plain_turn(read: ir.Read | ir.Assign | ir.Reduce, across: ir.Sym, down: ir.Sym) -> bool:
    return is_contiguous(read, across) and down not in variables(read.idx[-1])


def _tiled(
    p: Procedure, across: ForCursor, down: ForCursor, tile: int
) -> tuple[Procedure, ForCursor]:
    """Leave a tile of the two loops innermost. Gives its outer loop."""
    between = [each for each in nest(across)[1:] if each != down]
    outer, inner = [], []
    for loop, size in ((across, tile), (down, 4 * tile)):
        p = from_zero(p, loop)
        if (constant_trips(p.forward(loop)) or 2 * size) > size + size // 2:
            names = [fresh(p, f"{loop.name()}o", loop), loop.name()]
            p = divide_loop(p, loop, size, names, tail="min")
            outer.append(loop)
            loop = expect(ForCursor, p.forward(loop).body()[0])
        inner.append(loop)
    return simplify(put_in_order(p, [*between, *outer, *inner])), inner[0]


def _with_turned_reads(p: Procedure, tile: ForCursor, machine: Machine) -> Procedure:
    """Each gets a buffer of its own, since others may read the same matrix along its rows."""
    loop = nest(p.forward(tile))[1]
    name, reads = variable(loop), defaultdict(list)
    for e in nlr(p, loop):
        if isinstance(e, ReadCursor) and isinstance(read := e.node(), ir.Read):
            if not (is_fixed(read, name) or is_contiguous(read, name)):
                reads[str(e)].append(e)
    for same in reads.values():
        p = ordered_stage_expr(p, same, fresh(p, f"{same[0].name()}_turned", tile), "R", 2)
        top = loops_round(get_my_stmt(p, same[0]))[-2]
        alloc, copy = expect(AllocCursor, top.prev(2)), expect(ForCursor, top.prev())
        p = schedule_transpose(simplify(shrink(p, alloc)), copy, machine)
    return p
