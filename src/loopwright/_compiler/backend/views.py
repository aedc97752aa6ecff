"""Buffers and windows during emission. A window is a base and a logical origin, never a pointer."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import MemGenError
from ..ir.gpu import Space
from ..ir.layout import Layout
from ..ir.make import literal
from ..ir.memory import Memory
from ..ir.operators import LAZY, conjuncts, operation
from ..ir.tiling import tiling_of
from ..ir.traverse import operands, subexprs
from .code import Code, binary, foreign, unary
from .indices import Index, IndexPrinter, Pitch, dense_pitches
from .tiles import Tiles


class Storage(NamedTuple):
    """What a C name holds."""

    name: str
    type: ir.ScalarType
    mem: builtins.type[Memory]
    shape: tuple[Index, ...] = ()
    pitches: tuple[Pitch, ...] = ()
    is_window: bool = False  # it is a struct of `data` and `strides`
    is_pointer: bool = False  # it is a scalar that was passed by reference
    layout: Layout | None = None
    tiles: Tiles | None = None  # then `pitches` are those that the proofs took it to have

    @staticmethod
    def of(
        buffer: ir.Alloc | ir.Param, name: str, shape: Sequence[Index], printer: IndexPrinter
    ) -> Storage:
        """For an allocation, or a parameter that is not a window."""
        is_param = isinstance(buffer, ir.Param)
        is_pointer = not shape and (is_param or buffer.mem.space is Space.Global)
        pitches = dense_pitches(shape, printer)
        storage = Storage(name, buffer.type, buffer.mem, tuple(shape), pitches, False, is_pointer)
        if tiling := tiling_of(buffer):
            return storage._replace(tiles=Tiles.of(tiling, shape, printer))
        if isinstance(buffer, ir.Alloc) and (layout := layout_of(buffer, [n.value for n in shape])):
            return storage._replace(pitches=tuple(map(Pitch, layout.pitches)), layout=layout)
        return storage

    @property
    def allocated_shape(self) -> tuple[Index, ...]:
        if self.layout:
            return (Index.literal(self.layout.size),)
        return self.tiles.shape if self.tiles else self.shape

    @property
    def data(self) -> str:
        return f"{self.name}.data" if self.is_window else self.name

    @property
    def is_permuted(self) -> bool:
        return bool(self.layout and self.layout.permute)


class View(NamedTuple):
    """Part of a storage. Each of its dimensions has an origin, and an extent unless it is fixed."""

    storage: Storage
    origin: tuple[Index, ...]
    extents: tuple[Index | None, ...]

    @staticmethod
    def whole(storage: Storage) -> View:
        return View(storage, (Index.literal(0),) * len(storage.shape), storage.shape)

    @property
    def axes(self) -> list[int]:
        return [axis for axis, extent in enumerate(self.extents) if extent is not None]

    @property
    def pitches(self) -> list[Pitch]:
        return [self.storage.pitches[axis] for axis in self.axes]

    def logical_stride(self, dim: int, printer: IndexPrinter) -> Pitch:
        """What the proofs and the interpreter take it to be, whatever the memory does."""
        if self.storage.layout:
            return dense_pitches(self.storage.shape, printer)[self.axes[dim]]
        return self.pitches[dim]

    def stride(self, dim: int) -> Pitch:
        if self.storage.is_permuted:
            raise MemGenError(
                f"`{self.storage.name}` has no strides, since {self.storage.mem.name()} permutes "
                "its elements",
                hint="use a memory that is plain or padded",
            )
        axis, tiles = self.axes[dim], self.storage.tiles
        extent = self.extents[axis]
        if not (tiles and extent) or extent.value == 1:
            return self.pitches[dim]
        if pitch := tiles.pitch(axis, self.origin[axis], extent):
            return pitch
        run = tiles.run(axis)[0]
        raise MemGenError(
            f"this window of `{self.storage.name}` has no stride in dimension {dim}: it might "
            f"not lie within one of the aligned runs of {run} that {self.storage.mem.name()} keeps",
            hint=f"`divide_loop` by a factor of {run}, or copy the window with `stage_mem`",
        )

    def address(self, printer: IndexPrinter) -> tuple[Sequence[Index], Sequence[Pitch]]:
        """The origin's offset, before any permutation, as coordinates and their strides."""
        if tiles := self.storage.tiles:
            return tiles.coordinates(self.origin, printer), tiles.pitches
        return self.origin, self.storage.pitches

    def part(self, subscripts: Sequence[tuple[Index, Index | None]]) -> View:
        """Given where it starts, and its extent or None, in each leading dimension."""
        origin, extents = list(self.origin), list(self.extents)
        for axis, (start, extent) in zip(self.axes, subscripts, strict=False):
            origin[axis] += start
            extents[axis] = extent
        return View(self.storage, tuple(origin), tuple(extents))

    def element(self, printer: IndexPrinter) -> Code:
        """The lvalue at the origin."""
        storage = self.storage
        if not storage.shape:
            return unary("*", Code(storage.name)) if storage.is_pointer else Code(storage.name)
        return Code(f"{storage.data}[{self._offset(printer)}]")

    def _offset(self, printer: IndexPrinter) -> Code:
        layout = self.storage.layout
        if not (layout and layout.permute):
            return printer.offset(*self.address(printer))
        whole = Index.literal(0)
        for index, pitch in zip(self.origin, layout.pitches, strict=True):
            whole += index * pitch
        outer = _multiples(whole, layout.period)
        permuted = foreign(layout.permute(printer.narrow(whole - outer).text))
        return permuted if outer.value == 0 else binary("+", printer.narrow(outer), permuted)


