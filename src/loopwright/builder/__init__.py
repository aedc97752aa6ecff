"""Make a proc from Python calls, with no source text. See docs/builder.md."""

from ..errors import trim_tracebacks as _trim_tracebacks
from ._buffers import Buffer
from ._builder import Builder
from ._functions import (
    bitcast,
    call_extern,
    cast,
    ceil,
    cos,
    exp,
    exp2,
    floor,
    fma,
    log,
    log2,
    maximum,
    minimum,
    reciprocal,
    select,
    sin,
    sqrt,
    tanh,
    trunc,
)
from ._values import Value

__all__ = [
    "Buffer",
    "Builder",
    "Value",
    "bitcast",
    "call_extern",
    "cast",
    "ceil",
    "cos",
    "exp",
    "exp2",
    "floor",
    "fma",
    "log",
    "log2",
    "maximum",
    "minimum",
    "reciprocal",
    "select",
    "sin",
    "sqrt",
    "tanh",
    "trunc",
]

_trim_tracebacks(globals())
