"""Operators that are made from other operators. An operator takes a proc first, and returns one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

from loopwright import ArgumentTypeError, InvalidCursorError, Procedure, SchedulingError
from loopwright.cursors import Cursor, InvalidCursor
from loopwright.primitives import repeat

from .inspection import nlr_stmts

Operator = Callable[..., Any]

_REFUSALS = frozenset({ValueError, TypeError, SchedulingError, InvalidCursorError})
_WHOLE_PROC = InvalidCursor()


def _require_callable(*functions: object) -> None:
    for function in functions:
        if not callable(function):
            raise ArgumentTypeError(f"expected a function, such as a primitive, not {function!r}")


def attempt(op: Operator, errs: Collection[type[Exception]] = _REFUSALS) -> Operator:
    """`op`, but returning its input if it fails. With `rs=True` it gives `(proc, succeeded)`."""
    _require_callable(op)
    caught = tuple(errs)

    def attempted(proc: Procedure, *args: Any, rs: bool = False, **kwargs: Any) -> Any:
        try:
            result, succeeded = op(proc, *args, **kwargs), True
        except caught:
            result, succeeded = proc, False
        return (result, succeeded) if rs else result

    return attempted


def apply(op: Operator) -> Operator:
    """An operator over `(proc, cursors, ...)` that applies `op` at each cursor in turn."""
    _require_callable(op)

    def at_each(proc: Procedure, cursors: Iterable[Cursor], *args: Any, **kwargs: Any) -> Procedure:
        for cursor in cursors:
            proc = op(proc, cursor, *args, **kwargs)
        return proc

    return at_each


def predicate(op: Operator, pred: Callable[..., object]) -> Operator:
    """`op` if `pred` holds of the same arguments, and otherwise no change."""
    _require_callable(op, pred)

    def if_it_holds(proc: Procedure, *args: Any, **kwargs: Any) -> Any:
        return op(proc, *args, **kwargs) if pred(proc, *args, **kwargs) else proc

    return if_it_holds


def repeate(op: Operator) -> Operator:
    """`op` again and again, until it fails or changes nothing."""
    return repeat(attempt(op))


def make_pass(op: Operator, trav_start: Callable[..., Iterable[Cursor]] = nlr_stmts) -> Operator:
    """An operator over `(proc, block, ...)` that applies `op` at every statement of the block.

    It skips the statements that an earlier application removed, and does not visit new ones.
    """
    _require_callable(op, trav_start)

    def run(proc: Procedure, block: Cursor = _WHOLE_PROC, *args: Any, **kwargs: Any) -> Procedure:
        for cursor in list(trav_start(proc, block)):
            try:
                cursor = proc.forward(cursor)
            except InvalidCursorError:
                continue
            proc = op(proc, cursor, *args, **kwargs)
        return proc

    return run


def lift_rc(op: Operator, attr: str) -> Operator:
    """For an `op` that gives `(proc, record)` with `rc=True`: one that gives `(proc, field)`."""
    _require_callable(op)

    def with_field(proc: Procedure, *args: Any, **kwargs: Any) -> tuple[Procedure, Any]:
        proc, record = op(proc, *args, **{**kwargs, "rc": True})
        return proc, getattr(record, attr)

    return with_field
