"""The lines of a function's body, some of which can be written only once later ones are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .code import INDENT, without_comments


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

    def _code(self, start: int) -> Iterable[str]:
        for position in range(start, len(self._runs)):
            yield "\n".join(self._runs[position][1])

    def reads(self, name: str, start: int = 0) -> bool:
        """Does the code from `start` on mention `name`, other than to store into it?"""
        use = rf"(?<![\w.>]){name}\b(?!(\[[^;=]*\])?\)?\s*[-+*|&^]?=(?!=))"
        return any(
            name in text and re.search(use, without_comments(text)) for text in self._code(start)
        )

    def mentions(self, name: str) -> bool:
        use = rf"(?<![\w.>]){name}\b"
        return any(
            name in text and re.search(use, without_comments(text)) for text in self._code(0)
        )

    def lines(self) -> list[str]:
        return [
            line if line.startswith("#") else (INDENT * depth + line).rstrip()
            for depth, run in self._runs
            for line in run
        ]
