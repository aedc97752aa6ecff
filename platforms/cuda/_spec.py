"""A row of an instruction table, and the instruction that it stands for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from loopwright import ArgumentValueError, Memory, Procedure, instr
from loopwright.gpu import Traits
from loopwright.ir import ScalarType

from .._definitions import function_of, indented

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
        text = f"def {name}({', '.join(params)}):\n{indented(lines)}\n"
        function = function_of(text, name, "cuda", {memory.name(): memory for memory in memories})
        made = instr(template, helper, features=(architecture,), traits=traits, ulps=ulps)(function)
        _made.setdefault(name, made)
    return _made[name]
