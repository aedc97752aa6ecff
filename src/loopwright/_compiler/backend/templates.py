"""The C text that libraries supply: an instruction's template, and file-level definitions."""

from __future__ import annotations

import re
import string
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..ir.base import cached_on_node
from ..ir.errors import ParseError
from ..ir.nodes import Proc
from .code import identifiers, without_comments


class Placeholder(NamedTuple):
    position: int  # of the parameter
    form: Literal["", "_data", "_int"]


_BRACES = "write `{{` and `}}` for C's braces"


@cached_on_node
def placeholders(proc: Proc) -> Mapping[str, Placeholder]:
    """What each field of an instruction's template stands for."""
    assert proc.instr
    known: dict[str, Placeholder] = {}
    for position, param in enumerate(proc.params):
        known.setdefault(f"{param.name.name}_data", Placeholder(position, "_data"))
        if param.is_window:
            known.setdefault(f"{param.name.name}_int", Placeholder(position, "_int"))
        known[param.name.name] = Placeholder(position, "")
    subject = f"the template of `{proc.name}`"
    try:
        pieces = list(string.Formatter().parse(proc.instr.template))
    except ValueError as error:
        raise ParseError(f"{subject} is malformed: {error}", at=proc.span, hint=_BRACES) from None
    used = {}
    for _, field, spec, conversion in pieces:
        if field is None:
            continue
        if field not in known or spec or conversion:
            spelt = field + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
            choices = ", ".join(f"{{{name}}}" for name in sorted(known)) or "no field"
            raise ParseError(
                f"{subject} has `{{{spelt}}}`, which is none of its parameters",
                at=proc.span,
                hint=f"it may use {choices}; {_BRACES}",
            )
        used[field] = known[field]
    return used


def check_template(proc: Proc) -> None:
    """Refuse an instruction whose template could not be filled in."""
    if proc.instr:
        placeholders(proc)


@cached_on_node
def template_text(proc: Proc) -> str:
    """An instruction's own C, without its fields."""
    assert proc.instr
    return proc.instr.template.format_map(dict.fromkeys(placeholders(proc), " 0 "))


def called_names(text: str) -> set[str]:
    return set(re.findall(r"\b([A-Za-z_]\w*)\s*\(", without_comments(text)))


def file_scope_names(text: str) -> set[str]:
    """What file-level C may declare or a macro of it may use; not its functions' own variables."""
    text = without_comments(text).replace("\\\n", " ")
    found: set[str] = set()
    for name, params, body in re.findall(r"#\s*define\s+(\w+)(\([^)]*\))?(.*)", text):
        found |= {name} | (identifiers(body) - identifiers(params))
    text = re.sub(r"(?m)^\s*#.*", " ", text)
    for members in re.findall(r"\benum\b[^{;]*\{([^}]*)\}", text):
        found |= identifiers(members)
    found |= set(re.findall(r"\(\s*\*\s*(\w+)\s*\)\s*\(", text))
    nested = 1
    while nested:
        text, nested = re.subn(r"\([^(){}]*\)|\{[^{}]*\}", " ", text)
    return found | identifiers(text)
