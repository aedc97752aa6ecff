"""Are two runs of statements the same, up to their local names and provably equal indices?

This is the check that `replace` and `join_loops` trust, so it searches for nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.operators import operation
from ..ir.traverse import is_buffer, label, operands, substitute_expr
from . import terms
from .accesses import operand_contexts
from .context import Context
from .effects import expr_reads
from .precision import concrete
from .terms import Lin

Difference = tuple[ir.Stmt | None, ir.Stmt | None]


def first_difference(
    ctx: Context, ours: Sequence[ir.Stmt], theirs: Sequence[ir.Stmt]
) -> Difference | None:
    """The first two statements that differ; None in the pair stands for a missing one."""
    return _Comparison().blocks(ctx, ours, theirs)


class _Comparison:
    """Both sides are evaluated in the state that ours has reached: by induction it is shared."""

    def __init__(self) -> None:
        self._our_name: dict[Sym, ir.Expr | Sym] = {}

    def _renamed(self, e: ir.Expr) -> ir.Expr:
        return substitute_expr(e, self._our_name)

    def blocks(
        self, ctx: Context, ours: Sequence[ir.Stmt], theirs: Sequence[ir.Stmt]
    ) -> Difference | None:
        left, right = list(ours)[::-1], list(theirs)[::-1]
        while left or right:
            a, b = left[-1] if left else None, right[-1] if right else None
            # A window does nothing: accesses through it are compared in its buffer.
            if isinstance(b, ir.WindowStmt):
                ctx = ctx.after(replace(b, window=self._renamed(b.window)))
                right.pop()
            elif isinstance(a, ir.WindowStmt):
                ctx = ctx.after(left.pop())
            elif a is None or b is None or not self._headings(ctx, a, b):
                return a, b
            elif difference := self._bodies(ctx, a, right.pop()):
                return difference
            else:
                ctx = ctx.after(left.pop())
        return None

    def _bodies(self, ctx: Context, a: ir.Stmt, b: ir.Stmt) -> Difference | None:
        if isinstance(a, ir.For | ir.Alloc) and isinstance(b, ir.For | ir.Alloc):
            self._our_name[b.name] = a.name
        if isinstance(a, ir.For) and isinstance(b, ir.For):
            return self.blocks(ctx.enter_loop(a), a.body, b.body)
        if isinstance(a, ir.If) and isinstance(b, ir.If):
            in_body = self.blocks(ctx.enter_branch(a, True), a.body, b.body)
            return in_body or self.blocks(ctx.enter_branch(a, False), a.orelse, b.orelse)
        return None

    def _headings(self, ctx: Context, a: ir.Stmt, b: ir.Stmt) -> bool:
        if _tag(a) != _tag(b):
            return False
        ours, theirs = _parts(a), list(map(self._renamed, _parts(b)))
        if isinstance(a, ir.Call):
            tests = [_same_view if is_buffer(p) else _same_value for p in a.callee.params]
            return all(same(ctx, x, y) for same, x, y in zip(tests, ours, theirs, strict=True))
        return all(_same_value(ctx, x, y) for x, y in zip(ours, theirs, strict=True))


def _tag(s: ir.Stmt) -> object:
    match s:
        case ir.Reduce():
            return s.op
        case ir.WriteConfig():
            return s.config.symbol(s.field)
        case ir.Alloc():
            return concrete(s.type), len(s.shape)
        case ir.Call():
            return s.callee
    return type(s)


def _parts(s: ir.Stmt) -> Sequence[ir.Expr]:
    if isinstance(s, ir.Assign | ir.Reduce):
        return ir.Read(s.name, s.idx, ir.ScalarType.R), s.rhs
    return operands(s)


def _equal(ctx: Context, a: Sequence[Lin], b: Sequence[Lin]) -> bool:
    return ctx.proves(terms.same_point(a, b))


def _same_view(ctx: Context, a: ir.Expr, b: ir.Expr) -> bool:
    x, y = ctx.view_of(a), ctx.view_of(b)
    if x.buffer.name is not y.buffer.name or x.axes != y.axes:
        return False
    return _equal(ctx, x.origin + x.extents, y.origin + y.extents)


def _same_value(ctx: Context, a: ir.Expr, b: ir.Expr) -> bool:
    if isinstance(a, ir.Read) and isinstance(b, ir.Read):
        x, y = (ctx.view(e.name).element([ctx.index(i) for i in e.idx]) for e in (a, b))
        return ctx.base(a.name) is ctx.base(b.name) and _equal(ctx, x, y)
    if a.type.is_control() and b.type.is_control() and a.type.is_bool() == b.type.is_bool():
        if not a.type.is_bool():
            return _equal(ctx, [ctx.index(a)], [ctx.index(b)])
        if not expr_reads([a, b]) or operation(a) is not operation(b):
            return ctx.proves(terms.iff(ctx.condition(a), ctx.condition(b)))
    if label(a) != label(b) or len(operands(a)) != len(operands(b)):
        return False
    return all(map(_same_value, operand_contexts(ctx, a), operands(a), operands(b)))
