"""Lazy arrays with numpy's spelling, which are lowered to one proc. See docs/tensor.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._creation import arange, full, input, size
from ._indices import Index as Size
from ._jit import Jitted, jit
from ._lowering import lower
from ._numpy import matmul, where
from ._tensor import Tensor

__all__ = [
    "Jitted",
    "Size",
    "Tensor",
    "arange",
    "full",
    "input",
    "jit",
    "lower",
    "matmul",
    "size",
    "where",
]


_trim_tracebacks(globals())
