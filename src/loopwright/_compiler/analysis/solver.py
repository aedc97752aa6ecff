"""Decide whether formulas can all hold: by elimination where that suffices, else by SMT."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..ir.base import Sym
from .elimination import refutes
from .terms import (
    TRUE,
    Atom,
    Floor,
    ForAll,
    Formula,
    Lin,
    Opaque,
    Substitution,
    Test,
    all_of,
    atoms,
    conjuncts,
    definition,
)


class Model:
    """Values at which a query holds."""

    def __init__(self, values: Mapping[Atom, int]) -> None:
        self.values = values
        self._substitution = Substitution({atom: Lin(value) for atom, value in values.items()})

    def __call__(self, term: Lin) -> int:
        """The term's value. What the query did not mention counts as zero."""
        return self._substitution.term(term).const

    def holds(self, f: Formula) -> bool:
        return self._substitution.formula(f) is TRUE


def is_impossible(formulas: Sequence[Formula]) -> bool:
    if refutes(formulas):
        return True
    if _guess(all_of(formulas)):
        return False
    from . import smt

    return smt.solve(formulas, small=False) is None


def find_model(
    formulas: Sequence[Formula], exactly: Sequence[Formula | ForAll] | None = None
) -> Model | None:
    """Small values at which the formulas hold. Raises `LimitError` if that stays unknown.

    `exactly`, if given, is the real query, which implies `formulas` but is slower to decide.
    """
    return None if refutes(formulas) else ask_solver(formulas, exactly)


def ask_solver(
    formulas: Sequence[Formula], exactly: Sequence[Formula | ForAll] | None
) -> Model | None:
    """`find_model`, for a query that elimination is not worth trying on."""
    from . import smt

    if exactly is not None and smt.solve(formulas, small=False) is None:
        return None
    values = smt.solve(formulas if exactly is None else exactly, small=True)
    return None if values is None else Model(values)


def _guess(f: Formula) -> bool:
    """Look for a solution among round numbers, which spares most procs the solver's import."""
    found = list(atoms(f))
    if any(isinstance(atom, Opaque) and atom.args for atom in found):
        return False
    conditions = [part for g in (f, *map(definition, found)) for part in conjuncts(g)]
    unit = math.lcm(*(atom.divisor for atom in found if isinstance(atom, Floor)))
    values: dict[Atom, int] = {atom: unit for atom in found if isinstance(atom, Sym | Opaque)}
    for _ in range(2 * len(values) + 1):
        model = Model(values)
        broken = next((c for c in conditions if not model.holds(c)), None)
        if broken is None:
            return True
        term = broken.term if isinstance(broken, Test) else None
        movable = [atom for atom in term.terms if atom in values] if term else []
        if not term or not movable:
            return False
        atom = max(movable, key=lambda a: isinstance(a, Opaque))
        values[atom] -= model(term) // term.terms[atom]
    return False
