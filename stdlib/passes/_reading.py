"""What the passes want to know of loops and accesses. The answers only choose steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

from loopwright import DRAM, LoopwrightError, Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    CallCursor,
    ForCursor,
    ReduceCursor,
    StmtCursor,
)

from .._accesses import Access, accesses_in, slope
from .._effects import symbol, used, written
from .._nests import Stmts, declaration, statements, variable, variables
from .._scope import WHOLE, Scope

Store = AssignCursor | ReduceCursor
C = TypeVar("C", bound=StmtCursor)

_COSTLY = {
    "Div",
    "Mod",
    "Sqrt",
    "Reciprocal",
    "Pow",
    "Exp",
    "Exp2",
    "Log",
    "Log2",
    "Sin",
    "Cos",
    "Tanh",
}


def at_each(
    p: Procedure,
    block: Stmts | None,
    kind: type[C],
    step: Callable[[Procedure, C], Procedure],
    inner_first: bool = False,
) -> Procedure:
    """Take a step at each statement of a kind, wherever it is accepted."""
    found = Scope(p, WHOLE if block is None else block).statements(p)
    for s in reversed(found) if inner_first else found:
        if isinstance(s, kind):
            try:
                if isinstance(now := p.forward(s), kind):
                    p = step(p, now)
            except LoopwrightError:
                continue
    return p


def is_sequential(loop: ForCursor) -> bool:
    node = loop.node()
    return isinstance(node, ir.For) and node.kind is ir.LoopKind.Seq


def is_plain(loop: ForCursor) -> bool:
    """Is it sequential, and does it store to ordinary memory alone?"""
    memories = (declaration(s, s.name()).mem() for s in stores(loop))
    return is_sequential(loop) and all(issubclass(memory, DRAM) for memory in memories)


def local_buffers(root: StmtCursor) -> set[ir.Sym]:
    return {symbol(s) for s in statements(root) if isinstance(s, AllocCursor)}


def reads_its_results(loop: ForCursor) -> bool:
    return bool(written(loop) & used(loop) - local_buffers(loop))


def is_innermost(loop: ForCursor) -> bool:
    return not any(isinstance(s, ForCursor | CallCursor) for s in statements(loop.body()))


def stores(root: StmtCursor) -> list[Store]:
    return [s for s in statements(root) if isinstance(s, AssignCursor | ReduceCursor)]


def accesses(*roots: StmtCursor) -> Iterator[Access]:
    return accesses_in(root.node() for root in roots)


def is_fixed(access: Access, name: ir.Sym) -> bool:
    return name not in variables(*access.idx)


def is_contiguous(access: Access, name: ir.Sym) -> bool:
    """Does the variable step it to the next element, forwards or backwards?"""
    *rows, last = access.idx or [None]
    return last is not None and slope(last, name) in (1, -1) and name not in variables(*rows)


def carried_sums(loop: ForCursor) -> set[str]:
    """The buffers that have an element into which all of a loop's iterations reduce."""
    own = local_buffers(loop)
    sums = (a for a in accesses(loop) if isinstance(a, ir.Reduce) and a.name not in own)
    return {a.name.name for a in sums if is_fixed(a, variable(loop))}


def is_costly(e: ir.Expr) -> bool:
    """Is it a data operation that takes as long as several additions?"""
    if isinstance(e, ir.Binary | ir.Intrinsic) and e.type.is_numeric():
        return (e.op if isinstance(e, ir.Binary) else e.function).name in _COSTLY
    return isinstance(e, ir.ExternCall) and e.extern.name() not in ("relu", "select", "fmaxf")


def operations(*roots: StmtCursor) -> int:
    """About how many additions the arithmetic of each statement, run once, is worth."""
    values = (e for root in roots for s in stores(root) for e in ir.subexprs([s.rhs().node()]))
    computed = (e for e in values if e.type.is_numeric() and not isinstance(e, ir.Read | ir.Const))
    return sum(10 if is_costly(e) else 1 for e in computed)
