"""Expressions that a user hands to a primitive, read in the scope of its target."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..analysis.effects import expr_reads
from ..frontend.fragments import parse_fragment
from ..frontend.typecheck import Checker
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import ArgumentTypeError, ArgumentValueError, ParseFragmentError, TypeCheckError
from ..ir.nodes import ScalarType
from ..ir.printer import describe
from ..ir.scope import Decl
from ..ir.traverse import call_order, operands, subexprs, walk
from .cursors.expressions import ExprCursor
from .cursors.statements import StmtCursorPrototype
from .sites import scope_at

if TYPE_CHECKING:
    from ..procedure import Procedure


class FormattedExprStr:
    """An expression with holes: `FormattedExprStr("_ - 1", loop.hi())`."""

    def __init__(self, expr_str: str, *expr_holes: ExprCursor) -> None:
        if not isinstance(expr_str, str) or not all(isinstance(h, ExprCursor) for h in expr_holes):
            raise ArgumentTypeError("`FormattedExprStr` takes a string, then expression cursors")
        self._text, self._holes = expr_str, expr_holes

    def __repr__(self) -> str:
        return f"FormattedExprStr({', '.join(map(repr, (self._text, *self._holes)))})"


def library_names(proc: ir.Proc) -> dict[str, Any]:
    """The configs and externs that a proc and its callees use, by name."""
    names: dict[str, Any] = {}
    for each in call_order([proc]):
        stmts = list(walk(each.body))
        exprs = subexprs([*each.preds, *(e for s in stmts for e in operands(s))])
        for node in (*stmts, *exprs):
            if isinstance(node, ir.ReadConfig | ir.WriteConfig):
                names[node.config.name()] = node.config
            elif isinstance(node, ir.ExternCall):
                names[node.extern.name()] = node.extern
    return names


@dataclass(frozen=True)
class Fragment:
    proc: Procedure
    text: str
    holes: tuple[ir.Expr, ...] = ()

    @staticmethod
    def of(proc: Procedure, value: object) -> Fragment:
        if isinstance(value, ExprCursor):
            value = FormattedExprStr("_", value)
        if isinstance(value, FormattedExprStr):
            return Fragment(proc, value._text, tuple(proc.forward(h)._node for h in value._holes))
        if not isinstance(value, str | numbers.Real):
            raise ArgumentTypeError(
                f"expected a number or an expression in a string, not {value!r}"
            )
        return Fragment(proc, str(value))

    def parse(self, scope: Mapping[Sym, Decl], names: Mapping[str, Any] | None = None) -> ir.Expr:
        known = library_names(self.proc._root) if {".", "("} & set(self.text) else {}
        try:
            return parse_fragment(self.text, scope, {**known, **(names or {})}, self.holes)
        except TypeCheckError as error:
            raise ParseFragmentError(
                f"in `{self.text}`: {error.message}", hint=error.hint
            ) from None

    def typed(self, at: StmtCursorPrototype, type: ScalarType) -> ir.Expr:
        """The expression, as the value for a place of this type."""
        scope = scope_at(at)
        return Checker(scope).stored(self.parse(scope), type)

    def index(self, at: StmtCursorPrototype) -> ir.Expr:
        """An index whose value cannot change while its variables are in scope."""
        e = self.typed(at, ScalarType.Index)
        if expr_reads([e]):
            raise ArgumentValueError(f"`{describe(e)}` may not read data or a config here")
        return e
