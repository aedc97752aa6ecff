"""Keep tiles of sums in registers, in nests that reuse what they read and are no plain product."""

from __future__ import annotations

import math
from collections.abc import Sequence

from loopwright import Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    ForCursor,
    ReduceCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import delete_buffer, divide_loop, inline_assign

from .._dense import pack, register_tile, tile_shape
from .._dense.products import varies_with
from .._dense.steps import type_name
from .._effects import written
from .._index_text import constant_trips
from .._moving import earlier, loops_round
from .._nests import expect, fresh, nest, variable, variables
from .._tiling import from_zero
from ._reading import accesses, at_each, is_contiguous, is_costly, is_fixed, is_sequential

_LEAST_TERMS = 16  # A shorter sum is unrolled instead.
_CHAINS = 8  # independent sums, which keep two FMA units busy


def use_register_tiles(p: Procedure, machine: Machine) -> Procedure:
    """For filters, tables of distances, products of integers and the like."""
    return at_each(p, None, ReduceCursor, lambda p, total: _tiled(p, total, machine))


def _tiled(p: Procedure, total: ReduceCursor, machine: Machine) -> Procedure:
    sums, kept = _loops_of(total)
    if not sums or not kept or _count(*sums) < _LEAST_TERMS or total.next():
        return p
    columns = kept[-1]
    if _count(columns) < machine.lanes(type_name(total)) or not machine.has("load"):
        return p
    p = _without_temporaries(p, total)
    total, name = p.forward(total), variable(columns)
    reads = [a for a in accesses(total) if isinstance(a, ir.Read) and not is_fixed(a, name)]
    if not reads or any(map(is_costly, ir.subexprs([total.rhs().node()]))):
        return p

    others = [loop for loop in kept[:-1] if _count(loop) > 1][::-1]
    for rows in others:
        if all(is_fixed(a, variable(rows)) for a in reads):
            return tile_sums(p, total, rows, columns, machine)
    slides = (any(is_contiguous(a, variable(loop)) for loop in sums) for a in reads)
    if not all(slides) or not all(is_contiguous(a, name) for a in reads):
        return p
    if others and _count(others[0]) >= _CHAINS // 2:
        return register_tile(p, others[0], columns, machine)
    return _tiled_along_one_row(p, columns, machine, machine.lanes(type_name(total)))


def _count(*loops: ForCursor) -> float:
    return math.prod(constant_trips(loop) or math.inf for loop in loops)


def _loops_of(total: ReduceCursor) -> tuple[list[ForCursor], list[ForCursor]]:
    """The loops that add to one element, and the box of loops round those. Outermost first."""
    around, moving = loops_round(total), varies_with(total, total.node())
    if not all(map(is_sequential, around)):
        return [], []
    sums: list[ForCursor] = []
    while around and variable(around[-1]) not in moving:
        sums.insert(0, around.pop())
    kept = [loop for loop in around if nest(loop)[-1] == around[-1]] or around[-1:]
    bounds = variables(*(e for loop in (*kept, *sums) for e in ir.operands(loop.node())))
    is_box = bounds.isdisjoint(map(variable, (*kept, *sums)))
    return (sums, kept) if is_box and moving.issuperset(map(variable, kept)) else ([], [])


def _without_temporaries(p: Procedure, total: ReduceCursor) -> Procedure:
    """The C compiler shares again what this repeats."""
    before = earlier(total)
    for s in before[::-1]:
        p = inline_assign(p, s) if isinstance(s, AssignCursor) else p
    for s in before:
        p = delete_buffer(p, s) if isinstance(s, AllocCursor) else p
    return p


def _tiled_along_one_row(p: Procedure, loop: ForCursor, machine: Machine, lanes: int) -> Procedure:
    """Neighbouring vectors stand for the rows of a tile. What is left over stays plain."""
    if _count(loop) < _CHAINS * lanes:
        return p
    names = [fresh(p, f"{loop.name()}{suffix}", loop) for suffix in "ov"]
    p = divide_loop(from_zero(p, loop), loop, _CHAINS * lanes, [names[0], loop.name()], tail="cut")
    rows = expect(ForCursor, p.forward(loop).body()[0])
    p = divide_loop(p, rows, lanes, [names[1], loop.name()], perfect=True)
    return register_tile(p, rows, nest(p.forward(rows))[1], machine, rows=_CHAINS, vectors=1)


def tile_sums(
    p: Procedure, total: ReduceCursor, rows: ForCursor, columns: ForCursor, machine: Machine
) -> Procedure:
    """For a sum whose rows share all that varies by column. That is first packed in panels."""
    total, name = p.forward(total), variable(columns)
    _, width = tile_shape(machine, type_name(total))
    reads = (a for a in accesses(total) if isinstance(a, ir.Read) and not is_fixed(a, name))
    for read in {a.name: a for a in reads}.values():
        around = [loop for loop in loops_round(total) if read.name not in written(loop)]
        if (dim := _panel_dim(read, name, around)) is not None:
            p = pack(p, around[0], read.name.name, width, dim, machine=machine)
    return register_tile(p, rows, columns, machine)


def _panel_dim(read: ir.Read, column: ir.Sym, around: Sequence[ForCursor]) -> int | None:
    """Among the dimensions that the loops step, the one that the column alone does, if any."""
    steps = [variables(i) & set(map(variable, around)) for i in read.idx]
    steps = [each for each in steps if each]
    return steps.index({column}) if {column} in steps else None
