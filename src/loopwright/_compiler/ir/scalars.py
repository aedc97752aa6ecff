"""What each scalar type is. The members themselves are listed in loopir.asdl."""

from __future__ import annotations

from typing import Self

from .base import Tag

# name: (kind, bits, C type). Kinds: float, signed, unsigned, bool, control integer.
_TRAITS = {
    "F16": ("f", 16, "_Float16"),
    "BF16": ("f", 16, "lw_bf16"),
    "F32": ("f", 32, "float"),
    "F64": ("f", 64, "double"),
    "R": ("f", 32, "float"),
    **{f"I{bits}": ("i", bits, f"int{bits}_t") for bits in (8, 16, 32, 64)},
    **{f"UI{bits}": ("u", bits, f"uint{bits}_t") for bits in (8, 16, 32, 64)},
    "Bool": ("b", 8, "bool"),
    **dict.fromkeys(("Size", "Index", "Int", "Stride"), ("c", 64, "int64_t")),
}


class ScalarTraits(Tag):
    def __init__(self, _value: int) -> None:
        self._kind, self.bits, self._ctype = _TRAITS[self._name_]

    def __str__(self) -> str:
        return "R" if self._name_ == "R" else self._name_.lower()

    def is_float(self) -> bool:
        """`f16`, `bf16`, `f32`, `f64` or `R`."""
        return self._kind == "f"

    def is_integer(self) -> bool:
        """Integer data, signed or not. Control integers answer to `is_indexable`."""
        return self._kind in "iu"

    def is_signed(self) -> bool:
        """Not an unsigned integer, nor `bool`."""
        return self._kind in "fic"

    def is_numeric(self) -> bool:
        """A data type that has arithmetic."""
        return self._kind in "fiu"

    def is_real_scalar(self) -> bool:
        """Another name for `is_numeric`."""
        return self.is_numeric()

    def is_indexable(self) -> bool:
        """`size`, `index` or the type of a control literal."""
        return self._kind == "c" and self._name_ != "Stride"

    def is_bool(self) -> bool:
        """Is it `bool`?"""
        return self._kind == "b"

    def is_control(self) -> bool:
        """A type that a scalar parameter or a config field holds by value."""
        return self._kind in "cb"

    def limits(self) -> tuple[int, int]:
        """The least and greatest values of a type that is not a float."""
        if self._kind == "b":
            return 0, 1
        if self._kind == "u":
            return 0, 2**self.bits - 1
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    def ctype(self) -> str:
        """Its spelling in C."""
        return self._ctype

    def basetype(self) -> Self:
        """Itself, since a tensor has the type of its elements."""
        return self
