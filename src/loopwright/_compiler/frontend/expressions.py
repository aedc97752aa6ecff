"""Parse expressions and types. Names are resolved here; `typecheck` fills in the types."""

from __future__ import annotations

import ast
import difflib
import functools
import math
import numbers
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Source, Span, Sym
from ..ir.config import Config
from ..ir.errors import ParseError, TypeCheckError
from ..ir.extern import Extern
from ..ir.memory import DRAM, Memory
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import is_index
from ..ir.scope import Decl
from ..ir.spelling import FUNCTIONS, TYPES
from .quoting import Evaluator, QuotedExpr, QuotedStmts, unquoted
from .source import span_of

UNTYPED = ScalarType.R

OPERATORS: dict[type[ast.AST], BinaryOp] = {
    ast.Add: BinaryOp.Add,
    ast.Sub: BinaryOp.Sub,
    ast.Mult: BinaryOp.Mul,
    ast.Div: BinaryOp.Div,
    ast.Mod: BinaryOp.Mod,
    ast.BitAnd: BinaryOp.BitAnd,
    ast.BitOr: BinaryOp.BitOr,
    ast.BitXor: BinaryOp.BitXor,
    ast.LShift: BinaryOp.Shl,
    ast.RShift: BinaryOp.Shr,
    ast.Lt: BinaryOp.Lt,
    ast.LtE: BinaryOp.Le,
    ast.Eq: BinaryOp.Eq,
    ast.NotEq: BinaryOp.Ne,
    ast.Gt: BinaryOp.Gt,
    ast.GtE: BinaryOp.Ge,
    ast.And: BinaryOp.And,
    ast.Or: BinaryOp.Or,
}
UNARY_OPERATORS: dict[type[ast.AST], UnaryOp] = {
    ast.USub: UnaryOp.Neg,
    ast.Not: UnaryOp.Not,
    ast.Invert: UnaryOp.Invert,
}
LITERAL_WORDS = {"inf": math.inf, "nan": math.nan}

_ADVICE: dict[type[ast.AST], tuple[str, str | None]] = {
    ast.FloorDiv: ("`//`", "write `/`, which floors on indices"),
    ast.Pow: ("`**`", "write `pow(x, y)`, or multiply"),
    ast.MatMult: ("`@` in an expression", "write the loops"),
    ast.IfExp: ("`a if c else b`", "write `select(c, a, b)`"),
    ast.While: ("`while`", "write `for i in seq(lo, hi):`, with an `if` inside"),
    ast.Return: ("`return`", "write the result to an argument"),
    ast.Break: ("`break`", "guard the rest of the loop with an `if`"),
    ast.Continue: ("`continue`", "guard the rest of the body with an `if`"),
    ast.FunctionDef: ("a nested `def`", "define it outside, under `@proc`, and call it"),
    ast.ListComp: ("a comprehension", "write a loop, or put Python in `{...}`"),
    ast.Lambda: ("`lambda`", None),
    ast.Slice: ("a slice outside a subscript", None),
}


