"""The gate before GPU code is emitted."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...ir import nodes as ir
from ...ir.base import Sym, cached_on_node
from ...ir.errors import ArgumentValueError, DeviceError
from ...ir.gpu import traits_of
from ...ir.operators import constant
from ...ir.printer import describe
from ...ir.traverse import blocks, walk
from ..accesses import visit
from ..context import Context
from ..terms import ZERO
from . import alignment
from .events import events
from .ownership import owner_dimensions
from .placement import PRIVATE, Placement
from .races import Hazard, find_hazard
from .structure import Launch, flattened, host_statements, is_launch

MAX_PRIVATE_BYTES = 512 * 1024


class Proved(NamedTuple):
    proc: ir.Proc  # flattened
    placement: Placement
    owners: Mapping[Sym, frozenset[int]]  # the dimensions of private buffers that pick a thread
    alignments: Mapping[Sym, int]  # in bytes, of the buffers that instructions need aligned


@cached_on_node
def _placed(proc: ir.Proc) -> Placement:
    placement = Placement(proc)
    placement.check()
    return placement


def _launches(proc: ir.Proc) -> Iterator[tuple[Context, Launch]]:
    on_host = set(host_statements(proc.body))
    for ctx, s, _ in visit(Context.of(proc), proc.body, lambda _, s: s in on_host):
        if isinstance(s, ir.For) and is_launch(s):
            yield ctx, Launch.of(s)


@cached_on_node
def first_hazard(proc: ir.Proc) -> Hazard | None:
    flat = flattened(proc)
    hazards = (find_hazard(_placed(flat), ctx, launch) for ctx, launch in _launches(flat))
    return next(filter(None, hazards), None)


def hazard_in(proc: ir.Proc, kernel_id: int) -> Hazard | None:
    """Of the kernel whose outermost loop has this id."""
    flat = flattened(proc)
    for ctx, launch in _launches(flat):
        if launch.grid[0].id == kernel_id:
            return find_hazard(_placed(flat), ctx, launch)
    raise ArgumentValueError("expected the outermost loop over blocks of a kernel")


@cached_on_node
def prove(proc: ir.Proc) -> Proved:
    """`proc` has its precisions resolved."""
    flat = flattened(proc)
    placement = _placed(flat)
    owners: dict[Sym, frozenset[int]] = {}
    alignments: dict[Sym, int] = {}
    for ctx, launch in _launches(flat):
        for event in events(launch.entered(ctx), launch.body, ZERO, launch.threads):
            s = event.stmt
            if isinstance(s, ir.Alloc) and placement.space(s.name) in PRIVATE:
                around = blocks(event.holders[-1]) if event.holders else (launch.body,)
                block = next(block for block in around if s in block)
                owners[s.name] = owner_dimensions(placement, event, block[block.index(s) + 1 :])
            elif isinstance(s, ir.Call):
                for base, size in alignment.check_call(placement, event.ctx, s, owners):
                    alignments[base] = max(size, alignments.get(base, 1))
    _check_private_storage(flat, owners)
    if hazard := first_hazard(proc):
        raise hazard.error
    return Proved(flat, placement, owners, alignments)


def _views_taken(s: ir.Stmt) -> Sequence[ir.Expr]:
    """The windows and whole buffers that a statement names, but for an instruction's lanes."""
    if not isinstance(s, ir.Call):
        return [s.window] if isinstance(s, ir.WindowStmt) else []
    lanes = traits_of(s.callee).lane_operands
    pairs = zip(s.callee.params, s.args, strict=True)
    return [arg for param, arg in pairs if param.shape and param.name.name not in lanes]


def _check_private_storage(proc: ir.Proc, owners: Mapping[Sym, frozenset[int]]) -> None:
    for s in walk(proc.body):
        for e in _views_taken(s):
            assert isinstance(e, ir.Read | ir.Window)
            if any(not e.idx or isinstance(e.idx[d], ir.Interval) for d in owners.get(e.name, ())):
                message = f"`{describe(e)}` spans the registers of several threads"
                raise DeviceError(
                    message, at=s, hint="take one thread's part, or use shared memory"
                )
        if isinstance(s, ir.Alloc) and s.name in owners:
            own = (constant(n) or 1 for dim, n in enumerate(s.shape) if dim not in owners[s.name])
            if (size := math.prod(own) * s.type.bits // 8) > MAX_PRIVATE_BYTES:
                message = (
                    f"`{s.name}` needs {size:,} bytes a thread; the limit is {MAX_PRIVATE_BYTES:,}"
                )
                raise DeviceError(
                    message, at=s, hint="tile the loops round it, and `sink_alloc` it"
                )
