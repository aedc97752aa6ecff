"""From expressions to affine forms and back, by their spelling alone. Nothing here is a proof."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.nodes import ScalarType
from ..ir.traverse import expr_key
from .terms import Atom, Floor, Least, Lin, Opaque, atoms
from .values import Evaluator


def remainders(term: Lin) -> Iterator[tuple[Floor, int, Lin]]:
    """Each way to see `term` as `scale * (floor's dividend % its divisor) + rest`."""
    for atom, coefficient in term.terms.items():
        if isinstance(atom, Floor) and coefficient % atom.divisor == 0:
            scale = -coefficient // atom.divisor
            rest = term - (atom.dividend - Lin.of(atom) * atom.divisor) * scale
            if not rest.terms.keys() & atom.dividend.terms.keys():
                yield atom, scale, rest


class Spelled(Evaluator):
    """What is not index arithmetic becomes an atom that remembers its expression."""

    def __init__(self) -> None:
        self.exprs: dict[Atom, ir.Expr] = {}

    def atom(self, e: ir.Expr) -> Lin:
        atom = e.name if isinstance(e, ir.Var) else Opaque(expr_key(e))
        self.exprs.setdefault(atom, e)
        return Lin.of(atom)

    def index(self, e: ir.Expr) -> Lin:
        return self.atom(e) if isinstance(e, ir.Var | ir.Stride) else super().index(e)

    def value(self, e: ir.Expr, type: ScalarType) -> Lin:
        return self.atom(e)

    def can_spell(self, term: Lin) -> bool:
        return all(isinstance(a, Sym | Floor | Least) or a in self.exprs for a in atoms(term))

    def expr(self, term: Lin) -> ir.Expr:
        """The constant first, then the terms by rising coefficient, older variables first."""
        parts: list[tuple[int, ir.Expr]] = []
        while found := next(remainders(term), None):
            floor, scale, term = found
            parts.append((scale, make.mod(self.expr(floor.dividend), floor.divisor)))
        ages = {a: a.age if isinstance(a, Sym) else float("inf") for a in term.terms}
        parts[:0] = [
            self._product(atom, term.terms[atom]) for atom in sorted(ages, key=ages.__getitem__)
        ]
        total: ir.Expr | None = make.const(term.const) if term.const or not parts else None
        for coefficient, e in sorted(parts, key=lambda part: part[0]):
            scaled = e if abs(coefficient) == 1 else make.mul(abs(coefficient), e)
            if total is None:
                total = scaled if coefficient > 0 else make.neg(scaled)
            else:
                total = (make.add if coefficient > 0 else make.sub)(total, scaled)
        assert total is not None
        return total

    def _product(self, atom: Atom, coefficient: int) -> tuple[int, ir.Expr]:
        match atom:
            case Floor():
                return coefficient, make.div(self.expr(atom.dividend), atom.divisor)
            case Least() if coefficient < 0:
                return -coefficient, make.maximum(self.expr(-atom.a), self.expr(-atom.b))
            case Least():
                return coefficient, make.minimum(self.expr(atom.a), self.expr(atom.b))
            case Sym() if atom not in self.exprs:
                return coefficient, make.var(atom)
        return coefficient, self.exprs[atom]
