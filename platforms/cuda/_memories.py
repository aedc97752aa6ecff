"""The memories that plain code can read and write."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from loopwright import DRAM, ArgumentValueError, MemGenError, Memory
from loopwright.gpu import Space
from loopwright.ir import ScalarType
from loopwright.memories import Layout

BYTES = {kind.ctype(): kind.bits // 8 for kind in ScalarType}
VECTOR_BYTES = 16
# One row of banks, which is also more than any instruction asks for.
SHARED_ALIGNMENT = 128
SHARED_POOL = "lw_shared"


def literal_shape(mem: type[Memory], name: str, shape: Sequence[str]) -> list[int]:
    if not all(extent.isdigit() for extent in shape):
        raise MemGenError(
            f"a buffer in {mem.name()} needs a literal shape, but `{name}` is [{', '.join(shape)}]",
            hint="give it its largest shape with `resize_dim`",
        )
    return [int(extent) for extent in shape]


def _declarator(mem: type[Memory], name: str, prim_type: str, shape: Sequence[str]) -> str:
    count = math.prod(literal_shape(mem, name, shape))
    return f"{prim_type} {name}[{count}]" if shape else f"{prim_type} {name}"


def placed(used: int, size: int) -> tuple[int, int]:
    """Where a shared buffer of `size` bytes starts and ends, after `used` bytes of others."""
    start = -(-used // SHARED_ALIGNMENT) * SHARED_ALIGNMENT
    return start, start + size


class _OnDevice(DRAM):
    @classmethod
    def alloc_failed(cls, new_name: str, declaration: str) -> str:
        return ""

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return ""


class GlobalOrShared(_OnDevice):
    """For the parameter of an instruction that takes either."""

    space = Space.Global

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        raise MemGenError(f"`{new_name}` must be in one of Global and Shared")


class Global(GlobalOrShared):
    """The device's main memory. Host code allocates it in the order of the stream."""

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        size = f"sizeof({prim_type})"
        for extent in shape:
            size = f"lw_times({size}, {extent})"
        allocation = f"lw_device_alloc({size}, stream, &lw_status)"
        return f"{prim_type} *{new_name} = ({prim_type} *){allocation};"

    @classmethod
    def alloc_failed(cls, new_name: str, declaration: str) -> str:
        return "lw_status != cudaSuccess"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return f"lw_device_free({new_name}, stream, &lw_status);"


class Registers(_OnDevice):
    """One thread's own values."""

    space = Space.Registers

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        is_vector = math.prod(literal_shape(cls, new_name, shape)) * BYTES[prim_type] >= 8
        aligned = f"__align__({VECTOR_BYTES}) " if shape and is_vector else ""
        return f"{aligned}{_declarator(cls, new_name, prim_type, shape)} = {{}};"


class Shared(GlobalOrShared):
    """The memory of one block. `shared` makes its variants."""

    space = Space.Shared
    padding: ClassVar[int] = 0
    is_swizzled: ClassVar[bool] = False
    is_dynamic: ClassVar[bool] = False
    _pool_bytes: ClassVar[int] = 0

    @classmethod
    def reset_allocations(cls) -> None:
        Shared._pool_bytes = 0

    @classmethod
    def layout(cls, shape: Sequence[int], bits: int) -> Layout | None:
        if len(shape) < 2 or not (cls.padding or cls.is_swizzled):
            return None
        extents = [*shape[:-1], shape[-1] + cls.padding]
        pitches = [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
        if not cls.is_swizzled:
            return Layout(pitches, math.prod(extents))
        run = 8 * VECTOR_BYTES // bits
        if shape[-1] % run:
            raise MemGenError(
                f"a row in {cls.name()} must be a multiple of {run} elements, not {shape[-1]}",
                hint="pad it instead, with `shared(padding=...)`",
            )
        # Eight rows must put a given run in eight different groups of banks.
        span = math.gcd(shape[-1] // run, 8)
        step = max(shape[-1], 1) * 8 // span

        def permute(offset: str) -> str:
            return f"lw_swizzle({offset}, {run}, {span}, {step})"

        return Layout(pitches, math.prod(extents), permute, run, period=step * span)

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not cls.is_dynamic:
            declarator = _declarator(cls, new_name, prim_type, shape)
            return f"__shared__ __align__({SHARED_ALIGNMENT}) {declarator};"
        # Space is never reused, since the proofs take two buffers to be apart.
        size = math.prod(literal_shape(cls, new_name, shape)) * BYTES[prim_type]
        start, Shared._pool_bytes = placed(Shared._pool_bytes, size)
        address = f"({prim_type} *)({SHARED_POOL} + {start})"
        if not shape:
            return f"{prim_type} &{new_name} = *{address};"
        return f"{prim_type} *const {new_name} = {address};"


def shared(*, padding: int = 0, swizzled: bool = False, dynamic: bool = False) -> type[Shared]:
    """A kind of shared memory.

    Args:
        padding: the unused elements after each row.
        swizzled: permute the 16-byte runs of each row, so that a column has no bank conflict.
        dynamic: allocate it at launch, which allows more than 48 KiB.
    """
    if type(padding) is not int or padding < 0:
        raise ArgumentValueError(f"`padding` must be a number of elements, not {padding!r}")
    if padding and swizzled:
        raise ArgumentValueError("shared memory is either padded or swizzled, not both")
    return _variant(padding, bool(swizzled), bool(dynamic))


@functools.cache
def _variant(padding: int, is_swizzled: bool, is_dynamic: bool) -> type[Shared]:
    name = "Dynamic" * is_dynamic + "Swizzled" * is_swizzled + "Shared"
    name += f"Padded{padding}" if padding else ""
    fields = {"padding": padding, "is_swizzled": is_swizzled, "is_dynamic": is_dynamic}
    doc = f"`shared({padding=}, swizzled={is_swizzled}, dynamic={is_dynamic})`"
    return Shared if name == "Shared" else type(name, (Shared,), {**fields, "__doc__": doc})


SwizzledShared = shared(swizzled=True)
DynamicShared = shared(dynamic=True)
DynamicSwizzledShared = shared(swizzled=True, dynamic=True)
