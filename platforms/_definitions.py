"""Instructions from generated text, for the platforms that keep theirs in tables."""

from __future__ import annotations

import linecache
import textwrap
from collections.abc import Callable, Mapping
from typing import Any


def indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def loops(body: str, **extents: int | str) -> str:
    """`body` in a nest of loops, the first outermost."""
    for name, extent in reversed(extents.items()):
        body = f"for {name} in seq(0, {extent}):\n{indented(body)}"
    return body


def function_of(
    text: str, name: str, platform: str, scope: Mapping[str, Any]
) -> Callable[..., Any]:
    """The function `name` that the text defines, for `instr` to read."""
    # `instr` reads a function's source, so the text is given a file name to be found under.
    filename, names = f"<{platform} {name}>", dict(scope)
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    exec(compile(text, filename, "exec"), names)
    function: Callable[..., Any] = names[name]
    return function
