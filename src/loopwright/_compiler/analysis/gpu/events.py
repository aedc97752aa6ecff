"""A block's execution as a list of events: who accesses what, and who synchronises."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import DeviceError
from ...ir.gpu import Traits, traits_of
from ...ir.traverse import blocks, walk
from .. import terms
from ..accesses import Access, Kind, Trail, accesses, own_accesses
from ..context import Context, Iteration
from ..terms import ZERO, Lin
from .placement import Placement
from .structure import group_size, is_bound


class Event(NamedTuple):
    """A statement at some iteration. It is run by the threads from `first` on, `size` of them."""

    stmt: ir.Stmt
    ctx: Context
    trail: Trail
    first: Lin
    size: int
    batches: Lin  # of asynchronous accesses, committed so far
    holders: tuple[ir.Stmt, ...]  # the statements round it, outermost first

    @property
    def traits(self) -> Traits:
        return traits_of(self.stmt.callee) if isinstance(self.stmt, ir.Call) else Traits()

    @property
    def iterations(self) -> list[Iteration]:
        return [step for step in self.trail if isinstance(step, Iteration)]


class Touch(NamedTuple):
    """An access, made by the threads from `first` on, or by any one of them."""

    access: Access
    event: Event
    first: Lin
    size: int


def _is_commit(s: ir.Stmt) -> bool:
    return isinstance(s, ir.Call) and traits_of(s.callee).commits


def _commits(ctx: Context, stmts: Sequence[ir.Stmt]) -> Lin:
    total = ZERO
    for s in stmts:
        if _is_commit(s):
            total += 1
        elif isinstance(s, ir.If) and any(map(_is_commit, walk([s]))):
            total += terms.choice(ctx.condition(s.cond), *(_commits(ctx, b) for b in blocks(s)))
        elif isinstance(s, ir.For) and (each := _commits_per_trip(ctx, s)):
            trips = ctx.index(s.hi) - ctx.index(s.lo)
            total += (
                trips if ctx.surely(terms.ge(trips, 0)) else terms.maximum(trips, ZERO)
            ) * each
        ctx = ctx.after(s)
    return total


def _commits_per_trip(ctx: Context, loop: ir.For) -> int:
    if not any(map(_is_commit, walk(loop.body))):
        return 0
    each = _commits(ctx.enter_loop(loop), loop.body)
    if each.terms:
        raise DeviceError(
            f"every iteration of `{loop.name}` must commit the same constant number of batches",
            at=loop,
            hint="commit outside any `if`, even where there is nothing left to copy",
        )
    return each.const


def events(ctx: Context, stmts: Sequence[ir.Stmt], first: Lin, size: int) -> list[Event]:
    """Every statement, at fresh iterations, when the given threads run `stmts`."""
    return list(_events(Event(stmts[0], ctx, (), first, size, ZERO, ()), stmts))


def _events(at: Event, stmts: Sequence[ir.Stmt]) -> Iterator[Event]:
    for position, s in enumerate(stmts):
        event = at._replace(stmt=s, trail=(*at.trail, position))
        yield event._replace(trail=(*event.trail, 0))
        inner = event._replace(holders=(*at.holders, s))
        if isinstance(s, ir.For):
            ctx = at.ctx.enter_loop(s, s.name.copy())
            now = ctx.loops[-1]
            batches = at.batches + (now.term - now.lo) * _commits_per_trip(at.ctx, s)
            inner = inner._replace(ctx=ctx, trail=(*event.trail, 1, now), batches=batches)
            if is_bound(s):
                inner = inner._replace(
                    first=at.first + now.term * group_size(s), size=group_size(s)
                )
            yield from _events(inner, s.body)
        elif isinstance(s, ir.If):
            for branch, block in enumerate(blocks(s), 1):
                ctx = at.ctx.enter_branch(s, branch == 1)
                yield from _events(inner._replace(ctx=ctx, trail=(*event.trail, branch)), block)
        at = at._replace(ctx=at.ctx.after(s), batches=at.batches + _commits(at.ctx, [s]))


def touches(placement: Placement, found: Sequence[Event], bases: Collection[Sym]) -> list[Touch]:
    result: list[Touch] = []
    for event in found:
        s, ctx = event.stmt, event.ctx
        if blocks(s):
            made = [
                a for a in own_accesses(ctx, s) if a.kind is not Kind.STRIDE and a.base in bases
            ]
        else:
            made = accesses(ctx, [s], bases)
        size = event.size if blocks(s) or not made or placement.is_replicated(s) else 1
        lanes = lane_operands(event)
        for access in made:
            if not lanes.isdisjoint(access.view.route):
                result.append(Touch(access, event, event.first + _lane(ctx, access, lanes), 1))
            else:
                result.append(Touch(access, event, event.first, size))
    return result


def lane_operands(event: Event) -> set[ir.Expr]:
    call = event.stmt
    if not isinstance(call, ir.Call):
        return set()
    pairs = zip(call.callee.params, call.args, strict=True)
    return {arg for param, arg in pairs if param.name.name in event.traits.lane_operands}


def _lane(ctx: Context, access: Access, lanes: set[ir.Expr]) -> Lin:
    operand = ctx.view_of(next(e for e in access.view.route if e in lanes))
    return access.element[operand.axes[0]] - operand.origin[operand.axes[0]]
