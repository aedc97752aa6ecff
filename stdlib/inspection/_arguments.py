"""Forward the cursors that a query is given, and check their kinds."""

from __future__ import annotations

from typing import TypeVar

from loopwright import ArgumentTypeError, Procedure
from loopwright.cursors import Cursor, InvalidCursor

from .._nests import require_proc

C = TypeVar("C", bound=Cursor)


def forwarded(proc: Procedure, cursor: Cursor) -> Cursor:
    """An `InvalidCursor` stays as it is, so that `is_loop(p, c.next())` can be false."""
    require_proc(proc)
    return cursor if isinstance(cursor, InvalidCursor) else proc.forward(cursor)


def of_kind(cursor: object, kind: type[C]) -> C:
    if not isinstance(cursor, kind) or not cursor:
        at = cursor if isinstance(cursor, Cursor) else ()
        raise ArgumentTypeError(f"expected a valid {kind.__name__}, not {cursor!r}", at=at)
    return cursor


def forwarded_as(proc: Procedure, cursor: Cursor, kind: type[C]) -> C:
    return of_kind(forwarded(proc, cursor), kind)
