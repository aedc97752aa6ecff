"""Schedules that hand back cursors to what they made, when called with `rc=True`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar, overload

from loopwright import ArgumentTypeError, Procedure
from loopwright.cursors import Cursor

R_co = TypeVar("R_co", covariant=True)


class Recording(Protocol[R_co]):
    @overload
    def __call__(self, *args: Any, rc: Literal[True], **kwargs: Any) -> tuple[Procedure, R_co]: ...
    @overload
    def __call__(self, *args: Any, **kwargs: Any) -> Procedure: ...


def recording(schedule: Callable[..., tuple[Procedure, R_co]]) -> Recording[R_co]:
    """Give a last parameter, `rc`, to a schedule that returns a proc and a `NamedTuple`.

    With `rc=True` both come back, and the record's cursors are forwarded. Otherwise the proc does.
    """
    signature = inspect.signature(schedule)
    rc = inspect.Parameter("rc", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=False)
    parameters = sorted([*signature.parameters.values(), rc], key=lambda each: each.kind)
    signature = signature.replace(parameters=parameters)

    @functools.wraps(schedule)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as problem:
            usage = f"call `{schedule.__name__}({', '.join(signature.parameters)})`"
            raise ArgumentTypeError(str(problem), hint=usage) from None
        wants_record = given.pop("rc", False)
        proc, record = schedule(**given)
        return (proc, _forwarded(proc, record)) if wants_record else proc

    vars(run)["__signature__"] = signature.replace(return_annotation=inspect.Signature.empty)
    return run


def _forwarded(proc: Procedure, value: Any) -> Any:
    if isinstance(value, list):
        return [_forwarded(proc, item) for item in value]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_forwarded(proc, item) for item in value)
    return proc.forward(value) if isinstance(value, Cursor) and value else value
