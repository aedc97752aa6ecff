"""Split loops and branches between two statements, and the reverse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.accesses import Access
from ...analysis.context import Context
from ...analysis.dependence import find_conflict, two_runs
from ...analysis.flow import find_repeat_hazard
from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import ArgumentTypeError, ArgumentValueError, SchedulingError
from ...ir.traverse import Block, free_syms, loop_like, operands, same_exprs, substitute, walk
from ..cursors.statements import GapCursor, stmt_cursor
from ..edit import Edit
from ..kinds import Count, Flag, Gap, LoopOrIf
from ..obligations import (
    refuse_conflict,
    require,
    require_adjacent,
    require_no_escape,
    require_stable,
)
from ..places import Place
from ..primitive import primitive
from ..sites import context_at, context_in
from .ranges import run_once

if TYPE_CHECKING:
    from ...procedure import Procedure


class _EdgeError(SchedulingError, ArgumentValueError):
    """Both an illegal rewrite and a gap with a wrong value: callers may catch either."""


@primitive
def fission(
    proc: Procedure, gap_cursor: Gap, n_lifts: Count = 1, unsafe_disable_checks: Flag = False
) -> Edit:
    """Split the `n_lifts` innermost loops and `if`s round a gap in two at that gap.

    Safe when later iterations of the first part commute with earlier ones of the second.
    """
    if not 0 < gap_cursor._position < len(gap_cursor._place.block):
        raise _EdgeError(
            "the gap must lie between two statements",
            at=gap_cursor,
            hint="take a gap further in, or use `autofission`",
        )
    scopes = gap_cursor._place.chain()[-2::-1]
    if n_lifts > len(scopes):
        message = f"`n_lifts` is {n_lifts}, but only {len(scopes)} loops or `if`s hold the gap"
        raise SchedulingError(
            message,
            at=gap_cursor,
            hint=f"pass `n_lifts={len(scopes)}`"
            if scopes
            else "choose a gap inside a loop or an `if`",
        )
    edit = _split(gap_cursor, scopes[:n_lifts], check=not unsafe_disable_checks, hoist=False)
    return edit.unchecked("fission(unsafe_disable_checks=True)", unsafe_disable_checks)


@primitive
def autofission(proc: Procedure, gap_cursor: Gap, n_lifts: Count = 1) -> Edit:
    """As `fission`, but a part that need not be repeated loses its loop."""
    return _split(gap_cursor, gap_cursor._place.chain()[-2::-1][:n_lifts], check=True, hoist=True)


def _split(gap: GapCursor, scopes: Sequence[Place], check: bool, hoist: bool) -> Edit:
    if not scopes:
        return Edit()
    inner = gap._place
    first, second = inner.block[: gap._position], inner.block[gap._position :]
    for place in scopes:
        scope, ctx = place.stmt, context_in(gap._proc._root, place)
        require_no_escape(
            first, second, "move its declaration out first: `expand_dim`, then `lift_alloc`"
        )
        if isinstance(scope, ir.For):
            if check and first and second:
                require_splittable(ctx, replace(scope, body=first + second), len(first))
            halves = _split_loop(ctx, scope, first, second, hoist)
        else:
            assert isinstance(scope, ir.If)
            halves = _split_if(scope, inner.is_in_else, first, second)
            if check and halves[1]:
                require_stable(ctx, [scope.cond], scope, halves[0])
        first = place.block[: place.position] + halves[0]
        second = halves[1] + place.block[place.position + 1 :]
        inner = place
    return Edit.replace(stmt_cursor(gap._proc, inner), halves[0] + halves[1])


def _split_loop(
    ctx: Context, loop: ir.For, first: Block, second: Block, hoist: bool
) -> tuple[Block, Block]:
    def half(part: ir.For) -> Block:
        if not part.body:
            return ()
        adds = any(isinstance(s, ir.Reduce) for s in walk(part.body))
        if hoist and not adds and _is_repeatable(ctx, part):
            return tuple(run_once(ctx, part))
        return (part,)

    if not first:
        return (), half(replace(loop, body=second))
    ours = half(replace(loop, body=first))
    later = loop_like(loop, second)
    # What the second half finds in memory is what the first half leaves there.
    ctx = ctx.after(*ours)
    return ours, half(later)


def _is_repeatable(ctx: Context, loop: ir.For) -> bool:
    if loop.name in free_syms(loop.body):
        return False
    return not find_repeat_hazard(ctx.enter_loop(loop), loop.body)


def _split_if(branch: ir.If, in_else: bool, first: Block, second: Block) -> tuple[Block, Block]:
    nothing = (ir.Pass(branch.span),)
    if in_else:
        later = ir.If(branch.cond, nothing, second, branch.span)
        return (replace(branch, orelse=first),), (later,) if second else ()
    if not (first and second):
        whole = (replace(branch, body=first + second),)
        return (whole, ()) if first else ((), whole)
    later = ir.If(branch.cond, second, branch.orelse, branch.span)
    return (replace(branch, body=first, orelse=()),), (later,)


def require_splittable(ctx: Context, loop: ir.For, count: int, fusing: bool = False) -> None:
    """The first `count` statements of the body can have a loop of their own."""

    def part(run: Sequence[Access], is_first: bool) -> list[Access]:
        return [a for a in run if a.iterations and (_position(a) < count) == is_first]

    ours, theirs = two_runs(ctx, [loop])
    bounds = [a for a in ours if not a.iterations]
    message = "the loop's bounds read `{}`, which the first part writes"
    refuse_conflict(
        find_conflict(bounds, part(theirs, True)), message, "copy them to scalars first"
    )
    if _only_restores(
        ctx, replace(loop, body=loop.body[:count]), part(theirs, True), part(ours, False)
    ):
        return
    conflict = find_conflict(
        part(ours, False),
        part(theirs, True),
        when=lambda a, b: terms.lt(a.iterations[0].term, b.iterations[0].term),
    )
    refuse_conflict(
        conflict,
        f"{'fusing the loops' if fusing else f'splitting `{loop.name}`'} would change `{{}}`",
        "shift one loop against the other with `shift_loop` and `cut_loop`"
        if fusing
        else f"give each `{loop.name}` its own elements, with `expand_dim` and `lift_alloc`",
    )


def _only_restores(
    ctx: Context, first: ir.For, ours: Sequence[Access], later: Sequence[Access]
) -> bool:
    """Is the first part the same each time, with nothing that the second part disturbs?"""
    if first.name in free_syms(first.body) or {a.base for a in ours}.isdisjoint(
        a.base for a in later
    ):
        return False
    disturbs = find_conflict([a for a in later if a.writes], ours, reductions_commute=False)
    return not disturbs and _is_repeatable(ctx, first)


def _position(access: Access) -> int:
    """Of the statement in the body of the one loop that was asked about."""
    position = access.trail[3]
    assert isinstance(position, int)
    return position


@primitive
def fuse(
    proc: Procedure, stmt1: LoopOrIf, stmt2: LoopOrIf, unsafe_disable_check: Flag = False
) -> Edit:
    """Merge two adjacent loops over one range, or two adjacent `if`s on one condition."""
    first, second, ctx = stmt1._node, stmt2._node, context_at(stmt1)
    if type(first) is not type(second):
        raise ArgumentTypeError("expected two loops or two `if`s", at=(first, second))
    require_adjacent(stmt1, stmt2)
    require_stable(ctx, operands(second), second, [first])
    if not same_exprs(operands(first), operands(second)):
        same = make.all_of(map(make.eq, operands(first), operands(second)))
        hint = "make them equal with `cut_loop`, `shift_loop` or `specialize`"
        what = "ranges" if isinstance(first, ir.For) else "conditions"
        require(ctx, same, f"their {what} may differ", (first, second), hint)
    fused: ir.Stmt
    if isinstance(first, ir.For) and isinstance(second, ir.For):
        fused = replace(first, body=first.body + substitute(second.body, {second.name: first.name}))
        if not unsafe_disable_check:
            require_splittable(ctx, fused, len(first.body), fusing=True)
    else:
        assert isinstance(first, ir.If) and isinstance(second, ir.If)
        fused = replace(first, body=first.body + second.body, orelse=first.orelse + second.orelse)
    edit = Edit.replace(stmt1.expand(0, 1), [fused]).redirecting(second, first)
    return edit.unchecked("fuse(unsafe_disable_check=True)", unsafe_disable_check)
