"""The parts of buffers that statements touch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from loopwright import DeviceError, ir
from loopwright.targets import Affine

from .._source import reads
from ._inference import home
from ._memories import HBM

Buffer = ir.Param | ir.Alloc


class View(NamedTuple):
    """Each dimension of the buffer has a start, and an extent unless it is a single index."""

    buffer: Buffer
    starts: tuple[Affine, ...]
    extents: tuple[Affine | None, ...]

    @staticmethod
    def whole(buffer: Buffer) -> View:
        shape = tuple(map(Affine.of, buffer.shape))
        return View(buffer, (Affine.of(0),) * len(shape), shape)

    def part(self, subscripts: Iterable[tuple[Affine, Affine | None]]) -> View:
        starts, extents = list(self.starts), list(self.extents)
        open_dims = [dim for dim, extent in enumerate(extents) if extent is not None]
        for dim, (start, extent) in zip(open_dims, subscripts, strict=False):
            starts[dim], extents[dim] = starts[dim] + start, extent
        return View(self.buffer, tuple(starts), tuple(extents))


def is_external(buffer: Buffer) -> bool:
    """Does it lie in main memory between kernels?"""
    return isinstance(buffer, ir.Param) or home(buffer) is HBM


class Scope:
    """What each name of a proc stands for, and which have values while JAX traces it."""

    def __init__(self, proc: ir.Proc) -> None:
        self.static = {p.name for p in proc.params if not p.shape and p.type.is_control()}
        self.views = {p.name: View.whole(p) for p in proc.params if p.name not in self.static}
        for s in ir.walk(proc.body):
            if isinstance(s, ir.Alloc):
                self.views[s.name] = View.whole(s)
            elif isinstance(s, ir.WindowStmt):
                if reads(*ir.operands(s.window)):
                    raise DeviceError(
                        "in Pallas, a named window cannot start at an index that is read from data",
                        at=s,
                        hint="remove it with `inline_window`",
                    )
                self.views[s.name] = self.view_of(s.window)

    def element(self, name: ir.Sym, idx: Sequence[ir.Expr]) -> View:
        return self.views[name].part((Affine.of(i), None) for i in idx)

    def view_of(self, e: ir.Expr) -> View:
        if isinstance(e, ir.Read):
            return self.element(e.name, e.idx)
        if not isinstance(e, ir.Window):
            raise DeviceError("a TPU has no config state", at=e)
        return self.views[e.name].part(
            (Affine.of(i.at), None)
            if isinstance(i, ir.Point)
            else (Affine.of(i.lo), Affine.of(i.hi) - Affine.of(i.lo))
            for i in e.idx
        )

    def is_static(self, index: Affine) -> bool:
        return index.names <= self.static

    def touched(self, s: ir.Stmt) -> Iterator[View]:
        """By the statement itself, not by those inside it."""
        if isinstance(s, ir.Assign | ir.Reduce):
            yield self.element(s.name, s.idx)
        for e in ir.subexprs(ir.operands(s)):
            if isinstance(e, ir.Read | ir.Window):
                yield self.view_of(e)

    def buffers(self, stmts: Iterable[ir.Stmt]) -> set[Buffer]:
        return {view.buffer for s in ir.walk(stmts) for view in self.touched(s)}
