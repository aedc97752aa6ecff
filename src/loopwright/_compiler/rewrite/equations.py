"""Solve the equations that matching a callee against a block gives."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..analysis.terms import ZERO, Floor, Least, Lin, Substitution, depends_on
from ..ir.base import Sym


class System:
    """Linear equations, each `term == 0`, solved for the unknowns in the order given."""

    def __init__(self, unknowns: Sequence[Sym]) -> None:
        self._open = list(unknowns)
        self._solved: dict[Sym, Lin] = {}

    def value(self, name: Sym) -> Lin:
        return self._solved.get(name, ZERO)

    def _use(self, equation: Lin) -> bool:
        """Solve for one more unknown. False if this equation cannot give one yet."""
        for name in self._open:
            if scale := equation.terms.get(name):
                quotient, rest = (Lin.of(name) * scale - equation).split(abs(scale))
                if rest == ZERO and not depends_on(quotient, [name]):
                    solution = {name: quotient if scale > 0 else -quotient}
                    self._solved = {
                        n: Substitution(solution).term(v) for n, v in self._solved.items()
                    } | solution
                    self._open.remove(name)
                    return True
        return not depends_on(equation, self._open)

    def require(self, equations: Sequence[Lin]) -> None:
        """What stays unsolved, or seems false, is left for the certificate to judge."""
        pending = list(dict.fromkeys(equations))
        while pending:
            stuck = [e for e in pending if not self._use(Substitution(self._solved).term(e))]
            if len(stuck) == len(pending):
                stuck = [x for e in stuck for x in self._inside(Substitution(self._solved).term(e))]
            pending = stuck

    def _inside(self, equation: Lin) -> list[Lin]:
        """`n / 4 == m / 4` holds if `n == m`, and likewise for `min`."""
        for ours, theirs in itertools.permutations(equation.terms, 2):
            if depends_on(Lin.of(theirs), self._open) and not depends_on(Lin.of(ours), self._open):
                if isinstance(ours, Floor) and isinstance(theirs, Floor):
                    return [theirs.dividend - ours.dividend]
                if isinstance(ours, Least) and isinstance(theirs, Least):
                    return [theirs.a - ours.a, theirs.b - ours.b]
        return []

    def prefer(self, equations: Sequence[Lin]) -> None:
        for equation in equations:
            self._use(Substitution(self._solved).term(equation))
