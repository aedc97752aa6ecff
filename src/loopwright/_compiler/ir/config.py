"""Configuration state: named scalars that procs share, as an accelerator's registers are."""

from __future__ import annotations

from collections.abc import Iterable

from .base import Sym
from .errors import ArgumentValueError
from .nodes import ScalarType


class FieldSym(Sym):
    """A config field, as the scalar buffer that the analysis takes it for."""

    __slots__ = ("type",)

    def __init__(self, name: str, type: ScalarType) -> None:
        super().__init__(name)
        self.type = type


class Config:
    """A group of typed fields. Make one with `@config`."""

    def __init__(
        self, name: str, fields: Iterable[tuple[str, ScalarType]], readwrite: bool = True
    ) -> None:
        self._name = name
        self._fields = {field: FieldSym(f"{name}.{field}", type) for field, type in fields}
        self._readwrite = readwrite

    def name(self) -> str:
        """That of the class which defined it."""
        return self._name

    def fields(self) -> list[tuple[str, ScalarType]]:
        """The name and type of each field, in order."""
        return [(field, sym.type) for field, sym in self._fields.items()]

    def has_field(self, fname: str) -> bool:
        """Is there a field of this name?"""
        return fname in self._fields

    def lookup_type(self, fname: str) -> ScalarType:
        """The type of the field of this name."""
        return self.symbol(fname).type

    def is_allow_rw(self) -> bool:
        """May code other than an instruction touch the fields?"""
        return self._readwrite

    def symbol(self, fname: str) -> FieldSym:
        """The symbol that stands for a field in the IR's analyses."""
        if not isinstance(fname, str) or fname not in self._fields:
            raise ArgumentValueError(
                f"config `{self._name}` has no field `{fname}`",
                hint=f"its fields are {', '.join(self._fields)}",
            )
        return self._fields[fname]

    def __repr__(self) -> str:
        return f"<config {self._name}>"
