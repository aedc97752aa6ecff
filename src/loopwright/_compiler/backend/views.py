"""Buffers and windows during emission. A window is a base and a logical origin, never a pointer."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import MemGenError
from ..ir.layout import Layout
from ..ir.make import literal
from ..ir.memory import Memory
from ..ir.traverse import operands, subexprs
from .code import Code, binary, foreign, unary
from .indices import Index, IndexPrinter, Pitch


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

    def stride(self, dim: int) -> Pitch:
        if self.storage.is_permuted:
            raise MemGenError(
                f"`{self.storage.name}` has no strides, since {self.storage.mem.name()} permutes "
                "its elements",
                hint="use a memory that is plain or padded",
            )
        return self.pitches[dim]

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
            return printer.offset(self.origin, self.storage.pitches)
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


def dense_pitches(shape: Sequence[Index], printer: IndexPrinter) -> tuple[Pitch, ...]:
    pitches = [Pitch(1)] if shape else []
    for extent in reversed(shape[1:]):
        scale, factors = pitches[-1]
        if extent.value is None:
            common = extent.divisor
            terms = {atom: factor // common for atom, factor in extent.terms.items()}
            rest = printer.narrow(Index(terms, extent.const // common))
            pitches.append(Pitch(scale * common, (rest, *factors)))
        else:
            pitches.append(Pitch(scale * extent.value, factors))
    return tuple(reversed(pitches))


def _conjuncts(preds: Sequence[ir.Expr]) -> Iterator[ir.Expr]:
    for pred in preds:
        if isinstance(pred, ir.Binary) and pred.op is ir.BinaryOp.And:
            yield from _conjuncts((pred.lhs, pred.rhs))
        else:
            yield pred


@cached_on_node
def asserted_strides(proc: ir.Proc) -> dict[tuple[Sym, int], int]:
    known = {}
    for pred in _conjuncts(proc.preds):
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
                reads = [] if any(map(_is_lazy, parts)) else parts
                for access in (s, *(e for e in reads if isinstance(e, ir.Read))):
                    if all(
                        i.name in zeros if isinstance(i, ir.Var) else literal(i) == 0
                        for i in access.idx
                    ):
                        found.add(access.name)

    visit(proc.body, set())
    return frozenset(found)


def _is_lazy(e: ir.Expr) -> bool:
    if isinstance(e, ir.Intrinsic):
        return e.function is ir.Function.Select
    return isinstance(e, ir.Binary) and e.op in (ir.BinaryOp.And, ir.BinaryOp.Or)
