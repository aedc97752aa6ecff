"""numpy's dtypes, and the language's names for them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from loopwright import ArgumentTypeError
from loopwright.ir import ScalarType

DType: TypeAlias = np.dtype[Any]

BOOL, INT64, FLOAT32, FLOAT64 = (np.dtype(name) for name in ("bool", "int64", "float32", "float64"))

_NUMPY_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_LANGUAGE_NAMES = {theirs: ours for ours, theirs in _NUMPY_NAMES.items()}


def as_dtype(given: Any) -> DType:
    """The language's names come first: "i8" has 8 bits, not numpy's 8 bytes."""
    is_name = isinstance(given, str | ScalarType)
    name: Any = _NUMPY_NAMES.get(str(given), given) if is_name else given
    try:
        if isinstance(name, str) and name == "bfloat16":
            import ml_dtypes  # noqa: F401
        dtype: DType = np.dtype(name)
    except ImportError:
        raise ArgumentTypeError("bf16 needs ml_dtypes", hint="pip install ml_dtypes") from None
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if given is None or dtype.name not in _LANGUAGE_NAMES:
        hint = f"the types are {', '.join(_NUMPY_NAMES)}, by these names or as numpy's dtypes"
        raise ArgumentTypeError(f"a tensor cannot hold {given!r}", hint=hint)
    return dtype.newbyteorder("=") if not dtype.isnative else dtype


def language_name(dtype: DType) -> str:
    return _LANGUAGE_NAMES[dtype.name]


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu"


def widened(dtype: DType) -> DType:
    """The type in which a run of operations is computed, so that a half is rounded only once."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize == 2 else dtype
