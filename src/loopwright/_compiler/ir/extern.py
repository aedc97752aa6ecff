"""Functions on data that a library defines by their C."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .errors import BuildError, InterpreterError
from .nodes import Expr, Function, ScalarType


class Extern:
    """A pure function of scalars. Subclass it, and put an instance in the kernel's scope."""

    # Set where the language has this function itself, so that both spellings are one node.
    _intrinsic: Function | None = None

    def __init__(self, name: str) -> None:
        self._name = name

    def name(self) -> str:
        """What a kernel calls it."""
        return self._name

    def typecheck(self, args: Sequence[Expr]) -> ScalarType:
        """The result's type, given arguments with a `.type`; or raise `Extern_Typecheck_Error`."""
        return args[0].type if args else ScalarType.R

    def globl(self, prim_type: str) -> str:
        """File-level C, emitted once for each C type that the function is used at."""
        return ""

    def compile(self, args: Sequence[str], prim_type: str) -> str:
        """The C expression for a call."""
        raise BuildError(f"extern `{self._name}` has no `compile` method")

    def interpret(self, args: Sequence[Any]) -> Any:
        """The value of a call on numpy scalars. Only `interpret` needs it."""
        raise InterpreterError(f"extern `{self._name}` has no `interpret` method")

    def __repr__(self) -> str:
        return f"<extern {self._name}>"
