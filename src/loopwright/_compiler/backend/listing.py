"""The lines of a function's body, some of which can be written only once later ones are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .code import INDENT, without_comments

_STATEMENT_START = re.compile(r"(^|[{;)]|else)[\s(]*$")
_STORE = re.compile(r"(\[[^;]*?\])?\)?\s*[-+*/|&^]?=(?!=)")


class Listing:
    def __init__(self) -> None:
        self._runs: list[tuple[int, list[str]]] = []
        self.depth = 1

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, *texts: str) -> list[str]:
        """Append lines, and return their list, which may still be changed."""
        lines = [line for text in texts if text for line in text.strip("\n").split("\n")]
        self._runs.append((self.depth, lines))
        return lines

    @contextmanager
    def indented(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1

    def indent_from(self, start: int) -> None:
        self._runs[start:] = [(depth + 1, lines) for depth, lines in self._runs[start:]]

    def _mentions(self, name: str, start: int) -> Iterator[tuple[str, str]]:
        """The code before and after each mention of a variable."""
        for position in range(start, len(self._runs)):
            for line in self._runs[position][1]:
                if name in line:
                    line = without_comments(line)
                    for found in re.finditer(rf"(?<![\w.])(?<!->){name}\b", line):
                        yield line[: found.start()], line[found.end() :]

    def mentions(self, name: str) -> bool:
        return any(self._mentions(name, 0))

    def reads(self, name: str, start: int) -> bool:
        """Does the code from `start` on mention `name`, other than to store into it?"""
        return any(
            not (_STATEMENT_START.search(before) and _STORE.match(after))
            for before, after in self._mentions(name, start)
        )

    def lines(self) -> list[str]:
        return [
            line if line.startswith("#") else (INDENT * depth + line).rstrip()
            for depth, run in self._runs
            for line in run
        ]
