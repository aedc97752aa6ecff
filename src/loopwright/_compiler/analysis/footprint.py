"""Bounds inference: a window that holds every element of a buffer that some statements touch."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..ir import nodes as ir
from ..ir.base import Sym
from . import terms
from .accesses import Access
from .context import Context, Iteration
from .spelled import Spelled, remainders
from .terms import ZERO, Atom, Floor, Least, Lin, Substitution


def _extreme(term: Lin, now: Iteration, sign: int) -> Lin:
    """A bound on `term` over one loop: from above if `sign` is 1, from below if it is -1."""
    for floor, scale, rest in remainders(term):
        if terms.depends_on(floor.dividend, [now.variable]):
            return _extreme(rest, now, sign) + (
                scale * (floor.divisor - 1) if scale * sign > 0 else 0
            )
    bound = Lin(term.const)
    for atom, coefficient in term.terms.items():
        bound += _atom_extreme(atom, now, sign if coefficient > 0 else -sign) * coefficient
    return bound


def _atom_extreme(atom: Atom, now: Iteration, sign: int) -> Lin:
    if atom is now.variable:
        return now.hi - 1 if sign > 0 else now.lo
    if isinstance(atom, Floor):
        return _extreme(atom.dividend, now, sign) // atom.divisor
    if isinstance(atom, Least):
        return terms.minimum(_extreme(atom.a, now, sign), _extreme(atom.b, now, sign))
    return Lin.of(atom)


def _lesser(ctx: Context, a: Lin, b: Lin) -> Lin:
    if ctx.surely(terms.le(a, b)):
        return a
    return b if ctx.surely(terms.le(b, a)) else terms.minimum(a, b)


def _tidied(ctx: Context, term: Lin) -> Lin:
    """Without the minima that the context decides."""
    decided: dict[Atom, Lin] = {}
    for atom in terms.atoms(term):
        if isinstance(atom, Least):
            inner = Substitution(decided)
            decided[atom] = _lesser(ctx, inner.term(atom.a), inner.term(atom.b))
    return Substitution(decided).term(term)


def infer_subscripts(ctx: Context, name: Sym, found: Sequence[Access]) -> list[ir.Subscript]:
    """The subscripts of `name` that cover the accesses, in terms of what is in scope at `ctx`.

    Guards are ignored, so that a guarded tile keeps its constant size and overhangs the edge.
    """
    view, spelled = ctx.view(name), Spelled()

    def bound(axis: int, sign: int, edge: Lin) -> Lin:
        ends = []
        for access in found:
            end = access.element[axis] - view.origin[axis]
            for now in reversed(access.iterations):
                end = _extreme(end, now, sign)
            ends.append(_tidied(ctx, end) if spelled.can_spell(end) else edge)
        least = functools.reduce(functools.partial(_lesser, ctx), (e * -sign for e in ends))
        return least * -sign

    subscripts: list[ir.Subscript] = []
    for axis, extent in zip(view.axes, view.extents, strict=True):
        first, last = bound(axis, -1, ZERO), bound(axis, 1, extent - 1)
        if first == last:
            subscripts.append(ir.Point(spelled.expr(first)))
            continue
        if ctx.surely(terms.all_of([terms.le(first, 0), terms.ge(last, extent - 1)])):
            first, last = ZERO, extent - 1
        if not ctx.surely(terms.le(first, last)):
            last = terms.maximum(first, last)  # the loops may be empty, but a buffer may not
        subscripts.append(ir.Interval(spelled.expr(first), spelled.expr(last + 1)))
    return subscripts
