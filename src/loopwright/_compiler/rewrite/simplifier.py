"""Simplify expressions. The results are spelt as Exo spells them, since patterns depend on it."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping

from ..analysis import terms
from ..analysis.context import Context
from ..analysis.effects import expr_reads
from ..analysis.elimination import refutes
from ..analysis.precision import fits, operand_types
from ..analysis.spelled import Spelled
from ..analysis.terms import Formula, Lin
from ..ir import make
from ..ir import nodes as ir
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import adopts_type, constant, leaves_of, operation
from ..ir.traverse import expr_key, operands, same_exprs, subexprs, with_operands

_SUMS = (BinaryOp.Add, BinaryOp.Sub, BinaryOp.Mul, UnaryOp.Neg)
_ON_REALS: dict[object, Callable[..., float]] = {
    BinaryOp.Add: operator.add,
    BinaryOp.Sub: operator.sub,
    BinaryOp.Mul: operator.mul,
    BinaryOp.Div: operator.truediv,
    UnaryOp.Neg: operator.neg,
}

Known = Mapping[object, ir.Expr]


class _Sums(Spelled):
    """Sees sums only: a quotient, a remainder or a `min` stays as it is spelt."""

    def index(self, e: ir.Expr) -> Lin:
        is_sum = isinstance(e, ir.Const) or operation(e) in _SUMS
        return super().index(e) if is_sum else self.atom(e)

    def expr(self, term: Lin) -> ir.Expr:
        return super().expr(self.recombined(term))

    def recombined(self, term: Lin) -> Lin:
        """With `n` for each `n % c + n / c * c`."""
        for atom, scale in term.terms.items():
            e = self.exprs[atom]
            if isinstance(e, ir.Binary) and e.op is BinaryOp.Mod:
                pair = Lin.of(atom) + self.atom(make.div(e.lhs, e.rhs)) * (make.literal(e.rhs) or 0)
                rest = term - pair * scale
                if not rest.terms.keys() & pair.terms.keys():
                    return self.recombined(rest + self.index(e.lhs) * scale)
        return term


def equalities(cond: ir.Expr) -> dict[object, ir.Expr]:
    """The `e == literal` that a condition implies, for expressions that cannot change."""
    if not isinstance(cond, ir.Binary):
        return {}
    if cond.op is BinaryOp.And:
        return equalities(cond.lhs) | equalities(cond.rhs)
    for e, value in ((cond.lhs, cond.rhs), (cond.rhs, cond.lhs)):
        if cond.op is BinaryOp.Eq and isinstance(value, ir.Const) and value.type.is_control():
            return {} if expr_reads([e]) or isinstance(e, ir.Const) else {expr_key(e): value}
    return {}


def _unknowns(e: ir.Expr) -> list[ir.Expr]:
    return [leaf for leaf in leaves_of([e], _SUMS) if not isinstance(leaf, ir.Const)]


def _is_literal(e: ir.Expr, value: int) -> bool:
    return isinstance(e, ir.Const) and e.value == value


def _without_identity(e: ir.Expr) -> ir.Expr:
    if not isinstance(e, ir.Binary) or e.op not in _ON_REALS:
        return e
    unit = 0 if e.op in (BinaryOp.Add, BinaryOp.Sub) else 1
    if _is_literal(e.rhs, unit):
        return e.lhs
    return e.rhs if _is_literal(e.lhs, unit) and e.op in (BinaryOp.Add, BinaryOp.Mul) else e


def rounded(value: float, type: ScalarType) -> float:
    if type is ScalarType.F64:
        return float(value)
    code = "e" if type is ScalarType.F16 else "f"
    exact: float = struct.unpack(code, struct.pack(code, value))[0]
    return exact


def _computed(e: ir.Expr, settle: Callable[[float], float]) -> float:
    if isinstance(e, ir.Const):
        return settle(e.value)
    return settle(_ON_REALS[operation(e)](*(_computed(part, settle) for part in operands(e))))


def _folded(e: ir.Expr, type: ScalarType) -> int | float | None:
    """A literal with exactly the value that this arithmetic on literals has in the type."""
    ops = {operation(part) for part in subexprs([e]) if not isinstance(part, ir.Const)}
    if not ops or not ops <= _ON_REALS.keys() or type is ScalarType.BF16:
        return None
    if not type.is_float():
        value = (
            None
            if BinaryOp.Div in ops
            else _computed(e, lambda x: int(x) if fits(x, type) else math.nan)
        )
        return int(value) if value is not None and fits(value, type) else None
    try:
        exact, plain = _computed(e, lambda x: rounded(x, type)), _computed(e, float)
        # 0.1 * 2 reads better as 0.2 than as the f32 that is nearest to it.
        value = plain if repr(rounded(plain, type)) == repr(exact) else exact
    except (ZeroDivisionError, OverflowError):
        return None
    return value if math.isfinite(value) else None


class Simplifier:
    """For the expressions at one point of a proc."""

    def __init__(self, ctx: Context, known: Known) -> None:
        self._ctx, self._known = ctx, known

    def expr(self, e: ir.Expr, type: ScalarType) -> ir.Expr:
        """`type` is the one that `e` is computed in. An unchanged `e` is returned itself."""
        if isinstance(e, ir.Const) or (isinstance(e, ir.Var) and not self._known):
            return e
        if adopts_type(e):
            value = _folded(e, type)
            return e if value is None else ir.Const(value, ScalarType.R, e.span)
        if e.type.is_indexable():
            new = self._index(e)
            return e if same_exprs([new], [e]) else new
        e = with_operands(e, list(map(self.expr, operands(e), operand_types(e, type))))
        if e.type.is_control():
            return self._test(self._known.get(expr_key(e), e) if self._known else e)
        shorter = _without_identity(e)
        if operation(e) is Function.Select and isinstance(cond := operands(e)[0], ir.Const):
            shorter = operands(e)[1 if cond.value else 2]
        return e if adopts_type(shorter) else shorter

    def _test(self, e: ir.Expr) -> ir.Expr:
        if e.type.is_bool() and (value := constant(e)) is not None:
            return make.const(bool(value))
        if isinstance(e, ir.Binary) and e.op in (BinaryOp.And, BinaryOp.Or):
            for side, other in ((e.lhs, e.rhs), (e.rhs, e.lhs)):
                if isinstance(side, ir.Const):
                    return other if side.value == (e.op is BinaryOp.And) else side
        return e

    def _index(self, e: ir.Expr) -> ir.Expr:
        op = operation(e)
        if op in _SUMS and not self._known and all(isinstance(x, ir.Var) for x in _unknowns(e)):
            return self._sum(e)
        if op is None:
            e = with_operands(e, list(map(self.expr, operands(e), operand_types(e, e.type))))
        else:
            e = with_operands(e, list(map(self._index, operands(e))))
        if op in _SUMS:
            e = self._sum(e)
        elif (value := constant(e)) is not None:
            e = make.const(value)
        elif isinstance(e, ir.Binary):
            e = self._division(e)
        elif isinstance(e, ir.Intrinsic):
            e = self._extreme(e)
        return self._known.get(expr_key(e), e) if self._known else e

    def _sum(self, e: ir.Expr) -> ir.Expr:
        sums = _Sums()
        term, leaves = sums.recombined(sums.index(e)), _unknowns(e)
        divides = any(operation(leaf) in (BinaryOp.Div, BinaryOp.Mod) for leaf in leaves)
        if not divides or len(term.terms) < len(leaves) or term != sums.index(e):
            return sums.expr(term)
        if isinstance(e, ir.Binary) and e.op is BinaryOp.Sub and _is_literal(e.lhs, 0):
            return make.neg(e.rhs)
        return _without_identity(e)

    def _by_ranges(self, claim: Formula) -> bool:
        """Quotients are resolved by the ranges of loops alone, not by assertions or branches."""
        sizes = (p.name for p in self._ctx.proc.params if p.type is ScalarType.Size)
        facts = [terms.within(now.term, now.lo, now.hi) for now in self._ctx.loops]
        return refutes([terms.negate(claim), *facts, *(terms.ge(Lin.of(n), 1) for n in sizes)])

    def _split(self, sums: _Sums, term: Lin, divisor: int) -> tuple[Lin, Lin] | None:
        """The quotient and the remainder, if neither needs a division."""
        whole, rest = term.split(divisor)
        for carry in (0, 1):
            remainder = rest - carry * divisor
            value = self._ctx.index(sums.expr(remainder))
            if self._by_ranges(terms.within(value, 0, divisor)):
                return whole + carry, remainder
        return None

    def _division(self, e: ir.Binary) -> ir.Expr:
        sums, divisor = _Sums(), make.literal(e.rhs) or 1
        term = sums.index(e.lhs)
        if parts := self._split(sums, term, divisor):
            return sums.expr(parts[e.op is BinaryOp.Mod])
        if e.op is BinaryOp.Mod:
            rest = term.split(divisor)[1]
            kept = Lin(term.const if rest.const else 0, rest.terms)
            return e if kept == term else make.mod(sums.expr(kept), divisor)
        if isinstance(e.lhs, ir.Binary) and e.lhs.op is BinaryOp.Div:
            return self._index(make.div(e.lhs.lhs, divisor * (make.literal(e.lhs.rhs) or 1)))
        for factor in sorted({math.gcd(c, divisor) for c in term.terms.values()} - {1, divisor}):
            if parts := self._split(sums, term, factor):
                return self._index(make.div(sums.expr(parts[0]), divisor // factor))
        return e

    def _extreme(self, e: ir.Intrinsic) -> ir.Expr:
        beats = terms.le if e.function is Function.Min else terms.ge
        for winner, other in (e.args, e.args[::-1]):
            if self._ctx.surely(beats(self._ctx.index(winner), self._ctx.index(other))):
                return winner
        return e
