"""The last steps that platforms take on a proc before it is emitted as C."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..ir.errors import ArgumentTypeError, BuildError
from ..ir.history import ProcHandle, derives_from

Handle = TypeVar("Handle", bound=ProcHandle)

_lowerings: list[Callable[[Any], Any]] = []


def register_lowering(lower: Callable[[Any], Any]) -> None:
    """Make emission as C print `lower(p)` in place of each proc `p`.

    It may refuse `p`, and returns `p` itself if that is none of its platform's. Anything else
    must derive from `p`, so a lowering needs no trust.
    """
    if not callable(lower):
        raise ArgumentTypeError("a lowering is a function from a proc to a proc")
    if lower not in _lowerings:
        _lowerings.append(lower)


def lowered(p: Handle) -> Handle:
    for lower in _lowerings:
        result = lower(p)
        if not isinstance(result, type(p)) or not derives_from(result._root, p._root):
            raise BuildError(
                f"a lowering gave something that does not derive from `{p._root.name}`",
                hint=f"{lower!r} may take checked steps only",
            )
        p = result
    return p
