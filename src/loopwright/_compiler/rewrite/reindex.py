"""Rewrite every use of one buffer, whether it is a read, a write, a window or a whole argument."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import SchedulingError
from ..ir.traverse import (
    Block,
    blocks,
    is_buffer,
    operands,
    stmt_syms,
    subscripts,
    with_blocks,
    with_exprs,
    with_operands,
)


class Use(NamedTuple):
    node: ir.Read | ir.Window | ir.Assign | ir.Reduce
    stmt: ir.Stmt
    idx: list[ir.Subscript]  # empty for a tensor that is passed whole
    is_argument: bool

    @property
    def is_whole(self) -> bool:
        """Passed to a call by its bare name."""
        return self.is_argument and isinstance(self.node, ir.Read)


# The buffer and the subscripts to use instead, or None to leave a use alone.
Rule = Callable[[Use], tuple[Sym, Sequence[ir.Subscript]] | None]


def shifted(i: ir.Subscript, shift: Callable[[ir.Expr], ir.Expr]) -> ir.Subscript:
    return (
        ir.Point(shift(i.at)) if isinstance(i, ir.Point) else ir.Interval(shift(i.lo), shift(i.hi))
    )


def whole(shape: Sequence[ir.Expr]) -> list[ir.Subscript]:
    return [ir.Interval(make.const(0), extent) for extent in shape]


def points(use: Use) -> list[ir.Expr]:
    """The indices of a plain access. Any other use is refused."""
    if use.is_argument or isinstance(use.node, ir.Window):
        raise SchedulingError(
            f"`{use.node.name}` is windowed or passed to a call",
            at=use.stmt,
            hint="do this before `replace`, or remove the use with `inline` and `inline_window`",
        )
    return [i.at for i in use.idx if isinstance(i, ir.Point)]


def refuse_whole(use: Use) -> None:
    if use.is_whole:
        raise SchedulingError(
            f"`{use.node.name}` is passed whole to a call",
            at=use.stmt,
            hint="pass a window of it, or `inline` the call",
        )


def reindex(
    stmts: Sequence[ir.Stmt],
    name: Sym,
    rule: Rule,
    on_stride: Callable[[ir.Stride], ir.Expr] = lambda e: e,
) -> Block:
    def expr(e: ir.Expr, s: ir.Stmt, is_argument: bool = False) -> ir.Expr:
        new = with_operands(e, [expr(part, s) for part in operands(e)])
        if isinstance(new, ir.Stride) and new.name is name:
            return on_stride(new)
        if not isinstance(e, ir.Read | ir.Window) or e.name is not name:
            return new
        assert isinstance(new, ir.Read | ir.Window)
        if (result := rule(Use(e, s, subscripts(new), is_argument))) is None:
            return new
        at = tuple(i.at for i in result[1] if isinstance(i, ir.Point))
        if len(at) == len(result[1]):
            return ir.Read(result[0], at, e.type, e.span)
        return ir.Window(result[0], tuple(result[1]), e.type, e.span)

    def stmt(s: ir.Stmt) -> ir.Stmt:
        if name not in stmt_syms(s):
            return s
        passed = [is_buffer(p) for p in s.callee.params] if isinstance(s, ir.Call) else []
        new = with_exprs(
            s, [expr(e, s, bool(passed) and passed[k]) for k, e in enumerate(operands(s))]
        )
        if isinstance(s, ir.Assign | ir.Reduce) and s.name is name:
            assert isinstance(new, ir.Assign | ir.Reduce)
            if result := rule(Use(s, s, subscripts(new), False)):
                at = tuple(i.at for i in result[1] if isinstance(i, ir.Point))
                return replace(new, name=result[0], idx=at)
        return with_blocks(new, [list(map(stmt, block)) for block in blocks(s)])

    return tuple(map(stmt, stmts))


def permuted(use: Use, order: Sequence[int]) -> list[ir.Subscript]:
    """Dimension `k` becomes the old `order[k]`."""
    refuse_whole(use)
    sliced = [old for old in order if isinstance(use.idx[old], ir.Interval)]
    if sliced != sorted(sliced):
        raise SchedulingError(
            f"the axes of a window of `{use.node.name}` would change order",
            at=use.stmt,
            hint="remove the window first, with `inline_window` or `inline`",
        )
    return [use.idx[old] for old in order]
