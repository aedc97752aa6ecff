"""Write nodes.py from loopir.asdl."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import asdl

IR = Path(__file__).resolve().parents[1] / "src" / "loopwright" / "_compiler" / "ir"
GRAMMAR = (IR / "loopir.asdl").read_text()

PYTHON_TYPES = {
    "identifier": "str",
    "string": "str",
    "int": "int",
    "bool": "bool",
    "number": "int | float",
    "memory": "builtins.type[Memory]",
}
ENUM_BASES = {"scalar_type": "ScalarTraits"}
DEFAULTS = {"span": "None", "id": "dataclasses.field(default_factory=fresh_id)"}
DATACLASS = "@dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)"

HEADER = '''"""The IR's nodes. Generated from loopir.asdl by tools/generate_ir.py: do not edit."""

from __future__ import annotations

import builtins
import dataclasses
import enum
from typing import TYPE_CHECKING, TypeAlias

from .base import Node, Span, Sym, Tag, fresh_id
from .scalars import ScalarTraits

if TYPE_CHECKING:
    from .config import Config
    from .extern import Extern
    from .gpu import Traits
    from .history import Step
    from .memory import Memory
'''


def class_name(name: str) -> str:
    return "".join(part.capitalize() for part in name.split("_"))


def field_line(field: Any) -> str:
    annotation = PYTHON_TYPES.get(field.type, class_name(field.type))
    if field.seq:
        annotation = f"tuple[{annotation}, ...]"
    if field.opt:
        annotation += " | None"
    default = DEFAULTS.get(field.name, "None" if field.opt else None)
    return f"    {field.name}: {annotation}" + (f" = {default}" if default else "")


def heading(name: str, base: str) -> str:
    """With the `-->` comment of the line that defines the name: a case if it has one, or a type."""
    for line in GRAMMAR.splitlines():
        code, arrow, comment = line.partition("  --> ")
        defined = re.search(r"(\w+)\(", code) or re.search(r"\w+", code)
        if arrow and defined and class_name(defined[0].rstrip("(")).lower() == name.lower():
            return f'class {name}({base}):\n    """{comment}"""\n'
    raise ValueError(f"loopir.asdl has no `-->` comment for {name}")


def node_class(name: str, fields: list[Any]) -> str:
    return "\n".join([DATACLASS, heading(name, "Node"), *map(field_line, fields)])


def definitions(name: str, value: Any) -> list[str]:
    if isinstance(value, asdl.Product):
        return [node_class(class_name(name), value.fields + value.attributes)]
    if not any(case.fields for case in value.types):
        head = heading(class_name(name), ENUM_BASES.get(name, "Tag"))
        return ["\n".join([head, *(f"    {case.name} = enum.auto()" for case in value.types)])]
    union = "\n    | ".join(case.name for case in value.types)
    classes = [node_class(case.name, case.fields + value.attributes) for case in value.types]
    return [*classes, f"{class_name(name)}: TypeAlias = (\n    {union}\n)  # fmt: skip"]


def generate() -> str:
    module = asdl.ASDLParser().parse(GRAMMAR)
    blocks = [block for dfn in module.dfns for block in definitions(dfn.name, dfn.value)]
    return HEADER + "\n\n" + "\n\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    (IR / "nodes.py").write_text(generate())