def _multiples(index: Index, period: int | None) -> Index:
    """A part of `index` that is a multiple of `period`. Neither it nor the rest is negative."""
    if period:
        terms = {atom: factor for atom, factor in index.terms.items() if factor % period == 0}
        part = Index(terms, index.const - index.const % period)
        if part.range.least >= 0 and (index - part).range.least >= 0:
            return part
    return Index.literal(0)


def layout_of(alloc: ir.Alloc, shape: Sequence[int | None]) -> Layout | None:
    extents = [extent for extent in shape if extent is not None]
    if not shape or len(extents) < len(shape):
        return None
    try:
        layout = alloc.mem.layout(extents, alloc.type.bits)
    except MemGenError as error:
        error.locate(alloc)
        raise
    if layout is None:
        return None
    if not isinstance(layout, Layout) or not _keeps_apart(layout, extents):
        raise MemGenError(
            f"`{alloc.mem.name()}.layout` must give each element of `{alloc.name}` its own place",
            at=alloc,
            hint="return a `Layout` with a pitch for each dimension, and a size that holds them",
        )
    return layout


def stored_size(alloc: ir.Alloc, shape: Sequence[int]) -> int:
    """In elements, with the padding."""
    if tiling := tiling_of(alloc):
        return math.prod(tiling.packed_shape(shape))
    layout = layout_of(alloc, shape)
    return layout.size if layout else math.prod(shape)


def _keeps_apart(layout: Layout, shape: Sequence[int]) -> bool:
    if len(layout.pitches) != len(shape):
        return False
    span = 1
    for pitch, extent in sorted(zip(layout.pitches, shape, strict=True)):
        if extent > 1 and pitch < span:
            return False
        span += pitch * (extent - 1)
    return span <= layout.size


class BufferType(NamedTuple):
    """What `Memory.window` is told of the buffer, and of the window that is taken of it."""

    view: View

    def is_win(self) -> bool:
        return self.view.storage.is_window

    def basetype(self) -> ir.ScalarType:
        return self.view.storage.type

    def shape(self) -> list[int | None]:
        """The buffer's extents; None for one that is not a literal."""
        return [extent.value for extent in self.view.storage.shape]

    def window_shape(self) -> list[int | None]:
        """The window's extent in each dimension of the buffer; 1 where it takes a single index."""
        return [1 if extent is None else extent.value for extent in self.view.extents]


class Access(NamedTuple):
    """What `Memory.write` and `Memory.reduce` are told of the statement."""

    name: str
    type: ir.ScalarType
    srcinfo: object


@cached_on_node
def asserted_strides(proc: ir.Proc) -> dict[tuple[Sym, int], int]:
    known = {}
    for pred in conjuncts(proc.preds):
        if isinstance(pred, ir.Binary) and pred.op is ir.BinaryOp.Eq:
            for side, other in ((pred.lhs, pred.rhs), (pred.rhs, pred.lhs)):
                if isinstance(side, ir.Stride) and (value := literal(other)) is not None:
                    known[side.name, side.dim] = value
    return known


@cached_on_node
def touched_origins(proc: ir.Proc) -> frozenset[Sym]:
    """Buffers whose first element every call accesses, and so which cannot start out of bounds."""
    sizes = {param.name for param in proc.params if param.type is ir.ScalarType.Size}
    found: set[Sym] = set()

    def is_positive(e: ir.Expr) -> bool:
        return e.name in sizes if isinstance(e, ir.Var) else (literal(e) or 0) > 0

    def visit(stmts: Sequence[ir.Stmt], zeros: set[Sym]) -> None:
        for s in stmts:
            if isinstance(s, ir.For) and literal(s.lo) == 0 and is_positive(s.hi):
                visit(s.body, zeros | {s.name})
            elif isinstance(s, ir.Assign | ir.Reduce):
                parts = list(subexprs(operands(s)))
                reads = [] if any(operation(e) in LAZY for e in parts) else parts
                for access in (s, *(e for e in reads if isinstance(e, ir.Read))):
                    if all(
                        i.name in zeros if isinstance(i, ir.Var) else literal(i) == 0
                        for i in access.idx
                    ):
                        found.add(access.name)

    visit(proc.body, set())
    return frozenset(found)
