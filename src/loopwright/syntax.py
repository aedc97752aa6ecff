"""The words of the kernel language, for linters and editors. A kernel works without them.

`bool`, `min`, `max`, `abs` and `pow` are Python's own names, and need no import.
"""

import math
from typing import Any, NoReturn

from ._compiler.ir.errors import ArgumentTypeError
from ._compiler.ir.nodes import ScalarType

__all__ = [
    *("R", "f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64"),
    *("size", "index", "stride", "seq", "par", "blocks", "warps", "threads", "python", "exo"),
    *("select", "fma", "bitcast", "reciprocal", "sqrt", "exp", "exp2", "log", "log2"),
    *("sin", "cos", "tanh", "floor", "ceil", "trunc", "inf", "nan"),
]


class _Word:
    def __init__(self, name: str, doc: str) -> None:
        self.__name__, self.__doc__ = name, doc

    def __repr__(self) -> str:
        return self.__name__

    def __call__(self, *args: object) -> NoReturn:
        raise ArgumentTypeError(f"`{self}` means something only in a function under `@proc`")


R: Any = ScalarType.R
f16: Any = ScalarType.F16
bf16: Any = ScalarType.BF16
f32: Any = ScalarType.F32
f64: Any = ScalarType.F64
i8: Any = ScalarType.I8
i16: Any = ScalarType.I16
i32: Any = ScalarType.I32
i64: Any = ScalarType.I64
ui8: Any = ScalarType.UI8
ui16: Any = ScalarType.UI16
ui32: Any = ScalarType.UI32
ui64: Any = ScalarType.UI64
size: Any = ScalarType.Size
index: Any = ScalarType.Index
stride: Any = ScalarType.Stride

seq: Any = _Word("seq", "`for i in seq(lo, hi):` runs its iterations in order.")
par: Any = _Word("par", "`for i in par(lo, hi):` shares its iterations among threads.")
blocks: Any = _Word("blocks", "`for i in blocks(lo, hi):` runs each iteration on a GPU block.")
warps: Any = _Word("warps", "`for i in warps(lo, hi):` runs each iteration on a warp.")
threads: Any = _Word("threads", "`for i in threads(lo, hi):` runs each iteration on a GPU thread.")
python: Any = _Word("python", "`with python:` runs its body as Python, as the proc is defined.")
exo: Any = _Word("exo", "`with exo:` holds kernel statements inside `with python:`.")

select: Any = _Word("select", "`select(c, a, b)` is `a` if `c`, else `b`.")
fma: Any = _Word("fma", "`fma(a, b, c)` is `a * b + c`, rounded once.")
bitcast: Any = _Word("bitcast", "`bitcast(x, type)` has the bits of `x`.")
reciprocal: Any = _Word("reciprocal", "`reciprocal(x)` is `1 / x`.")
sqrt: Any = _Word("sqrt", "The square root.")
exp: Any = _Word("exp", "e to the power of x.")
exp2: Any = _Word("exp2", "2 to the power of x.")
log: Any = _Word("log", "The natural logarithm.")
log2: Any = _Word("log2", "The logarithm to base 2.")
sin: Any = _Word("sin", "The sine.")
cos: Any = _Word("cos", "The cosine.")
tanh: Any = _Word("tanh", "The hyperbolic tangent.")
floor: Any = _Word("floor", "Round down to a whole number.")
ceil: Any = _Word("ceil", "Round up to a whole number.")
trunc: Any = _Word("trunc", "Round toward zero to a whole number.")
inf, nan = math.inf, math.nan
