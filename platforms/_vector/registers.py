"""Memories that take their C from an instruction set's spellings."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import ClassVar

from loopwright import Procedure
from loopwright.memories import MemGenError, VectorMemory

from .roles import FORMS
from .spelling import FLOATS, INTEGERS, InstructionSet, Vector


class Registers(VectorMemory):
    """`serve` says whose they are."""

    types: ClassVar[tuple[str, ...]] = FLOATS + INTEGERS
    _isa: ClassVar[InstructionSet]

    @classmethod
    def serve(cls, isa: InstructionSet) -> None:
        """Tie the memory to the instruction set that fills it."""
        cls._isa = isa

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        return cls._holding(prim_type).spell("$V")[0]

    @classmethod
    def initial(cls, prim_type: str, lanes: int) -> str:
        return cls._holding(prim_type).spell("$zero")[0] if cls.sizeless else "{0}"

    @classmethod
    def transfers(cls, prim_type: str, shape: Sequence[int | None]) -> tuple[Procedure, ...] | None:
        v = cls._holding(prim_type)
        return _made(v, "load", "store") if cls.sizeless and shape[-1:] == [v.lanes] else None

    @classmethod
    def _holding(cls, prim_type: str) -> Vector:
        for v in (Vector(cls._isa, type) for type in cls.types):
            if v.c_element == prim_type:
                return v
        raise MemGenError(f"{cls.name()} holds {', '.join(cls.types)}, not {prim_type}")


class Masks(Registers):
    """One bool for each lane of a register."""

    holds_masks = True

    @classmethod
    def serve(cls, isa: InstructionSet) -> None:
        """Tie the memory to an instruction set, and take that one's width and features."""
        cls._isa, cls.bits, cls.header = isa, isa.bits, isa.memory.header
        cls.features, cls.sizeless = isa.memory.features, isa.memory.sizeless

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        return cls._masked(lanes).spell("$M")[0]

    @classmethod
    def initial(cls, prim_type: str, lanes: int) -> str:
        return cls._masked(lanes).spell("$none")[0] if cls.sizeless else "{0}"

    @classmethod
    def transfers(cls, prim_type: str, shape: Sequence[int | None]) -> tuple[Procedure, ...] | None:
        if not shape or not shape[-1] or shape[-1] not in cls.lane_counts(prim_type):
            return None
        return _made(cls._masked(shape[-1]), "load_mask", "store_mask")

    @classmethod
    def _masked(cls, lanes: int) -> Vector:
        return Vector(cls._isa, f"i{cls.bits // lanes}")


@functools.cache
def _made(v: Vector, *roles: str) -> tuple[Procedure, ...]:
    return tuple(FORMS[role].make(role, v) for role in roles)
