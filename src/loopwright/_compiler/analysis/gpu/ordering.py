"""Does something order two accesses of one block: a barrier, and for a copy in flight a wait?"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.gpu import Group
from .. import terms
from ..accesses import precedes
from ..context import Context
from ..elimination import refutes
from ..solver import Model, ask_solver
from ..terms import FALSE, TRUE, ForAll, Formula, Lin, Opaque, Substitution
from .events import Event
from .structure import group_size, is_bound


class Side(NamedTuple):
    event: Event
    thread: Lin


class _Order(NamedTuple):
    """The accesses are ordered if `holds` for some iterations of the `events`."""

    events: tuple[Event, ...]
    holds: Formula


class Ordering:
    def __init__(self, ctx: Context, waits: Sequence[Event], barriers: Sequence[Event]) -> None:
        """The waits and the barriers each come from a run of their own, from `ctx`."""
        self._ctx, self._waits, self._barriers = ctx, waits, barriers
        self._refutes = functools.cache(refutes)

    def _between(self, a: Event, middle: Event, b: Event) -> Formula:
        guards = middle.ctx.facts[len(self._ctx.facts) :]
        return terms.all_of([precedes(a, middle), precedes(middle, b), *guards])

    def _barriers_between(self, start: Event, a: Side, b: Side) -> Iterator[_Order]:
        for barrier in self._barriers:
            covers: Formula = TRUE
            if barrier.traits.group is not Group.Block:
                inside = (terms.within(x.thread - barrier.first, 0, barrier.size) for x in (a, b))
                covers = terms.all_of(inside)
            yield _Order((barrier,), terms.all_of([self._between(start, barrier, b.event), covers]))

    def _orders(self, a: Side, b: Side, across_threads: bool) -> Iterator[_Order]:
        if not a.event.traits.is_async:
            yield _Order((), terms.eq(a.thread, b.thread))
            yield from self._barriers_between(a.event, a, b)
            return
        for wait in self._waits:
            retires = terms.lt(a.event.batches, wait.batches - _newest_kept(wait))
            landed = terms.all_of([self._between(a.event, wait, b.event), retires])
            alone = terms.eq(a.thread, b.thread) if across_threads else TRUE
            yield _Order((wait,), terms.all_of([landed, alone]))
            for order in self._barriers_between(wait, a, b) if across_threads else ():
                yield _Order((wait, *order.events), terms.all_of([landed, order.holds]))

    def find_unordered(
        self, a: Side, b: Side, facts: Sequence[Formula], across_threads: bool = True
    ) -> Model | None:
        """Values that satisfy `facts` at which `b` may overtake `a`, which comes first.

        Without `across_threads`, ask only whether an asynchronous `a` may still be in flight.
        """
        orders = [order for order in self._orders(a, b, across_threads) if order.holds is not FALSE]
        # A block's barrier orders all elements and all threads alike, so most proofs need only the
        # facts about the loops that the whole block runs, and many pairs share one.
        shared = {param.name for param in self._ctx.proc.params}
        for side in (a, b):
            outer = itertools.takewhile(lambda now: not is_bound(now.loop), side.event.ctx.loops)
            shared.update(now.variable for now in outer)
        uniform = tuple(f for f in terms.conjuncts(terms.all_of(facts)) if _is_about(f, shared))
        guesses, specific = [], []
        for missed in _guesses(orders, a, b):
            guesses.append(missed)
            if not _is_about(missed, shared):
                specific.append(missed)
            elif self._refutes((missed, *uniform)):
                return None
        if refutes(facts) or any(refutes([missed, *facts]) for missed in specific):
            return None
        query = [*guesses, *facts]
        exact = list(filter(None, map(_never, orders)))
        return ask_solver(query, exactly=[*query, *exact] if exact else None)


def _is_about(f: Formula, variables: set[Sym]) -> bool:
    return all(atom in variables for atom in terms.atoms(f) if isinstance(atom, Sym))


def _newest_kept(wait: Event) -> Lin:
    call = wait.stmt
    assert isinstance(call, ir.Call)
    names = [param.name.name for param in call.callee.params]
    return wait.ctx.index(call.args[names.index(wait.traits.waits or "")])


def _never(order: _Order) -> ForAll | None:
    variables = tuple(now.variable for event in order.events for now in event.iterations)
    data = (Lin.of(atom) for atom in terms.atoms(order.holds) if isinstance(atom, Opaque))
    if not variables or any(terms.depends_on(value, variables) for value in data):
        return None
    return ForAll(variables, terms.negate(order.holds))


def _guesses(orders: Sequence[_Order], a: Side, b: Side) -> Iterator[Formula]:
    """That an order fails at a likely iteration. The first few usually settle it."""
    seen: set[Formula] = {TRUE}
    for order in reversed(orders):
        tried: list[dict[Sym, Lin]] = []
        for values in _witnesses(order.events, a, b):
            if values not in tried:
                tried.append(values)
                missed = terms.negate(Substitution(values).formula(order.holds))
                if missed not in seen:
                    seen.add(missed)
                    yield missed


def _witnesses(found: Sequence[Event], a: Side, b: Side) -> Iterator[dict[Sym, Lin]]:
    """Likely iterations for the events: all just before `b`, or all just after `a`."""
    for near, step in ((b, -1), (a, 1)):
        for depth in range(len(near.event.iterations), -1, -1):
            for shift in (0, step) if depth else (0,):
                values: dict[Sym, Lin] = {}
                for event in found:
                    values |= _iteration(event, near, depth, shift, last=step < 0)
                yield values


def _iteration(event: Event, near: Side, depth: int, shift: int, last: bool) -> dict[Sym, Lin]:
    """In step with `near` for `depth` loops, the last of them shifted; then at one end."""
    values: dict[Sym, Lin] = {}
    theirs = {now.loop: (k, now.term) for k, now in enumerate(near.event.iterations[:depth], 1)}
    thread = near.thread
    for now in event.iterations:
        if now.loop in theirs:
            k, value = theirs[now.loop]
            value += shift if k == depth else 0
        elif is_bound(now.loop):
            value = thread // group_size(now.loop)
        else:
            value = Substitution(values).term(now.hi - 1 if last else now.lo)
        if is_bound(now.loop):
            thread -= value * group_size(now.loop)
        values[now.variable] = value
    return values
