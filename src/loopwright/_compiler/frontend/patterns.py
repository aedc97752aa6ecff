"""Patterns: code with `_` for any name, expression or run of statements."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..ir import nodes as ir
from ..ir.errors import ParseFragmentError
from ..ir.nodes import BinaryOp
from ..ir.spelling import REDUCERS
from ..ir.traverse import operands
from .expressions import LITERAL_WORDS, OPERATORS, UNARY_OPERATORS
from .parser import LOOP_KINDS
from .source import parse_statements, source_of_text, span_of

_NUMBERED = re.compile(r"(.*?)\s*#\s*(\d+)\s*", re.DOTALL)
_ALLOWED = (
    *(ast.For, ast.If, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Pass, ast.Expr, ast.Call),
    *(ast.Name, ast.Constant, ast.Subscript, ast.Attribute, ast.Tuple, ast.expr_context),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.MatMult),
    *OPERATORS,
    *UNARY_OPERATORS,
)


@dataclass(frozen=True)
class Pattern:
    text: str
    items: Sequence[ast.stmt]
    number: int | None

    @property
    def expr(self) -> ast.expr | None:
        """The pattern as an expression. `f(_)` is both this and a statement."""
        only = self.items[0]
        return only.value if len(self.items) == 1 and isinstance(only, ast.Expr) else None


def split_number(text: str) -> tuple[str, int | None]:
    """`"i #1"` as `("i", 1)`."""
    numbered = _NUMBERED.fullmatch(text)
    return (numbered[1], int(numbered[2])) if numbered else (text, None)


@functools.lru_cache(maxsize=512)
def parse_pattern(text: str) -> Pattern:
    code, number = split_number(text)
    source = source_of_text(code if "\n" in code.strip() else code.strip(), "<pattern>")
    items = parse_statements(source, ParseFragmentError)
    if all(map(_is_gap, items)):
        raise ParseFragmentError(f"the pattern `{text}` would match anything")
    for node in (node for item in items for node in ast.walk(item)):
        if not isinstance(node, _ALLOWED):
            raise ParseFragmentError(
                f"a pattern cannot hold Python's `{type(node).__name__}`",
                at=span_of(node, source),
                hint="`x[_]` matches a window" if isinstance(node, ast.Slice) else None,
            )
    return Pattern(text, items, number)


def _is_hole(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "_"


def _is_gap(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and _is_hole(node.value)


def _is_named(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id in ("_", name)


def match_run(items: Sequence[ast.stmt], stmts: Sequence[ir.Stmt], start: int = 0) -> int | None:
    """Where a match of `items` that begins at `stmts[start]` ends."""
    at = start
    for number, item in enumerate(items):
        if not _is_gap(item):
            if at == len(stmts) or not _match_stmt(item, stmts[at]):
                return None
            at += 1
        elif number + 1 == len(items):
            return len(stmts) if at < len(stmts) else None
        elif not _is_gap(items[number + 1]):
            while at < len(stmts) and not _match_stmt(items[number + 1], stmts[at]):
                at += 1
    return at


def _match_body(items: Sequence[ast.stmt], stmts: Sequence[ir.Stmt]) -> bool:
    return match_run(items, stmts) is not None


def _match_stmt(p: ast.stmt, s: ir.Stmt) -> bool:
    match p, s:
        case ast.For(), ir.For():
            return (
                _is_named(p.target, s.name.name)
                and _range(p.iter, s)
                and _match_body(p.body, s.body)
            )
        case ast.If(), ir.If():
            branches = _match_body(p.body, s.body) and _match_body(p.orelse, s.orelse)
            return match_expr(p.test, s.cond) and branches
        case ast.Assign(), ir.Assign():
            return _element(p.targets[0], s.name.name, s.idx) and match_expr(p.value, s.rhs)
        case ast.Assign(), ir.Reduce() if isinstance(combine := REDUCERS[s.op], ir.Function):
            old = ir.Read(s.name, s.idx, s.rhs.type)
            rhs = ir.Intrinsic(combine, (old, s.rhs), s.rhs.type)
            return _element(p.targets[0], s.name.name, s.idx) and match_expr(p.value, rhs)
        case ast.AugAssign(), ir.Reduce() if OPERATORS.get(type(p.op)) is REDUCERS[s.op]:
            return _element(p.target, s.name.name, s.idx) and match_expr(p.value, s.rhs)
        case ast.Assign(), ir.WindowStmt():
            return _is_named(p.targets[0], s.name.name) and match_expr(p.value, s.window)
        case ast.Assign(), ir.WriteConfig():
            return _field(p.targets[0], s)
        case ast.AnnAssign(), ir.Alloc():
            return _is_named(p.target, s.name.name) and _extents(p.annotation, s.shape)
        case ast.Expr(value=ast.Call(func=callee)), ir.Call():
            return _is_named(callee, s.callee.name)
    return isinstance(p, ast.Pass) and isinstance(s, ir.Pass)


def _range(p: ast.expr, loop: ir.For) -> bool:
    if isinstance(p, ast.Call) and isinstance(p.func, ast.Name) and p.func.id in LOOP_KINDS:
        return _each(p.args, (loop.lo, loop.hi))
    return _is_hole(p)


def _field(p: ast.expr, node: ir.WriteConfig | ir.ReadConfig) -> bool:
    if not isinstance(p, ast.Attribute):
        return False
    return _is_named(p.value, node.config.name()) and p.attr in ("_", node.field)


def _indices(p: ast.Subscript) -> list[ast.expr]:
    return p.slice.elts if isinstance(p.slice, ast.Tuple) else [p.slice]


def _each(patterns: Sequence[ast.expr], exprs: Sequence[ir.Expr]) -> bool:
    """Lists are compared as far as both go."""
    return all(map(match_expr, patterns, exprs))


def _extents(p: ast.expr, shape: Sequence[ir.Expr]) -> bool:
    if isinstance(p, ast.BinOp):
        p = p.left
    return not isinstance(p, ast.Subscript) or _each(_indices(p), shape)


def _element(p: ast.expr, name: str, idx: Sequence[ir.Expr]) -> bool:
    if isinstance(p, ast.Subscript):
        return _is_named(p.value, name) and _each(_indices(p), idx)
    return _is_named(p, name)


def _literal(p: ast.expr) -> object:
    if isinstance(p, ast.UnaryOp) and isinstance(p.op, ast.USub):
        value = _literal(p.operand)
        return -value if isinstance(value, int | float) else None
    if isinstance(p, ast.Name):
        return LITERAL_WORDS.get(p.id)
    return p.value if isinstance(p, ast.Constant) else None


def match_expr(p: ast.expr, e: ir.Expr) -> bool:
    if _is_hole(p):
        return True
    return _match_node(p, e) or (is_implicit(e) and _match_node(p, operands(e)[0]))


def is_implicit(e: ir.Expr) -> bool:
    """The conversion of data to an index, which the source does not show."""
    return isinstance(e, ir.Cast) and e.type.is_indexable()


def _match_node(p: ast.expr, e: ir.Expr) -> bool:
    match e:
        case ir.Var():
            return _is_named(p, e.name.name)
        case ir.Read():
            return _element(p, e.name.name, e.idx)
        case ir.Const():
            value = _literal(p)
            # Data may be spelt 1 or 1.0, but an index is never 1.0, and True is never 1.
            kinds = (type(e.value),) if e.type.is_control() else (int, float)
            return value == e.value and type(value) in kinds
        case ir.Window():
            return isinstance(p, ast.Subscript) and _window(p, e)
        case ir.Unary():
            is_same = isinstance(p, ast.UnaryOp) and UNARY_OPERATORS[type(p.op)] is e.op
            return isinstance(p, ast.UnaryOp) and is_same and match_expr(p.operand, e.arg)
        case ir.Binary():
            parts = _as_binary(p)
            return bool(parts and parts[0] is e.op and _each(parts[1], (e.lhs, e.rhs)))
        case ir.ReadConfig():
            return _field(p, e)
        case ir.Stride():
            dim = ir.Const(e.dim, ir.ScalarType.Int)
            return _call(p, "stride", (ir.Read(e.name, (), e.type), dim))
        case ir.Cast():
            return _call(p, str(e.type), [e.arg])
        case ir.Bitcast():
            return _call(p, "bitcast", [e.arg])
        case ir.Intrinsic():
            return _call(p, e.function.name.lower(), e.args)
        case ir.ExternCall():
            return _call(p, e.extern.name(), e.args)


def _window(p: ast.Subscript, e: ir.Window) -> bool:
    return _is_named(p.value, e.name.name) and all(
        match_expr(item, i.at) if isinstance(i, ir.Point) else _is_hole(item)
        for item, i in zip(_indices(p), e.idx, strict=False)
    )


def _call(p: ast.expr, name: str, args: Sequence[ir.Expr]) -> bool:
    if not isinstance(p, ast.Call) or not isinstance(p.func, ast.Name):
        return False
    return p.func.id == name and _each(p.args, args)


def _as_binary(p: ast.expr) -> tuple[BinaryOp | None, list[ast.expr]] | None:
    """An operator and two operands, with chains grouped as the parser groups them."""
    match p:
        case ast.BinOp():
            return OPERATORS.get(type(p.op)), [p.left, p.right]
        case ast.BoolOp(values=[*rest, last]):
            first = ast.BoolOp(p.op, rest) if len(rest) > 1 else rest[0]
            return OPERATORS[type(p.op)], [first, last]
        case ast.Compare(ops=[op], comparators=[right]):
            return OPERATORS[type(op)], [p.left, right]
        case ast.Compare(ops=[*ops, op], comparators=[*rest, last]):
            return BinaryOp.And, [
                ast.Compare(p.left, ops, rest),
                ast.Compare(rest[-1], [op], [last]),
            ]
    return None
