"""Read where another library's device array lies, by DLPack or `__cuda_array_interface__`."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEGACY_STREAM = 1  # Both protocols call the default stream this, and so may a launch.

_ON_HOST = (1, 3)  # DLPack's kDLCPU and kDLCUDAHost
_ON_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _IS_COPY = 1, 2


class Unusable(Exception):
    """Why an array cannot be passed, in words that follow the argument's name."""


class Borrowed(NamedTuple):
    """`view` has the array's address, shape and strides. To read it on the host would crash."""

    view: NDArray[Any]
    owner: object  # keeps the memory alive
    stream: int | None = None  # on which it may still be being written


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


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def view_at(
    address: int,
    dtype: np.dtype[Any],
    shape: Sequence[int],
    byte_strides: Sequence[int] | None = None,
    is_read_only: bool = False,
) -> NDArray[Any]:
    if not address and all(shape):
        raise Unusable("has a null pointer")
    interface = {
        "version": 3,
        "data": (address or dtype.itemsize, bool(is_read_only)),
        "typestr": f"|V{dtype.itemsize}",
        "shape": tuple(shape),
        "strides": None if byte_strides is None else tuple(byte_strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)


def borrow(value: Any, stream: int) -> Borrowed | None:
    """Where a device array lies, for use on `stream`; None if `value` is not one."""
    if isinstance(value, np.ndarray | np.generic | int | float):
        return None
    try:
        if hasattr(value, "__dlpack_device__"):
            kind = int(value.__dlpack_device__()[0])
            if kind in _ON_CUDA:
                return _from_dlpack(value, stream)
            if kind in _ON_HOST:
                return None
            raise Unusable(f"is on a device that is not CUDA's (DLPack's type {kind})")
        interface = getattr(value, "__cuda_array_interface__", None)
        return None if interface is None else _from_interface(value, interface)
    except Unusable:
        raise
    except Exception as error:  # Another library's code has run, and may raise anything.
        raise Unusable(f"cannot be read as a device array: {error!r}") from error


def _from_interface(value: object, interface: dict[str, Any]) -> Borrowed:
    if interface.get("mask") is not None:
        raise Unusable("has a mask")
    # The protocol has no name for bf16, which libraries give as two opaque bytes.
    dtype = _dtype("bfloat16") if interface["typestr"][1:] == "V2" else interface["typestr"]
    address, is_read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    view = view_at(int(address or 0), np.dtype(dtype), shape, strides, is_read_only)
    stream = interface.get("stream")
    return Borrowed(view, value, None if stream is None else int(stream) or LEGACY_STREAM)


def _from_dlpack(value: Any, stream: int) -> Borrowed:
    """The producer makes `stream` wait for the data. The capsule, left unconsumed, releases it."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    if _capsule_is(capsule, b"dltensor_versioned"):
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if managed.version[0] != 1:
            raise Unusable(f"uses version {managed.version[0]} of DLPack")
        tensor, flags = managed.tensor, managed.flags
    else:
        tensor, flags = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
    if tensor.lanes != 1 or tensor.code not in _KINDS:
        raise Unusable(f"has a type that loopwright lacks (DLPack's code {tensor.code})")
    kind = _KINDS[tensor.code]
    dtype = _dtype(kind if kind == "bool" else f"{kind}{tensor.bits}")
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    view = view_at(
        (tensor.data or 0) + tensor.byte_offset,
        dtype,
        tensor.shape[: tensor.ndim],
        steps and [step * dtype.itemsize for step in steps],
        bool(flags & (_READ_ONLY | _IS_COPY)),
    )
    return Borrowed(view, capsule)


def _dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Unusable("is bf16, which needs `pip install ml_dtypes`") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype
