"""Read where another library's device array lies, by DLPack or `__cuda_array_interface__`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loopwright.targets import dlpack_view, view_at

LEGACY_STREAM = 1  # Both protocols call the default stream this, and so may a launch.

_ON_HOST = (1, 3)  # DLPack's kDLCPU and kDLCUDAHost
_ON_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged


class Unusable(Exception):
    """Why an array cannot be passed, in words that follow the argument's name."""


class Borrowed(NamedTuple):
    """`view` has the array's address, shape and strides. To read it on the host would crash."""

    view: NDArray[Any]
    stream: int | None = None  # on which it may still be being written


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def borrow(value: Any, stream: int) -> Borrowed | None:
    """Where a device array lies, for use on `stream`; None if `value` is not one."""
    if isinstance(value, np.ndarray | np.generic | int | float):
        return None
    try:
        if hasattr(value, "__dlpack_device__"):
            kind = int(value.__dlpack_device__()[0])
            if kind in _ON_CUDA:
                return Borrowed(dlpack_view(value, stream))
            if kind in _ON_HOST:
                return None
            raise Unusable(f"is on a device that is not CUDA's (DLPack's type {kind})")
        interface = getattr(value, "__cuda_array_interface__", None)
        return None if interface is None else _from_interface(value, interface)
    except (Unusable, BufferError) as why:
        raise Unusable(why) from None
    except Exception as error:  # Another library's code has run, and may raise anything.
        raise Unusable(f"cannot be read as a device array: {error!r}") from error


def _from_interface(value: object, interface: dict[str, Any]) -> Borrowed:
    if interface.get("mask") is not None:
        raise Unusable("has a mask")
    # The protocol has no name for bf16, which libraries give as two opaque bytes.
    dtype = _bfloat16() if interface["typestr"][1:] == "V2" else interface["typestr"]
    address, is_read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    view = view_at(int(address or 0), np.dtype(dtype), shape, strides, is_read_only, value)
    stream = interface.get("stream")
    return Borrowed(view, None if stream is None else int(stream) or LEGACY_STREAM)


def _bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise Unusable("is bf16, which needs `pip install ml_dtypes`") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype
