"""Run the Python inside a kernel: `{e}` and `with python:`, which quote back with `with exo:`."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from ..ir.base import Source
from ..ir.errors import LoopwrightError, ParseError
from ..ir.nodes import Expr, Stmt
from .source import span_of

_QUOTE = "__loopwright_quote__"
_BLOCK = "__loopwright_block__"


@dataclass(frozen=True, eq=False)
class QuotedExpr:
    """An expression or a variable of the kernel, as Python sees it."""

    expr: Expr


@dataclass(frozen=True, eq=False)
class QuotedStmts:
    stmts: tuple[Stmt, ...]


class Quoter(Protocol):
    """The parser's side. `names` are the Python values that the quoted code can see."""

    def quote_expr(self, node: ast.expr, names: dict[str, Any]) -> QuotedExpr: ...

    def quote_stmts(self, body: list[ast.stmt], names: dict[str, Any]) -> QuotedStmts: ...


def block_keyword(node: ast.stmt) -> str | None:
    """The word in `with python:` or `with exo:`."""
    if isinstance(node, ast.With) and len(node.items) == 1:
        word = node.items[0].context_expr
        return word.id if isinstance(word, ast.Name) else None
    return None


def unquoted(node: ast.expr) -> ast.expr | None:
    """The `e` of `{e}`."""
    return node.elts[0] if isinstance(node, ast.Set) and len(node.elts) == 1 else None


def _names_in(node: ast.AST) -> list[str]:
    return sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)})


class _Unquoter(ast.NodeTransformer):
    """Turns each quotation into a call that hands it, and the names it uses, to the parser."""

    def __init__(self, source: Source) -> None:
        self.quotes: list[ast.With | ast.expr] = []
        self._source = source
        self._in_function = False

    def _call(self, quote: ast.With | ast.expr) -> ast.expr:
        # A lambda for each name lets Python's own scoping rules say what the name means.
        getters = ", ".join(f"{name!r}: lambda: {name}" for name in _names_in(quote))
        self.quotes.append(quote)
        call = ast.parse(f"{_QUOTE}({len(self.quotes) - 1}, {{{getters}}})", mode="eval").body
        for node in ast.walk(call):
            ast.copy_location(node, quote)
        return call

    def visit_With(self, node: ast.With) -> ast.AST:
        if block_keyword(node) != "exo":
            return self.generic_visit(node)
        call, target = self._call(node), node.items[0].optional_vars
        return ast.copy_location(ast.Assign([target], call) if target else ast.Expr(call), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        quote = unquoted(node.operand) if isinstance(node.op, ast.Invert) else None
        return self._call(quote) if quote else self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self._in_function = self._in_function, True
        self.generic_visit(node)
        self._in_function = outer
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Return | ast.Nonlocal | ast.Yield) and not self._in_function:
            word = type(node).__name__.lower()
            at = span_of(node, self._source)
            raise ParseError(f"`{word}` is not allowed directly in `with python:`", at=at)
        return super().generic_visit(node)


class Evaluator:
    def __init__(self, source: Source, quoter: Quoter) -> None:
        self._source = source
        self._quoter = quoter

    def value(self, node: ast.expr, scope: Mapping[str, Any]) -> Any:
        if isinstance(node, ast.Name) and node.id in scope:
            return scope[node.id]
        with self._blaming(node):
            tree, names = self._prepare(node, scope, emit=None)
            return eval(compile(ast.Expression(tree), self._source.filename, "eval"), names)

    def run(
        self,
        block: ast.With,
        scope: Mapping[str, Any],
        emit: Callable[[list[ast.stmt], dict[str, Any]], Mapping[str, Any]],
    ) -> None:
        """Run `with python:`. `emit` parses statements in place and returns what they declare."""
        with self._blaming(block):
            tree, names = self._prepare(block, scope, emit)
            module = ast.parse(f"def {_BLOCK}(): pass")
            function = module.body[0]
            assert isinstance(function, ast.FunctionDef)
            function.body = tree.body
            exec(compile(module, self._source.filename, "exec"), names)
            names[_BLOCK]()

    def _prepare(
        self,
        node: ast.AST,
        scope: Mapping[str, Any],
        emit: Callable[[list[ast.stmt], dict[str, Any]], Mapping[str, Any]] | None,
    ) -> tuple[Any, dict[str, Any]]:
        unquoter = _Unquoter(self._source)
        names = {name: scope[name] for name in _names_in(node) if name in scope}

        def quote(number: int, getters: dict[str, Callable[[], Any]]) -> object:
            visible = {}
            for name, get in getters.items():
                with suppress(NameError):
                    visible[name] = get()
            quoted = unquoter.quotes[number]
            if not isinstance(quoted, ast.With):
                return self._quoter.quote_expr(quoted, visible)
            if quoted.items[0].optional_vars or emit is None:
                return self._quoter.quote_stmts(quoted.body, visible)
            names.update(emit(quoted.body, visible))
            return None

        names[_QUOTE] = quote
        return ast.fix_missing_locations(unquoter.visit(copy.deepcopy(node))), names

    @contextmanager
    def _blaming(self, node: ast.AST) -> Iterator[None]:
        try:
            yield
        except LoopwrightError:
            raise
        except Exception as problem:
            message = f"this Python raised {type(problem).__name__}: {problem}"
            raise ParseError(message, at=span_of(node, self._source)) from problem
