"""A row of the instruction table, and the instruction that it stands for."""

from __future__ import annotations

import linecache
import re
import textwrap
from typing import Any, NamedTuple

from loopwright import Procedure, instr
from loopwright.externs import relu, select

from ._vectors import Vector

_INCLUDE = "#include <immintrin.h>"


class Spec(NamedTuple):
    """One instruction.

    Attributes:
        operands: names, each of one register unless it is marked: `x:mem` is a DRAM window of a
            register's length and `x:N` one of length N, both of unit stride; `x:one` is a DRAM
            window of one element; `x:scalar`, `x:size` and `x:index` are just that.
        lane: the meaning, for lane `i`.
        c: the template, in which `$x` stands for `{x_data}`.
        helpers: the file-level C that the template calls.
        role: what it does for a `Machine`.
        source: the vector of the operand `src`, if it is another.
    """

    name: str
    vector: Vector
    operands: str
    lane: str
    c: str
    helpers: str = ""
    role: str = ""
    asserts: tuple[str, ...] = ()
    source: Vector | None = None

    def text(self) -> str:
        params, asserts = [], []
        for name, _, kind in (operand.partition(":") for operand in self.operands.split()):
            v = self.source if self.source and name == "src" else self.vector
            types = {
                "": f"[{v.type}][{v.lanes}] @ {v.memory.name()}",
                "mem": f"[{v.type}][{v.lanes}]",
                "N": f"[{v.type}][N]",
                "one": f"[{v.type}][1]",
                "scalar": v.type,
            }
            params.append(f"{name}: {types.get(kind, kind)}")
            if kind in ("", "mem", "N"):
                asserts.append(f"stride({name}, 0) == 1")
        lines = [f"assert {condition}" for condition in (*asserts, *self.asserts)]
        if self.lane == "pass":
            lines.append(self.lane)
        else:
            lines += [f"for i in seq(0, {self.vector.lanes}):", _indented(self.lane)]
        return f"def {self.name}({', '.join(params)}):\n" + _indented("\n".join(lines))

    def make(self) -> Procedure:
        memory = self.vector.memory
        template = re.sub(r"\$(\w+)", r"{\1_data}", self.c) + ";"
        c_global, features = self.helpers, tuple[str, ...]()
        if self.lane != "pass":  # A prefetch is a builtin of the compiler's, on any CPU.
            c_global, features = f"{_INCLUDE}\n{self.helpers}".strip(), self.vector.features
        scope: dict[str, Any] = {"relu": relu, "select": select, memory.name(): memory}
        # `instr` reads a function's source, so the text is given a file name to be found under.
        text, filename = self.text() + "\n", f"<x86 {self.name}>"
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        exec(compile(text, filename, "exec"), scope)
        return instr(template, c_global, features=features)(scope[self.name])


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
