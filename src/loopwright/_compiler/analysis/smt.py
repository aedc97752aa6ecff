"""The one SMT client: z3 through pysmt. Importing it is slow, so `solver` does so on demand."""

from __future__ import annotations

import gc
import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from . import z3_loading  # noqa: F401

# isort: split
from pysmt.environment import Environment
from pysmt.exceptions import SolverReturnedUnknownResultError
from pysmt.logics import LIA, QF_LIA
from pysmt.solvers.z3 import Z3Solver

from ..ir.errors import LimitError
from .terms import Atom, ForAll, Formula, Lin, Opaque, Test, atoms, definition, depends_on

# z3's own count of its work, so that an answer never depends on the clock. A few seconds.
EFFORT = 5_000_000
# A counterexample is sought within each of these magnitudes in turn, so that it is easy to read.
_SMALL = (1, 2, 4, 8, 32, 256)
_QUERIES_PER_ENVIRONMENT = 500


class _Client:
    """Neither pysmt nor z3 can be used from two threads at once."""

    lock = threading.Lock()
    _environment: Any = None
    _queries = 0

    @classmethod
    def environment(cls) -> Any:
        # An environment keeps every formula that it ever made.
        if cls._queries % _QUERIES_PER_ENVIRONMENT == 0:
            cls._environment = Environment()
        cls._queries += 1
        return cls._environment


@contextmanager
def _garbage_kept_here() -> Iterator[None]:
    """pysmt leaves z3's objects in cycles, which another thread must not free while z3 runs."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()


class _Translation:
    """Each atom becomes a variable and its definition: pysmt's own division is not floor."""

    def __init__(self, environment: Any) -> None:
        self.make = environment.formula_manager
        self._int = environment.type_manager.INT()
        self.symbols: dict[Atom, Any] = {}

    def symbol(self, atom: Atom) -> Any:
        if atom not in self.symbols:
            self.symbols[atom] = self.make.Symbol(f"v{len(self.symbols)}", self._int)
        return self.symbols[atom]

    def term(self, term: Lin) -> Any:
        make = self.make
        products = (make.Times(make.Int(c), self.symbol(a)) for a, c in term.terms.items())
        return make.Plus(make.Int(term.const), *products)

    def formula(self, f: Formula) -> Any:
        make = self.make
        if isinstance(f, Test):
            return (make.Equals if f.is_equality else make.GE)(self.term(f.term), make.Int(0))
        return (make.And if f.is_all else make.Or)([self.formula(item) for item in f.items])

    def query(self, formulas: Sequence[Formula | ForAll]) -> tuple[Any, list[Atom]]:
        """The conjunction, and the atoms that are free in it."""
        make, parts = self.make, []
        free: dict[Atom, None] = {}
        for f in formulas:
            if not isinstance(f, ForAll):
                free.update(dict.fromkeys(atoms(f)))
                parts.append(self.formula(f))
                continue
            bound = [a for a in atoms(f.body) if depends_on(Lin.of(a), f.variables)]
            free.update(dict.fromkeys(a for a in atoms(f.body) if a not in bound))
            given = make.And([self.formula(definition(atom)) for atom in bound])
            body = make.Implies(given, self.formula(f.body))
            parts.append(make.ForAll(list(map(self.symbol, bound)), body))
        parts += [self.formula(definition(atom)) for atom in free]
        unknowns = [atom for atom in free if isinstance(atom, Opaque)]
        for a, b in itertools.combinations(unknowns, 2):
            if a.label == b.label and len(a.args) == len(b.args):
                same = map(make.Equals, map(self.term, a.args), map(self.term, b.args))
                parts.append(
                    make.Implies(make.And(same), make.Equals(self.symbol(a), self.symbol(b)))
                )
        return make.And(parts), list(free)

    def at_most(self, variables: Sequence[Atom], size: int) -> Any:
        make = self.make
        magnitudes = (Lin(size, {a: sign}) for a in variables for sign in (1, -1))
        return make.And([self.formula(Test(term, False)) for term in magnitudes])


class _Checker:
    """Each query gets a new solver. They share a converter, which remembers what it has done."""

    def __init__(self, environment: Any, logic: Any, symbols: Sequence[Any]) -> None:
        self._environment, self._logic, self._symbols = environment, logic, symbols
        self._converter: Any = None

    def values(self, query: Any) -> list[int] | None:
        # z3 would catch Ctrl-C itself and answer "unknown", which may be taken for a refusal.
        options = {"rlimit": EFFORT, "ctrl_c": False}
        with Z3Solver(self._environment, self._logic, solver_options=options) as solver:
            solver.converter = self._converter = self._converter or solver.converter
            solver.add_assertion(query)
            if not solver.solve():
                return None
            model, found = solver.z3.model(), map(self._converter.convert, self._symbols)
            return [model.eval(symbol, model_completion=True).as_long() for symbol in found]


def solve(formulas: Sequence[Formula | ForAll], small: bool) -> dict[Atom, int] | None:
    """Values at which all the formulas hold, or None if there are none."""
    logic = LIA if any(isinstance(f, ForAll) for f in formulas) else QF_LIA
    with _Client.lock, _garbage_kept_here(), _Client.environment() as environment:
        translation = _Translation(environment)
        query, free = translation.query(formulas)
        checker = _Checker(environment, logic, list(map(translation.symbol, free)))
        try:
            values = checker.values(query)
        except SolverReturnedUnknownResultError:
            raise LimitError(
                "it is unknown whether this is safe: the proof took too much effort",
                hint="`simplify` the indices first, or do this step earlier in the schedule",
            ) from None
        if values is None:
            return None
        for size in _SMALL if small else ():
            if max(map(abs, values), default=0) <= size:
                break
            narrowed = translation.make.And(query, translation.at_most(free, size))
            try:
                values = checker.values(narrowed) or values
            except SolverReturnedUnknownResultError:
                break
        return dict(zip(free, values, strict=True))
