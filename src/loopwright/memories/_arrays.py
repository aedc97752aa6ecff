"""Kinds of DRAM that are not allocated by `malloc`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from .._compiler.ir.memory import DRAM, byte_count
from ._shapes import literal_shape


class _Array(DRAM):
    """A C array of literal shape."""

    _storage_class: ClassVar[str]

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape:
            return cls._storage_class + super().alloc(new_name, prim_type, shape, srcinfo)
        count = max(math.prod(literal_shape(cls, new_name, shape)), 1)
        initial = " = {0}" if prim_type == "bool" else ""
        aligned = f"_Alignas({max(64, cls.alignment)})"
        return f"{cls._storage_class}{aligned} {prim_type} {new_name}[{count}]{initial};"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return ""


class DRAM_STACK(_Array):
    """A local array of literal shape, however large."""

    _storage_class = ""


class DRAM_STATIC(_Array):
    """A `static` array of literal shape. Threads share it."""

    _storage_class = "static "
    reentrant = False


class MDRAM(DRAM):
    """Memory from `malloc_dram` and `free_dram`, which your `custom_malloc.h` declares."""

    @classmethod
    def global_(cls) -> str:
        return '#include "custom_malloc.h"'

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape:
            return super().alloc(new_name, prim_type, shape, srcinfo)
        return f"{prim_type} *{new_name} = malloc_dram({byte_count(prim_type, shape)});"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return f"free_dram({new_name});" if shape else ""
