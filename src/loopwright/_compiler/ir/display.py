"""Show code in colour at a prompt: in a terminal, in IPython and in a notebook."""

from __future__ import annotations

import builtins
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from .nodes import LoopKind
from .spelling import TYPES

Language: TypeAlias = Literal["proc", "diff", "c", "assembly"]

_NUMBER = r"(?P<number>\b\d[\w.]*(?:e[-+]\d+)?)"
_LOOPS = "|".join(kind.name.lower() for kind in LoopKind)
_PROC = (
    r'(?P<comment>#.*|""".*?""")|'
    r"""(?P<string>"[^"]*"|'[^']*')|"""
    rf"(?P<keyword>\b(?:def|for|in|if|else|assert|pass|and|or|not)\b|\b(?:{_LOOPS})(?=\())|"
    rf"(?P<type>\b(?:{'|'.join(TYPES)})\b|@ \w+)|(?P<function>\b[^\W\d]\w*(?=\())|{_NUMBER}"
)
# The trace page runs these too, so they keep to what JavaScript also understands.
TOKENS: dict[Language, str] = {
    "proc": _PROC,
    "diff": _PROC,
    "c": r"(?P<comment>//.*|/\*.*|^ ?\*(?:[ /].*)?$)|"
    r"(?P<keyword>^\s*#\w+|\b(?:for|if|else|return|static|inline|const|struct|restrict)\b)|"
    r"(?P<type>\b(?:void|int|float|double|bool|\w+_t|__m\w+)\b)|"
    rf"(?P<function>\b[^\W\d]\w*(?=\())|{_NUMBER}",
    "assembly": r"(?P<comment>(?:# |//).*)|(?P<function>^\S+:)|(?P<keyword>^\s+[\w.]+)|"
    rf"(?P<type>%\w+)|{_NUMBER}",
}

# For each style: its ANSI code, and its CSS, which follows Jupyter's theme where there is one.
_STYLES = {
    "keyword": ("35", "color:var(--jp-mirror-editor-keyword-color,#b055d6);font-weight:600"),
    "type": ("36", "color:#1b94a6"),
    "function": ("34", "color:var(--jp-mirror-editor-def-color,#3b82f6)"),
    "number": ("33", "color:#c2761b"),
    "string": ("33", "color:#c2761b"),
    "comment": ("2", "opacity:.7"),
    "marked": ("1;7", "background:rgba(255,196,0,.25)"),
    "added": ("32", "background:rgba(46,160,67,.22)"),
    "removed": ("31", "background:rgba(248,81,73,.2)"),
}
_MARKS = re.compile(r"# <--|^\s*(?:\[GAP - \w+\]|# BLOCK (?:START|END))$")


class Displayed:
    """What a prompt shows as highlighted code."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        # IPython prefers a class's own `__repr__` to a method that it inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]
        super().__init_subclass__()

    def _listing(self) -> Listing:
        raise NotImplementedError

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        is_nested = len(printer.stack) > 1
        printer.text(repr(self) if is_nested else _for_terminal(self._listing()))

    def _repr_html_(self) -> str:
        from html import escape

        def span(text: str, style: str | None) -> str:
            return f'<span style="{_STYLES[style][1]}">{text}</span>' if style else text

        lines = [
            span("".join(span(escape(text), style) for text, style in tokens), line_style)
            for tokens, line_style in _styled(self._listing())
        ]
        return "<pre>" + "\n".join(lines) + "</pre>"


class Listing(str, Displayed):
    """Text that a prompt shows as highlighted code."""

    language: Language = "proc"

    @staticmethod
    def of(text: str, language: Language = "proc") -> Listing:
        listing = Listing(text)
        listing.language = language
        return listing

    def _listing(self) -> Listing:
        return self


def _styled(listing: Listing) -> Iterator[tuple[list[tuple[str, str | None]], str | None]]:
    """Each line's runs of text with their styles, and the style of the line itself."""
    pattern = re.compile(TOKENS[listing.language])
    for line in listing.split("\n"):
        tokens: list[tuple[str, str | None]] = []
        end = 0
        for token in pattern.finditer(line):
            tokens += [(line[end : token.start()], None), (token[0], token.lastgroup)]
            end = token.end()
        if listing.language == "diff":
            style = {"+": "added", "-": "removed"}.get(line[:1])
        else:
            style = "marked" if listing.language == "proc" and _MARKS.search(line) else None
        yield [*tokens, (line[end:], None)], style


def _for_terminal(listing: Listing) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        return str(listing)

    def painted(text: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style][0]}m{text}\x1b[0m" if style else text

    lines = []
    for tokens, style in _styled(listing):
        if style:
            line = "".join(text for text, _ in tokens)
            lines.append(line.removesuffix(line.lstrip()) + painted(line.lstrip(), style))
        else:
            lines.append("".join(painted(*token) for token in tokens))
    return "\n".join(lines)


def display_at_the_prompt() -> None:
    """Python's own prompt has no protocol for this, so stand in for its hook, if nothing has."""

    def hook(value: object) -> None:
        if isinstance(value, Displayed):
            print(_for_terminal(value._listing()))
            vars(builtins)["_"] = value
        else:
            sys.__displayhook__(value)

    if (hasattr(sys, "ps1") or sys.flags.interactive) and sys.displayhook is sys.__displayhook__:
        sys.displayhook = hook
