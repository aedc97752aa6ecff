"""The loops of a nest: split where that removes a division, and cut where that removes a guard."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ._graph import Point, Shape
from ._indices import (
    ZERO,
    Index,
    Quotient,
    Remainder,
    Var,
    as_index,
    atoms,
    greatest,
    least,
    lowest,
    ordered_terms,
    position,
    substituted,
)


class Loop(NamedTuple):
    var: Var
    lo: Index
    hi: Index


class Region(NamedTuple):
    loops: list[Loop]
    facts: list[Index]  # each is at least 0 in it


def positions(shape: Shape, names: str) -> Point:
    """Named by single letters if there are enough, and else by the first with a number."""
    numbered = [f"{names[0]}{k}" for k in range(len(shape))]
    count = sum(extent != 1 for extent in shape)
    given = iter(names if count <= len(names) else numbered)
    return tuple(ZERO if extent == 1 else position(next(given), extent) for extent in shape)


def variables(point: Point) -> list[Var]:
    """Outermost first."""
    return [atom for index in point for atom, _ in ordered_terms(index) if isinstance(atom, Var)]


def whole(point: Point) -> list[Loop]:
    return [Loop(var, ZERO, var.extent) for var in variables(point)]


def _divisions(indices: Iterable[Index]) -> list[Quotient | Remainder]:
    found = (a for index in indices for a in atoms(index) if isinstance(a, Quotient | Remainder))
    return list(dict.fromkeys(found))


def _splits(indices: Sequence[Index]) -> Iterator[dict[Var, Index]]:
    for division in _divisions(indices):
        for var, scale in ordered_terms(division.of):
            factor, misfit = divmod(division.by, abs(scale))
            if isinstance(var, Var) and not misfit and factor > 1 and var.extent != factor:
                if var.extent % factor == 0:
                    outer = position(f"{var.name}o", var.extent // factor)
                    yield {var: outer * factor + position(f"{var.name}i", Index(factor))}


def without_divisions(point: Point, indices: Sequence[Index]) -> Point:
    """The same iterations in the same order, with loops split so that `indices` divide less."""
    for split in _splits(indices):
        simpler = [substituted(index, split) for index in indices]
        if len(_divisions(simpler)) < len(_divisions(indices)):
            return without_divisions(tuple(substituted(i, split) for i in point), simpler)
    return point


def _interior(var: Var, tests: Sequence[Index]) -> tuple[Index, Index]:
    """The range in which the tests of this variable alone all hold."""
    lo, hi = ZERO, var.extent
    for test in tests:
        scale = dict(ordered_terms(test)).get(var, 0)
        rest = test - as_index(var) * scale
        if scale and not any(isinstance(atom, Var) for atom in atoms(rest)):
            if scale > 0:
                lo = greatest(lo, -(rest // scale))
            else:
                hi = least(hi, rest // -scale + 1)
    return lo, hi


def regions(point: Point, tests: Sequence[Index]) -> list[Region]:
    """An interior where the tests hold, and then its borders, each a plain nest."""
    inside, borders = Region(whole(point), []), []
    for k, (var, _, end) in enumerate(whole(point)):
        lo, hi = _interior(var, tests)
        if lowest(lo - hi) >= 0:
            continue
        start, at = least(lo, end), as_index(var)
        stop = greatest(start, hi)
        for first, last, fact in ((ZERO, start, lo - 1 - at), (stop, end, at - hi)):
            if first != last:
                loops = [*inside.loops[:k], Loop(var, first, last), *inside.loops[k + 1 :]]
                borders.append(Region(loops, [*inside.facts, fact]))
        inside.loops[k] = Loop(var, start, stop)
        inside.facts.extend([at - lo, hi - 1 - at])
    return [inside, *borders]
