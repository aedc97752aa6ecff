"""Give every buffer of a proc its memory and its tiles, and say what they cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from loopwright import (
    DRAM,
    ArgumentTypeError,
    ArgumentValueError,
    DeviceError,
    LoopwrightError,
    Memory,
    Procedure,
    ir,
)
from loopwright.cursors import (
    AllocCursor,
    ArgCursor,
    BlockCursor,
    CallCursor,
    ForCursor,
    IfCursor,
)
from loopwright.memories import Tiling
from loopwright.primitives import call_eqv, set_memory, set_window
from loopwright.targets import Affine, Facts

from ._layouts import TiledLayout, heights, tiling_of_height
from ._memories import HBM, LANES, SMEM, VMEM, capacity, integer

_LARGEST_EXTENT = 2**40


class _Buffer(NamedTuple):
    cursor: ArgCursor | AllocCursor
    facts: Facts
    beside: tuple[_Buffer, ...]  # those in scope where it is declared

    @property
    def node(self) -> ir.Param | ir.Alloc:
        node = self.cursor.node()
        assert isinstance(node, ir.Param | ir.Alloc)
        return node


def _arguments(p: Procedure) -> tuple[_Buffer, ...]:
    found: tuple[_Buffer, ...] = ()
    facts = Facts.of(p.node())
    for cursor, param in zip(p.args(), p.node().params, strict=True):
        if (param.shape or not param.type.is_control()) and _is_placeable(param):
            found += (_Buffer(cursor, facts, found),)
    return found


def _inside(
    block: BlockCursor, facts: Facts, live: tuple[_Buffer, ...]
) -> Iterator[_Buffer | tuple[CallCursor, tuple[_Buffer, ...]]]:
    """Each allocation, and each call of a proc with what is in scope there."""
    for s in block:
        node = s.node()
        if isinstance(s, AllocCursor) and isinstance(node, ir.Alloc) and _is_placeable(node):
            live += (_Buffer(s, facts, live),)
            yield live[-1]
        elif isinstance(s, ForCursor) and isinstance(node, ir.For):
            yield from _inside(s.body(), facts.in_loop(node), live)
        elif isinstance(s, IfCursor) and isinstance(node, ir.If):
            yield from _inside(s.body(), facts.in_branch(node, True), live)
            if isinstance(orelse := s.orelse(), BlockCursor):
                yield from _inside(orelse, facts.in_branch(node, False), live)
        elif isinstance(s, CallCursor) and not s.subproc().is_instr():
            yield s, live
        facts = facts.after(node)


def _allocations(p: Procedure, live: tuple[_Buffer, ...]) -> Iterator[_Buffer]:
    """Those of its callees too."""
    for found in _inside(p.body(), Facts.of(p.node()), live):
        if isinstance(found, _Buffer):
            yield found
        else:
            yield from _allocations(found[0].subproc(), found[1])


def _is_placeable(buffer: ir.Param | ir.Alloc) -> bool:
    return issubclass(buffer.mem, (HBM, SMEM, VMEM)) or buffer.mem.untiled() is DRAM


def home(buffer: ir.Param | ir.Alloc) -> type[Memory]:
    """Its memory in a TPU's kernel, without tiles."""
    if _is_placeable(buffer):
        stated = (memory for memory in (HBM, SMEM) if issubclass(buffer.mem, memory))
        return next(stated, VMEM) if buffer.shape else SMEM
    raise DeviceError(
        f"a TPU has no {buffer.mem.name()}",
        at=buffer,
        hint=f"put `{buffer.name}` in VMEM, HBM or SMEM, with `set_memory`",
    )


