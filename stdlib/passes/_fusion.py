"""Compute values near their uses, so that they never travel to memory."""

from __future__ import annotations

import contextlib
import math

from loopwright import DRAM, ArgumentValueError, LoopwrightError, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, AssignCursor, CallCursor, ForCursor, StmtCursor
from loopwright.primitives import divide_loop, lift_alloc, simplify, unroll_buffer

from .._effects import mentioned, symbol, used, written
from .._moving import later, loops_round
from .._nests import expect, fresh, literal, require_counts, statements, variable, variables
from .._tiling import from_zero
from ..halide import compute_inline, slide, store_at
from ._loops import fuse_followers
from ._matmuls import is_operand
from ._reading import (
    accesses,
    at_each,
    carried_sums,
    is_innermost,
    is_sequential,
    local_buffers,
    operations,
    stores,
)

_SMALL = 4096  # elements of a buffer that stays in L1 as it is


def fuse_producers(proc: Procedure, recompute: int = 12, strip: int | None = None) -> Procedure:
    """Inline each local buffer, compute it a row at a time, or slide a window over it.

    `recompute` is how many operations an element may spend again to spare a buffer. With `strip`,
    a window starts afresh every so many rows, so that threads can take the strips.
    """
    return fuse_rows(inline_producers(proc, recompute), strip)


def inline_producers(p: Procedure, recompute: int) -> Procedure:
    if not isinstance(recompute, int) or recompute < 0:
        raise ArgumentValueError(f"`recompute` is a count of operations, not {recompute!r}")
    return at_each(p, None, AllocCursor, lambda p, alloc: _inlined(p, alloc, recompute))


def fuse_rows(p: Procedure, strip: int | None) -> Procedure:
    require_counts(strip=1 if strip is None else strip)
    p = fuse_neighbours(p)
    p = at_each(p, None, AllocCursor, lambda p, s: _slid(p, s, strip), inner_first=True)
    return at_each(p, None, AllocCursor, _lifted)


def fuse_neighbours(p: Procedure, keeps_sums_apart: bool = False) -> Procedure:
    p = at_each(p, None, ForCursor, lambda p, loop: _with_followers(p, loop, keeps_sums_apart))
    return at_each(p, None, AllocCursor, _shrunk)


def _is_scratch(alloc: AllocCursor) -> bool:
    return alloc.is_tensor() and alloc.mem() is DRAM


def _users(alloc: AllocCursor) -> list[StmtCursor]:
    return [s for s in later(alloc) if symbol(alloc) in mentioned(s)]


def _inlined(p: Procedure, alloc: AllocCursor, recompute: int) -> Procedure:
    name, users = symbol(alloc), _users(alloc)
    writes = [s for user in users for s in stores(user) if name in written(s)]
    if not _is_scratch(alloc) or len(writes) != 1 or not isinstance(writes[0], AssignCursor):
        return p
    producer, *consumers = users
    holds_sum = any(not isinstance(s, AssignCursor) for s in stores(producer))
    if holds_sum or name in used(producer) or written(producer) - local_buffers(producer) != {name}:
        return p
    work = operations(producer) + sum(
        isinstance(a, ir.Read) and bool(a.idx) for a in accesses(producer)
    )
    uses = 0.0
    for s in (s for consumer in consumers for s in stores(consumer)):
        for read in (a for a in accesses(s) if a.name is name):
            around = [loop for loop in loops_round(s) if loop not in loops_round(alloc)]
            repeats = [loop for loop in around if variable(loop) not in variables(*read.idx)]
            uses += math.prod(literal(loop.hi().node()) or math.inf for loop in repeats)
            if is_operand(s):  # Its kernel wants a buffer, but converts the elements by itself.
                return compute_inline(p, alloc) if _is_conversion(writes[0]) else p
    is_copy = operations(producer) == 0 and uses < math.inf
    return compute_inline(p, alloc) if is_copy or (uses - 1) * work <= recompute else p


