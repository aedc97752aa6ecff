"""Who is calling: the user's line, and the library function that it called."""

from __future__ import annotations

import functools
import sys
from types import FrameType

# These only pass a call on.
_RELAYS = ("contextlib", "functools", "torch")


def user_frame() -> FrameType | None:
    """The innermost frame that is not loopwright's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_ours(frame):
        frame = frame.f_back
    return frame


def is_ours(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package == "loopwright" or package in _RELAYS


def user_call_site() -> tuple[str, int] | None:
    frame = user_frame()
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def library_call() -> str | None:
    """The outermost public function of loopwright between here and the user's line.

    A closure counts as the function that made it, so `repeat(op)(p)` is "repeat".
    """
    frame: FrameType | None = sys._getframe(1)
    outermost = None
    while frame and is_ours(frame):
        name = frame.f_code.co_qualname.partition(".<locals>")[0]
        if _is_public(frame.f_globals["__name__"], name):
            outermost = name
        frame = frame.f_back
    return outermost


@functools.cache
def _is_public(module: str, name: str) -> bool:
    if module.startswith("loopwright._compiler"):
        module = "loopwright.primitives"
    while module.startswith("loopwright."):
        # A lazy package keeps its names in `_api`.
        home = sys.modules.get(f"{module}._api") or sys.modules.get(module, sys)
        if name in vars(home).get("__all__", ()):
            return True
        module = module.rpartition(".")[0]
    return False
