"""Turn operands that a nest reads across their rows, a tile at a time."""

from __future__ import annotations

import contextlib

from loopwright import LoopwrightError, Procedure, ir
from loopwright.cursors import AllocCursor, ForCursor
from loopwright.platforms import Machine
from loopwright.primitives import divide_loop, rearrange_dim, simplify, stage_mem

from .._effects import written
from .._index_text import constant_trips
from .._moving import loops_round, put_in_order
from .._nests import expect, fresh, nest, variable, variables
from .._tiling import from_zero
from .._transpose import schedule_transpose
from ..halide._storage import shrink
from ._reading import accesses, at_each, is_contiguous, is_fixed, is_innermost, is_sequential


def use_transposes(p: Procedure, machine: Machine, threads: int, tile: int) -> Procedure:
    return at_each(p, None, ForCursor, lambda p, loop: _turned(p, loop, machine, threads, tile))


def _turned(p: Procedure, loop: ForCursor, machine: Machine, threads: int, tile: int) -> Procedure:
    around = [each for each in loops_round(loop) if nest(each)[-1] == loop]
    if not around or not is_innermost(loop) or not all(map(is_sequential, around)):
        return p
    with contextlib.suppress(LoopwrightError):
        return schedule_transpose(p, around[0], machine, threads if len(around) == 1 else 1)
    name, lanes = variable(loop), machine.lanes()
    uses = list(accesses(loop))
    strided = [a for a in uses if not (is_fixed(a, name) or is_contiguous(a, name))]
    if not strided or any(a.name in written(loop) for a in strided):
        return p
    for across in around:
        is_long = min(constant_trips(each) or lanes for each in (across, loop)) >= lanes
        if is_long and all(_is_plain_turn(a, variable(across), name) for a in strided):
            p, inner = _tiled(p, across, loop, tile)
            for buffer in dict.fromkeys(a.name.name for a in strided):
                p = _staged(p, inner, buffer, machine)
            return p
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


def _staged(p: Procedure, tile: ForCursor, buffer: str, machine: Machine) -> Procedure:
    p = stage_mem(p, tile, buffer, fresh(p, f"{buffer}_turned", tile))
    alloc, copy = expect(AllocCursor, p.forward(tile).prev(2)), p.forward(tile).prev()
    p = simplify(shrink(rearrange_dim(p, alloc, [1, 0]), alloc))
    return schedule_transpose(p, expect(ForCursor, copy), machine)
