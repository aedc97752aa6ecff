"""Give each proc and variable a C name that is as close to its own as is safe."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .reserved import PREFIXES, is_reserved, is_reserved_globally


def _ascii(char: str) -> str:
    if char.isascii():
        return char if char.isalnum() else "_"
    plain = unicodedata.normalize("NFKD", char)[0]
    if plain.isascii() and plain.isalnum():
        return plain
    match unicodedata.name(plain, "").split():
        case ["GREEK", size, "LETTER", letter]:
            return letter.lower() if size == "SMALL" else letter.title()
    return f"u{ord(char):04x}"


def c_identifier(name: str, is_global: bool = False) -> str:
    text = "".join(map(_ascii, name))
    if not text or text[0].isdigit() or PREFIXES.match(text) or (is_global and text[0] == "_"):
        text = f"v{text}"
    return f"{text}_" if (is_reserved_globally if is_global else is_reserved)(text) else text


class Names:
    """The names in scope. A name that is taken gets a number, so nothing is ever hidden."""

    def __init__(self, taken: Iterable[str] = (), is_global: bool = False) -> None:
        self._taken = set(taken)
        self._is_global = is_global
        self._declared: list[str] = []

    def declare(self, wanted: str, avoid: Iterable[str] = ()) -> str:
        stem = name = c_identifier(wanted, self._is_global)
        number = 0
        while name in self._taken or name in avoid:
            number += 1
            name = c_identifier(f"{stem.rstrip('_')}_{number}", self._is_global)
        self._taken.add(name)
        self._declared.append(name)
        return name

    def declare_all(self, wanted: Iterable[str]) -> list[str]:
        """Those that need no change go first, so that a renamed one never displaces them."""
        names = list(wanted)
        order = sorted(
            range(len(names)), key=lambda k: c_identifier(names[k], self._is_global) != names[k]
        )
        for k in order:
            names[k] = self.declare(names[k])
        return names

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = len(self._declared)
        yield
        self._taken.difference_update(self._declared[outer:])
        del self._declared[outer:]
