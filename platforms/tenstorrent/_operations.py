"""Read a scheduled proc as a grid of work items, and the tile operations that each one runs."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loopwright import DeviceError, ir
from loopwright.targets import Affine, Facts, writes

from ._memories import FORMATS, TILE, TILING, CircularBuffer, Dst

Buffer = ir.Param | ir.Alloc


class Role(enum.Enum):
    """The three kernels of a core."""

    Reader = "reader"
    Compute = "compute"
    Writer = "writer"


class _View(NamedTuple):
    buffer: Buffer
    origin: tuple[Affine, ...]
    axes: tuple[int, ...]
    extents: tuple[Affine, ...]


@dataclass(frozen=True, eq=False)
class Tile:
    """An operand. Its origin has an index for each dimension of the buffer, and counts elements."""

    param: ir.Param
    buffer: Buffer
    origin: tuple[Affine, ...]
    extents: tuple[Affine, ...]
    is_written: bool

    @property
    def is_in_dram(self) -> bool:
        return isinstance(self.buffer, ir.Param)

    @property
    def is_queued(self) -> bool:
        return issubclass(self.buffer.mem, CircularBuffer)


@dataclass(frozen=True, eq=False)
class Operation:
    call: ir.Call
    role: Role
    tiles: tuple[Tile, ...]
    path: tuple[ir.Stmt, ...]  # the statements from the top of a work item down to the call
    facts: Facts


class Use(NamedTuple):
    operation: Operation
    tile: Tile


class Work:
    """A proc that one core runs, for each iteration of the `par` loops round it.

    Attributes:
        grid: those loops, outermost first.
        body: what they hold.
        depth: for each allocation, the number of statements of the body that hold it.
        start, end: for each statement, when it begins and ends in the order of the text.
    """

    def __init__(self, proc: ir.Proc) -> None:
        self.proc = proc
        self.grid: list[ir.For] = []
        self.body: Sequence[ir.Stmt] = proc.body
        self.operations: dict[ir.Call, Operation] = {}
        self.uses: dict[Buffer, list[Use]] = {}
        self.depth: dict[ir.Alloc, int] = {}
        self.start: dict[ir.Stmt, int] = {}
        self.end: dict[ir.Stmt, int] = {}
        self._clock = itertools.count()
        self._views = {p.name: _whole(p) for p in proc.params}
        facts = Facts.of(proc)
        while len(self.body) == 1 and isinstance(loop := self.body[0], ir.For):
            if loop.kind is not ir.LoopKind.Par:
                break
            self._add_to_grid(loop)
            self.body, facts = loop.body, facts.in_loop(loop)
        self._block(self.body, (), facts)

    def _add_to_grid(self, loop: ir.For) -> None:
        outer = {each.name for each in self.grid}
        if any(isinstance(e, ir.Var) and e.name in outer for e in ir.subexprs([loop.lo, loop.hi])):
            raise DeviceError(
                f"the range of `{loop.name}` depends on another grid loop",
                at=loop,
                hint=f'keep it within a core: `bind_loop(p, "{loop.name}", "seq")`',
            )
        self.grid.append(loop)

    def _block(self, block: Sequence[ir.Stmt], holders: tuple[ir.Stmt, ...], facts: Facts) -> None:
        for s in block:
            self.start[s], path = next(self._clock), (*holders, s)
            match s:
                case ir.For(kind=ir.LoopKind.Seq):
                    self._block(s.body, path, facts.in_loop(s))
                case ir.For():
                    raise DeviceError(
                        f"the loop over `{s.name}` is not sequential, so it must be one of a "
                        "perfect nest of `par` loops that is the whole proc",
                        at=s,
                        hint="move it out with `lift_scope`, declare buffers inside it with "
                        "`sink_alloc`, or change its kind with `bind_loop`",
                    )
                case ir.If():
                    self._block(s.body, path, facts.in_branch(s, True))
                    self._block(s.orelse, path, facts.in_branch(s, False))
                case ir.Alloc():
                    _check_allocation(s)
                    self._views[s.name], self.depth[s] = _whole(s), len(holders)
                case ir.WindowStmt():
                    self._views[s.name] = self._view(s.window)
                case ir.Call():
                    self._call(s, path, facts)
                case ir.Assign() | ir.Reduce() | ir.WriteConfig():
                    raise _no_instruction(s)
            self.end[s], facts = next(self._clock), facts.after(s)

    def _view(self, e: ir.Expr) -> _View:
        assert isinstance(e, ir.Read | ir.Window)
        view = self._views[e.name]
        if not isinstance(e, ir.Window):
            return view
        origin, axes, extents = list(view.origin), [], []
        for axis, i in zip(view.axes, e.idx, strict=True):
            origin[axis] += Affine.of(i.at if isinstance(i, ir.Point) else i.lo)
            if isinstance(i, ir.Interval):
                axes.append(axis)
                extents.append(Affine.of(i.hi) - Affine.of(i.lo))
        return _View(view.buffer, tuple(origin), tuple(axes), tuple(extents))

    def _call(self, call: ir.Call, path: tuple[ir.Stmt, ...], facts: Facts) -> None:
        written = frozenset[ir.Sym]().union(*map(writes, call.callee.body))
        tiles = tuple(
            _tile(call, param, self._view(arg), param.name in written, facts)
            for param, arg in zip(call.callee.params, call.args, strict=True)
            if isinstance(arg, ir.Read | ir.Window)
        )
        operation = self.operations[call] = Operation(call, _role(call, tiles), tiles, path, facts)
        for tile in tiles:
            self.uses.setdefault(tile.buffer, []).append(Use(operation, tile))


def refuse_scalar_code(proc: ir.Proc) -> None:
    """Say why a statement is no instruction, which the checks common to all targets cannot."""
    for s in ir.walk(proc.body):
        if isinstance(s, ir.Alloc) and issubclass(s.mem, CircularBuffer | Dst):
            if s.type is not ir.ScalarType.R:
                _check_type(s)
        elif isinstance(s, ir.Assign | ir.Reduce):
            raise _no_instruction(s) from None


def _no_instruction(s: ir.Stmt) -> DeviceError:
    return DeviceError(
        "a core computes on whole tiles only, so it cannot run this statement",
        at=s,
        hint="give each operand a buffer of its own with `stage_tiles`, in loops of at most "
        f"{TILE}; `to_cores` then replaces a nest that has the body of one of `instructions()`",
    )


def _whole(buffer: Buffer) -> _View:
    rank = len(buffer.shape)
    extents = tuple(map(Affine.of, buffer.shape))
    return _View(buffer, (Affine.of(0),) * rank, tuple(range(rank)), extents)


def tile_counts(alloc: ir.Alloc) -> list[int]:
    """Its shape, in tiles."""
    *leading, rows, columns = (Affine.of(extent).const for extent in alloc.shape)
    return [*leading, -(-rows // TILE), -(-columns // TILE)]


def _check_allocation(alloc: ir.Alloc) -> None:
    if not issubclass(alloc.mem, CircularBuffer | Dst):
        raise DeviceError(
            f"`{alloc.name}` is in {alloc.mem.name()}, which a core cannot allocate",
            at=alloc,
            hint="put it in `CircularBuffer` or `Dst`, with `expand_to_tiles` or `set_memory`",
        )
    if len(alloc.shape) < 2 or any(Affine.of(extent).terms for extent in alloc.shape):
        raise DeviceError(
            f"`{alloc.name}` holds tiles, so it needs a literal shape of at least two dimensions",
            at=alloc,
            hint="stage it inside the loops that `divide_into_tiles` makes",
        )
    _check_type(alloc)


def _check_type(buffer: Buffer) -> None:
    if buffer.type not in FORMATS:
        raise DeviceError(
            f"`{buffer.name}` is {buffer.type}, but a tile holds bf16 or f32",
            at=buffer,
            hint="change it with `set_precision`",
        )


def _tile(call: ir.Call, param: ir.Param, view: _View, is_written: bool, facts: Facts) -> Tile:
    buffer, rank = view.buffer, len(view.origin)
    if isinstance(buffer, ir.Param) and buffer.mem.tiling != TILING:
        raise DeviceError(
            f"argument `{buffer.name}` is not laid out in Tenstorrent's tiles",
            at=(buffer, call),
            hint=f'use `set_memory(p, "{buffer.name}", TileDRAM)`',
        )
    _check_type(buffer)
    is_tile = view.axes == (rank - 2, rank - 1) and all(
        facts.is_multiple(start, TILE) and facts.is_natural(extent * -1 + TILE)
        for start, extent in zip(view.origin[-2:], view.extents, strict=True)
    )
    if not is_tile:
        raise DeviceError(
            f"this window of `{buffer.name}` is not one tile: it must run along the last two "
            f"dimensions, from multiples of {TILE}",
            at=call,
            hint=f"divide the loops by {TILE}, with `divide_into_tiles`; data at another offset "
            "needs an argument of its own",
        )
    extents = tuple(Affine.of(TILE) if facts.is_natural(n - TILE) else n for n in view.extents)
    return Tile(param, buffer, view.origin, extents, is_written)


def _role(call: ir.Call, tiles: Sequence[Tile]) -> Role:
    in_dram = [tile for tile in tiles if tile.is_in_dram]
    if tiles and not in_dram:
        return Role.Compute
    others = [tile for tile in tiles if tile.is_queued]
    if len(tiles) == 2 and in_dram and others and in_dram[0].is_written != others[0].is_written:
        return Role.Writer if in_dram[0].is_written else Role.Reader
    raise DeviceError(
        f"`{call.callee.name}` is none of Tenstorrent's instructions: one either moves a tile "
        "between DRAM and a circular buffer, or works on tiles in the core",
        at=call,
        hint="`inline` it, then use `to_cores`",
    )
