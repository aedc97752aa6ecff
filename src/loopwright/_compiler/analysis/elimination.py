"""Fourier-Motzkin elimination with case splits: the quick test in front of the solver.

It only ever answers "impossible". Every step keeps all integer solutions, so that answer is right.
"""

from __future__ import annotations

import functools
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
    return _refutes(tuple(formulas))


# A proof is keyed by all of its facts, so it is reused wherever they recur, and nowhere else.
@functools.lru_cache(maxsize=4096)
def _refutes(formulas: tuple[Formula, ...]) -> bool:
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


class _Bounds:
    """Rows that are each at least zero, in lowest terms, and the tightest in each direction."""

    def __init__(self) -> None:
        self.rows: dict[frozenset[tuple[int, int]], Row] = {}
        self.equalities: list[Row] = []  # where two rows meet

    def add(self, rows: Iterable[Row]) -> bool:
        """False if that shows a contradiction."""
        known = self.rows
        for terms, const in rows:
            if not terms:
                if const < 0:
                    return False
                continue
            common = gcd(*terms.values())
            if common > 1:
                terms, const = {v: c // common for v, c in terms.items()}, const // common
            key = frozenset(terms.items())
            if key in known and known[key][1] <= const:
                continue
            known[key] = terms, const
            opposite = known.get(frozenset([(v, -c) for v, c in terms.items()]))
            if opposite and const + opposite[1] <= 0:
                if const + opposite[1] < 0:
                    return False
                self.equalities.append((terms, const))
        return True

    def eliminate(self) -> bool:
        """Project out at least one variable. False if that shows a contradiction."""
        lower: dict[int, list[int]] = {}
        upper: dict[int, list[int]] = {}
        for terms, _ in self.rows.values():
            for variable, coefficient in terms.items():
                if coefficient > 0:
                    lower.setdefault(variable, []).append(coefficient)
                else:
                    upper.setdefault(variable, []).append(-coefficient)
        # A variable that is bounded on one side only can always satisfy its rows.
        if free := lower.keys() ^ upper.keys():
            self.rows = {key: row for key, row in self.rows.items() if free.isdisjoint(row[0])}
            return True
        # With unit coefficients on one side, elimination loses nothing over the integers.
        _, _, v = min(
            (min(max(lows), max(upper[v])), (len(lows) - 1) * (len(upper[v]) - 1), v)
            for v, lows in lower.items()
        )
        used = [self.rows.pop(key) for key, row in list(self.rows.items()) if v in row[0]]
        return self.add(
            _combined(low, -high[0][v], high, low[0][v])
            for low in used
            if low[0][v] > 0
            for high in used
            if high[0][v] < 0
        )


def _is_infeasible(equalities: list[Row], rows: list[Row]) -> bool:
    while True:
        solved, bounds = _solve_equalities(equalities, rows), _Bounds()
        if solved is None or not bounds.add(solved):
            return True
        while not bounds.equalities:
            if not bounds.rows or len(bounds.rows) > MAX_ROWS:
                return False
            if not bounds.eliminate():
                return True
        equalities, rows = bounds.equalities, list(bounds.rows.values())
