"""Break a long line of printed code inside its brackets."""

from __future__ import annotations

WIDTH = 79


def wrap(text: str, indent: int) -> str:
    """`text` at `indent`, filled to the width and aligned with the bracket that it breaks in."""
    lines = [" " * indent]
    openers: list[int] = []
    pieces = text.split(", ")
    for number, piece in enumerate(pieces):
        piece += "," if number < len(pieces) - 1 else ""
        if number and len(lines[-1]) + 1 + len(piece) > WIDTH:
            lines.append(" " * openers[-1])
        elif number:
            lines[-1] += " "
        for char in piece:
            lines[-1] += char
            if char in "([":
                openers.append(len(lines[-1]))
            elif char in ")]":
                openers.pop()
    return "\n".join(lines)
