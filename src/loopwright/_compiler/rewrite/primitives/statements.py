"""Reorder, merge and split simple statements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.accesses import own_accesses
from ...analysis.context import Context
from ...analysis.dependence import find_conflict, two_runs
from ...analysis.effects import expr_reads
from ...analysis.precision import concrete, converted_type
from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.spelling import REDUCERS
from ...ir.traverse import blocks, with_blocks
from ..conversions import combined, converted
from ..edit import Edit
from ..kinds import Assignment, BlockOfTwo, Flag, Gap, Reduction, Write
from ..obligations import refuse_conflict, require, require_no_escape
from ..primitive import primitive
from ..regrouping import leading_update, regrouped_update
from ..sites import context_at, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def reorder_stmts(proc: Procedure, block_cursor: BlockOfTwo) -> Edit:
    """Swap two adjacent statements that commute."""
    first, second = block_cursor._stmts
    require_no_escape([first], [second], "a declaration stays before its uses")
    ours, theirs = two_runs(context_at(block_cursor), [first, second])
    refuse_conflict(
        find_conflict([a for a in ours if a.trail[0] == 0], [a for a in theirs if a.trail[0] == 1]),
        "swapping the statements would change `{}`",
        "give one of them a copy to work on, with `stage_mem` or `bind_expr`",
    )
    return Edit.rewrite(block_cursor, [second, first])


@primitive
def insert_pass(proc: Procedure, gap_cursor: Gap) -> Edit:
    """Put a `pass` in a gap."""
    return Edit.insert(gap_cursor, [ir.Pass(gap_cursor._place.stmt.span)])


@primitive
def delete_pass(proc: Procedure) -> Edit:
    """Drop every `pass`, and the loops that are left empty. An emptied branch keeps one."""

    def kept(stmts: Sequence[ir.Stmt]) -> list[ir.Stmt]:
        result: list[ir.Stmt] = []
        for s in stmts:
            if isinstance(s, ir.If):
                result.append(with_blocks(s, [not_empty(block) for block in blocks(s)]))
            elif isinstance(s, ir.For):
                result += [with_blocks(s, [body])] if (body := kept(s.body)) else []
            elif not isinstance(s, ir.Pass):
                result.append(s)
        return result

    def not_empty(stmts: Sequence[ir.Stmt]) -> list[ir.Stmt]:
        return kept(stmts) or [s if isinstance(s, ir.Pass) else ir.Pass(s.span) for s in stmts[:1]]

    return Edit.of_proc(body=tuple(not_empty(proc._root.body)))


def _require_target_unread(ctx: Context, first: ir.Stmt, second: ir.Stmt) -> None:
    """`second` evaluates the same before and after `first` has written."""
    *_, write = own_accesses(ctx, first)
    *reads, _ = own_accesses(ctx.after(first), second)
    refuse_conflict(
        find_conflict([write], [a for a in reads if a.reads]),
        "the second part reads the element of `{}` that the first writes",
        "bind the value that it reads first, with `bind_expr`",
    )


@primitive
def merge_writes(proc: Procedure, block_cursor: BlockOfTwo) -> Edit:
    """Make one write of two to the same element: `a = b; a += c` becomes `a = b + c`."""
    first, second = block_cursor._stmts
    if not isinstance(first, ir.Assign | ir.Reduce) or not isinstance(
        second, ir.Assign | ir.Reduce
    ):
        raise ArgumentValueError("expected two assignments or reductions", at=block_cursor)
    ctx = context_at(block_cursor)
    if first.name is not second.name:
        raise SchedulingError(
            "they write different buffers",
            at=block_cursor,
            hint="bring two writes of one buffer together with `reorder_stmts` or `inline_window`",
        )
    _require_target_unread(ctx, first, second)
    if first.idx:
        same = make.all_of(map(make.eq, first.idx, second.idx))
        require(
            ctx, same, "they may write different elements", block_cursor, "merge other statements"
        )
    if ctx.reaches(expr_reads([second.rhs]), {ctx.base(first.name)}):
        message = f"the second part reads `{first.name}`, which the first writes"
        hint = "bind the value that it reads first, with `bind_expr`"
        raise SchedulingError(message, at=block_cursor, hint=hint)
    if isinstance(second, ir.Assign):
        return Edit.replace(block_cursor, [second])
    if isinstance(first, ir.Reduce) and first.op is not second.op:
        raise SchedulingError(
            "they reduce with different operators",
            at=block_cursor,
            hint="`stage_mem` the element, so that one write to it remains",
        )
    type = target_type(ctx, first)
    rhs = combined(REDUCERS[second.op], converted(first.rhs, type), converted(second.rhs, type))
    return Edit.replace(block_cursor, [replace(first, rhs=rhs)]).redirecting(second, first)


@primitive
def split_write(proc: Procedure, stmt: Write) -> Edit:
    """Make `a = b + c` into `a = b; a += c`, and likewise `a += b + c`."""
    s, ctx = stmt._node, context_at(stmt)
    is_sum = isinstance(s, ir.Assign) or s.op is ir.ReduceOp.Add
    if not (is_sum and isinstance(s.rhs, ir.Binary) and s.rhs.op is ir.BinaryOp.Add):
        raise SchedulingError(
            "expected `=` or `+=` of a sum",
            at=s,
            hint="`bind_expr` a sum inside it, and split that",
        )
    type = concrete(target_type(ctx, s))
    if any(converted_type(e, type) is not type for e in (s.rhs, s.rhs.lhs, s.rhs.rhs)):
        hint = "bind the sum to a scalar with `bind_expr`, and split that"
        raise SchedulingError(
            f"the sum is not computed in {type}, as its parts would be", at=s, hint=hint
        )
    first = replace(s, rhs=s.rhs.lhs)
    second = ir.Reduce(s.name, s.idx, ir.ReduceOp.Add, s.rhs.rhs, s.span)
    _require_target_unread(ctx, first, second)
    return Edit.replace(stmt, [first, second])


@primitive
def fold_into_reduce(proc: Procedure, assign: Assignment, regroup: Flag = False) -> Edit:
    """Make `a = a + e` into `a += e`, and likewise for the other reductions.

    With `regroup`, `a` may be any term of the sum, as in `e + (a - f)` or `fma(e, f, a)`.
    """
    s = assign._node
    find = regrouped_update if regroup else leading_update
    if not (update := find(s.rhs, ir.Read(s.name, s.idx, s.rhs.type))):
        raise SchedulingError(
            "the right side must be the target itself, combined with something",
            at=s,
            hint="bring the target to the left with `commute_expr`, or pass `regroup=True`",
        )
    return Edit.replace(assign, [ir.Reduce(s.name, s.idx, *update, s.span, s.id)])


@primitive
def unfold_reduce(proc: Procedure, reduce: Reduction) -> Edit:
    """Make `a += e` into `a = a + e`, and likewise for the other reductions."""
    s = reduce._node
    type = target_type(context_at(reduce), s)
    rhs = combined(REDUCERS[s.op], ir.Read(s.name, s.idx, type, s.span), converted(s.rhs, type))
    return Edit.replace(reduce, [ir.Assign(s.name, s.idx, rhs, s.span, s.id)])


@primitive
def make_cast_explicit(proc: Procedure, stmt: Write) -> Edit:
    """Make `a = e` into `a = f32(e)`, or whichever type `a` has, if the write converts `e`."""
    s = stmt._node
    rhs = converted(s.rhs, target_type(context_at(stmt), s))
    return Edit.replace(stmt, [replace(s, rhs=rhs)])
