"""Find two accesses whose order matters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import Counterexample
from . import terms
from .accesses import Access, Kind, accesses
from .context import Context
from .effects import block_touched
from .examples import pair_example
from .solver import Model, find_model
from .terms import FALSE, TRUE, Formula


class Conflict(NamedTuple):
    first: Access
    second: Access
    model: Model

    @property
    def example(self) -> Counterexample:
        return pair_example(self.first, self.second, self.model)

    @property
    def stmts(self) -> tuple[ir.Stmt, ir.Stmt]:
        return self.first.stmt, self.second.stmt


def written_buffers(ctx: Context, stmts: Sequence[ir.Stmt]) -> set[Sym]:
    return set(map(ctx.base, block_touched(stmts).written))


def two_runs(ctx: Context, stmts: Sequence[ir.Stmt]) -> tuple[list[Access], list[Access]]:
    """The accesses to whatever `stmts` write, twice over, with independent loop variables."""
    written = written_buffers(ctx, stmts)
    return accesses(ctx, stmts, written), accesses(ctx, stmts, written)


def joint_facts(a: Context, b: Context) -> list[Formula]:
    """The facts of both contexts, innermost first, with what they share once."""
    return list({id(f): f for f in (*reversed(b.facts), *reversed(a.facts))}.values())


def _commute(a: Access, b: Access, reductions_commute: bool) -> bool:
    if a.kind is Kind.REDUCE and b.kind is Kind.REDUCE:
        assert isinstance(a.node, ir.Reduce) and isinstance(b.node, ir.Reduce)
        return reductions_commute and a.node.op is b.node.op
    return not (a.writes or b.writes)


def _distinct(found: Iterable[Access]) -> dict[Sym, list[Access]]:
    """By buffer, without the repeats that unrolled code is full of."""
    unique = {
        (a.base, a.kind, getattr(a.node, "op", None), a.element, id(a.ctx.facts)): a for a in found
    }
    by_buffer: dict[Sym, list[Access]] = {}
    for access in unique.values():
        by_buffer.setdefault(access.base, []).append(access)
    return by_buffer


def find_conflict(
    earlier: Iterable[Access],
    later: Iterable[Access],
    when: Callable[[Access, Access], Formula] = lambda a, b: TRUE,
    reductions_commute: bool = True,
) -> Conflict | None:
    """Two accesses to one element that do not commute. `when` may look at iterations only."""
    theirs = _distinct(later)
    for base, ours in _distinct(earlier).items():
        for a in ours:
            for b in theirs.get(base, ()):
                if _commute(a, b, reductions_commute):
                    continue
                meet = terms.same_point(a.element, b.element)
                if meet is FALSE:
                    continue
                if model := find_model([meet, when(a, b), *joint_facts(a.ctx, b.ctx)]):
                    return Conflict(a, b, model)
    return None
