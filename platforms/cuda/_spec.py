"""A row of an instruction table, and the instruction that it stands for."""

from __future__ import annotations

import linecache
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from loopwright import ArgumentValueError, Memory, Procedure, instr
from loopwright.gpu import Traits
from loopwright.ir import ScalarType

T = TypeVar("T")

OLDEST = "sm_75"


class Element(NamedTuple):
    ctype: str
    bytes: int
    zero: str


ELEMENTS = {
    str(kind): Element(kind.ctype(), kind.bits // 8, "0.0" if kind.is_float() else "0")
    for kind in ScalarType
    if kind.is_numeric() and kind is not ScalarType.R
}

_made: dict[str, Procedure] = {}


def choice(what: str, given: object, allowed: Iterable[T]) -> T:
    options = list(allowed)
    for option in options:
        if type(option) is type(given) and option == given:
            return option
    raise ArgumentValueError(
        f"{given!r} is not a known {what}", hint=f"choose from {', '.join(map(repr, options))}"
    )


def indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def loops(body: str, **extents: int) -> str:
    """`body` in a nest of loops, the first outermost."""
    for name, extent in reversed(extents.items()):
        body = f"for {name} in seq(0, {extent}):\n{indented(body)}"
    return body


def device_function(signature: str, *body: str) -> str:
    return f"static __device__ __forceinline__ {signature} {{\n" + indented("\n".join(body)) + "\n}"


def define(
    name: str,
    params: Sequence[str],
    body: str,
    template: str,
    traits: Traits,
    *,
    asserts: Sequence[str] = (),
    memories: Sequence[type[Memory]] = (),
    helper: str = "",
    architecture: str = OLDEST,
    doc: str = "",
    ulps: float | None = None,
) -> Procedure:
    """The instruction of this name, which is made once."""
    if name not in _made:
        heading = [repr(doc)] if doc else []
        lines = "\n".join([*heading, *(f"assert {condition}" for condition in asserts), body])
        text, filename = f"def {name}({', '.join(params)}):\n{indented(lines)}\n", f"<cuda {name}>"
        # `instr` reads a function's source, so the text is given a file name to be found under.
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        scope: dict[str, Any] = {memory.name(): memory for memory in memories}
        exec(compile(text, filename, "exec"), scope)
        made = instr(template, helper, features=(architecture,), traits=traits, ulps=ulps)(
            scope[name]
        )
        _made.setdefault(name, made)
    return _made[name]
