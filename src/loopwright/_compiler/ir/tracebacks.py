"""End the traceback of a deliberate error at the user's line. LOOPWRIGHT_TRACEBACK keeps it all."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import FrameType, FunctionType, TracebackType
from typing import Any, TypeVar, cast

from .callers import is_ours
from .errors import LoopwrightError

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

_OPERATORS = ("__call__", "__getitem__", "__or__")

# One function may be exported from several modules, and must be the same object in each.
_exported: dict[FunctionType, FunctionType] = {}


def trimmed(function: F) -> F:
    """`function`, but a `LoopwrightError` comes out of it without loopwright's own frames."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except LoopwrightError as error:
            if not os.environ.get("LOOPWRIGHT_TRACEBACK"):
                error.__traceback__ = _without_ours(error.__traceback__)
            raise  # A bare `raise` does not add this frame again.
        if type(result) is FunctionType and not _is_trimmed(result):
            return trimmed(result) if result.__module__.startswith("loopwright.") else result
        return result

    return cast(F, call)


def _is_trimmed(function: FunctionType) -> bool:
    return function.__globals__ is globals()


def _without_ours(traceback: TracebackType | None) -> TracebackType | None:
    entries, rest = [], None
    while traceback:
        entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        if not is_ours(entry.tb_frame):
            rest = TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return rest


def trim_tracebacks(namespace: dict[str, Any]) -> None:
    """Leave loopwright's frames out of the errors that a module's public functions raise.

    Call it last in a module that has `__all__`, as `trim_tracebacks(globals())`.
    """
    for name in namespace["__all__"]:
        function = namespace.get(name)
        if type(function) is FunctionType and not _is_trimmed(function):
            if function not in _exported:
                _exported[function] = trimmed(function)
                _exported[function].__module__ = namespace["__name__"].removesuffix("._api")
            namespace[name] = _exported[function]


def trim_methods(cls: T) -> T:
    """Its public methods, and the few operators that refuse anything in most classes."""
    return _trim(cls, lambda name: name in _OPERATORS or not name.startswith("_"))


def trim_methods_and_operators(cls: T) -> T:
    return _trim(cls, lambda name: name.startswith("__") or not name.startswith("_"))


def _trim(cls: T, is_chosen: Callable[[str], bool]) -> T:
    for name, method in list(vars(cls).items()):
        if type(method) is FunctionType and is_chosen(name):
            setattr(cls, name, trimmed(method))
    return cls


def calling_frame() -> FrameType | None:
    """The frame that called the caller, whether or not that is trimmed."""
    frame = sys._getframe(2)
    return frame.f_back if frame.f_globals is globals() else frame
