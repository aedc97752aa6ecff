"""Where values flow: which reads may see a write, and which elements are surely written."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..ir import nodes as ir
from ..ir.base import Sym
from . import terms
from .accesses import Access, Kind, accesses, precedes
from .context import Context, Iteration
from .dependence import Conflict, joint_facts, written_buffers
from .elimination import refutes
from .solver import Model, find_model
from .terms import FALSE, ForAll, Formula, Lin, Opaque, Substitution

_IDEMPOTENT = {ir.ReduceOp.Max, ir.ReduceOp.Min, ir.ReduceOp.BitAnd, ir.ReduceOp.BitOr}

Relation = Callable[[Access, Access], Formula]


def same_element(a: Access, b: Access) -> Formula:
    return terms.same_point(a.element, b.element) if a.base is b.base else FALSE


def _solved(write: Access, element: Sequence[Lin], given: dict[Sym, Lin]) -> dict[Sym, Lin]:
    """An iteration at which `write` plausibly hits `element`, read off its indices as digits."""
    loops = {now.variable: now for now in write.iterations}
    values = dict(given)
    for index, wanted in zip(write.element, element, strict=True):
        index = Substitution(values).term(index)
        digits = [(v, c) for v, c in index.terms.items() if isinstance(v, Sym) and v in loops]
        starts = {v: Substitution(values).term(loops[v].lo) for v, _ in digits}
        rest = wanted - Substitution(starts).term(index)
        for variable, weight in sorted(digits, key=lambda digit: -abs(digit[1])):
            steps = rest // weight if weight > 0 else -rest // -weight
            values[variable], rest = starts[variable] + steps, rest - steps * weight
    for now in write.iterations:
        values.setdefault(now.variable, Substitution(values).term(now.lo))
    return values


def _witnesses(
    write: Access, element: Sequence[Lin], near: Sequence[Iteration]
) -> Iterator[dict[Sym, Lin]]:
    """Likely iterations of `write`: in step with `near` down to some depth, and solved below."""
    shared = []
    for ours, theirs in zip(write.iterations, near, strict=False):
        if ours.loop is not theirs.loop:
            break
        shared.append((ours.variable, theirs.term))
    for depth in range(len(shared), -1, -1):
        yield _solved(write, element, dict(shared[:depth]))


def find_unwritten(
    ctx: Context,
    facts: Sequence[Formula],
    element: Sequence[Lin],
    writes: Iterable[tuple[Access, Formula]],
    near: Sequence[Iteration] = (),
) -> Model | None:
    """Values that satisfy `facts` while no write hits `element` when its formula holds.

    The writes come from one call of `accesses` at `ctx`, which nothing else here shares.
    """
    if refutes(facts):
        return None
    guesses: list[Formula] = []
    exact: list[Formula | ForAll] = []
    for write, counts in writes:
        guards = write.ctx.facts[len(ctx.facts) :]
        hits = terms.all_of([terms.same_point(write.element, element), counts, *guards])
        if hits is FALSE:
            continue
        variables = tuple(now.variable for now in write.iterations)
        tries = (Substitution(values).formula(hits) for values in _witnesses(write, element, near))
        for hit in dict.fromkeys(tries):
            if refutes([terms.negate(hit), *facts]):
                return None
            guesses.append(terms.negate(hit))
        # Data that differs between iterations cannot be quantified over; the guesses remain.
        data = (Lin.of(atom) for atom in terms.atoms(hits) if isinstance(atom, Opaque))
        if variables and not any(terms.depends_on(value, variables) for value in data):
            exact.append(ForAll(variables, terms.negate(hits)))
    query = [*guesses, *facts]
    return find_model(query, exactly=[*query, *exact] if exact else None)


class Flows:
    """The accesses to some buffers in some statements, three times over: a write, a read, and
    the writes that may come between them each run at their own iterations."""

    def __init__(self, ctx: Context, stmts: Sequence[ir.Stmt], buffers: set[Sym]) -> None:
        self.ctx = ctx
        self.writes = [a for a in accesses(ctx, stmts, buffers) if a.writes]
        self.reads = [a for a in accesses(ctx, stmts, buffers) if a.reads]
        self._kills = [a for a in accesses(ctx, stmts, buffers) if a.kind is Kind.WRITE]

    def _unkilled(
        self, read: Access, facts: Sequence[Formula], counts: Callable[[Access], Formula]
    ) -> Model | None:
        kills = (
            (kill, terms.all_of([precedes(kill, read), counts(kill)]))
            for kill in self._kills
            if kill.base is read.base
        )
        return find_unwritten(self.ctx, facts, read.element, kills, read.iterations)

    def find(
        self, writes: Iterable[Access], reads: Sequence[Access], meet: Relation = same_element
    ) -> Conflict | None:
        """A write and a later read that `meet`, with no write of the read's element between."""
        for write in writes:
            for read in reads:
                query = terms.all_of([meet(write, read), precedes(write, read)])
                if query is FALSE:
                    continue
                facts = [query, *joint_facts(write.ctx, read.ctx)]
                if model := self._unkilled(read, facts, functools.partial(precedes, write)):
                    return Conflict(write, read, model)
        return None

    def find_exposed(self, meet: Relation = same_element, depth: int = 0) -> Conflict | None:
        """A read of an element that is written at some time, but not surely before the read
        within the same iteration of the `depth` outermost loops."""
        for read in self.reads:
            for write in self.writes:
                if (query := meet(write, read)) is FALSE:
                    continue
                facts = [query, *joint_facts(write.ctx, read.ctx)]
                if model := self._unkilled(read, facts, functools.partial(_in_step, read, depth)):
                    return Conflict(write, read, model)
        return None

    def find_uninitialised(self, read: Access) -> Model | None:
        return self._unkilled(read, read.ctx.facts[::-1], lambda kill: terms.TRUE)


def _in_step(a: Access, depth: int, b: Access) -> Formula:
    ours, theirs = ([now.term for now in x.iterations[:depth]] for x in (a, b))
    return terms.same_point(ours, theirs)


def find_repeat_hazard(ctx: Context, stmts: Sequence[ir.Stmt], depth: int = 0) -> Conflict | None:
    """Why running `stmts` twice may differ from running them once, if it may."""
    written = written_buffers(ctx, stmts)
    operators: dict[Sym, set[object]] = {}
    for access in accesses(ctx, stmts, written):
        op = access.node.op if isinstance(access.node, ir.Reduce) else None
        operators.setdefault(access.base, set()).add(op)
    absorbing = {base for base, ops in operators.items() if len(ops) == 1 and ops <= _IDEMPOTENT}
    return Flows(ctx, stmts, written - absorbing).find_exposed(depth=depth)
