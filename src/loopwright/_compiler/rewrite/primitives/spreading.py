"""`spread_reduction`: keep several partial results in place of one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.memory import DRAM
from ...ir.traverse import expr_syms, stmt_syms, walk
from ..edit import Edit
from ..kinds import AMemory, Block, Loop, Name, NewExpr
from ..obligations import require_layout_unseen
from ..primitive import primitive
from ..reindex import Use, reindex, whole
from ..sites import context_at, scope_at
from .staging import staged

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def spread_reduction(
    proc: Procedure,
    block_cursor: Block,
    win_expr: NewExpr,
    new_buf_name: Name,
    loop_cursor: Loop,
    memory: AMemory = DRAM,
) -> Edit:
    """Give each iteration of a loop within a block its own partial result of a reduction.

    As `stage_mem` with `accum`, but the copy has a leading dimension for the loop's variable.
    """
    alloc, (start,), block, (finish,) = staged(block_cursor, win_expr, new_buf_name, accum=True)
    loop = next((s for s in walk(block) if s.id == loop_cursor._node.id), None)
    if not isinstance(loop, ir.For):
        raise SchedulingError("the loop must lie in the block", at=loop_cursor, hint="widen it")
    if not expr_syms(loop.hi) <= scope_at(block_cursor).keys():
        hint = "`divide_loop` gives an inner loop of a constant length"
        raise SchedulingError("the loop's end varies within the block", at=loop, hint=hint)
    inside = {s.id for s in walk(loop.body)}
    for s in walk(block):
        if s.id not in inside and not isinstance(s, ir.For | ir.If) and alloc.name in stmt_syms(s):
            message = f"`{win_expr.text}` is also used outside the loop over `{loop.name}`"
            raise SchedulingError(message, at=s, hint="narrow the block")
    require_layout_unseen(context_at(block_cursor).after(alloc), block, alloc.name)

    def indexed(stmts: tuple[ir.Stmt, ...], part: Sym) -> tuple[ir.Stmt, ...]:
        def rule(use: Use) -> tuple[Sym, list[ir.Subscript]]:
            if use.is_whole and not alloc.shape:
                hint = "do this before `replace`, or `inline` the call"
                raise SchedulingError("a call takes the scalar itself", at=use.stmt, hint=hint)
            idx = whole(alloc.shape) if use.is_whole else use.idx
            return alloc.name, [ir.Point(make.var(part)), *idx]

        return reindex(stmts, alloc.name, rule)

    def for_each_part(s: ir.Stmt) -> ir.For:
        part = loop.name.copy()
        return make.loop(part, loop.hi, indexed((s,), part), alloc.span)

    parts = replace(alloc, shape=(loop.hi, *alloc.shape), mem=memory)
    new = [parts, for_each_part(start), *indexed(block, loop.name), for_each_part(finish)]
    return Edit.rewrite(block_cursor, new).rechecking(new, users_of={alloc.name})
