"""C that is written once, and spelled for each instruction set.

In such C, `$name` (or `${name}`) stands for what the instruction set's table has under that name
for the vector in hand, and `$f32.name` for what it has for a vector of f32. `$i.name` and `$u.name`
mean the signed and the unsigned integers of the same width. An entry of the table is one of:

    plain text      "V": "__m256"
    an expression   "add": "_mm256_add_ps($0, $1)", which is used as `$add(x, y)`
    a definition    "twice": "$V $self($V x) { return $add(x, x); }", which goes at file level

portable.py lists the names.
"""

from __future__ import annotations

import functools
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from loopwright.memories import VectorMemory

Spellings: TypeAlias = Mapping[str, str]

FLOATS = ("f32", "f64")
INTEGERS = ("i32", "i8", "i16", "i64", "ui8", "ui16", "ui32", "ui64")

_MACRO = re.compile(r"\$(?:(\w+)\.)?(?:\{(\w+)\}|(\w+))")
_ARGUMENT = re.compile(r"\$(\d)")
# Not every kernel uses every function that an instruction defines, and clang would say so.
_FUNCTION = "static inline __attribute__((unused))\n"


def bits_of(type: str) -> int:
    return int(type.lstrip("bfiu"))


def by_lanes(value: str, operands: str = "x y") -> str:
    """A function of vectors whose result has `value` in each lane; `x` is in the array `xs`."""
    names = operands.split()
    stores = " ".join(f"$store({name}s, {name});" for name in names)
    return f"""
        $V $self({", ".join(f"$V {name}" for name in names)}) {{
            $T {", ".join(f"{name}s[$N]" for name in names)};
            {stores}
            for (int i = 0; i < $N; i++) xs[i] = {value};
            return $load(xs);
        }}"""


@dataclass(frozen=True, eq=False)
class InstructionSet:
    """One kind of vector register, and how C operates on it."""

    name: str
    memory: type[VectorMemory]
    masks: type[VectorMemory]
    features: tuple[str, ...]
    spellings: Callable[[Vector], Spellings]

    @property
    def bits(self) -> int:
        return self.memory.bits


@dataclass(frozen=True)
class Vector:
    """A register that is full of one type."""

    isa: InstructionSet
    type: str

    @property
    def bits(self) -> int:
        """Of one element."""
        return bits_of(self.type)

    @property
    def lanes(self) -> int:
        return self.isa.bits // self.bits

    @property
    def is_float(self) -> bool:
        return self.type.startswith("f")

    @property
    def is_unsigned(self) -> bool:
        return self.type.startswith("u")

    @property
    def c_element(self) -> str:
        floats = {"f16": "_Float16", "f32": "float", "f64": "double"}
        return floats.get(self.type, f"{'u' * self.is_unsigned}int{self.bits}_t")

    @property
    def c_family(self) -> str:
        """As in the names of Arm's and RISC-V's vector types."""
        return f"{'float' if self.is_float else 'uint' if self.is_unsigned else 'int'}{self.bits}"

    @property
    def arm_suffix(self) -> str:
        return f"{self.type[0].replace('i', 's')}{self.bits}"

    def of(self, type: str) -> Vector:
        """The same register with another type in it."""
        return Vector(self.isa, {"i": f"i{self.bits}", "u": f"ui{self.bits}"}.get(type, type))

    def same_width(self) -> list[Vector]:
        """With each other type that has as many lanes."""
        others = (self.of(type) for type in FLOATS + INTEGERS if type != self.type)
        return [other for other in others if other.bits == self.bits]

    def spell(self, text: str) -> tuple[str, list[str]]:
        """Plain C for `text`, and the definitions that it needs, each after those that it uses."""
        definitions: list[str] = []
        return _expand(self, text, definitions), list(dict.fromkeys(definitions))


@functools.cache
def _table(v: Vector) -> Spellings:
    return v.isa.spellings(v)


@functools.cache
def _definition(v: Vector, key: str) -> tuple[str, list[str]]:
    name = f"lw_{v.isa.name}_{key}_{v.type}"
    text, needs = v.spell(textwrap.dedent(_table(v)[key]).strip().replace("$self", name))
    return name, [*needs, text if text.startswith("typedef") else _FUNCTION + text]


def _expand(v: Vector, text: str, definitions: list[str]) -> str:
    done = ""
    while macro := _MACRO.search(text):
        done, text = done + text[: macro.start()], text[macro.end() :]
        owner, key = v.of(macro[1] or v.type), macro[2] or macro[3]
        entry = _table(owner)[key]
        if "$self" in entry:
            name, needs = _definition(owner, key)
            definitions += needs
            done += name
        elif _ARGUMENT.search(entry):
            arguments, text = _arguments(text)
            pieces = _ARGUMENT.split(entry)
            pieces[1::2] = [_expand(v, arguments[int(k)], definitions) for k in pieces[1::2]]
            done += _expand(owner, "".join(pieces), definitions)
        else:
            done += _expand(owner, entry, definitions)
    return done + text


def _arguments(text: str) -> tuple[list[str], str]:
    """Those in the brackets that `text` starts with, and what follows."""
    arguments, depth, start = [], 0, 1
    for end, char in enumerate(text):
        depth += (char in "([{") - (char in ")]}")
        if depth == 0 or (depth, char) == (1, ","):
            arguments.append(text[start:end].strip())
            start = end + 1
        if depth == 0:
            break
    return arguments, text[start:]
