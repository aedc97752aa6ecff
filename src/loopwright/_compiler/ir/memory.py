"""The protocol by which a library describes a kind of storage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from .errors import MemGenError


def generate_offset(indices: Sequence[str], strides: Sequence[str]) -> str:
    """C for the sum of each index times its stride."""

    def grouped(text: str) -> str:
        return text if text.replace("_", "").isalnum() else f"({text})"

    terms = [
        index if stride == "1" else f"{grouped(index)} * {grouped(stride)}"
        for index, stride in zip(indices, strides, strict=True)
        if index != "0"
    ]
    return " + ".join(terms) or "0"


class Memory:
    """A kind of storage. Subclasses are used as classes; each hook returns C text."""

    # The CPU features that code using this memory needs, as the C compiler names them.
    features: ClassVar[tuple[str, ...]] = ()
    # Does each execution of an allocation get storage of its own? If not, threads share it.
    reentrant: ClassVar[bool] = True

    @classmethod
    def name(cls) -> str:
        return cls.__name__

    @classmethod
    def global_(cls) -> str:
        """File-level C that the other hooks' text needs."""
        return ""

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        raise MemGenError(f"`{cls.name()}` has no `alloc` method")

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return ""

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        """An lvalue for the element at a window's origin."""
        data = f"{baseptr}.data" if basetyp.is_win() else baseptr
        return f"{data}[{generate_offset(indices, strides)}]"

    @classmethod
    def can_read(cls) -> bool:
        """May code other than an instruction read it?"""
        return False

    @classmethod
    def write(cls, s: Any, lhs: str, rhs: str) -> str:
        raise MemGenError(f"only instructions can write `{s.name}`, which is in {cls.name()}")

    @classmethod
    def reduce(cls, s: Any, lhs: str, rhs: str) -> str:
        raise MemGenError(f"only instructions can add to `{s.name}`, which is in {cls.name()}")


class DRAM(Memory):
    """Ordinary memory: the heap, or a local variable for a scalar."""

    @classmethod
    def can_read(cls) -> bool:
        return True

    @classmethod
    def write(cls, s: Any, lhs: str, rhs: str) -> str:
        return f"{lhs} = {rhs};"

    @classmethod
    def reduce(cls, s: Any, lhs: str, rhs: str) -> str:
        return f"{lhs} += {rhs};"
