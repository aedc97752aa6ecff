"""The grid of a kernel, and the block of each argument that one of its steps sees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from loopwright import DeviceError, ir
from loopwright.targets import Affine, Facts

from ._arrays import array_statement, variable
from ._inference import home
from ._memories import LANES, SMEM, SUBLANES
from ._views import Buffer, Scope, View, is_external

_ZERO = Affine.of(0)


def _stages_along(loop: ir.For, scope: Scope) -> bool:
    """Does it move blocks, which its variable chooses, between main memory and buffers in it?"""
    inside = list(ir.walk(loop.body))
    for s in filter(_is_copy, inside):
        first, second, *_ = scope.touched(s)
        for ours, theirs in ((first, second), (second, first)):
            if ours.starts and ours.buffer in inside and is_external(theirs.buffer):
                if any(loop.name in start.names for start in theirs.starts):
                    return True
    return False


def _is_copy(s: ir.Stmt) -> bool:
    if not isinstance(s, ir.Assign | ir.Reduce):
        return False
    return isinstance(s.rhs.arg if isinstance(s.rhs, ir.Cast) else s.rhs, ir.Read)


def is_grid_loop(s: ir.Stmt, scope: Scope) -> bool:
    """A parallel loop, or one that stages blocks."""
    if not isinstance(s, ir.For) or array_statement(s, scope):
        return False
    if Affine.of(s.lo) != _ZERO or not scope.is_static(Affine.of(s.hi)):
        return False
    return s.kind in (ir.LoopKind.Par, ir.LoopKind.Blocks) or _stages_along(s, scope)


class Grid(NamedTuple):
    loops: tuple[ir.For, ...]  # each directly in the body of the one before
    facts: Facts  # at a step
    is_entered: bool  # whether it surely has one

    @staticmethod
    def of(stmts: Sequence[ir.Stmt], facts: Facts, scope: Scope) -> Grid:
        loops: list[ir.For] = []
        has_siblings, is_entered = False, True
        while loop := next((s for s in stmts if is_grid_loop(s, scope)), None):
            assert isinstance(loop, ir.For)
            has_siblings |= any(s is not loop and not isinstance(s, ir.Alloc) for s in stmts)
            # What stands beside it runs in its first or last step, so it must have one.
            has_step = facts.is_natural(Affine.of(loop.hi) - 1)
            if has_siblings and not has_step:
                break
            is_entered &= has_step
            for s in stmts[: stmts.index(loop)]:
                facts = facts.after(s)
            loops.append(loop)
            stmts, facts = loop.body, facts.in_loop(loop)
        return Grid(tuple(loops), facts, is_entered)

    @property
    def names(self) -> list[ir.Sym]:
        return [loop.name for loop in self.loops]


class Block(NamedTuple):
    """In each dimension, the extent of a block and its number; or None and 0, for all of it."""

    buffer: Buffer
    sizes: tuple[int | None, ...]
    numbers: tuple[Affine, ...]

    @staticmethod
    def around(view: View, facts: Facts, grid: Grid) -> Block:
        """The block that holds a view, of which `facts` hold."""
        cuts = [
            _cut(start, extent or Affine.of(1), Affine.of(limit), facts, grid)
            if home(view.buffer) is not SMEM
            else (None, _ZERO)
            for start, extent, limit in zip(
                view.starts, view.extents, view.buffer.shape, strict=True
            )
        ]
        return Block(view.buffer, tuple(n for n, _ in cuts), tuple(number for _, number in cuts))

    def joined(self, other: Block) -> Block:
        """A block that holds both."""
        cuts = [
            ours if ours == theirs else (None, _ZERO)
            for ours, theirs in zip(self.cuts, other.cuts, strict=True)
        ]
        return Block(self.buffer, tuple(n for n, _ in cuts), tuple(number for _, number in cuts))

    @property
    def cuts(self) -> list[tuple[int | None, Affine]]:
        return list(zip(self.sizes, self.numbers, strict=True))

    @property
    def shape(self) -> tuple[Affine, ...]:
        return tuple(Affine.of(n or e) for n, e in zip(self.sizes, self.buffer.shape, strict=True))

    @property
    def names(self) -> set[ir.Sym]:
        return set[ir.Sym]().union(*(number.names for number in self.numbers))

    def local(self, view: View) -> View:
        """`view`, counted from the block's corner."""
        pairs = zip(view.starts, self.cuts, strict=True)
        return view._replace(
            starts=tuple(start - number * (n or 0) for start, (n, number) in pairs)
        )

    def is_covered_by(self, view: View) -> bool:
        local, one = self.local(view), Affine.of(1)
        extents = tuple(extent or one for extent in local.extents)
        return all(start == _ZERO for start in local.starts) and extents == self.shape

    def tiles_its_buffer(self, grid: Grid) -> bool:
        """Does the grid come to every block?"""
        trips = {Affine.of(loop.name): Affine.of(loop.hi) for loop in grid.loops}
        for (size, number), extent in zip(self.cuts, self.buffer.shape, strict=True):
            count = trips.pop(number, _ZERO)
            if size and not grid.facts.is_natural(count * size - Affine.of(extent)):
                return False
        return grid.is_entered

    def is_ragged(self, facts: Facts) -> bool:
        """Might the last block reach past the buffer's end?"""
        dims = zip(self.sizes, self.buffer.shape, strict=True)
        return any(size and not facts.is_multiple(Affine.of(e), size) for size, e in dims)

    def check_shape(self, at: ir.Stmt) -> None:
        """Mosaic's rules."""
        rank, bits = len(self.sizes), self.buffer.type.bits
        for back, unit in ((1, LANES), (2, SUBLANES))[:rank]:
            size, extent = self.sizes[-back], Affine.of(self.buffer.shape[-back])
            if size is None or size == extent.value:
                continue
            if rank == 1:
                least = LANES * 32 // bits
                is_allowed = size % 1024 == 0 or (size >= least and size.bit_count() == 1)
                rule = f"a multiple of 1024, or a power of two from {least}"
            else:
                is_allowed, rule = size % unit == 0, f"a multiple of {unit}"
            if not is_allowed:
                raise DeviceError(
                    f"the grid cuts `{self.buffer.name}` into blocks of {size} in dimension "
                    f"{rank - back}, but a TPU needs {rule} there, or the whole extent",
                    at=at,
                    hint="`divide_loop` by such a factor, and `stage_mem` outside the inner loop",
                )

    def check_visits(self, grid: Grid, at: ir.Stmt) -> None:
        """A block is written back when the grid leaves it, so the grid must never return to it."""
        moving = [loop for loop in grid.loops if Affine.of(loop.hi).value != 1]
        used = [loop for loop in moving if loop.name in self.names]
        if used != moving[: len(used)]:
            idle = next(loop for loop in moving if loop not in used)
            raise DeviceError(
                f"each trip of `{idle.name}` would return to blocks of `{self.buffer.name}` that "
                "have been written back",
                at=at,
                hint=f"move `{idle.name}` inside `{used[-1].name}`, with `reorder_loops`",
            )
        trips = {loop.name: Affine.of(loop.hi).value for loop in grid.loops}
        for number in self.numbers:
            reach: float = 1
            for atom, step in sorted(number.terms.items(), key=lambda term: abs(term[1])):
                if (name := variable(atom)) is None or abs(step) < reach:
                    raise DeviceError(
                        f"two steps of the grid might write one block of `{self.buffer.name}`",
                        at=at,
                        hint="give each dimension of the blocks its own loop, with `divide_loop`",
                    )
                reach += abs(step) * ((trips[name] or math.inf) - 1)


def _cut(
    start: Affine, extent: Affine, limit: Affine, facts: Facts, grid: Grid
) -> tuple[int | None, Affine]:
    steps = set(grid.names)
    moving = {
        atom: factor
        for atom, factor in start.terms.items()
        if (names := Affine({atom: 1}).names) and names <= steps
    }
    if not moving:
        return None, _ZERO
    size = math.gcd(*moving.values())
    number = Affine({atom: n // size for atom, n in moving.items()}, start.const // size)
    offset, corner = start - number * size, number * size
    holds_view = facts.is_natural(offset) and facts.is_natural((offset + extent) * -1 + size)
    exists = grid.facts.is_natural(number) and grid.facts.is_natural(limit - corner - 1)
    return (size, number) if holds_view and exists else (None, _ZERO)
