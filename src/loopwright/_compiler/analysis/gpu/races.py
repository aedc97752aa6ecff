"""The race rule: two conflicting accesses are one thread's, or a barrier that covers both lies
between them. Blocks have no barrier between them, and a copy is in flight until its wait."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import RaceError
from ...ir.gpu import WARP_SIZE, Group, Space, traits_of
from ...ir.printer import describe
from ...ir.traverse import walk
from .. import terms
from ..accesses import Access, Kind, precedes
from ..context import Context, Iteration
from ..dependence import joint_facts
from ..effects import touched
from ..solver import Model, find_model
from ..terms import FALSE, ZERO, Formula, Junction, Lin
from .events import Event, Touch, events, touches
from .ordering import Ordering, Side
from .placement import Placement
from .reports import two_threads
from .structure import Launch, group_size, is_bound


class Hazard(NamedTuple):
    error: RaceError
    # A barrier for `group` just before this statement would mend it.
    before: ir.Stmt | None = None
    group: Group = Group.Block


def _conflict(a: Touch, b: Touch) -> Formula:
    x, y = a.access, b.access
    if x.base is not y.base or not (x.writes or y.writes):
        return FALSE
    if a.event.traits.is_atomic and b.event.traits.is_atomic:
        if (
            isinstance(x.node, ir.Reduce)
            and isinstance(y.node, ir.Reduce)
            and x.node.op is y.node.op
        ):
            return FALSE
    return terms.same_point(x.element, y.element)


def _side(touch: Touch) -> tuple[Side, Formula]:
    """Some thread that makes the access, and what is known of it."""
    if touch.size == 1:
        return Side(touch.event, touch.first), terms.TRUE
    offset = Lin.of(Sym("thread"))
    return Side(touch.event, touch.first + offset), terms.within(offset, 0, touch.size)


def _cases(f: Formula) -> tuple[Formula, ...]:
    return f.items if isinstance(f, Junction) and not f.is_all else (f,)


def _written(placement: Placement, launch: Launch, *spaces: Space) -> set[Sym]:
    names = {name for s in walk(launch.body) for name in touched(s).written}
    return {placement.decls[name].base for name in names if placement.space(name) in spaces}


def find_hazard(placement: Placement, ctx: Context, launch: Launch) -> Hazard | None:
    return next(_across_blocks(placement, ctx, launch), None) or next(
        _within_block(placement, launch.entered(ctx), launch), None
    )


def _across_blocks(placement: Placement, ctx: Context, launch: Launch) -> Iterator[Hazard]:
    bases = _written(placement, launch, Space.Global)
    blocks = launch.entered(ctx), launch.entered(ctx)
    ours, theirs = (
        touches(placement, events(b, launch.body, ZERO, launch.threads), bases) for b in blocks
    )
    indices = ([now.term for now in block.loops[len(ctx.loops) :]] for block in blocks)
    differ = terms.negate(terms.same_point(*indices))
    for position, a in enumerate(ours):
        for b in theirs[position:]:
            if (meet := _conflict(a, b)) is FALSE:
                continue
            if model := find_model([meet, differ, *joint_facts(a.access.ctx, b.access.ctx)]):
                adds = a.access.kind is b.access.kind is Kind.REDUCE
                yield Hazard(
                    RaceError(
                        f"two blocks race on `{a.access.base}`, and no barrier can order blocks",
                        at=(a.event.stmt, b.event.stmt),
                        example=two_threads(a.access, a.first, b.access, b.first, model),
                        hint="`replace` the reduction by an atomic one, or leave that loop `seq`"
                        if adds
                        else "split the kernel in two with `fission`, or leave that loop `seq`",
                    )
                )


def _within_block(placement: Placement, ctx: Context, launch: Launch) -> Iterator[Hazard]:
    bases = _written(placement, launch, Space.Global, Space.Shared)
    runs = [events(ctx, launch.body, ZERO, launch.threads) for _ in range(4)]
    ours, theirs = (touches(placement, run, bases) for run in runs[:2])
    waits, barriers = (
        [e for e in runs[2] if e.traits.waits],
        [e for e in runs[3] if e.traits.is_barrier],
    )
    ordering = Ordering(ctx, waits, barriers)
    pairs = [
        (case, meet, a, b)
        for b in theirs
        for a in ours
        if (meet := _conflict(a, b)) is not FALSE
        for case in _cases(precedes(a.event, b.event))
    ]
    # Races within one iteration come first: the barriers that mend them often mend the rest.
    pairs.sort(key=lambda pair: _is_carried(pair[0]))
    for case, meet, a, b in pairs:
        (first, first_range), (second, second_range) = _side(a), _side(b)
        facts = [meet, case, first_range, second_range, *joint_facts(a.access.ctx, b.access.ctx)]
        if model := ordering.find_unordered(first, second, facts):
            if a.event.traits.is_async and (
                early := ordering.find_unordered(first, second, facts, False)
            ):
                yield _in_flight(a.access, first, b.access, second, early)
            yield _unordered(a.access, first, b.access, second, model)


def _is_carried(case: Formula) -> bool:
    tests = terms.conjuncts(case)
    return any(isinstance(test, terms.Test) and not test.is_equality for test in tests)


def _in_flight(a: Access, first: Side, b: Access, second: Side, model: Model) -> Hazard:
    return Hazard(
        RaceError(
            f"`{a.base}` is used while an asynchronous copy may still be in flight",
            at=(first.event.stmt, second.event.stmt),
            example=two_threads(a, first.thread, b, second.thread, model),
            hint="commit the copy, and before this use wait until few enough batches remain",
        )
    )


def _unordered(a: Access, first: Side, b: Access, second: Side, model: Model) -> Hazard:
    before, group = _mend(first, second, model)
    if before:
        line = f" (line {before.span.line})" if before.span else ""
        hint = f"a {group.name.lower()} barrier before `{describe(before)}`{line} would mend it"
    elif a.kind is b.kind is Kind.REDUCE:
        hint = "reduce within each thread and then across them, or `replace` it by an atomic"
    elif first.event.stmt is second.event.stmt:
        hint = "give each thread its own elements, or leave that loop `seq`"
    else:
        hint = "both are in one loop over threads: `fission` it, so that a barrier can go between"
    error = RaceError(
        f"two threads race on `{a.base}`",
        at=(first.event.stmt, second.event.stmt),
        example=two_threads(a, first.thread, b, second.thread, model),
        hint=hint,
    )
    return Hazard(error, before, group)


def _waits(s: ir.Stmt) -> bool:
    return any(isinstance(t, ir.Call) and traits_of(t.callee).waits for t in walk([s]))


def _mend(a: Side, b: Side, model: Model) -> tuple[ir.Stmt | None, Group]:
    """The outermost statement round `b` that starts after `a`, if a barrier may go before it."""
    path = (*b.event.holders, b.event.stmt)
    ours, theirs = (_concrete(side.event, model) for side in (a, b))
    depth = next(k for k, (x, y) in enumerate(zip(ours, theirs, strict=False)) if x != y)
    while a.event.traits.is_async and depth + 1 < len(path) and _waits(path[depth]):
        depth += 1
    bound = [s for s in path[:depth] if isinstance(s, ir.For) and is_bound(s)]
    if not bound:
        return path[depth], Group.Block
    in_one_warp = model(a.thread) // WARP_SIZE == model(b.thread) // WARP_SIZE
    if in_one_warp and bound[-1].kind is ir.LoopKind.Warps and group_size(bound[-1]) == WARP_SIZE:
        return path[depth], Group.Warp
    return None, Group.Block


def _concrete(event: Event, model: Model) -> list[tuple[int, ...]]:
    """For each statement on the way to the event: the branch or iteration, and its position."""
    steps = iter(model(x.term) if isinstance(x, Iteration) else x for x in event.trail)
    path: list[tuple[int, ...]] = [(next(steps),)]
    for holder in event.holders:
        path.append(tuple(next(steps) for _ in range(3 if isinstance(holder, ir.For) else 2)))
    return [*path, ()]
