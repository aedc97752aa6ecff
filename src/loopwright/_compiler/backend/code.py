"""C text: expressions that know their precedence, and comments that stay comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

INDENT = "    "
WIDTH = 100

# C's, loosest first.
_LEVELS = ["?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
UNARY = len(_LEVELS)
ATOM = UNARY + 1

_BIT_OPERATORS = ("|", "^", "&", "<<", ">>")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
_NOT_CODE = re.compile(r"/\*.*?\*/|//[^\n]*|\"(?:\\.|[^\"\\\n])*\"", re.DOTALL)


class Code(NamedTuple):
    """A C expression, with the precedence of its outermost operator."""

    text: str
    level: int = ATOM

    def at(self, level: int) -> str:
        """The text, as an operand that must bind at least this tightly."""
        return self.text if self.level >= level else f"({self.text})"

    def __str__(self) -> str:
        return self.text


def foreign(text: str) -> Code:
    """An expression that a library wrote, grouped unless it is one name, call or element."""
    shell, nested = text, 1
    while nested:
        shell, nested = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", "@", shell)
    return Code(text if re.fullmatch(r"\w[\w.]*@*|@", shell) else f"({text})")


def call(function: str, *args: Code | str) -> Code:
    return Code(f"{function}({', '.join(map(str, args))})")


def cast(ctype: str, arg: Code) -> Code:
    return Code(f"({ctype}){arg.at(UNARY)}", UNARY)


def unary(op: str, arg: Code) -> Code:
    would_merge = op in "-&" and arg.text.startswith(op)
    return Code(op + arg.at(ATOM if would_merge else UNARY), UNARY)


def binary(op: str, lhs: Code, rhs: Code) -> Code:
    """With the parentheses that C needs, and those that -Wparentheses asks for."""
    level = PRECEDENCE[op]
    left, right = level, level + 1
    if op in _BIT_OPERATORS:
        left, right = (level if lhs.level == level else UNARY), UNARY
    elif op in _COMPARISONS:
        left = right = PRECEDENCE["<<"]
        if lhs.text.startswith("!"):
            left = ATOM
    elif op == "||":
        left, right = (level if lhs.level == level else level + 2), level + 2
    return Code(f"{lhs.at(left)} {op} {rhs.at(right)}", level)


def conditional(cond: Code, then: Code, otherwise: Code) -> Code:
    level = PRECEDENCE["?"]
    return Code(f"{cond.at(level + 1)} ? {then.at(level + 1)} : {otherwise.at(level)}", level)


def number(text: str) -> Code:
    return Code(text, UNARY if text.startswith("-") else ATOM)


def without_comments(text: str) -> str:
    """`text` with its comments and string literals blanked."""
    return _NOT_CODE.sub(" ", text)


def identifiers(text: str) -> set[str]:
    return set(_IDENTIFIER.findall(without_comments(text)))


def respelt(text: str, spellings: Mapping[str, str]) -> str:
    """`text` with some identifiers changed, outside its comments and string literals."""
    if not spellings:
        return text
    words = re.compile(rf"{_NOT_CODE.pattern}|\b(?:{'|'.join(spellings)})\b", re.DOTALL)
    return words.sub(lambda found: spellings.get(found[0], found[0]), text)


def comment(lines: Iterable[str]) -> list[str]:
    """A block comment that no text can end, splice or turn into a warning."""
    safe = [_defused(part) for line in lines for part in line.expandtabs(4).split("\n")]
    if len(safe) == 1:
        return [f"/* {safe[0]} */"]
    return ["/*", *(f" * {line}".rstrip() for line in safe), " */"]


def _defused(line: str) -> str:
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line).rstrip()
    line = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line)
    return f"{line}x5c" if line.endswith("\\") else line


def wrapped_list(opening: str, items: Sequence[str], closing: str, indent: int = 0) -> list[str]:
    """A signature or a call: on one line if it fits, else with one item a line."""
    line = f"{opening}{', '.join(items)}{closing}"
    if indent + len(line) <= WIDTH or not items:
        return [line]
    return [opening, *(f"{INDENT}{item}," for item in items[:-1]), INDENT + items[-1] + closing]
