"""Primitives that can hand back cursors to what they made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from loopwright import ArgumentValueError, Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    BlockCursor,
    ForCursor,
    GapCursor,
    IfCursor,
    InvalidCursor,
    StmtCursor,
)
from loopwright.primitives import cut_loop, divide_loop, fission, specialize, stage_mem

from ._nests import Loop, Stmts, block_at, expect, fresh_at, loop_at
from ._records import recording
from .inspection import get_unique_names

_TAILS = ("guard", "cut", "cut_and_guard", "min", "shift", "perfect")


class Divided(NamedTuple):
    outer_loop: ForCursor
    inner_loop: ForCursor
    tail_loop: ForCursor | InvalidCursor


class Fissioned(NamedTuple):
    scope1: StmtCursor
    scope2: StmtCursor


class Cut(NamedTuple):
    loop1: ForCursor
    loop2: ForCursor


class Specialized(NamedTuple):
    if_stmt: IfCursor


class Staged(NamedTuple):
    alloc: AllocCursor
    load_stage: StmtCursor | InvalidCursor
    block: BlockCursor
    store_stage: StmtCursor | InvalidCursor


def divide(
    p: Procedure, loop: Loop, factor: int, names: Sequence[str], tail: str
) -> tuple[Procedure, Divided]:
    """`divide_loop`, where the tail may be "perfect"."""
    if tail not in _TAILS:
        raise ArgumentValueError(f"`tail` is one of {', '.join(_TAILS)}, not {tail!r}")
    loop = loop_at(p, loop)
    option = {"perfect": True} if tail == "perfect" else {"tail": tail}
    p = divide_loop(p, loop, factor, names, **option)
    outer = p.forward(loop)
    rest: ForCursor | InvalidCursor = InvalidCursor()
    if tail == "cut":
        rest = expect(ForCursor, outer.next())
    elif tail == "cut_and_guard":
        rest = expect(ForCursor, expect(IfCursor, outer.next()).body()[0])
    return p, Divided(outer, expect(ForCursor, outer.body()[0]), rest)


@recording
def divide_loop_(
    proc: Procedure, loop_cursor: Loop, div_const: int, tail: str = "guard"
) -> tuple[Procedure, Divided]:
    """Divide a loop `i` into `io` and `ii`. `tail` is as for `divide_loop`, or "perfect"."""
    loop = loop_at(proc, loop_cursor)
    outer, inner = (fresh_at(loop, loop.name() + suffix) for suffix in "oi")
    return divide(proc, loop, div_const, (outer, inner), tail)


@recording
def fission_(proc: Procedure, gap: GapCursor) -> tuple[Procedure, Fissioned]:
    """Split the loop or `if` round a gap in two."""
    result = fission(proc, gap)
    first = result.forward(expect(StmtCursor, proc.forward(gap).anchor().parent()))
    return result, Fissioned(first, expect(StmtCursor, first.next()))


@recording
def cut_loop_(proc: Procedure, loop: Loop, expr: Any) -> tuple[Procedure, Cut]:
    """Make a loop into one up to `expr` and one from it."""
    loop = loop_at(proc, loop)
    proc = cut_loop(proc, loop, expr)
    first = proc.forward(loop)
    return proc, Cut(first, expect(ForCursor, first.next()))


@recording
def specialize_(proc: Procedure, stmt: Stmts, cond: Any) -> tuple[Procedure, Specialized]:
    """Copy statements into both branches of an `if`."""
    block = block_at(proc, stmt)
    proc = specialize(proc, block, cond)
    return proc, Specialized(expect(IfCursor, proc.forward(block)[0]))


@recording
def stage_mem_(
    proc: Procedure, block: Stmts, buff: Any, new_buff_name: str, accum: bool = False
) -> tuple[Procedure, Staged]:
    """`stage_mem`. A stage that is not needed is an `InvalidCursor` in the record."""
    block = block_at(proc, block)
    kept = {s.id for s in ir.walk(proc.node().body)}
    proc = stage_mem(proc, block, buff, new_buff_name, accum)
    block = proc.forward(block)

    def added(neighbour: StmtCursor | InvalidCursor) -> StmtCursor | InvalidCursor:
        is_new = isinstance(neighbour, StmtCursor) and neighbour.node().id not in kept
        return neighbour if is_new else InvalidCursor()

    before, store = expect(StmtCursor, block[0].prev()), added(block[-1].next())
    if isinstance(before, AllocCursor):
        return proc, Staged(before, InvalidCursor(), block, store)
    return proc, Staged(expect(AllocCursor, before.prev()), before, block, store)


@recording
def auto_stage_mem(
    proc: Procedure, block: Stmts, buff: str, new_buff_name: str | None = None, accum: bool = False
) -> tuple[Procedure, Staged]:
    """Stage all that a block touches of the buffer named `buff`."""
    block = block_at(proc, block)
    name = next(get_unique_names(proc)) if new_buff_name is None else new_buff_name
    return stage_mem_(proc, block, buff, name, accum, rc=True)
