"""Parse the expressions that primitives are given as strings."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import ArgumentValueError, ParseError, ParseFragmentError
from ..ir.scope import Decl
from ..ir.traverse import rewrite_expr
from .expressions import ExpressionParser
from .source import parse_statements, source_of_text


class _FragmentParser(ExpressionParser):
    holes: list[ir.Expr]

    def expr(self, node: ast.expr) -> ir.Expr:
        if isinstance(node, ast.Name) and node.id == "_" and self.holes:
            return self.holes.pop(0)
        if isinstance(node, ast.Set):
            self.fail(node, "`{...}` has no meaning here", "use an f-string")
        return super().expr(node)


def parse_fragment(
    text: str, scope: Mapping[Sym, Decl], names: Mapping[str, Any], holes: Sequence[ir.Expr] = ()
) -> ir.Expr:
    """An untyped expression. `scope` is outermost first; `holes` fill each `_` in order."""
    source = source_of_text(text.strip(), "<expression>")
    match parse_statements(source, ParseFragmentError):
        case [ast.Expr(value=node)]:
            pass
        case _:
            raise ParseFragmentError(f"`{text}` is not an expression")
    parser = _FragmentParser(source, names)
    parser.holes = list(holes)
    for decl in scope.values():
        parser.bind(decl)
    try:
        e = parser.expr(node)
    except ParseError as problem:
        visible = ", ".join(dict.fromkeys(sym.name for sym in scope))
        is_unknown = problem.message.endswith("is not defined")
        hint = f"in scope there: {visible or 'nothing'}" if is_unknown else problem.hint
        raise ParseFragmentError(f"in `{text}`: {problem.message}", hint=hint) from None
    if parser.holes:
        raise ArgumentValueError(f"`{text}` has fewer `_` than the expressions given for them")
    # Later errors should point into the kernel, not into this string.
    return rewrite_expr(e, lambda x: replace(x, span=None) if x.span and x.span[0] is source else x)