def _inferred_tiling(buffer: _Buffer, generation: int) -> Tiling:
    node, rank = buffer.node, len(buffer.node.shape)
    axis, unit = (rank - 2, 1) if rank > 1 else (0, LANES)
    extent = Affine.of(node.shape[axis])
    *shorter, tallest = heights(node.type.bits, generation)
    for height in shorter:
        beyond = extent - (height * unit + 1)
        if buffer.facts.is_natural(beyond * -1 - 1):
            return tiling_of_height(height, rank, node.type.bits)
        if not buffer.facts.is_natural(beyond):
            text = str(buffer.cursor.shape()[axis])
            needed = f"{text} >= {shorter[-1] * unit + 1}"
            raise DeviceError(
                f"the tile of `{node.name}` depends on `{text}`, which the assertions leave open: "
                f"it needs `assert {needed}`, or `assert {text} <= {height * unit}`",
                at=node,
                hint=f'add it with `p.add_assertion("{needed}")`, or state the tiles, as in '
                f"`VMEM.tiled{tiling_of_height(tallest, rank, node.type.bits).tiles}`",
            )
    return tiling_of_height(tallest, rank, node.type.bits)


def _memory(buffer: _Buffer, generation: int) -> type[Memory]:
    node = buffer.node
    memory = node.mem if issubclass(node.mem, (HBM, SMEM, VMEM)) else home(node)
    try:
        if node.mem.tiling:
            node.mem.tiling.digits(len(node.shape))
        elif not node.shape:
            return memory
        tiling = node.mem.tiling or _inferred_tiling(buffer, generation)
    except LoopwrightError as error:
        error.locate(node)
        raise
    return memory if memory.tiling else memory.tiled(*tiling.tiles)


def _least(extent: Affine, facts: Facts) -> int:
    """The greatest lower bound that can be proved."""
    if extent.value is not None:
        return extent.value
    lo, hi = 1, 2
    while hi < _LARGEST_EXTENT and facts.is_natural(extent - hi):
        lo, hi = hi, 2 * hi
    while hi - lo > 1:
        middle = (lo + hi) // 2
        lo, hi = (middle, hi) if facts.is_natural(extent - middle) else (lo, middle)
    return lo


class BufferLayout(NamedTuple):
    """If `is_exact` is false, the shape depends on sizes, and the figures are for the least."""

    name: str
    memory: type[Memory]
    layout: TiledLayout | None  # None for a scalar
    bytes: int
    padding_bytes: int
    is_exact: bool


@dataclass(frozen=True)
class LayoutReport:
    """The buffers in the order of the text. `report["x"]` is the first of that name."""

    buffers: tuple[BufferLayout, ...]
    vmem_bytes: int  # the most that is in scope at once
    vmem_capacity: int

    @property
    def padding_bytes(self) -> int:
        """Of all its buffers."""
        return sum(buffer.padding_bytes for buffer in self.buffers)

    def __getitem__(self, name: str) -> BufferLayout:
        for buffer in self.buffers:
            if buffer.name == name:
                return buffer
        raise ArgumentValueError(f"there is no buffer named {name!r}")

    def __str__(self) -> str:
        rows = [("buffer", "memory", "layout", "bytes", "padding")]
        for b in self.buffers:
            share, bound = f"{b.padding_bytes / b.bytes:.0%}", "" if b.is_exact else ">= "
            layout = str(b.layout) if b.is_exact or not b.layout else f"tiles {b.layout.tiling}"
            memory = b.memory.name().partition(".")[0]
            cost = (f"{bound}{b.bytes}", share if b.is_exact else "?")
            rows.append((b.name, memory, layout if b.layout else "-", *cost))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        is_exact = all(b.is_exact for b in self.buffers if issubclass(b.memory, VMEM))
        used = f"{'' if is_exact else 'at least '}{self.vmem_bytes}"
        return "\n".join([*lines, f"VMEM: {used} of {self.vmem_capacity} bytes"])