def _is_conversion(store: AssignCursor) -> bool:
    value = store.rhs().node()
    return isinstance(value, ir.Cast) and isinstance(value.arg, ir.Read)


def _with_followers(p: Procedure, loop: ForCursor, keeps_sums_apart: bool) -> Procedure:
    def is_loose(s: ForCursor) -> bool:
        if keeps_sums_apart and carried_sums(s):
            return False
        return not any(isinstance(each, CallCursor) or is_operand(each) for each in statements(s))

    def fits(other: ForCursor) -> bool:
        # A row's scalar may join a nest, but two long flat loops are best left apart from one.
        is_alike = is_innermost(other) == is_innermost(loop) or not loops_round(loop)
        return is_loose(other) and is_alike and _shares_a_tensor(other.proc().forward(loop), other)

    return fuse_followers(p, loop, fits) if is_loose(loop) else p


def _shares_a_tensor(a: ForCursor, b: ForCursor) -> bool:
    return any(access.idx and access.name in mentioned(b) for access in accesses(a))


def _shrunk(p: Procedure, alloc: AllocCursor) -> Procedure:
    """Keep one iteration's part, if a single loop steps along one of its axes."""
    while _is_scratch(alloc := p.forward(alloc)):
        match _users(alloc):
            case [ForCursor() as loop] if (axis := _own_axis(alloc, loop)) is not None:
                p = store_at(p, alloc, loop)
                p = unroll_buffer(p, alloc, axis)
                alloc = next(s for s in p.forward(loop).body() if isinstance(s, AllocCursor))
            case _:
                break
    return p


def _lifted(p: Procedure, alloc: AllocCursor) -> Procedure:
    """One from the heap is not asked for again in each iteration."""
    with contextlib.suppress(SchedulingError):
        while _is_scratch(alloc) and loops_round(alloc) and _elements(alloc) > _SMALL:
            p = lift_alloc(p, alloc)
            alloc = p.forward(alloc)
    return p


def _own_axis(alloc: AllocCursor, loop: ForCursor) -> int | None:
    uses = [a for a in accesses(loop) if a.name is symbol(alloc)]
    if any(isinstance(s, CallCursor) and symbol(alloc) in mentioned(s) for s in statements(loop)):
        return None
    for axis in range(len(alloc.shape())):
        if all(isinstance(i := a.idx[axis], ir.Var) and i.name is variable(loop) for a in uses):
            return axis
    return None


def _elements(alloc: AllocCursor) -> float:
    return math.prod(literal(extent.node()) or math.inf for extent in alloc.shape())


def _slid(p: Procedure, alloc: AllocCursor, strip: int | None) -> Procedure:
    users = _users(alloc)
    if not _is_scratch(alloc) or len(alloc.shape()) < 2 or _elements(alloc) <= _SMALL:
        return p
    if len(users) < 2 or symbol(alloc) in written(users[-1]):
        return p
    if any(isinstance(s, CallCursor) for user in users for s in statements(user)):
        return p
    for loop in (s for s in statements(users[-1]) if isinstance(s, ForCursor)):
        rows = [a.idx[0] for a in accesses(loop) if a.name is symbol(alloc)]
        if rows and all(variable(loop) in variables(row) for row in rows):
            if is_sequential(loop) and not is_innermost(loop):
                with contextlib.suppress(LoopwrightError):
                    return _slid_along(p, alloc, loop, None if loops_round(loop) else strip)
    return p


def _slid_along(p: Procedure, alloc: AllocCursor, loop: ForCursor, strip: int | None) -> Procedure:
    if strip:
        names = [fresh(p, "strip", loop), loop.name()]
        p = simplify(divide_loop(from_zero(p, loop), loop, strip, names, tail="min"))
        loop = expect(ForCursor, p.forward(loop).body()[0])
    return slide(p, alloc, loop)
