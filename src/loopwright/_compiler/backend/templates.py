"""The C text that libraries supply: an instruction's template, and file-level definitions."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..ir.base import cached_on_node
from ..ir.errors import ParseError
from ..ir.nodes import Proc
from .code import identifiers, without_comments


class Placeholder(NamedTuple):
    position: int  # of the parameter
    form: Literal["", "_data", "_int", "_stride"]
    # After a colon: C for each subscript of an element, or the number of a stride's dimension.
    subscripts: tuple[str, ...] = ()


# Between the separate texts of one `c_global`. To C it is white space.
GLOBAL_BREAK = "\n\f\n"

_BRACES = "write `{{` and `}}` for C's braces"


def _split(spec: str) -> tuple[str, ...]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for char in spec:
        depth += (char in "([") - (char in ")]")
        if char == "," and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return tuple(part.strip() for part in parts) if spec else ()


def _is_well_formed(field: Placeholder, rank: int) -> bool:
    if field.form == "_stride":
        return field.subscripts in [(str(dim),) for dim in range(rank)]
    is_element = field.form == "_data" and len(field.subscripts) == rank and all(field.subscripts)
    return not field.subscripts or is_element


@cached_on_node
def pieces(proc: Proc) -> Sequence[str | Placeholder]:
    """An instruction's template, as its own text and what each of its fields stands for."""
    assert proc.instr
    known: dict[str, Placeholder] = {}
    for position, param in enumerate(proc.params):
        known.setdefault(f"{param.name.name}_data", Placeholder(position, "_data"))
        if param.is_window:
            known.setdefault(f"{param.name.name}_int", Placeholder(position, "_int"))
            known.setdefault(f"{param.name.name}_stride", Placeholder(position, "_stride"))
        known[param.name.name] = Placeholder(position, "")
    subject = f"the template of `{proc.name}`"
    try:
        parsed = list(string.Formatter().parse(proc.instr.template))
    except ValueError as error:
        raise ParseError(f"{subject} is malformed: {error}", at=proc.span, hint=_BRACES) from None
    found: list[str | Placeholder] = []
    for text, name, spec, conversion in parsed:
        found.append(text)
        if name is None:
            continue
        spelt = name + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
        if name not in known or conversion:
            listed = sorted(name for name, field in known.items() if field.form != "_stride")
            choices = ", ".join(f"{{{name}}}" for name in listed) or "no field"
            raise ParseError(
                f"{subject} has `{{{spelt}}}`, which is none of its parameters",
                at=proc.span,
                hint=f"it may use {choices}; {_BRACES}",
            )
        field = known[name]._replace(subscripts=_split(spec or ""))
        if "{" in (spec or "") or not _is_well_formed(
            field, len(proc.params[field.position].shape)
        ):
            raise ParseError(
                f"{subject} has `{{{spelt}}}`, which is no element or stride of its parameters",
                at=proc.span,
                hint="write `{x_data:i, j}` with C for each subscript, or `{x_stride:0}`",
            )
        found.append(field)
    return found


def check_template(proc: Proc) -> None:
    """Refuse an instruction whose template could not be filled in."""
    if proc.instr:
        pieces(proc)


@cached_on_node
def template_text(proc: Proc) -> str:
    """An instruction's own C, without its fields."""
    return "".join(
        piece if isinstance(piece, str) else f" {' + '.join(piece.subscripts) or 0} "
        for piece in pieces(proc)
    )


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
