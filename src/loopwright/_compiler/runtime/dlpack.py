"""See another library's array as a numpy array, without a copy."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ir.nodes import ScalarType
from .arithmetic import dtype_of

_ON_HOST = (1, 3)  # kDLCPU and kDLCUDAHost
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _IS_COPY = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class _VersionedTensor(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32 * 2),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    ]


_capsule_is = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_foreign(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def host_view(value: Any) -> NDArray[Any]:
    """Of a DLPack array on the host. A `BufferError` says why not, to follow its name."""
    # JAX exports an immutable array in a form that cannot say so.
    is_immutable = type(value).__module__.startswith("jax")
    try:
        if (device := int(value.__dlpack_device__()[0])) not in _ON_HOST:
            raise BufferError(f"it is on another device than the CPU (DLPack's type {device})")
        # numpy's own reader is quicker, but lacks bf16, and an old one makes all read-only.
        with contextlib.suppress(BufferError, RuntimeError, TypeError):
            _require_stored(value)
            if not is_immutable and (view := np.from_dlpack(value)).flags.writeable:
                return view
        view = dlpack_view(value)
    except Exception as error:  # Another library's code has run, and may raise anything.
        raise BufferError(f"cannot be used in place: {error}") from None
    view.flags.writeable &= not is_immutable
    return view


def dlpack_view(value: Any, stream: int | None = None) -> NDArray[Any]:
    """An array with the address, shape and strides of a DLPack array, which it keeps alive.

    The producer makes `stream` wait for the data. To read one of a device would crash.
    """
    _require_stored(value)
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    if _capsule_is(capsule, b"dltensor_versioned"):
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if managed.version[0] != 1:
            raise BufferError(f"uses version {managed.version[0]} of DLPack")
        tensor, flags = managed.tensor, managed.flags
    else:
        tensor, flags = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
    if tensor.lanes != 1 or tensor.code not in _KINDS:
        raise BufferError(f"has a type that loopwright lacks (DLPack's code {tensor.code})")
    kind = _KINDS[tensor.code]
    name = kind if kind == "bool" else f"{kind}{tensor.bits}"
    dtype = dtype_of(ScalarType.BF16) if name == "bfloat16" else np.dtype(name)
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    return view_at(
        (tensor.data or 0) + tensor.byte_offset,
        dtype,
        tensor.shape[: tensor.ndim],
        steps and [step * dtype.itemsize for step in steps],
        bool(flags & (_READ_ONLY | _IS_COPY)),
        capsule,  # Left unconsumed, it releases the array as it dies.
    )


def _require_stored(value: Any) -> None:
    """PyTorch may note a negation beside the data, and DLPack then leaves it out."""
    if hasattr(value, "is_neg") and value.is_neg():
        raise BufferError("its elements are negated lazily; pass `tensor.resolve_neg()`")


def view_at(
    address: int,
    dtype: np.dtype[Any],
    shape: Sequence[int],
    byte_strides: Sequence[int] | None = None,
    is_read_only: bool = False,
    owner: object = None,
) -> NDArray[Any]:
    """An array over memory that `owner` keeps alive."""
    if not address and all(shape):
        raise BufferError("has a null pointer")
    interface = {
        "version": 3,
        "data": (address or dtype.itemsize, bool(is_read_only)),
        "typestr": f"|V{dtype.itemsize}",
        "shape": tuple(shape),
        "strides": None if byte_strides is None else tuple(byte_strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype)
