"""What the emitters of languages other than C share: expressions, names and indented lines."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator

from loopwright import ir
from loopwright.targets import Affine, Atom

INDENT = "    "


class Names:
    """An ASCII identifier for each key, unique in one file."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._given: dict[Hashable, str] = {}

    def fresh(self, wanted: str) -> str:
        # A leading underscore or `lw_` is left to the emitters' own names.
        stem = re.sub(r"^(lw_|_)+", "", re.sub(r"\W", "_", wanted, flags=re.ASCII))
        name = stem = stem if stem[:1].isalpha() else f"v{stem}"
        number = 0
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def of(self, key: Hashable, wanted: str) -> str:
        if key not in self._given:
            self._given[key] = self.fresh(wanted)
        return self._given[key]

    def __getitem__(self, sym: ir.Sym) -> str:
        return self.of(sym, sym.name)

    def inner(self) -> Names:
        """For a function, whose own names are free again after it."""
        inner = Names(self._taken)
        inner._given = dict(self._given)
        return inner


class Lines(list[str]):
    def __init__(self, depth: int = 0) -> None:
        super().__init__()
        self.depth = depth

    def add(self, *lines: str) -> None:
        self.extend(INDENT * self.depth + line if line else "" for line in lines)

    @contextlib.contextmanager
    def indented(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1


def sum_text(index: Affine, atom: Callable[[Atom, bool], str]) -> str:
    """`atom(a, is_factor)` spells an atom, with parentheses if it needs them as a factor."""
    terms = sorted(index.terms.items(), key=lambda term: (term[1] < 0, -abs(term[1])))
    parts = []
    for position, (term, n) in enumerate(terms):
        text = atom(term, abs(n) != 1 or (n < 0 and position == 0))
        parts.append((n < 0, text if abs(n) == 1 else f"{abs(n)} * {text}"))
    if index.const or not parts:
        parts.append((index.const < 0, str(abs(index.const))))
    first, *rest = parts
    return "-" * first[0] + first[1] + "".join(f" {'+-'[minus]} {text}" for minus, text in rest)


def reads(*exprs: ir.Expr) -> list[ir.Read]:
    return [e for e in ir.subexprs(exprs) if isinstance(e, ir.Read)]


def is_index(kind: ir.ScalarType) -> bool:
    return kind.is_control() and not kind.is_bool()
