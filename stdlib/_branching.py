"""Trade branches for loop bounds, and specialize on the value of an index."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopwright import ArgumentValueError, Procedure, SchedulingError
from loopwright.cursors import (
    BinaryOpCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    StmtCursor,
)
from loopwright.primitives import delete_unread, eliminate_dead_code, mult_loops, simplify, surely

from ._index_text import clamped, crossing
from ._nests import Loop, Stmts, block_at, loop_at, scopes, unused
from ._recorded import cut_loop_, specialize_
from ._records import recording


class Cases(NamedTuple):
    stmts: list[StmtCursor | BlockCursor]


@recording
def binary_specialize(
    proc: Procedure, stmt: Stmts, expr: ExprCursor | str, values: Iterable[int]
) -> tuple[Procedure, Cases]:
    """Give a statement a copy for each value of `expr`, found by a binary search.

    The record has them by rising value. Any other value that can occur runs a general copy.
    """
    block = block_at(proc, stmt)
    wanted = list(values) if isinstance(values, Iterable) else []
    if not wanted or not all(isinstance(value, int) for value in wanted):
        raise ArgumentValueError(f"`values` takes at least one integer, not {values!r}")
    proc, leaves = _search(proc, block, f"({expr})", sorted(set(wanted)))
    return proc, Cases([leaf[0] if len(leaf) == 1 else leaf for leaf in leaves])


def _search(
    p: Procedure, block: BlockCursor, expr: str, values: Sequence[int]
) -> tuple[Procedure, list[BlockCursor]]:
    if len(values) == 1:
        if surely(p, block, f"{expr} == {values[0]}"):
            return p, [block]
        p, (branch,) = specialize_(p, block, f"{expr} == {values[0]}", rc=True)
        return p, [branch.body()]
    middle = len(values) // 2
    p, (branch,) = specialize_(p, block, f"{expr} < {values[middle]}", rc=True)
    otherwise = branch.orelse()
    assert isinstance(otherwise, BlockCursor)
    p, low = _search(p, branch.body(), expr, values[:middle])
    p, high = _search(p, otherwise, expr, values[middle:])
    return p, low + high


def bound_loop_by_if(proc: Procedure, loop: Loop) -> Procedure:
    """End a loop where the `if` that is its whole body, such as `if i < e`, turns false."""
    loop = loop_at(proc, loop)
    guard = loop.body()[0]
    end = None
    if len(loop.body()) == 1 and isinstance(guard, IfCursor) and not guard.orelse():
        end = _first_false(guard.cond(), loop)
    if end is None:
        raise SchedulingError(
            f"the body must be one `if {loop.name()} < ...`, with no `else`",
            at=guard,
            hint="separate other statements with `fission`, or use `cut_loop`",
        )
    proc, (_, idle) = cut_loop_(proc, loop, clamped(end, loop), rc=True)
    proc = eliminate_dead_code(eliminate_dead_code(proc, guard), idle.body()[0])
    return simplify(delete_unread(proc, idle))


def _first_false(cond: ExprCursor, loop: ForCursor) -> str | None:
    if not isinstance(cond, BinaryOpCursor) or cond.op() not in ("<", "<=", ">", ">="):
        return None
    small, large = (cond.lhs(), cond.rhs())[:: 1 if "<" in cond.op() else -1]
    return crossing(small, large, loop, or_equal="=" in cond.op())


def undo_divide_and_guard_loop(proc: Procedure, loop: Loop) -> Procedure:
    """Make one loop again of the two that `divide_loop` made with `tail="guard"`."""
    loop = loop_at(proc, loop)
    taken = {s.name() for s in (*scopes(loop), *proc.args()) if not isinstance(s, IfCursor)}
    name = unused(loop.name().removesuffix("o") or loop.name(), taken)
    return bound_loop_by_if(simplify(mult_loops(proc, loop, name)), loop)
