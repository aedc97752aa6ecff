"""Shorthands that build typed control expressions, with no simplification."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from .base import Span, Sym
from .nodes import (
    Binary,
    BinaryOp,
    Const,
    Expr,
    For,
    Function,
    Intrinsic,
    LoopKind,
    ScalarType,
    Stmt,
    Unary,
    UnaryOp,
    Var,
)
from .spelling import COMPARISONS, CONNECTIVES


def const(value: int) -> Const:
    return Const(value, ScalarType.Bool if isinstance(value, bool) else ScalarType.Int)


def var(name: Sym) -> Var:
    return Var(name, ScalarType.Index)


def literal(e: Expr) -> int | None:
    """The value of a control literal."""
    return e.value if isinstance(e, Const) and isinstance(e.value, int) else None


def _expr(e: Expr | int) -> Expr:
    return const(e) if isinstance(e, int) else e


def binary(op: BinaryOp, lhs: Expr | int, rhs: Expr | int) -> Expr:
    is_test = op in COMPARISONS or op in CONNECTIVES
    return Binary(op, _expr(lhs), _expr(rhs), ScalarType.Bool if is_test else ScalarType.Index)


add = functools.partial(binary, BinaryOp.Add)
sub = functools.partial(binary, BinaryOp.Sub)
mul = functools.partial(binary, BinaryOp.Mul)
div = functools.partial(binary, BinaryOp.Div)
mod = functools.partial(binary, BinaryOp.Mod)
lt = functools.partial(binary, BinaryOp.Lt)
le = functools.partial(binary, BinaryOp.Le)
gt = functools.partial(binary, BinaryOp.Gt)
eq = functools.partial(binary, BinaryOp.Eq)


def neg(e: Expr) -> Expr:
    return Unary(UnaryOp.Neg, e, ScalarType.Index)


def not_(e: Expr) -> Expr:
    return Unary(UnaryOp.Not, e, ScalarType.Bool)


def minimum(a: Expr | int, b: Expr | int) -> Expr:
    return Intrinsic(Function.Min, (_expr(a), _expr(b)), ScalarType.Index)


def maximum(a: Expr | int, b: Expr | int) -> Expr:
    return Intrinsic(Function.Max, (_expr(a), _expr(b)), ScalarType.Index)


def all_of(conds: Iterable[Expr]) -> Expr:
    return functools.reduce(functools.partial(binary, BinaryOp.And), conds)


def loop(name: Sym, hi: Expr | int, body: Sequence[Stmt], span: Span | None) -> For:
    """A sequential loop from zero."""
    return For(name, const(0), _expr(hi), tuple(body), LoopKind.Seq, span=span)
