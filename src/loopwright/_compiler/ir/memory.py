"""The protocol by which a library describes a kind of storage."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Self, cast

from .errors import MemGenError
from .gpu import Space
from .layout import Layout
from .tiling import Tiling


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


def byte_count(prim_type: str, shape: Sequence[str]) -> str:
    """C for the size of an array, as a `size_t` that saturates instead of overflowing."""
    size = f"sizeof({prim_type})"
    for extent in shape:
        size = f"lw_times({size}, {extent})"
    return size


def zero_initializer(prim_type: str) -> str:
    return "{0}" if prim_type == "lw_bf16" else "0"


def is_heap_allocation(name: str, declaration: str) -> bool:
    """Does this declare `name` as a pointer, and fill it from something like `malloc`?"""
    pointer = rf"\*\s*(?:\w+\s+)*{re.escape(name)}\b"
    allocator = r"\b(?!\w*alloca\s*\()\w*(?:alloc|memalign)\w*\s*\("
    return bool(re.search(f"{pointer}.*{allocator}", declaration, re.DOTALL))


def overrides(mem: type[Memory], hook: str) -> bool:
    """Does `mem` have another `hook` than DRAM's?"""
    return getattr(getattr(mem, hook), "__func__", None) is not getattr(DRAM, hook).__func__


class Memory:
    """A kind of storage. Subclasses are used as classes; each hook returns C text."""

    # The CPU features that code using this memory needs, as the C compiler names them.
    features: ClassVar[tuple[str, ...]] = ()
    # Does each execution of an allocation get storage of its own? If not, threads share it.
    reentrant: ClassVar[bool] = True
    # Can a C pointer point into it? If not, only instructions can take its buffers as arguments.
    addressable: ClassVar[bool] = True
    # In bytes, a power of two: what a parameter in this memory, even a window, is aligned to.
    alignment: ClassVar[int] = 1
    # Who can touch it: the host, or some of a GPU's threads.
    space: ClassVar[Space] = Space.Host
    # The layout of all its buffers, parameters included, whatever their shapes.
    tiling: ClassVar[Tiling | None] = None

    @classmethod
    def name(cls) -> str:
        """What follows the `@` when a proc is printed."""
        return cls.__name__

    @classmethod
    def tiled(cls, *tiles: Sequence[int]) -> type[Self]:
        """This memory, with its buffers in tiles: `DRAM.tiled((8, 128), (2, 1))`."""
        base: Any = cls.untiled()  # mypy takes a class to be unhashable
        return cast("type[Self]", _tiled(base, Tiling(tiles)))

    @classmethod
    def untiled(cls) -> type[Memory]:
        """The memory that `tiled` made this one from; or else itself."""
        return cast("type[Memory]", vars(cls).get("_untiled", cls))

    @classmethod
    def layout(cls, shape: Sequence[int], bits: int) -> Layout | None:
        """Where the elements of an allocation of literal shape lie, if not in row-major order.

        `alloc` and `free` are then given the layout's size as the only extent.
        """
        return None

    @classmethod
    def global_(cls) -> str:
        """File-level C that the other hooks' text needs."""
        return ""

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        """The declaration of a buffer. Literal extents are plain digits."""
        raise MemGenError(f"`{cls.name()}` has no `alloc` method")

    @classmethod
    def alloc_failed(cls, new_name: str, declaration: str) -> str:
        """A condition that holds if `alloc`'s declaration got no storage; "" if it cannot."""
        return ""

    @classmethod
    def reset_allocations(cls) -> None:
        """Forget any state that `alloc` keeps in Python. Called before each emission.

        For a GPU's shared memory, it is called before each kernel.
        """

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        """The C that releases what `alloc` made. By default there is none."""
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
    def transfers(cls, prim_type: str, shape: Sequence[int | None]) -> tuple[Any, ...] | None:
        """For `check_instr`: instructions `(load, store)` that fill and read an operand.

        None if its `window` is a C object that holds the elements in order.
        """
        return None

    @classmethod
    def can_read(cls) -> bool:
        """May code other than an instruction read it?"""
        return False

    @classmethod
    def write(cls, s: Any, lhs: str, rhs: str) -> str:
        """The C that stores `rhs` in the element `lhs`. By default only instructions may."""
        raise _for_instructions("write", s.name, cls)

    @classmethod
    def reduce(cls, s: Any, lhs: str, rhs: str) -> str:
        """The C that adds `rhs` to the element `lhs`. By default only instructions may."""
        raise _for_instructions("add to", s.name, cls)


def _for_instructions(action: str, name: object, mem: type[Memory]) -> MemGenError:
    return MemGenError(
        f"only instructions can {action} `{name}`, which is in {mem.name()}",
        hint="`replace` this code by an instruction",
    )


@functools.cache
def _tiled(mem: type[Memory], tiling: Tiling) -> type[Memory]:
    # Its name is the expression that makes it, so a printed proc parses.
    name = f"{mem.name()}.tiled({', '.join(map(str, tiling.tiles))})"
    fields = {"tiling": tiling, "_untiled": mem, "name": classmethod(lambda cls: name)}
    return type(name, (mem,), {**fields, "__module__": mem.__module__})


class DRAM(Memory):
    """Ordinary memory: the heap, or the stack for a scalar or a small array of literal shape."""

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape:
            aligned = f"_Alignas({max(8, cls.alignment)}) " if cls.alignment > 1 else ""
            return f"{aligned}{prim_type} {new_name} = {zero_initializer(prim_type)};"
        # To load a bool that is neither 0 nor 1 is undefined, even if only to copy it.
        allocate = "lw_calloc" if prim_type == "bool" else "lw_alloc"
        size = byte_count(prim_type, shape)
        return f"{prim_type} *{new_name} = {allocate}({max(64, cls.alignment)}, {size});"

    @classmethod
    def alloc_failed(cls, new_name: str, declaration: str) -> str:
        return f"!{new_name}" if is_heap_allocation(new_name, declaration) else ""

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return f"free({new_name});" if shape else ""

    @classmethod
    def can_read(cls) -> bool:
        return True

    @classmethod
    def write(cls, s: Any, lhs: str, rhs: str) -> str:
        return f"{lhs} = {rhs};"

    @classmethod
    def reduce(cls, s: Any, lhs: str, rhs: str) -> str:
        return f"{lhs} += {rhs};"


class StaticMemory(Memory):
    """A fixed number of chunks, such as tile registers, that are handed out during emission.

    A proc that allocates one may call instructions only, since a callee would be given the same
    chunks.
    """

    is_chunk_allocated: ClassVar[list[bool]] = []

    @classmethod
    def init_state(cls, size: int) -> None:
        """Start with `size` chunks, all free."""
        cls.is_chunk_allocated = [False] * size

    @classmethod
    def reset_allocations(cls) -> None:
        cls.is_chunk_allocated[:] = [False] * len(cls.is_chunk_allocated)

    @classmethod
    def find_free_chunk(cls) -> int:
        """The number of the first free chunk. If there is none, it raises `MemGenError`."""
        if all(cls.is_chunk_allocated):
            raise MemGenError(
                f"all {len(cls.is_chunk_allocated)} chunks of {cls.name()} are in use",
                hint="a chunk is free again after its buffer's last use",
            )
        return cls.is_chunk_allocated.index(False)

    @classmethod
    def mark(cls, idx: int) -> None:
        """Note that a chunk is in use."""
        cls.is_chunk_allocated[idx] = True

    @classmethod
    def unmark(cls, idx: int) -> None:
        """Note that a chunk is free."""
        cls.is_chunk_allocated[idx] = False
