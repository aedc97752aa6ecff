"""The loaded runtime, which stands for the one emulated device of this process."""

from __future__ import annotations

import ctypes
import functools
import threading
import weakref
from ctypes import POINTER, c_bool, c_char, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopwright import ArgumentTypeError, KernelError
from loopwright.targets import view_at

from ..run._library import load
from ._toolchain import compile_runtime

LOCK = threading.RLock()  # The runtime serves one thread at a time.


class Fault(ctypes.Structure):
    _fields_ = [
        ("error", c_int),
        ("line", c_int),
        ("code", c_size_t),
        ("message", c_char * 512),
        ("culprit", c_char * 256),
    ]


class Count(ctypes.Structure):
    _fields_ = [
        ("line", c_int),
        ("code", c_size_t),
        ("access", c_int),
        ("is_shared", c_int),
        ("bytes", c_int),
        ("totals", c_uint64 * 4),
    ]


_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "lw_run": (c_int, c_void_p, c_void_p, c_int, c_bool, c_int, c_size_t),
    "lw_fault": (POINTER(Fault),),
    "lw_count": (POINTER(Count), c_size_t),
    "lw_has_summed_floats_atomically": (c_bool,),
    "lw_allocated_bytes": (c_size_t,),
    "lw_allocate": (c_void_p, c_size_t),
    "lw_free": (None, c_void_p),
}


@functools.cache
def _loaded() -> ctypes.CDLL:
    library = load(compile_runtime())
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def runtime() -> ctypes.CDLL:
    with LOCK:
        return _loaded()


def allocated_bytes() -> int:
    """How much of the emulated device's memory is in use."""
    with LOCK:
        return int(runtime().lw_allocated_bytes())


def _free(address: int) -> None:
    with LOCK:
        runtime().lw_free(address)


class DeviceArray:
    """A copy of an array on the emulated device, which kernels use in place."""

    def __init__(self, array: ArrayLike) -> None:
        array = np.asarray(array)
        if array.dtype.hasobject:
            raise ArgumentTypeError("a device array holds numbers, not objects")
        with LOCK:
            address = runtime().lw_allocate(array.nbytes or 1)
        if not address:
            raise KernelError(f"the emulated device has no room for {array.nbytes} bytes")
        weakref.finalize(self, _free, address)
        self._view = view_at(address, array.dtype, array.shape)
        self._view[...] = array

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        interface = self._view.__array_interface__
        return {key: interface[key] for key in ("version", "data", "typestr", "shape", "strides")}

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._view.copy()
