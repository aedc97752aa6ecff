"""What an instruction means and does on any instruction set, and how it is made for one."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from loopwright import Procedure, externs, instr

from .._definitions import function_of
from .spelling import FLOATS, INTEGERS, Vector

# An operand is a register, unless its name or the word after its colon is one of these.
_KINDS = {
    "mem": "[T][L]",
    "strided": "[T][L]",
    "one": "[T][1]",
    "scalar": "T",
    "flags": "[bool][L]",
    "table": "[T][m]",
    "idx": "[I][L] @ Vectors",
    "n": "index",
    "m": "size",
    **dict.fromkeys(("mask", "p", "q"), "[bool][L] @ Masks"),
}
_REGISTER = "[T][L] @ Vectors"


class Form(NamedTuple):
    """An instruction, for vectors of `L` lanes of any type `T`, of which 16 bytes hold `Q`.

    Attributes:
        operands: names, each with its declaration after a colon unless the name implies it.
        lane: the meaning, for lane `i`.
        c: the template, in which `@x` stands for the operand `x`; see spelling.py for `$`.
        types: what `T` may be.
        asserts: beyond the unit strides.
        ulps: its error in f32 and in f64, if it only approximates.
        extent: how many lanes the meaning loops over.
    """

    operands: str
    lane: str
    c: str
    types: tuple[str, ...] = FLOATS + INTEGERS
    asserts: tuple[str, ...] = ()
    ulps: tuple[float, float] | None = None
    extent: str = "L"

    def kinds(self) -> dict[str, str]:
        """For each operand, a key of `_KINDS`, a declaration, or "" for a register."""
        named = (operand.partition(":") for operand in self.operands.split())
        return {name: kind if colon else name * (name in _KINDS) for name, colon, kind in named}

    def description(self) -> str:
        meaning = " ".join(self.lane.replace("\nelse", ", else").split())
        return f"({', '.join(self.kinds())}): {meaning}"

    def renamed(self, operands: str) -> Form:
        """With the operands in this order, where `new=old` gives one another name."""
        names = {text.rpartition("=")[2]: text.partition("=")[0] for text in operands.split()}
        kinds = self.kinds()
        return self._replace(
            operands=" ".join(f"{new}:{kinds[old]}" for old, new in names.items()),
            lane=_with_words(self.lane, names),
            c=re.sub(r"@(\w+)", lambda m: f"@{names[m[1]]}", self.c),
        )

    def make(self, name: str, v: Vector, features: tuple[str, ...] = ()) -> Procedure:
        memories = {"Vectors": v.isa.memory, "Masks": v.isa.masks}
        words = {word: memory.name() for word, memory in memories.items()}
        words |= {"T": v.type, "I": v.of("i").type, "L": str(v.lanes)}
        words["Q"] = str(128 // v.bits)
        words |= {"TWICE": str(2 * v.lanes), "EVENS": str(2 * v.lanes - 1)}
        scope: dict[str, Any] = {**vars(externs), **{m.name(): m for m in memories.values()}}
        function = function_of(_with_words(self._python(name), words), name, v.isa.name, scope)

        c, definitions = v.spell(self.c)
        c = c.replace("{", "{{").replace("}", "}}")
        c = re.sub(r"@(\w+):(\d)", r"{\1_stride:\2}", c)
        template = re.sub(r"@(\w+)", r"{\1_data}", c) + ";"
        if "$" in self.c:  # Anything else is plain C, for any CPU.
            definitions, features = (
                [v.isa.memory.global_(), *definitions],
                v.isa.features + features,
            )
        ulps = self.ulps and self.ulps[v.bits == 64]
        return instr(template, definitions, features=features, ulps=ulps)(function)

    def _python(self, name: str) -> str:
        params, asserts = [], []
        for operand, kind in self.kinds().items():
            declared = _KINDS.get(kind, kind or _REGISTER).replace("]@", "] @ ")
            params.append(f"{operand}: {declared}")
            if "][" in declared and "][1]" not in declared and kind != "strided":
                asserts.append(f"stride({operand}, {declared.count(',')}) == 1")
        lines = [f"assert {condition}" for condition in (*asserts, *self.asserts)]
        if self.lane == "pass":
            lines.append(self.lane)
        else:
            lines += [f"for i in seq(0, {self.extent}):", textwrap.indent(self.lane, "    ")]
        return f"def {name}({', '.join(params)}):\n" + textwrap.indent("\n".join(lines), "    ")


def _with_words(text: str, words: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda m: words.get(m[0], m[0]), text)


def under(condition: str, lane: str, otherwise: str = "") -> str:
    """A meaning that holds only in some lanes."""
    return f"if {condition}:\n    {lane}" + (f"\nelse:\n    {otherwise}" if otherwise else "")
