"""Where a block and an instruction part ways."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...ir import nodes as ir
from ...ir.display import Listing
from ...ir.errors import LoopwrightError, SchedulingError, TypeCheckError
from ...ir.printer import INDENT, Printer, describe, join_lines
from ...ir.traverse import operands, stmt_syms, subexprs, walk
from ..cursors.base import Cursor
from ..kinds import Block, Subproc, coerce
from ..primitive import refusing_as
from ..primitives.replacing import call_for
from ..unify import Mismatch, with_own_symbols

if TYPE_CHECKING:
    from ...procedure import Procedure

_Node = ir.Stmt | ir.Expr


def why_not_replace(proc: Procedure, block: Cursor | str, instr: Procedure) -> str | None:
    """Where an instruction, or any proc, first fails to match a block; None if it fits.

    The text shows both sides, with the place marked. Memories and precisions count, as they do
    for `replace_all`, but only once all else fits.
    """
    with refusing_as("why_not_replace"):
        callee = coerce(Subproc, proc, instr)._root
        cursor = coerce(Block, proc, block)[: len(callee.body)]
    ours, theirs = cursor._stmts, with_own_symbols(callee).body
    for mem_aware in (False, True):
        try:
            call_for(cursor, callee, mem_aware)
        except Mismatch as problem:
            reason, notes, at = str(problem), _advice(problem.at), problem.at
        except (SchedulingError, TypeCheckError) as error:
            reason, notes, at = error.message, _notes(error, mem_aware), ()
        else:
            continue
        lines = [
            f"`{callee.name}` does not fit: {reason.partition(' does not fit: ')[2] or reason}"
        ]
        is_extra = len(at) == 1 and isinstance(at[0], ir.Stmt)
        lines += _side(f"in `{proc.name()}`", ours, at[:1], by_span=False)
        lines += _side(f"in `{callee.name}`", theirs, at[-1:] if is_extra else at[1:], by_span=True)
        return Listing.of("\n".join([*lines, *notes]))
    return None


def _side(title: str, stmts: Sequence[ir.Stmt], at: Sequence[_Node], by_span: bool) -> list[str]:
    lines, holder = [f"  {title}:"], _holder(stmts, at[0], by_span) if at else None
    for line in Printer().block(stmts, 1):
        is_here = holder is not None and line.stmt is holder
        lines.append(join_lines([line]) + "  # <-- HERE" * is_here)
        if is_here and isinstance(at[0], ir.Expr):
            part = re.escape(describe(at[0]))
            if len(found := list(re.finditer(rf"(?<!\w){part}(?!\w)", line.text))) == 1:
                lines.append(INDENT * line.depth + " " * found[0].start() + "^" * len(found[0][0]))
    return lines


def _holder(stmts: Sequence[ir.Stmt], node: _Node, by_span: bool) -> ir.Stmt | None:
    """The statement that is or has the node. The matcher also blames nodes of its own making."""
    everything = list(walk(stmts))
    for s in everything:
        if s is node or any(e is node for e in subexprs(operands(s))):
            return s
    if isinstance(node, ir.Read | ir.Window):
        return next((s for s in everything if _mentions(s, node)), None)
    return next((s for s in everything if by_span and s.span and s.span == node.span), None)


def _mentions(s: ir.Stmt, e: ir.Read | ir.Window) -> bool:
    return not isinstance(s, ir.For | ir.If) and e.name in stmt_syms(s)


def _advice(at: Sequence[_Node]) -> list[str]:
    match at:
        case [extra] if isinstance(extra, ir.Stmt):
            hint = "the two need the same statements: separate the others with `fission`"
        case [ir.For(), ir.For()]:
            hint = "give the loop that range, with `divide_loop`, `cut_loop` or `shift_loop`"
        case [ir.Assign(), ir.Reduce()]:
            hint = "`fold_into_reduce` turns `x = x + e` into `x += e`"
        case [ir.For(), _]:
            hint = "point at an inner statement, or move this loop out with `reorder_loops`"
        case [ir.If(), other] if not isinstance(other, ir.If):
            hint = 'use a masked instruction, or divide with `tail="cut"` so that no guard is left'
        case [ir.Read()]:
            hint = "move its declaration out, with `expand_dim` and `lift_alloc`"
        case [ir.Read(), ir.Read()]:
            hint = "copy it to a buffer of that shape first: `bind_expr`, then `expand_dim`"
        case [ir.Window()]:
            hint = "each operand must step by one element: try `reorder_loops` or `stage_mem`"
        case [ir.Binary() | ir.Const() | ir.Intrinsic() | ir.Unary(), ir.Read()]:
            hint = "swap operands with `commute_expr`, or put this in a buffer with `bind_expr`"
        case [ours, _] if isinstance(ours, ir.Expr):
            hint = "operands match in order: try `commute_expr` or `left_reassociate_expr`"
        case _:
            return []
    return [f"  hint: {hint}"]


def _notes(error: LoopwrightError, mem_aware: bool) -> list[str]:
    notes = [f"example: {error.example}"] if error.example else []
    notes += [f"hint: {error.hint}"] if error.hint else []
    notes += ["`replace` accepts it, but `replace_all` and emission do not"] * mem_aware
    return [textwrap.indent(note, "  ") for note in notes]
