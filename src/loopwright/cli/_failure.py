"""Turn whatever stops a command into one message."""

from __future__ import annotations

import contextlib
import os
import re
import traceback
from collections.abc import Iterator
from types import FrameType

_PYTHONS = os.path.dirname(os.__file__) + os.sep


class Failure(Exception):
    """The command cannot go on; the text says why."""


class UsageError(Exception):
    """The command's arguments make no sense together."""


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """What loopwright or the user's code raises becomes a `Failure`. A bug of ours does not."""
    try:
        yield
    except (Failure, UsageError, BrokenPipeError):
        raise
    except SystemExit as stop:
        frames = _users_frames(stop)
        file = frames[-1].filename if frames else "the file"
        reason = f": {stop.code}" if isinstance(stop.code, str) else ""
        raise Failure(f"{file} called exit() while it was loaded{reason}") from None
    except Exception as error:
        if os.environ.get("LOOPWRIGHT_TRACEBACK") or not (message := _message(error)):
            raise
        raise Failure(message) from None


def _message(error: Exception) -> str | None:
    from .._compiler.ir.errors import LoopwrightError
    from .._compiler.ir.spelling import TYPES

    frames, kind = _users_frames(error), type(error).__name__
    if isinstance(error, LoopwrightError):
        if error.call_site and all(frame.filename != error.call_site[0] for frame in frames):
            error.call_site = None
        return f"{kind}: {error}"
    if isinstance(error, SyntaxError):
        place = f"  at {error.filename}:{error.lineno or 1}: {(error.text or '').strip()}"
        return f"{kind}: {error.msg}\n{place.rstrip(': ')}"
    if not frames:
        return f"out of memory: {error}" if isinstance(error, MemoryError) else None
    message = f"{kind}: {error}\n  at {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}"
    annotated = rf"\w: *\[?({'|'.join(TYPES)})\b"
    if isinstance(error, NameError) and re.search(annotated, frames[-1].line or ""):
        message += "\n  hint: start the file with `from __future__ import annotations`"
    return message


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.walk_tb(error.__traceback__)
    return traceback.StackSummary.extract(pair for pair in frames if is_users(pair[0]))


def is_users(frame: FrameType) -> bool:
    """Is it in a file that is neither loopwright's, Python's nor an installed library's?"""
    from .._compiler.ir.callers import is_ours

    file = frame.f_code.co_filename
    is_installed = file.startswith(_PYTHONS) or "site-packages" in file
    return not is_installed and not is_ours(frame) and os.path.isfile(file)
