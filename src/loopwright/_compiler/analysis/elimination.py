"""Fourier-Motzkin elimination with case splits: the quick test in front of the solver.

It only ever answers "impossible". Every step keeps all integer solutions, so that answer is right.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd
from typing import TypeAlias

from ..ir.base import Sym
from .terms import Atom, Formula, Junction, Test, definition

Row: TypeAlias = tuple[dict[int, int], int]  # coefficients by variable, and the constant

MAX_SYSTEMS = 200
MAX_ROWS = 300


def refutes(formulas: Iterable[Formula]) -> bool:
    """Is it certain that the formulas cannot all hold? Cases are split in the order given."""
    return _Search().refutes(list(formulas), [], [], [], set())


class _Search:
    def __init__(self) -> None:
        self._numbers: dict[Atom, int] = {}
        self._systems_left = MAX_SYSTEMS

    def refutes(
        self,
        pending: list[Formula],
        equalities: list[Row],
        bounds: list[Row],
        cases: list[Junction],
        defined: set[int],
    ) -> bool:
        numbers = self._numbers
        new_cases = []
        for f in pending:  # grows as it is read
            if isinstance(f, Test):
                row = {}
                for atom, coefficient in f.term.terms.items():
                    number = numbers.setdefault(atom, len(numbers))
                    row[number] = coefficient
                    if not isinstance(atom, Sym) and number not in defined:
                        defined.add(number)
                        pending.append(definition(atom))
                (equalities if f.is_equality else bounds).append((row, f.term.const))
            elif f.is_all:
                pending += f.items
            elif f.items:
                new_cases.append(f)
            else:
                return True
        self._systems_left -= 1
        if self._systems_left < 0:
            return False
        if _is_infeasible(list(equalities), bounds):
            return True
        cases = cases + new_cases
        return bool(cases) and all(
            self.refutes([case], list(equalities), list(bounds), cases[1:], set(defined))
            for case in cases[0].items
        )


def _substituted(rows: list[Row], variable: int, change: Row) -> list[Row]:
    """Add `change` to `variable` in every row."""
    result = []
    for row in rows:
        if scale := row[0].get(variable):
            row = _combined(row, 1, change, scale)
        result.append(row)
    return result


def _combined(a: Row, a_scale: int, b: Row, b_scale: int) -> Row:
    terms = dict(a[0]) if a_scale == 1 else {v: c * a_scale for v, c in a[0].items()}
    for variable, coefficient in b[0].items():
        if total := terms.get(variable, 0) + coefficient * b_scale:
            terms[variable] = total
        else:
            terms.pop(variable, None)
    return terms, a[1] * a_scale + b[1] * b_scale


def _solve_equalities(equalities: list[Row], bounds: list[Row]) -> list[Row] | None:
    """The bounds with the equalities substituted away; None if those have no integer solution."""
    while equalities:
        terms, const = equalities.pop()
        common = gcd(*terms.values())
        if const % common if common else const:
            return None
        if not terms:
            continue
        variable = min(terms, key=lambda v: abs(terms[v]))
        pivot = terms[variable]
        change = {v: -(c // pivot) for v, c in terms.items()}, -(const // pivot)
        if abs(pivot) != common:
            # A step of Euclid's algorithm: a change of variable that shrinks the coefficients.
            del change[0][variable]
            equalities.append((terms, const))
        equalities = _substituted(equalities, variable, change)
        bounds = _substituted(bounds, variable, change)
    return bounds


def _is_infeasible(equalities: list[Row], bounds: list[Row]) -> bool:
    while True:
        solved = _solve_equalities(equalities, bounds)
        if solved is None:
            return True
        bounds = _without_free_variables(solved)
        tightest: dict[frozenset[tuple[int, int]], Row] = {}
        for terms, const in bounds:
            if not terms:
                if const < 0:
                    return True
                continue
            common = gcd(*terms.values())
            if common > 1:
                terms, const = {v: c // common for v, c in terms.items()}, const // common
            key = frozenset(terms.items())
            if key not in tightest or const < tightest[key][1]:
                tightest[key] = terms, const
        bounds, equalities = list(tightest.values()), []
        for terms, const in bounds:
            opposite = tightest.get(frozenset([(v, -c) for v, c in terms.items()]))
            if opposite and const + opposite[1] <= 0:
                if const + opposite[1] < 0:
                    return True
                equalities = [(terms, const)]
        if not bounds or len(bounds) > MAX_ROWS:
            return False
        if not equalities:
            bounds = _eliminate_one(bounds)


def _without_free_variables(bounds: list[Row]) -> list[Row]:
    """Drop the rows that can be met by moving a variable that is bounded on one side only."""
    while True:
        below: set[int] = set()
        above: set[int] = set()
        for terms, _ in bounds:
            for variable, coefficient in terms.items():
                (below if coefficient > 0 else above).add(variable)
        free = below ^ above
        if not free:
            return bounds
        bounds = [row for row in bounds if free.isdisjoint(row[0])]


def _eliminate_one(bounds: list[Row]) -> list[Row]:
    lower: dict[int, list[Row]] = {}
    upper: dict[int, list[Row]] = {}
    for row in bounds:
        for variable, coefficient in row[0].items():
            (lower if coefficient > 0 else upper).setdefault(variable, []).append(row)

    def cost(v: int) -> tuple[int, int]:
        # With unit coefficients on one side, elimination loses nothing over the integers.
        lows, highs = lower[v], upper.get(v, ())
        slack = min(max(r[0][v] for r in lows), max((-r[0][v] for r in highs), default=1))
        return slack, len(lows) * len(highs) - len(lows) - len(highs)

    v = min(lower, key=cost)
    return [row for row in bounds if v not in row[0]] + [
        _combined(low, -high[0][v], high, low[0][v])
        for low in lower[v]
        for high in upper.get(v, ())
    ]
