"""Give each iteration its own buffers and partial results, and each statement its own loops."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from loopwright import DRAM, ArgumentValueError, Memory, Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, IfCursor, ReduceCursor, StmtCursor
from loopwright.primitives import (
    autofission,
    expand_dim,
    fission,
    lift_alloc,
    reorder_stmts,
    rewrite_expr,
    specialize,
    unroll_buffer,
    unroll_loop,
)

from .._effects import mentioned, symbol
from .._nests import (
    Loop,
    Stmts,
    else_of,
    expect,
    literal,
    loop_at,
    require_counts,
    scopes,
    statements,
    stmt_at,
    trips,
    variable,
    variables,
)
from .._recorded import divide_loop_
from .._records import recording
from ..inspection import get_enclosing_loop
from ._loops import from_zero
from ._reductions import reductions_in, spread
from ._scalars import Exprs, bind_and_set_expr
from ._shapes import parts

_INTERLEAVED_TAILS = ("cut", "cut_and_guard", "recursive", "specialize")


class Batched(NamedTuple):
    loop: ForCursor
    passes: list[ForCursor]


def _depth_in(outer: StmtCursor, inner: StmtCursor) -> int:
    return len(scopes(inner)) - len(scopes(outer))


def parallelize_and_lift_alloc(
    proc: Procedure, alloc_cursor: AllocCursor | str, n_lifts: int = 1
) -> Procedure:
    """Lift a buffer out of `n_lifts` loops, with a new leading dimension for each."""
    require_counts(n_lifts=n_lifts)
    is_name = isinstance(alloc_cursor, str) and alloc_cursor.isidentifier()
    alloc = expect(AllocCursor, stmt_at(proc, f"{alloc_cursor}: _" if is_name else alloc_cursor))
    return _lifted(proc, alloc, get_enclosing_loop(proc, alloc, n_lifts))


def _lifted(p: Procedure, alloc: AllocCursor, out_of: StmtCursor) -> Procedure:
    alloc = p.forward(alloc)
    crossed = scopes(alloc)[: _depth_in(p.forward(out_of), alloc)]
    for loop in (s for s in crossed if isinstance(s, ForCursor)):
        p = expand_dim(p, alloc, loop.hi(), loop.name())
    return lift_alloc(p, alloc, len(crossed))


def parallelize_allocs(proc: Procedure, cursor: Stmts) -> Procedure:
    """Lift every buffer out of a loop or an `if`, as `parallelize_and_lift_alloc` does."""
    scope = _scope_at(proc, cursor)
    for s in list(statements(scope)):
        proc = _lifted(proc, s, scope) if isinstance(s, AllocCursor) else proc
    return proc


def _scope_at(p: Procedure, cursor: Stmts) -> ForCursor | IfCursor:
    if isinstance(cursor, str) and cursor.partition("#")[0].strip().isidentifier():
        return loop_at(p, cursor)
    found = stmt_at(p, cursor)
    return found if isinstance(found, IfCursor) else expect(ForCursor, found)


def fission_into_singles(proc: Procedure, cursor: Stmts) -> Procedure:
    """Split a loop or an `if` into nests that each hold one statement."""
    scope = _scope_at(proc, cursor)
    for s in list(statements(scope))[:0:-1]:
        if s.prev():
            proc = fission(proc, s.before(), _depth_in(scope, s))
    return proc


def ordered_stage_expr(
    proc: Procedure, expr_cursors: Exprs, new_buff_name: str, precision: Any, n_lifts: int = 1
) -> Procedure:
    """Bind an expression, and compute it ahead of the `n_lifts` loops round it.

    The buffer gets a dimension for each of them whose variable the expression uses.
    """
    require_counts(n_lifts=n_lifts)
    proc, bound = bind_and_set_expr(proc, expr_cursors, precision, DRAM, new_buff_name, rc=True)
    alloc, fill = bound.alloc, expect(StmtCursor, bound.alloc.next())
    used = variables(*(e for _, e in parts(fill.node())))
    crossed = scopes(fill)[: _depth_in(get_enclosing_loop(proc, fill, n_lifts), fill)]
    for scope in crossed:
        if isinstance(scope, ForCursor) and variable(scope) in used:
            proc = expand_dim(proc, alloc, scope.hi(), scope.name())
    proc = lift_alloc(proc, alloc, len(crossed))
    for _ in crossed:
        top = proc.forward(fill)
        while not top.next():
            top = expect(StmtCursor, top.parent())
        while proc.forward(top).prev():
            proc = reorder_stmts(proc, proc.forward(top).expand(1, 0))
        proc = autofission(proc, top.after())
    return proc


def _lanes_of(
    p: Procedure, loop: ForCursor, factor: int | None
) -> tuple[Procedure, ForCursor, ForCursor]:
    """The loop that is to keep partial results, and the one whose iterations each get one."""
    if factor is not None:
        p, divided = divide_loop_(p, loop, factor, "cut", rc=True)
        return p, divided.outer_loop, divided.inner_loop
    inner = loop.body()[0]
    if literal(loop.hi().node()) is None and isinstance(inner, ForCursor):
        trips(inner)
        return p, loop, inner
    trips(loop)
    holder = loop.parent()
    return p, holder if isinstance(holder, ForCursor) else loop, loop


def _spread(
    p: Procedure, s: ReduceCursor, outer: ForCursor, lanes: ForCursor, memory: type[Memory]
) -> tuple[Procedure, AllocCursor]:
    try:
        return spread(p, s, outer, lanes, memory)
    except (SchedulingError, ValueError, TypeError):  # The outer loop may move on, or read it.
        return spread(p, s, lanes, lanes, memory)


def _unrolled(p: Procedure, allocs: list[AllocCursor], lanes: ForCursor) -> Procedure:
    for alloc in allocs:
        loops = [s for s in p.forward(alloc).expand(0, None) if isinstance(s, ForCursor)]
        ends = [s for s in loops if symbol(alloc) in mentioned(s)]
        p = unroll_loop(unroll_loop(p, ends[0]), ends[-1])
    p = unroll_loop(p, lanes)
    for alloc in allocs:
        p = unroll_buffer(p, alloc, 0)
    return p


def parallelize_reduction(
    proc: Procedure,
    reduce_stmt: Stmts,
    factor: int | None = None,
    memory: type[Memory] = DRAM,
    nth_loop: int = 1,
    unroll: bool = False,
) -> Procedure:
    """Keep `factor` partial results in the `nth_loop` round a reduction, and combine them after it.

    With no `factor` the loop must have been divided already: each inner iteration gets one.
    """
    s = expect(ReduceCursor, stmt_at(proc, reduce_stmt))
    proc, outer, lanes = _lanes_of(proc, get_enclosing_loop(proc, s, nth_loop), factor)
    if variable(lanes) in variables(*(i.node() for i in proc.forward(s).idx())):
        hint = "choose a loop that stays on one element, with `nth_loop`"
        raise SchedulingError("each iteration reduces into another element", at=s, hint=hint)
    proc, alloc = _spread(proc, s, outer, lanes, memory)
    return _unrolled(proc, [alloc], lanes) if unroll else proc


def parallelize_all_reductions(
    proc: Procedure,
    loop: Loop,
    factor: int | None = None,
    memory: type[Memory] = DRAM,
    unroll: bool = False,
) -> Procedure:
    """`parallelize_reduction` for each reduction in a loop that allows it."""
    p, outer, lanes = _lanes_of(proc, loop_at(proc, loop), factor)
    allocs = []
    for s in reductions_in(lanes):
        with contextlib.suppress(SchedulingError, ValueError, TypeError):
            p, alloc = _spread(p, s, outer, lanes, memory)
            allocs.append(alloc)
    return proc if not allocs else _unrolled(p, allocs, lanes) if unroll else p


def interleave_loop(
    proc: Procedure,
    loop: Loop,
    factor: int | None = None,
    par_reduce: bool = False,
    memory: type[Memory] = DRAM,
    tail: str = "cut",
) -> Procedure:
    """Unroll `factor` iterations, or all, with the copies of each statement side by side."""
    if tail not in _INTERLEAVED_TAILS:
        raise ArgumentValueError(f"`tail` is one of {', '.join(_INTERLEAVED_TAILS)}, not {tail!r}")
    loop = loop_at(proc, loop)
    if factor is None:
        return _interleaved(proc, loop, par_reduce, memory)
    cut = "cut_and_guard" if tail == "cut_and_guard" else "cut"
    proc, divided = divide_loop_(proc, loop, factor, cut, rc=True)
    proc = _interleaved(proc, divided.inner_loop, par_reduce, memory)
    rest = proc.forward(expect(ForCursor, divided.tail_loop))
    if tail == "recursive" and factor > 3:
        return interleave_loop(proc, rest, factor // 2, par_reduce, memory, tail)
    if tail == "specialize" and factor > 2:
        counts = range(2, factor)
        proc = specialize(proc, rest, [f"{rest.hi()} == {count}" for count in counts])
        branch = proc.forward(rest.as_block())[0]
        for count in counts:
            case = expect(ForCursor, expect(IfCursor, branch).body()[0])
            proc = _interleaved(rewrite_expr(proc, case.hi(), count), case, False, memory)
            branch = else_of(expect(IfCursor, branch))[0]
    return proc


def _interleaved(
    p: Procedure, loop: ForCursor, par_reduce: bool, memory: type[Memory]
) -> Procedure:
    trips(p.forward(loop))
    p = parallelize_all_reductions(p, loop, memory=memory) if par_reduce else p
    for s in list(p.forward(loop).body()):
        p = _lifted(p, s, loop) if isinstance(s, AllocCursor) else p
    for s in list(p.forward(loop).body())[:0:-1]:
        p = fission(p, s.before())
        p = unroll_loop(p, p.forward(loop).next())
    return unroll_loop(p, loop)


@recording
def batch_loop(proc: Procedure, loop: Loop, size: int) -> tuple[Procedure, Batched]:
    """Run each pass of a loop's body for `size` iterations before the next pass starts.

    A pass is an inner loop with the simple statements before it. If each waits for the result of
    the one before, as along a short row, this gives the CPU independent work to overlap.
    """
    loop = loop_at(proc, loop)
    require_counts(size=size)
    proc, (outer, inner, _) = divide_loop_(from_zero(proc, loop), loop, size, "min", rc=True)
    for s in inner.body():
        if isinstance(s, AllocCursor):
            proc = lift_alloc(expand_dim(proc, s, size, inner.name()), s)
    for s in list(proc.forward(inner).body())[-2::-1]:
        proc = fission(proc, s.after()) if isinstance(s, ForCursor) else proc
    passes = [s for s in proc.forward(outer).body() if isinstance(s, ForCursor)]
    return proc, Batched(outer, passes)
