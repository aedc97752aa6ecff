"""Where in the user's Python a node is being made."""

from __future__ import annotations

import functools
import linecache
from types import CodeType

from .._compiler.ir.base import Source, Span
from .._compiler.ir.callers import user_frame


@functools.lru_cache(maxsize=32)
def _positions(code: CodeType) -> list[tuple[int | None, int | None, int | None, int | None]]:
    return list(code.co_positions())


def here() -> Span | None:
    frame = user_frame()
    if frame is None:
        return None
    filename = frame.f_code.co_filename
    line, end_line, column, end_column = _positions(frame.f_code)[frame.f_lasti // 2]
    line = line or frame.f_lineno
    source = Source(filename, linecache.getlines(filename))
    return Span(source, line, column or 0, end_line or line, end_column or 0)
