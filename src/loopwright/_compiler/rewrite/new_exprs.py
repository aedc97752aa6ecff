"""Expressions that a user hands to a primitive, read in the scope of its target."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..analysis.effects import expr_reads
from ..frontend.fragments import parse_fragment
from ..frontend.typecheck import Checker
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import ArgumentTypeError, ArgumentValueError, ParseFragmentError, TypeCheckError
from ..ir.nodes import ScalarType
from ..ir.printer import describe
from ..ir.scope import Decl
from ..ir.traverse import blocks, operands, subexprs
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


def _names_in(exprs: Iterable[ir.Expr]) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for e in subexprs(exprs):
        if isinstance(e, ir.ReadConfig):
            names[e.config.name()] = e.config
        elif isinstance(e, ir.ExternCall):
            names[e.extern.name()] = e.extern
    return names


@cached_on_node
def _library_names(node: ir.Proc | ir.Stmt) -> Mapping[str, Any]:
    """The configs and externs that some code and its callees use, by name."""
    names = _names_in(node.preds if isinstance(node, ir.Proc) else operands(node))
    if isinstance(node, ir.WriteConfig):
        names[node.config.name()] = node.config
    parts = [node.callee] if isinstance(node, ir.Call) else [s for b in blocks(node) for s in b]
    for part in parts:
        names.update(_library_names(part))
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
        known = _library_names(self.proc._root) if {".", "("} & set(self.text) else {}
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
