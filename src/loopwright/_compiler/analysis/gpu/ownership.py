"""Registers and fragments are touched only by the threads that hold them."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import DeviceError
from .. import terms
from ..dependence import joint_facts
from ..solver import Model, find_model
from ..terms import ZERO, Formula
from .events import Event, Touch, events, lane_operands, touches
from .placement import Placement
from .reports import two_threads
from .structure import is_bound


def owner_dimensions(placement: Placement, at: Event, rest: Sequence[ir.Stmt]) -> frozenset[int]:
    """Prove the buffer that is allocated `at` private, and say which dimensions name its holder.

    Every thread of the group that writes an element computes it, and holds a copy.
    """
    alloc = at.stmt
    assert isinstance(alloc, ir.Alloc)
    ours, theirs = (
        touches(placement, events(at.ctx, [alloc, *rest], ZERO, at.size), {alloc.name})
        for _ in range(2)
    )
    if all(touch.size == at.size for touch in ours):
        return frozenset()
    writes, others = _distinct([t for t in ours if t.access.writes]), _distinct(theirs)
    for write in writes:
        for other in others:
            _require_held(alloc, write, other)
    # An instruction finds a lane's element in that lane's one slot, whoever wrote it.
    by_lane = {dim for touch in ours for dim in _lane_dimensions(touch)}
    varying = by_lane | {dim for write in writes for dim in _varying(write)}
    pairs = [(a, b) for a in writes for b in others if b.access.writes]
    faults = {dim: fault for dim in sorted(varying) if (fault := _two_slices(alloc, pairs, dim))}
    # Any other dimension can stay whole in each thread, as long as some dimension names the thread.
    for dim, fault in faults.items():
        if dim in by_lane or len(faults) == len(varying):
            raise fault
    return frozenset(varying - faults.keys())


def _distinct(found: Sequence[Touch]) -> list[Touch]:
    keys = (
        (t.access.writes, t.access.element, id(t.access.ctx.facts), t.first, t.size) for t in found
    )
    return list(dict(zip(keys, found, strict=True)).values())


def _varying(write: Touch) -> set[int]:
    threads: list[Sym] = [now.variable for now in write.event.iterations if is_bound(now.loop)]
    return {dim for dim, i in enumerate(write.access.element) if terms.depends_on(i, threads)}


def _lane_dimensions(touch: Touch) -> set[int]:
    lanes = lane_operands(touch.event).intersection(touch.access.view.route)
    return {touch.event.ctx.view_of(e).axes[0] for e in lanes}


def _model(a: Touch, b: Touch, *query: Formula) -> Model | None:
    return find_model([*query, *joint_facts(a.access.ctx, b.access.ctx)])


def _require_held(alloc: ir.Alloc, write: Touch, other: Touch) -> None:
    is_below = terms.lt(other.first, write.first)
    is_above = terms.gt(other.first + other.size, write.first + write.size)
    same = terms.same_point(write.access.element, other.access.element)
    if model := _model(write, other, same, terms.any_of([is_below, is_above])):
        stranger = other.first if model.holds(is_below) else other.first + (other.size - 1)
        raise DeviceError(
            f"a thread touches an element of `{alloc.name}` that is in another's registers",
            at=(write.event.stmt, other.event.stmt),
            example=two_threads(write.access, write.first, other.access, stranger, model),
            hint="give each thread its own with `sink_alloc` or `expand_dim`, or use shared memory",
        )


def _two_slices(
    alloc: ir.Alloc, writes: Sequence[tuple[Touch, Touch]], dim: int
) -> DeviceError | None:
    """Why a thread needs more than one index of this dimension, if it does."""
    for a, b in writes:
        overlap = terms.lt(a.first, b.first + b.size), terms.lt(b.first, a.first + a.size)
        if model := _model(a, b, *overlap, terms.ne(a.access.element[dim], b.access.element[dim])):
            shared = terms.maximum(a.first, b.first)
            return DeviceError(
                f"dimension {dim} of `{alloc.name}` picks a thread, but one writes two indices",
                at=(a.event.stmt, b.event.stmt),
                example=two_threads(a.access, shared, b.access, shared, model),
                hint="bind the loop that fills it to threads, or split it with `divide_dim`",
            )
    return None
