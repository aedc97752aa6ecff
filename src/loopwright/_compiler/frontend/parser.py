"""Parse statements and whole procs."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..ir import nodes as ir
from ..ir.base import Source, Sym
from ..ir.errors import TypeCheckError
from ..ir.history import ProcHandle
from ..ir.limits import MAX_THREADS, check_size
from ..ir.nodes import Function, LoopKind
from ..ir.scope import Binder, declaration
from ..ir.spelling import REDUCTIONS, tidy_doc
from ..ir.traverse import clone, same_exprs
from .expressions import OPERATORS, ExpressionParser
from .quoting import QuotedExpr, QuotedStmts, block_keyword

LOOP_KINDS = {kind.name.lower(): kind for kind in LoopKind}


def parse_function(node: ast.FunctionDef, source: Source, scope: Mapping[str, Any]) -> ir.Proc:
    return _ProcParser(source, scope).proc(node)


class _ProcParser(ExpressionParser):
    def proc(self, node: ast.FunctionDef) -> ir.Proc:
        args = node.args
        if args.vararg or args.kwarg or args.kwonlyargs or args.defaults or args.posonlyargs:
            self.fail(node, "a proc's arguments are plain and positional, with no defaults")
        if node.returns:
            self.fail(node.returns, "a proc returns nothing", "write results to an argument")
        params = tuple(map(self._param, args.args))
        doc = ast.get_docstring(node, clean=False)
        body = node.body[doc is not None :]
        preds = []
        while body and isinstance(body[0], ast.Assert):
            if body[0].msg:
                self.fail(body[0].msg, "an assertion has no message")
            preds.append(self.expr(body[0].test))
            body = body[1:]
        stmts, span = self.block(body), self.span(node)
        return ir.Proc(node.name, params, tuple(preds), stmts, doc=tidy_doc(doc or ""), span=span)

    def _param(self, node: ast.arg) -> ir.Param:
        if node.annotation is None:
            self.fail(node, f"`{node.arg}` needs a type", f"write `{node.arg}: f32[n]`, for one")
        if node.arg in self.names.maps[0]:
            self.fail(node, f"two arguments are named `{node.arg}`")
        param = self.annotation(node.arg, node.annotation, self.span(node))
        self._declare(param)
        return param

    def _declare(self, node: Binder) -> None:
        self.bind(declaration(node, self.decls))

    def block(self, body: Sequence[ast.stmt]) -> tuple[ir.Stmt, ...]:
        with self.nested():
            return tuple(self._statements(body)) or (ir.Pass(self.span(body[0]) if body else None),)

    def _statements(self, body: Sequence[ast.stmt]) -> list[ir.Stmt]:
        return [s for node in body for s in self._statement(node)]

    def quote_stmts(self, body: list[ast.stmt], names: dict[str, Any]) -> QuotedStmts:
        with self.nested(names):
            return QuotedStmts(tuple(self._statements(body)))

    def _statement(self, node: ast.stmt) -> Sequence[ir.Stmt]:
        span = self.span(node)
        match node:
            case ast.Assign(targets=[target]):
                return [self._assign(node, target)]
            case ast.AugAssign():
                op = OPERATORS.get(type(node.op))
                if op not in REDUCTIONS:
                    hint = "the reductions are `+=`, `*=`, `|=`, `&=` and `^=`"
                    self.fail(node, "this is not a reduction", hint)
                place = self._target(node.target)
                return [
                    ir.Reduce(place.name, place.idx, REDUCTIONS[op], self.expr(node.value), span)
                ]
            case ast.AnnAssign():
                return [self._alloc(node)]
            case ast.For():
                return [self._loop(node)]
            case ast.If():
                cond, body = self.expr(node.test), self.block(node.body)
                return [ir.If(cond, body, self.block(node.orelse) if node.orelse else (), span)]
            case ast.Pass():
                return [ir.Pass(span)]
            case ast.Expr(value=ast.Call() as call):
                return [self._call_stmt(call)]
            case ast.Expr(value=ast.Constant(value=str())):
                return []
            case ast.Expr():
                return self._splice(self.captured(node.value), node)
            case ast.With() if block_keyword(node) == "python":
                return self._python_block(node)
            case ast.With() if block_keyword(node) == "exo":
                self.fail(node, "`with exo:` belongs inside `with python:`")
            case ast.Assert():
                self.fail(node, "assertions come first in a proc's body")
            case ast.Assign():
                self.fail(node, "an assignment has one target")
        self.unsupported(node)

    def _target(self, node: ast.expr) -> ir.Read:
        if isinstance(node, ast.Name) and not isinstance(self.names.get(node.id), QuotedExpr):
            self.fail(node, f"`{node.id}` is not declared", f"allocate it first: `{node.id}: f32`")
        if isinstance(node, ast.Attribute):
            self.fail(node, "a config field is written with `=` only")
        place = self.expr(node)
        if isinstance(place, ir.Var):
            message = f"`{place.name}` is a control value, and cannot be assigned"
            raise TypeCheckError(message, at=place)
        if not isinstance(place, ir.Read):
            raise TypeCheckError("a write needs an index for every dimension", at=place)
        return place

    def _assign(self, node: ast.Assign, target: ast.expr) -> ir.Stmt:
        span, rhs = self.span(node), self.expr(node.value)
        if isinstance(target, ast.Attribute):
            return ir.WriteConfig(self.config(target), target.attr, rhs, span)
        if isinstance(target, ast.Name) and isinstance(rhs, ir.Window):
            window = ir.WindowStmt(Sym(target.id), rhs, span)
            self._declare(window)
            return window
        place = self._target(target)
        if isinstance(rhs, ir.Intrinsic) and rhs.function in (Function.Min, Function.Max):
            if same_exprs(rhs.args[:1], [place]):
                return ir.Reduce(place.name, place.idx, REDUCTIONS[rhs.function], rhs.args[1], span)
        return ir.Assign(place.name, place.idx, rhs, span)

    def _alloc(self, node: ast.AnnAssign) -> ir.Alloc:
        if node.value:
            self.fail(node, "an allocation has no initial value", "assign it on the next line")
        if not isinstance(node.target, ast.Name):
            self.fail(node.target, "only a name can be declared")
        found = self.annotation(node.target.id, node.annotation, self.span(node))
        if found.is_window:
            self.fail(node, "a window cannot be allocated", "name one with `w = x[lo:hi]`")
        alloc = ir.Alloc(found.name, found.type, found.shape, found.mem, found.span)
        self._declare(alloc)
        return alloc

    def _loop(self, node: ast.For) -> ir.For:
        match node:
            case ast.For(
                target=ast.Name(id=name),
                iter=ast.Call(func=ast.Name(id=word), args=[lo, hi], keywords=keywords),
                orelse=[],
            ) if word in LOOP_KINDS:
                bounds = self.expr(lo), self.expr(hi)
                threads = self._team(word, keywords) if keywords else None
                loop = ir.For(Sym(name), *bounds, (), LOOP_KINDS[word], threads, self.span(node))
                with self.nested():
                    self._declare(loop)
                    return replace(loop, body=self.block(node.body))
        self.fail(
            node, "a loop is `for i in seq(lo, hi):`", f"its kinds are {', '.join(LOOP_KINDS)}"
        )

    def _team(self, word: str, keywords: list[ast.keyword]) -> int:
        given = keywords[-1]
        if word != "par" or [keyword.arg for keyword in keywords] != ["threads"]:
            self.fail(given, "the only keyword of a loop is `threads`, and only `par` has it")
        match self.expr(given.value):
            case ir.Const(value=int(count)) if type(count) is int and 1 <= count <= MAX_THREADS:
                return count
        self.fail(given.value, f"`threads` is an integer literal from 1 to {MAX_THREADS}")

    def _call_stmt(self, node: ast.Call) -> ir.Call:
        callee = self.library(node.func)
        if not isinstance(callee, ProcHandle):
            self.fail(node, f"`{ast.unparse(node.func)}` is not a proc in scope")
        if node.keywords:
            self.fail(node, "arguments are positional")
        return ir.Call(callee._root, tuple(map(self.expr, node.args)), self.span(node))

    def _splice(self, value: object, node: ast.stmt) -> Sequence[ir.Stmt]:
        if isinstance(value, list | tuple):
            return [s for part in value for s in self._splice(part, node)]
        if not isinstance(value, QuotedStmts):
            hint = "`{s}` splices statements that were quoted by `with exo as s:`"
            self.fail(node, "this expression is not a statement", hint)
        return clone(value.stmts)

    def _python_block(self, node: ast.With) -> list[ir.Stmt]:
        emitted: list[ir.Stmt] = []
        enclosing = self.names.maps[0]

        def emit(body: list[ast.stmt], names: dict[str, Any]) -> dict[str, Any]:
            with self.nested(names) as declared:
                emitted.extend(self._statements(body))
            check_size(len(emitted), self.span(node))
            enclosing.update(declared)
            return declared

        self.python.run(node, self.names, emit)
        return emitted
