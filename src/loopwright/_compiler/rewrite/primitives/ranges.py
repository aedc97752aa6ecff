"""Change the range that a loop runs over, or how it runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.context import Context
from ...analysis.equivalence import first_difference
from ...analysis.races import check_loop
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.limits import MAX_THREADS, check_size, measure
from ...ir.nodes import ScalarType
from ...ir.operators import constant
from ...ir.traverse import clone, free_syms, substitute
from ..edit import Edit
from ..kinds import BlockOfOne, Flag, Loop, Name, NewExpr, OptionalCount
from ..obligations import (
    require,
    require_adjacent,
    require_idempotent,
    require_initialised,
    require_no_escape,
    require_stable,
)
from ..primitive import primitive
from ..sites import context_at, following

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def cut_loop(proc: Procedure, loop_cursor: Loop, cut_point: NewExpr) -> Edit:
    """Make a loop into two, one up to `cut_point` and one from it."""
    loop, ctx = loop_cursor._node, context_at(loop_cursor)
    cut = cut_point.typed(loop_cursor, ScalarType.Index)
    in_range = make.all_of([make.le(loop.lo, cut), make.le(cut, loop.hi)])
    hint = "clamp it with `min` and `max`, or `specialize` on it first"
    require(ctx, in_range, "the cut may lie outside the loop's range", loop, hint)
    require_stable(ctx, [cut, loop.hi], loop, [loop])
    require_initialised(loop_cursor, ctx, [cut])
    return Edit.replace(loop_cursor, [replace(loop, hi=cut), *clone([replace(loop, lo=cut)])])


@primitive
def join_loops(proc: Procedure, loop1_cursor: Loop, loop2_cursor: Loop) -> Edit:
    """Make one loop of two that have the same body and run on from one another."""
    first, second, ctx = loop1_cursor._node, loop2_cursor._node, context_at(loop1_cursor)
    require_adjacent(loop1_cursor, loop2_cursor)
    require_stable(ctx, [second.lo, second.hi], second, [first])
    steps = [
        make.eq(first.hi, second.lo),
        make.le(first.lo, first.hi),
        make.le(second.lo, second.hi),
    ]
    hint = "line them up with `shift_loop`"
    require(
        ctx,
        make.all_of(steps),
        "the second loop may not start where the first ends",
        (first, second),
        hint,
    )
    inside = ctx.after(first).enter_loop(second)
    ours = clone(first.body, {first.name: second.name})
    if difference := first_difference(inside, second.body, ours):
        raise SchedulingError(
            "the bodies of the two loops differ",
            at=[s for s in reversed(difference) if s],
            hint="only a loop that was cut in two can be joined",
        )
    joined = replace(first, hi=second.hi)
    return (
        Edit.replace(loop1_cursor.expand(0, 1), [joined])
        .redirecting(second, first)
        .rechecking([joined])
    )


@primitive
def shift_loop(proc: Procedure, loop_cursor: Loop, new_lo: NewExpr) -> Edit:
    """Make a loop start at `new_lo`, which must not be negative."""
    loop, ctx = loop_cursor._node, context_at(loop_cursor)
    lo = new_lo.typed(loop_cursor, ScalarType.Index)
    require(
        ctx, make.le(0, lo), "the new start may be negative", loop, "choose one that is at least 0"
    )
    require_stable(ctx, [loop.lo, lo], loop, [loop])
    require_initialised(loop_cursor, ctx, [lo])
    body = substitute(loop.body, {loop.name: make.add(make.var(loop.name), make.sub(loop.lo, lo))})
    hi = make.add(lo, make.sub(loop.hi, loop.lo))
    return Edit.replace(loop_cursor, [replace(loop, lo=lo, hi=hi, body=body)])


@primitive
def unroll_loop(proc: Procedure, loop_cursor: Loop) -> Edit:
    """Replace a loop that has constant bounds by a copy of its body for each iteration."""
    loop = loop_cursor._node
    lo, hi = constant(loop.lo), constant(loop.hi)
    if lo is None or hi is None:
        raise SchedulingError(
            f"the bounds of `{loop.name}` are not constants",
            at=loop,
            hint="`divide_loop` gives an inner loop whose bounds are",
        )
    check_size((hi - lo) * measure(loop.body).statements, loop)
    copies = (clone(loop.body, {loop.name: make.const(k)}) for k in range(lo, hi))
    return Edit.replace(loop_cursor, [s for copy in copies for s in copy])


@primitive
def parallelize_loop(
    proc: Procedure, loop_cursor: Loop, threads: OptionalCount = None, check: Flag = False
) -> Edit:
    """Run a loop's iterations on `threads` threads, or on as many as OpenMP chooses.

    Races are refused when code is emitted. With `check`, they are refused now as well.
    """
    if threads and threads > MAX_THREADS:
        raise ArgumentValueError(f"`threads` is at most {MAX_THREADS}, not {threads}")
    loop = replace(loop_cursor._node, kind=ir.LoopKind.Par, threads=threads)
    if check:
        check_loop(context_at(loop_cursor), loop, SchedulingError)
    return Edit.replace(loop_cursor, [loop])


def run_once(ctx: Context, loop: ir.For) -> Sequence[ir.Stmt]:
    """The body of a loop, to run once if the loop runs at all."""
    runs = make.gt(loop.hi, loop.lo)
    return loop.body if ctx.proves(ctx.condition(runs)) else [ir.If(runs, loop.body, (), loop.span)]


@primitive
def remove_loop(proc: Procedure, loop_cursor: Loop, unsafe_disable_check: Flag = False) -> Edit:
    """Run once a body that ignores its loop's variable and does nothing new when repeated."""
    loop, ctx = loop_cursor._node, context_at(loop_cursor)
    if loop.name in free_syms(loop.body):
        raise SchedulingError(
            f"the body uses `{loop.name}`",
            at=(loop, next(s for s in loop.body if loop.name in free_syms([s]))),
            hint="separate the statements that do not with `fission`",
        )
    if not unsafe_disable_check:
        require_idempotent(ctx.enter_loop(loop), loop.body)
    edit = Edit.replace(loop_cursor, run_once(ctx, loop))
    return edit.unchecked("remove_loop(unsafe_disable_check=True)", unsafe_disable_check)


@primitive
def add_loop(
    proc: Procedure,
    block_cursor: BlockOfOne,
    iter_name: Name,
    hi_expr: NewExpr,
    guard: Flag = False,
    unsafe_disable_check: Flag = False,
) -> Edit:
    """Put a statement in a new loop. With `guard`, it runs in the first iteration only."""
    ctx, hi, name = context_at(block_cursor), hi_expr.index(block_cursor), Sym(iter_name)
    stmts, span = block_cursor._stmts, block_cursor._stmts[0].span
    require_no_escape(stmts, following(block_cursor), "leave the declaration outside the loop")
    if not unsafe_disable_check:
        require(ctx, make.gt(hi, 0), "the new loop may never run", stmts, "choose a positive bound")
        if not guard:
            require_idempotent(ctx, stmts)
    if guard:
        stmts = (ir.If(make.eq(make.var(name), 0), stmts, (), span),)
    edit = Edit.rewrite(block_cursor, [make.loop(name, hi, stmts, span)])
    return edit.unchecked("add_loop(unsafe_disable_check=True)", unsafe_disable_check)