def _cost(buffer: _Buffer, generation: int) -> BufferLayout:
    node, memory = buffer.node, _memory(buffer, generation)
    if not memory.tiling:
        return BufferLayout(node.name.name, memory, None, node.type.bits // 8, 0, True)
    extents = [Affine.of(extent) for extent in node.shape]
    shape = tuple(_least(extent, buffer.facts) for extent in extents)
    layout = TiledLayout(shape, node.type.bits, memory.tiling)
    is_exact = all(
        extent.value is not None or buffer.facts.is_natural(extent * -1 + least)
        for extent, least in zip(extents, shape, strict=True)
    )
    return BufferLayout(
        node.name.name, memory, layout, layout.bytes, layout.padding_bytes, is_exact
    )


def layout_report(
    p: Procedure, generation: int, sizes: Mapping[str, int] | None = None
) -> LayoutReport:
    """What `infer_layouts` chooses and what it costs, at these `sizes` if they are given.

    Raises `DeviceError` if the buffers that are in scope together cannot fit in VMEM or SMEM.
    """
    limits = capacity(generation)
    if not isinstance(p, Procedure):
        raise ArgumentTypeError(f"expected a proc, not {type(p).__name__}")
    p = _at_sizes(p, sizes) if sizes else p
    arguments = _arguments(p)
    buffers = [*arguments, *_allocations(p, arguments)]
    costs = {buffer.node: _cost(buffer, generation) for buffer in buffers}
    peak = 0
    for buffer in buffers:
        memory, node = home(buffer.node), buffer.node
        live = [costs[b.node] for b in (*buffer.beside, buffer) if home(b.node) is memory]
        # The scalar unit addresses words, so its padding takes no room.
        used = sum(cost.bytes - cost.padding_bytes * (memory is SMEM) for cost in live)
        limit = limits.smem if memory is SMEM else limits.vmem
        if memory is not HBM and used > limit:
            raise DeviceError(
                f"with `{node.name}`, `{p.name()}` needs at least {used} bytes of {memory.name()}, "
                f"but its capacity in generation {generation} is {limit}",
                at=node,
                hint=f'keep it in HBM, with `set_memory(p, "{node.name}", HBM)`, and `stage_mem` '
                "smaller blocks of it",
            )
        peak = max(peak, used * (memory is VMEM))
    return LayoutReport(tuple(costs.values()), peak, limits.vmem)


def _at_sizes(p: Procedure, sizes: Mapping[str, int]) -> Procedure:
    if not isinstance(sizes, Mapping):
        raise ArgumentTypeError(f"`sizes` maps names to integers, not {sizes!r}")
    values = {str(name): integer(n, f"`{name}`") for name, n in sizes.items()}
    try:
        return p.partial_eval(**values)
    except LoopwrightError as error:
        message = f"the sizes {values} do not suit `{p.name()}`: {error.message}"
        raise ArgumentValueError(message, at=error.spans) from None


def _place_allocations(p: Procedure, generation: int) -> Procedure:
    placed: dict[Procedure, Procedure] = {}
    for found in list(_inside(p.body(), Facts.of(p.node()), ())):
        if isinstance(found, _Buffer):
            p = _place(p, found, generation)
            continue
        call, callee = found[0], found[0].subproc()
        if callee not in placed:
            placed[callee] = _place_allocations(callee, generation)
        if placed[callee] != callee:
            p = call_eqv(p, call, placed[callee])
    return p


def _place(p: Procedure, buffer: _Buffer, generation: int) -> Procedure:
    memory = _memory(buffer, generation)
    if isinstance(buffer.node, ir.Param) and buffer.node.is_window:
        p = set_window(p, buffer.cursor, False)
    return p if memory is buffer.node.mem else set_memory(p, buffer.cursor, memory)


def infer_layouts(p: Procedure, generation: int) -> Procedure:
    """`p`, with each argument and allocation in a TPU's memory and in tiles.

    What has no memory goes to VMEM, or to SMEM if it is a scalar. Stated tiles are kept, and so is
    another machine's memory. The body goes on indexing the logical shapes.
    `layout_report` says what the padding costs.
    """
    layout_report(p, generation)
    for argument in _arguments(p):
        p = _place(p, argument, generation)
    return _place_allocations(p, generation)
