"""For a target whose language is not a C: checked IR to print, and proofs about its indices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..analysis import terms
from ..analysis.context import Context
from ..analysis.effects import touched
from ..analysis.inlining import without_calls
from ..analysis.precision import resolve_precisions
from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.history import ProcHandle, root_of
from ..ir.nodes import BinaryOp
from ..ir.traverse import expr_key, expr_syms
from .checks import check_exports, check_proc
from .gpu_program import Program


def checked(p: ProcHandle) -> ir.Proc:
    """`p` after the checks of emission, with every type resolved. It calls instructions only."""
    root = root_of(p, "checked")
    check_exports([root])
    flat = without_calls(resolve_precisions(root))
    check_proc(flat)
    return flat


def gpu_program(p: ProcHandle) -> Program:
    """A GPU proc after its proofs, as a proc for the host and one for each kernel's thread."""
    from .gpu_lowering import lower

    return lower(checked(p))


def writes(node: ir.Stmt) -> frozenset[Sym]:
    """The names of the buffers, windows and config fields that a statement may write."""
    return frozenset(touched(node).written)


class Atom:
    """A variable, or any other index expression that is not a sum. Equal if spelt alike."""

    __slots__ = ("expr", "_key")

    def __init__(self, expr: ir.Expr) -> None:
        self.expr, self._key = expr, expr_key(expr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@dataclass(frozen=True)
class Affine:
    """An index, as a constant plus multiples of atoms."""

    terms: Mapping[Atom, int]
    const: int = 0

    @staticmethod
    def of(e: ir.Expr | Sym | int) -> Affine:
        """An index expression, a variable or a number in this form."""
        match e:
            case Sym():
                return Affine.of(make.var(e))
            case int():
                return Affine({}, e)
            case ir.Const():
                return Affine({}, int(e.value))
            case ir.Unary(ir.UnaryOp.Neg):
                return Affine.of(e.arg) * -1
            case ir.Binary(BinaryOp.Add):
                return Affine.of(e.lhs) + Affine.of(e.rhs)
            case ir.Binary(BinaryOp.Sub):
                return Affine.of(e.lhs) - Affine.of(e.rhs)
            case ir.Binary(BinaryOp.Mul | BinaryOp.Div | BinaryOp.Mod):
                a, b = Affine.of(e.lhs), Affine.of(e.rhs)
                if e.op is BinaryOp.Mul and not (a.terms and b.terms):
                    return a * b.const if a.terms else b * a.const
                if not (a.terms or b.terms):
                    return Affine.of(divmod(a.const, b.const)[e.op is BinaryOp.Mod])
        return Affine({Atom(e): 1})

    @property
    def value(self) -> int | None:
        """None unless it is a constant."""
        return None if self.terms else self.const

    @property
    def names(self) -> set[Sym]:
        """The variables and buffers that it mentions."""
        return expr_syms(*(atom.expr for atom in self.terms))

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.const))

    def __add__(self, other: Affine | int) -> Affine:
        other = Affine.of(other) if isinstance(other, int) else other
        total = dict(self.terms)
        for atom, factor in other.terms.items():
            total[atom] = total.get(atom, 0) + factor
        return Affine({atom: n for atom, n in total.items() if n}, self.const + other.const)

    def __mul__(self, factor: int) -> Affine:
        scaled = {atom: n * factor for atom, n in self.terms.items() if factor}
        return Affine(scaled, self.const * factor)

    def __sub__(self, other: Affine | int) -> Affine:
        return self + other * -1


class Facts:
    """What holds at a point of a proc. A question gives True only if that is proved."""

    __slots__ = ("_context",)
    _context: Context

    @staticmethod
    def _at(context: Context) -> Facts:
        facts = Facts()
        facts._context = context
        return facts

    @staticmethod
    def of(proc: ir.Proc) -> Facts:
        """On entry."""
        return Facts._at(Context.of(proc))

    def after(self, s: ir.Stmt) -> Facts:
        """What holds once `s` has run."""
        return Facts._at(self._context.after(s))

    def in_loop(self, loop: ir.For) -> Facts:
        """What holds at the start of an iteration."""
        return Facts._at(self._context.enter_loop(loop))

    def in_branch(self, branch: ir.If, taken: bool) -> Facts:
        """What holds at the start of the body if `taken`, and else of the `else`."""
        return Facts._at(self._context.enter_branch(branch, taken))

    def _value(self, index: Affine) -> terms.Lin:
        parts = (self._context.index(atom.expr) * n for atom, n in index.terms.items())
        return sum(parts, terms.Lin(index.const))

    def is_natural(self, index: Affine) -> bool:
        """Is it never negative?"""
        return self._context.surely(terms.ge(self._value(index), 0))

    def is_multiple(self, index: Affine, n: int) -> bool:
        """Can it be proved here that `n` divides the index?"""
        return self._context.surely(terms.eq(self._value(index) % n, 0))