class ExpressionParser:
    def __init__(self, source: Source, scope: Mapping[str, Any]) -> None:
        self.source = source
        # One chain for kernel variables (as QuotedExpr) and Python's, so the innermost wins.
        self.names: ChainMap[str, Any] = ChainMap({}, scope)  # type: ignore[arg-type]
        self.decls: dict[Sym, Decl] = {}
        self.python = Evaluator(source, self)

    def span(self, node: ast.AST) -> Span:
        return span_of(node, self.source)

    def fail(self, node: ast.AST, message: str, hint: str | None = None) -> NoReturn:
        raise ParseError(message, at=self.span(node), hint=hint)

    def unsupported(self, node: ast.AST, part: ast.AST | None = None) -> NoReturn:
        kind = type(part or node)
        what, hint = _ADVICE.get(kind, (f"Python's `{kind.__name__}`", None))
        self.fail(node, f"{what} is not part of the language", hint)

    @contextmanager
    def nested(self, *layers: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """A new innermost scope, above `layers`."""
        outer, self.names = self.names, ChainMap({}, *layers, *self.names.maps)
        try:
            yield self.names.maps[0]  # type: ignore[misc]
        finally:
            self.names = outer

    def bind(self, decl: Decl) -> None:
        name = decl.node.name
        self.decls[name] = decl
        use = ir.Read(name, (), decl.type) if decl.is_buffer else ir.Var(name, decl.type)
        self.names[name.name] = QuotedExpr(use)

    def quote_expr(self, node: ast.expr, names: dict[str, Any]) -> QuotedExpr:
        with self.nested(names):
            return QuotedExpr(self.expr(node))

    def quote_stmts(self, body: list[ast.stmt], names: dict[str, Any]) -> QuotedStmts:
        self.unsupported(body[0])

    def captured(self, node: ast.expr) -> Any:
        """The Python value of a name, a dotted name or `{e}`; None if it is none of these."""
        if isinstance(node, ast.Name):
            return self.names.get(node.id)
        if isinstance(node, ast.Attribute):
            return getattr(self.captured(node.value), node.attr, None)
        inner = unquoted(node)
        return self.python.value(inner, self.names) if inner else None

    def library(self, node: ast.expr) -> Any:
        """As `captured`, where no variable can stand: so none hides a proc, config or memory."""
        if not isinstance(node, ast.Name):
            return self.captured(node)
        values = (names[node.id] for names in self.names.maps if node.id in names)
        return next((value for value in values if not isinstance(value, QuotedExpr)), None)

    def expr(self, node: ast.expr) -> ir.Expr:
        span = self.span(node)
        match node:
            case ast.Constant():
                return self.spliced(node.value, node)
            case ast.Name():
                return self.spliced(self._lookup(node), node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.BinOp():
                return self._binary(node, node.op, self.expr(node.left), self.expr(node.right))
            case ast.BoolOp():
                join = functools.partial(self._binary, node, node.op)
                return functools.reduce(join, map(self.expr, node.values))
            case ast.Compare():
                sides = [self.expr(side) for side in (node.left, *node.comparators)]
                links = map(functools.partial(self._binary, node), node.ops, sides, sides[1:])
                return functools.reduce(functools.partial(self._binary, node, ast.And()), links)
            case ast.UnaryOp() if type(node.op) in UNARY_OPERATORS:
                return _unary(UNARY_OPERATORS[type(node.op)], self.expr(node.operand), span)
            case ast.Call():
                return self._call(node)
            case ast.Attribute():
                config = self.config(node)
                return ir.ReadConfig(config, node.attr, config.lookup_type(node.attr), span)
            case ast.Set() if unquoted(node):
                return self.spliced(self.captured(node), node)
        self.unsupported(node)

    def _binary(self, node: ast.expr, op: ast.AST, lhs: ir.Expr, rhs: ir.Expr) -> ir.Expr:
        if type(op) not in OPERATORS:
            self.unsupported(node, op)
        return ir.Binary(OPERATORS[type(op)], lhs, rhs, UNTYPED, self.span(node))

    def _lookup(self, node: ast.Name) -> Any:
        if node.id in self.names:
            return self.names[node.id]
        if node.id in LITERAL_WORDS:
            return LITERAL_WORDS[node.id]
        variables = [name for name, value in self.names.items() if isinstance(value, QuotedExpr)]
        close = difflib.get_close_matches(node.id, variables, 1)
        self.fail(node, f"`{node.id}` is not defined", f"try `{close[0]}`" if close else None)

    def spliced(self, value: Any, node: ast.expr) -> ir.Expr:
        """A Python value as an expression."""
        span = self.span(node)
        if isinstance(value, QuotedExpr):
            return value.expr if value.expr.span else replace(value.expr, span=span)
        if isinstance(value, bool):
            return ir.Const(value, ScalarType.Bool, span)
        if isinstance(value, numbers.Integral):
            return ir.Const(int(value), ScalarType.Int, span)
        if isinstance(value, numbers.Real):
            return ir.Const(float(value), ScalarType.R, span)
        self.fail(
            node,
            f"`{ast.unparse(node)}` is a Python {type(value).__name__}, which a kernel cannot use",
            "only numbers are captured as values; pass arrays as arguments",
        )

    def config(self, node: ast.Attribute) -> Config:
        config = self.library(node.value)
        if not isinstance(config, Config):
            hint = f"for a Python value, write `{{{ast.unparse(node)}}}`"
            self.fail(node, f"`{ast.unparse(node.value)}` is not a config", hint)
        if not config.has_field(node.attr):
            self.fail(node, f"config `{config.name()}` has no field `{node.attr}`")
        return config

    def buffer(self, node: ast.expr) -> Sym:
        found = self.expr(node)
        if not isinstance(found, ir.Read) or found.idx:
            raise TypeCheckError(
                f"`{ast.unparse(node)}` is not a buffer",
                at=self.span(node),
                hint="put all indices in one pair of brackets" if hasattr(found, "idx") else None,
            )
        return found.name

    def _items(self, node: ast.expr) -> list[ir.Expr | slice]:
        """What stands between brackets, with spliced tuples spread out."""
        items: list[ir.Expr | slice] = []
        for item in node.elts if isinstance(node, ast.Tuple) else [node]:
            if isinstance(item, ast.Slice):
                ends = (item.lower, item.upper, item.step)
                items.append(slice(*(end and self.expr(end) for end in ends)))
                continue
            value = self.captured(item) if isinstance(item, ast.Name | ast.Set) else None
            if value is None:
                items.append(self.expr(item))
                continue
            for part in value if isinstance(value, tuple) else [value]:
                if isinstance(part, slice):
                    given = (part.start, part.stop, part.step)
                    items.append(slice(*(e if e is None else self.spliced(e, item) for e in given)))
                else:
                    items.append(self.spliced(part, item))
        if any(isinstance(item, slice) and item.step for item in items):
            self.fail(node, "a slice has no step")
        return items

    def _subscript(self, node: ast.Subscript) -> ir.Expr:
        name, items = self.buffer(node.value), self._items(node.slice)
        decl, span = self.decls[name], self.span(node)
        if len(items) > len(decl.shape):
            raise TypeCheckError(
                f"`{name}` has {len(decl.shape)} dimensions but is given {len(items)} indices",
                at=span,
            )
        points = tuple(item for item in items if not isinstance(item, slice))
        if len(points) == len(decl.shape):
            return ir.Read(name, points, decl.type, span)
        items += [slice(None)] * (len(decl.shape) - len(items))
        idx = tuple(
            ir.Interval(item.start or make.const(0), item.stop or extent)
            if isinstance(item, slice)
            else ir.Point(item)
            for item, extent in zip(items, decl.shape, strict=True)
        )
        return ir.Window(name, idx, decl.type, span)

    def _arguments(self, node: ast.Call, count: int) -> tuple[ir.Expr, ...]:
        if len(node.args) != count:
            self.fail(node, f"`{ast.unparse(node.func)}` takes {count} argument{'s' * (count > 1)}")
        return tuple(map(self.expr, node.args))

    def _call(self, node: ast.Call) -> ir.Expr:
        if node.keywords:
            self.fail(node, "arguments are positional")
        span, callee = self.span(node), self.library(node.func)
        word = node.func.id if isinstance(node.func, ast.Name) else ""
        if isinstance(callee, Extern) and not (callee.name() == "select" and len(node.args) == 3):
            if not callee._intrinsic:
                return ir.ExternCall(callee, tuple(map(self.expr, node.args)), UNTYPED, span)
            word = callee._intrinsic.name.lower()
        if word in FUNCTIONS:
            return self._intrinsic(node, FUNCTIONS[word])
        if word == "stride":
            dim = make.literal(self._arguments(node, 2)[1])
            if dim is None:
                self.fail(node, "the dimension in `stride(x, dim)` is a literal")
            return ir.Stride(self.buffer(node.args[0]), dim, ScalarType.Stride, span)
        if word == "bitcast":
            if len(node.args) != 2:
                self.fail(node, "write `bitcast(value, type)`")
            return ir.Bitcast(self.expr(node.args[0]), self.scalar_type(node.args[1]), span)
        if word == "neg":
            return _unary(UnaryOp.Neg, self._arguments(node, 1)[0], span)
        if word == "mod":
            return self._binary(node, ast.Mod(), *self._arguments(node, 2))
        if type := TYPES.get(word) or _named_type(callee):
            return ir.Cast(self._arguments(node, 1)[0], type, span)
        self.fail(
            node,
            f"`{ast.unparse(node.func)}` is not a function of the language, or an extern in scope",
            "a call to a proc is a statement" if hasattr(callee, "_root") else None,
        )

    def _intrinsic(self, node: ast.Call, function: Function) -> ir.Expr:
        def call(*args: ir.Expr) -> ir.Expr:
            return ir.Intrinsic(function, args, UNTYPED, self.span(node))

        if function in (Function.Min, Function.Max):
            return functools.reduce(call, self._arguments(node, max(len(node.args), 2)))
        if function is Function.Select and len(node.args) == 4:
            self.fail(node, "`select` is not in scope", "import it from `loopwright.externs`")
        count = {Function.Select: 3, Function.Fma: 3, Function.Pow: 2}.get(function, 1)
        return call(*self._arguments(node, count))

    def scalar_type(self, node: ast.expr) -> ScalarType:
        if isinstance(node, ast.Name) and node.id in TYPES:
            return TYPES[node.id]
        if type := _named_type(self.captured(node)):
            return type
        self.fail(node, f"`{ast.unparse(node)}` is not a type", f"the types are {', '.join(TYPES)}")

    def annotation(self, name: str, node: ast.expr, span: Span) -> ir.Param:
        """`f32`, `f32[n, m]` or `[f32][n, m]`, each with an optional `@ MEM`."""
        mem: type[Memory] = DRAM
        shape: Sequence[ir.Expr | slice] = ()
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            mem, node = self._memory(node.right), node.left
        if isinstance(node, ast.Subscript):
            shape, node = self._items(node.slice), node.value
        is_window = isinstance(node, ast.List) and len(node.elts) == 1 and bool(shape)
        element = self.scalar_type(
            node.elts[0] if isinstance(node, ast.List) and is_window else node
        )
        extents = tuple(extent for extent in shape if not isinstance(extent, slice))
        if len(extents) != len(shape):
            self.fail(node, "an extent is an expression, not a slice")
        if mem is not DRAM and is_index(element) and not shape:
            self.fail(node, f"a `{element}` is a value, and has no memory")
        return ir.Param(Sym(name), element, extents, is_window, mem, span)

    def _memory(self, node: ast.expr) -> type[Memory]:
        mem: Any
        if isinstance(node, ast.Name):
            mem = self.library(node) or (DRAM if node.id == "DRAM" else None)
            if mem is None:
                self.fail(node, f"the memory `{node.id}` is not defined", "import it")
        else:
            mem = self.python.value(unquoted(node) or node, self.names)
        if not (isinstance(mem, type) and issubclass(mem, Memory)):
            self.fail(node, f"`{ast.unparse(node)}` is not a subclass of `Memory`")
        return mem


def _named_type(value: object) -> ScalarType | None:
    return TYPES.get(str(value)) if isinstance(value, str | ScalarType) else None


def _unary(op: UnaryOp, arg: ir.Expr, span: Span) -> ir.Expr:
    if op is UnaryOp.Neg and isinstance(arg, ir.Const) and not arg.type.is_bool():
        return ir.Const(-arg.value, arg.type, span)
    return ir.Unary(op, arg, UNTYPED, span)
