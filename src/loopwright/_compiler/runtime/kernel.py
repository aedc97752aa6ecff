"""What `build` returns."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import FunctionType, MethodType

from ..ir.tracebacks import trimmed


class Kernel:
    """A compiled proc. Call it with numpy arrays, which it updates in place.

    Attributes:
        name: the proc's name.
        source: the code that was compiled.
        source_path: the file that holds that code, if the target keeps one.
        target: the target that `build` made it for, which says what "auto" chose.
    """

    # `__call__` is a slot, so that a call reaches the target's function with no Python frame.
    __slots__ = ("__call__", "name", "source", "source_path", "target", "__weakref__")
    __call__: Callable[..., None]

    def __init__(
        self,
        call: Callable[..., None],
        *,
        name: str,
        source: str,
        source_path: os.PathLike[str] | None = None,
    ) -> None:
        self.__call__ = trimmed(call) if isinstance(call, FunctionType | MethodType) else call
        self.name = name
        self.source = source
        self.source_path = source_path
        self.target: str | None = None

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"
