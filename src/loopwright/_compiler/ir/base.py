"""What nodes are made of: symbols, source spans, statement ids and per-node caches."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

# `next` on a counter is atomic, so threads never share an id.
fresh_id: Callable[[], int] = itertools.count(1).__next__


class Sym:
    """A variable. Two symbols are the same only if they are one object, whatever their names."""

    __slots__ = ("name", "age")

    def __init__(self, name: str) -> None:
        self.name = name
        self.age = fresh_id()

    def copy(self) -> Sym:
        """Another variable of the same name."""
        return Sym(self.name)

    def __repr__(self) -> str:
        return self.name


class Source(NamedTuple):
    """Text that was parsed. `lines[0]` is line `first_line` of the file."""

    filename: str
    lines: Sequence[str]
    first_line: int = 1

    def line(self, number: int) -> str:
        index = number - self.first_line
        return self.lines[index].rstrip("\r\n") if 0 <= index < len(self.lines) else ""


class Span(NamedTuple):
    """A place in a source. Columns count UTF-8 bytes, as Python's `ast` does."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def filename(self) -> str:
        """Of the file that the code was written in."""
        return self.source.filename

    def __repr__(self) -> str:
        return f"{self.filename}:{self.line}"


class Tag(enum.Enum):
    """The base of the IR's enumerations."""

    # Enum's own hash is written in Python, and these are looked up constantly.
    __hash__ = object.__hash__


class Node:
    """An immutable IR node. Nodes compare by identity."""

    __slots__ = ("_memo",)
    _memo: dict[object, Any]

    def __repr__(self) -> str:
        from .printer import describe

        return f"<{type(self).__name__} {describe(self)}>"


def memo_of(node: Node) -> dict[object, Any]:
    """Facts derived from a node. They live and die with it, so no cache is global."""
    try:
        return node._memo
    except AttributeError:
        memo: dict[object, Any] = {}
        object.__setattr__(node, "_memo", memo)
        return memo


N = TypeVar("N", bound=Node)
T = TypeVar("T")


def cached_on_node(compute: Callable[[N], T]) -> Callable[[N], T]:
    """Cache a function of one node. It must not depend on where the node stands."""

    @functools.wraps(compute)
    def cached(node: N) -> T:
        memo = memo_of(node)
        if compute not in memo:
            memo[compute] = compute(node)
        result: T = memo[compute]
        return result

    return cached
