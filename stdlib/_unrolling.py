"""Unroll loops and buffers, and jam the copies of an outer loop into an inner one."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from loopwright import ArgumentTypeError, ArgumentValueError, Memory, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, InvalidCursor, StmtCursor
from loopwright.primitives import simplify, unroll_buffer, unroll_loop

from ._index_text import constant_trips
from ._moving import lift_alone, loops_round
from ._nests import Loop, Stmts, literal, loop_at, require_counts, scopes, statements
from ._recorded import divide_loop_
from ._scope import WHOLE, Scope
from ._tiling import divides, from_zero
from .inspection import get_enclosing_loop

_EVERYWHERE = (True, True, True)


def unroll_loops(
    proc: Procedure, block: Stmts | InvalidCursor = WHOLE, threshold: int | None = None
) -> Procedure:
    """Unroll each sequential loop with constant bounds and at most `threshold` trips."""
    if threshold is not None:
        require_counts(threshold=threshold)
    scope = Scope(proc, block)

    def is_short(s: StmtCursor) -> bool:
        node = s.node()
        if not (isinstance(s, ForCursor) and isinstance(node, ir.For)):
            return False
        count = constant_trips(s) if node.kind is ir.LoopKind.Seq else None
        return count is not None and (threshold is None or count <= threshold)

    # Unrolling a loop can make the bounds of one inside it constant.
    while loops := list(filter(is_short, scope.statements(proc))):
        for loop in reversed(loops):
            proc = unroll_loop(proc, loop)
    return proc


def unroll_buffers(
    proc: Procedure, block: Stmts | InvalidCursor = WHOLE, mem: type[Memory] | None = None
) -> Procedure:
    """Unroll the leading literal dimensions of each buffer. One in `mem` keeps its last."""
    scope, tried = Scope(proc, block), set[int]()
    if mem is not None and not (isinstance(mem, type) and issubclass(mem, Memory)):
        raise ArgumentTypeError(f"`mem` is a subclass of Memory, not {mem!r}")

    def is_candidate(s: StmtCursor) -> bool:
        if not (isinstance(s, AllocCursor) and s.is_tensor()) or s.node().id in tried:
            return False
        return len(s.shape()) > (s.mem() is mem) and literal(s.shape()[0].node()) is not None

    while allocs := list(filter(is_candidate, scope.statements(proc))):
        for alloc in allocs:
            tried.add(alloc.node().id)
            with contextlib.suppress(SchedulingError):
                proc = unroll_buffer(proc, alloc, 0)
    return proc


def interleave_outer_loop_with_inner_loop(
    proc: Procedure,
    outer_loop_cursor: Loop,
    inner_loop_cursor: Loop,
    interleave_factor: int,
    unroll: Sequence[bool] = _EVERYWHERE,
) -> Procedure:
    """Do several iterations of the outer loop in each one of the inner. The rest are cut off.

    The three flags say whether to unroll them before, within and after the inner loop.
    """
    outer, inner = loop_at(proc, outer_loop_cursor), loop_at(proc, inner_loop_cursor)
    require_counts(interleave_factor=interleave_factor)
    if not isinstance(unroll, list | tuple) or len(unroll) != 3:
        raise ArgumentValueError(f"`unroll` takes three flags, not {unroll!r}")
    if outer not in loops_round(inner):
        message = f"the loop over `{inner.name()}` must lie inside that over `{outer.name()}`"
        raise ArgumentValueError(message, at=(outer, inner), hint="pass the outer loop first")
    tail = "perfect" if divides(outer, interleave_factor) else "cut"
    proc, divided = divide_loop_(from_zero(proc, outer), outer, interleave_factor, tail, rc=True)
    name, path = divided.inner_loop.name(), proc.forward(inner)
    for step in [s for s in (path, *scopes(path)) if divided.inner_loop in scopes(s)][::-1]:
        proc = lift_alone(proc, step)
    inner, copies = proc.forward(inner), statements(proc.forward(outer).body())
    place = 0
    for s in list(copies):
        place = 1 if inner.is_ancestor_of(s) else 2 if place else 0
        if isinstance(s, ForCursor) and s.name() == name and unroll[place]:
            proc = unroll_loop(proc, s)
    return simplify(proc)


def unroll_and_jam(
    proc: Procedure, loop: Loop, factor: int, unroll: Sequence[bool] = _EVERYWHERE
) -> Procedure:
    """Interleave `factor` iterations of a loop within the one loop in its body."""
    loop = loop_at(proc, loop)
    inner = [s for s in loop.body() if isinstance(s, ForCursor)]
    if len(inner) != 1:
        raise SchedulingError(
            f"the body of `{loop.name()}` must hold one loop, but holds {len(inner)}",
            at=loop,
            hint="name the inner loop, with `unroll_and_jam_parent`",
        )
    return interleave_outer_loop_with_inner_loop(proc, loop, inner[0], factor, unroll)


def unroll_and_jam_parent(
    proc: Procedure, loop: Loop, factor: int, unroll: Sequence[bool] = _EVERYWHERE
) -> Procedure:
    """Interleave `factor` iterations of the enclosing loop within this one."""
    loop = loop_at(proc, loop)
    outer = get_enclosing_loop(proc, loop)
    return interleave_outer_loop_with_inner_loop(proc, outer, loop, factor, unroll)
