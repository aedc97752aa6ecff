"""Solve for the sizes that a call leaves out, from the shapes of its arrays."""

from __future__ import annotations

import math
from collections.abc import Set
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from ..analysis.context import Context
from ..analysis.terms import eq
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.nodes import BinaryOp, ScalarType, UnaryOp
from ..ir.traverse import expr_syms
from .evaluation import Env, compile_expr


class Extent(NamedTuple):
    """The length of one axis of an argument."""

    name: Sym
    axis: int


class Solution(NamedTuple):
    """`size` is the sum of the terms, each times its coefficient, over `divisor`."""

    size: Sym
    terms: tuple[tuple[int, Extent | ir.Expr], ...]
    divisor: int

    def value(self, env: Env) -> Any:
        """`env` has the sizes before it, and for each argument something with a `shape`."""
        total = sum(
            c * (env[t.name].shape[t.axis] if isinstance(t, Extent) else compile_expr(t)(env))
            for c, t in self.terms
        )
        return total // self.divisor


# A sum of unknown sizes and of things whose values are known, each with its coefficient.
_Sum: TypeAlias = dict[Sym | Extent | ir.Expr, Fraction]


def solve_sizes(proc: ir.Proc) -> list[Solution]:
    """A formula for each size that the shapes determine. Each may use those before it.

    Not every equation is used, and the division rounds: the caller checks the shapes afterwards.
    """
    unknown = [p.name for p in proc.params if p.type is ScalarType.Size]
    solutions: list[Solution] = []
    while solution := _solve_one(proc, unknown):
        solutions.append(solution)
        unknown.remove(solution.size)
    return solutions


def _solve_one(proc: ir.Proc, unknown: list[Sym]) -> Solution | None:
    equations = [
        {**total, Extent(p.name, axis): Fraction(-1)}
        for p in proc.params
        for axis, extent in enumerate(p.shape)
        if (total := _extent(proc, extent, set(unknown))) is not None
    ]
    # A size that one extent gives alone comes from the first such, as a reader would expect.
    if solution := _isolated(equations):
        return solution
    pivots: list[_Sum] = []
    for size in unknown:
        if pivot := next((row for row in equations if size in row), None):
            equations = [_without(size, row, pivot) for row in equations if row is not pivot]
            pivots = [*(_without(size, row, pivot) for row in pivots), pivot]
    return _isolated(pivots)


def is_multiple(proc: ir.Proc, extent: ir.Expr, n: int) -> bool:
    context = Context.of(proc)
    return context.surely(eq(context.index(extent) % n, 0))


def _extent(proc: ir.Proc, e: ir.Expr, unknown: Set[Sym]) -> _Sum | None:
    """A quotient says as much as its dividend, if the assertions leave no remainder."""
    match e:
        case ir.Binary(BinaryOp.Div, dividend, ir.Const(int(n))) if is_multiple(proc, dividend, n):
            return _scaled(Fraction(1, n), _linear(dividend, unknown))
    return _linear(e, unknown)


def _isolated(equations: list[_Sum]) -> Solution | None:
    for row in equations:
        sizes = [term for term in row if isinstance(term, Sym)]
        if len(sizes) == 1:
            rest = {t: -c / row[sizes[0]] for t, c in row.items() if not isinstance(t, Sym)}
            divisor = math.lcm(*(c.denominator for c in rest.values()))
            terms = tuple((int(c * divisor), term) for term, c in rest.items())
            return Solution(sizes[0], terms, divisor)
    return None


def _without(size: Sym, row: _Sum, pivot: _Sum) -> _Sum:
    return _plus(row, -row.get(size, Fraction(0)) / pivot[size], pivot)


def _plus(a: _Sum, factor: Fraction | int, b: _Sum) -> _Sum:
    total = dict(a)
    for term, coefficient in b.items():
        total[term] = total.get(term, 0) + factor * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def _linear(e: ir.Expr, unknown: Set[Sym]) -> _Sum | None:
    if unknown.isdisjoint(expr_syms(e)):
        return {e: Fraction(1)}
    match e:
        case ir.Var():
            return {e.name: Fraction(1)}
        case ir.Unary(UnaryOp.Neg):
            return _scaled(-1, _linear(e.arg, unknown))
        case ir.Binary(BinaryOp.Add | BinaryOp.Sub):
            lhs, rhs = _linear(e.lhs, unknown), _linear(e.rhs, unknown)
            if lhs is not None and rhs is not None:
                return _plus(lhs, 1 if e.op is BinaryOp.Add else -1, rhs)
        case ir.Binary(BinaryOp.Mul):
            for factor, other in ((e.lhs, e.rhs), (e.rhs, e.lhs)):
                if not expr_syms(factor):
                    return _scaled(compile_expr(factor)({}), _linear(other, unknown))
    return None


def _scaled(factor: Fraction | int, total: _Sum | None) -> _Sum | None:
    return None if total is None else _plus({}, factor, total)
