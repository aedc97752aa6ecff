"""Walk down from a cursor. In a name, n is the node, l its left children and r its right ones."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from loopwright import Procedure
from loopwright import cursors as c
from loopwright.cursors import Cursor

from .._scope import WHOLE
from ._arguments import forwarded


def inner_stmts(cursor: Cursor) -> list[Cursor]:
    match cursor:
        case c.BlockCursor():
            return list(cursor)
        case c.ForCursor():
            return list(cursor.body())
        case c.IfCursor():
            return [*cursor.body(), *inner_stmts(cursor.orelse())]
    return []


def operands(cursor: Cursor) -> list[Cursor]:
    match cursor:
        case c.ForCursor():
            return [cursor.lo(), cursor.hi()]
        case c.IfCursor():
            return [cursor.cond()]
        case c.AssignCursor() | c.ReduceCursor():
            return [*cursor.idx(), cursor.rhs()]
        case c.AssignConfigCursor():
            return [cursor.rhs()]
        case c.AllocCursor() | c.ArgCursor():
            return list(cursor.shape()) if cursor.is_tensor() else []
        case c.CallCursor() | c.ExternFunctionCursor():
            return list(cursor.args())
        case c.WindowStmtCursor():
            return [cursor.winexpr()]
        case c.WindowExprCursor():
            return [end for i in cursor.idx() for end in (i if isinstance(i, tuple) else [i])]
        case c.ReadCursor():
            return list(cursor.idx())
        case c.BinaryOpCursor():
            return [cursor.lhs(), cursor.rhs()]
        case c.UnaryOpCursor() | c.CastCursor() | c.BitcastCursor():
            return [cursor.arg()]
        case c.ExprListCursor() | c.ArgListCursor():
            return list(cursor)
    return []


def _children(cursor: Cursor) -> list[Cursor]:
    return operands(cursor) + inner_stmts(cursor)


def _roots(proc: Procedure, cursor: Cursor) -> list[Cursor]:
    cursor = forwarded(proc, cursor)
    return [cursor] if cursor else [*proc.args(), proc.body()]


def _preorder(
    roots: list[Cursor], children: Callable[[Cursor], list[Cursor]], lr: bool
) -> Iterator[Cursor]:
    step = -1 if lr else 1
    stack = roots[::step]
    while stack:
        cursor = stack.pop()
        yield cursor
        stack += children(cursor)[::step]


def _backwards(cursors: Iterator[Cursor]) -> Iterator[Cursor]:
    yield from reversed(list(cursors))


def get_children(proc: Procedure, cursor: Cursor = WHOLE, lr: bool = True) -> Iterator[Cursor]:
    """A cursor's operands, then its statements. The proc's are its arguments and its body."""
    cursor = forwarded(proc, cursor)
    children = _children(cursor) if cursor else _roots(proc, cursor)
    yield from children if lr else reversed(children)


def nlr(proc: Procedure, cursor: Cursor = WHOLE) -> Iterator[Cursor]:
    """The cursor and all under it, in source order, parents first."""
    return _preorder(_roots(proc, cursor), _children, lr=True)


def nrl(proc: Procedure, cursor: Cursor = WHOLE) -> Iterator[Cursor]:
    """Right to left, parents first."""
    return _preorder(_roots(proc, cursor), _children, lr=False)


def lrn(proc: Procedure, cursor: Cursor = WHOLE) -> Iterator[Cursor]:
    """Left to right, children first."""
    return _backwards(nrl(proc, cursor))


def rln(proc: Procedure, cursor: Cursor = WHOLE) -> Iterator[Cursor]:
    """Right to left, children first."""
    return _backwards(nlr(proc, cursor))


def _stmts(proc: Procedure, block: Cursor, lr: bool) -> Iterator[Cursor]:
    found = _preorder(_roots(proc, block), inner_stmts, lr)
    return (cursor for cursor in found if isinstance(cursor, c.StmtCursor))


def nlr_stmts(proc: Procedure, block: Cursor = WHOLE) -> Iterator[Cursor]:
    """The statements of `nlr`."""
    return _stmts(proc, block, lr=True)


def lrn_stmts(proc: Procedure, block: Cursor = WHOLE) -> Iterator[Cursor]:
    """The statements of `lrn`."""
    return _backwards(_stmts(proc, block, lr=False))


def get_symbols(proc: Procedure, cursor: Cursor = WHOLE) -> Iterator[str]:
    """The name at each declaration and use of a variable or a function, in `lrn` order."""
    for part in lrn(proc, cursor):
        if isinstance(part, c.CallCursor):
            yield part.subproc().name()
        elif hasattr(part, "name"):
            yield part.name()


def get_unique_names(proc: Procedure) -> Iterator[str]:
    """`var0`, `var1` and so on without end, less those that the proc uses."""
    used = set(get_symbols(proc))
    return (name for k in itertools.count() if (name := f"var{k}") not in used)
