"""Vector registers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from .._compiler.ir.errors import MemGenError
from .._compiler.ir.memory import Memory
from ._shapes import BYTES, literal_shape


class VectorMemory(Memory):
    """A base for vector registers. The last extent is the lanes, and a window is one register.

    Attributes:
        bits: the width of a register.
        header: the file-level C that declares the registers' types.
        holds_masks: whether it has a bool for each lane of some type, instead of numbers.
        sizeless: whether C forbids arrays of registers, as for SVE and RVV.
    """

    bits: ClassVar[int]
    header: ClassVar[str] = ""
    holds_masks: ClassVar[bool] = False
    sizeless: ClassVar[bool] = False
    addressable = False

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        """The C type of one register."""
        raise MemGenError(f"`{cls.name()}` has no `register` method")

    @classmethod
    def initial(cls, prim_type: str, lanes: int) -> str:
        """What it starts as. A masked instruction reads the lanes that it keeps."""
        return "{0}"

    @classmethod
    def lane_counts(cls, prim_type: str) -> Sequence[int]:
        """The last extents that a buffer may have."""
        if cls.holds_masks != (prim_type == "bool"):
            held = "bools" if cls.holds_masks else "numbers"
            raise MemGenError(f"{cls.name()} holds {held}, not {prim_type}")
        sizes = (8, 4, 2, 1) if cls.holds_masks else (BYTES[prim_type],)
        return [cls.bits // 8 // size for size in sizes]

    @classmethod
    def global_(cls) -> str:
        return cls.header

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        counts = [str(count) for count in cls.lane_counts(prim_type)]
        if not shape or shape[-1] not in counts:
            raise MemGenError(
                f"the last extent of `{new_name}` must be {' or '.join(counts)}, "
                f"the number of lanes of {prim_type} in an {cls.name()} register",
                hint="shape it with `divide_dim` or `expand_dim`",
            )
        *leading, lanes = literal_shape(cls, new_name, shape)
        register, initial = cls.register(prim_type, lanes), cls.initial(prim_type, lanes)
        array = new_name + "".join(f"[{n}]" for n in leading)
        if not cls.sizeless or not leading:
            return f"{register} {array} = {'{' * len(leading)}{initial}{'}' * len(leading)};"
        # Compilers see through the pointers once the indices are constants.
        names = [f"lw_r{k}_{new_name}" for k in range(math.prod(leading))]
        rows = [f"&{name}" for name in names]
        for n in reversed(leading):
            rows = [f"{{{', '.join(rows[k : k + n])}}}" for k in range(0, len(rows), n)]
        variables = [f"{register} {name} = {initial};" for name in names]
        return "\n".join([*variables, f"{register} *const {array} = {rows[0]};"])

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        *rows, lanes = basetyp.window_shape()
        if (
            indices[-1] != "0"
            or any(n != 1 for n in rows)
            or not cls.fits(lanes, basetyp.shape()[-1])
        ):
            raise MemGenError(
                f"a window of `{baseptr}` must be exactly one whole {cls.name()} register",
                hint="make the lanes the last dimension, with `divide_dim` or `rearrange_dim`",
            )
        element = baseptr + "".join(f"[{index}]" for index in indices[:-1])
        return f"(*{element})" if cls.sizeless and rows else element

    @classmethod
    def fits(cls, window: int | None, lanes: int) -> bool:
        """May a window have this extent, or one that is not a literal, in a register of `lanes`?"""
        return window == lanes


class _X86Registers(VectorMemory):
    header = "#include <immintrin.h>"

    @classmethod
    def lane_counts(cls, prim_type: str) -> Sequence[int]:
        if prim_type not in ("float", "double") and "int" not in prim_type:
            raise MemGenError(f"{cls.name()} holds f32, f64 or integers, not {prim_type}")
        return super().lane_counts(prim_type)

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        return f"__m{cls.bits}" + {"float": "", "double": "d"}.get(prim_type, "i")


class AVX2(_X86Registers):
    """256-bit vector registers. The last extent is the lane count."""

    bits = 256
    features = ("avx2",)


class AVX512(_X86Registers):
    """512-bit vector registers. The last extent is the lane count."""

    bits = 512
    features = ("avx512f",)
