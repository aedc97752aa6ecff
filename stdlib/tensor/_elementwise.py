"""numpy's ufuncs, as the language's operations. numpy itself says which types they compute in."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loopwright import ArgumentTypeError, ArgumentValueError

from ._dtypes import BOOL, FLOAT64, INT64, DType, as_dtype, is_float, widened
from ._formulas import FORMULAS, Term
from ._graph import Counter, Input, Node, made
from ._indices import Index
from ._operations import COMPARISONS, OPERATIONS, cast, constant, mapped
from ._views import broadcast_shape, expanded, require_elements

next_age = itertools.count().__next__


class Operand(NamedTuple):
    """A Python number is weak: it takes the precision of the tensor that it meets."""

    value: Node | int | float | Index
    is_weak: bool

    @property
    def kind(self) -> Any:
        """Its type, as numpy's promotion wants it."""
        if not isinstance(self.value, Node):
            return float if isinstance(self.value, float) else int
        if self.is_weak:
            return float if is_float(self.value.dtype) else int
        return self.value.dtype

    def node(self, dtype: DType | None = None) -> Node:
        if isinstance(self.value, Node):
            return self.value if dtype is None else cast(self.value, dtype)
        dtype = np.dtype(self.kind) if dtype is None else dtype
        if isinstance(self.value, Index):
            return made(Counter, (), dtype, (), self.value)
        limits = np.iinfo(dtype) if dtype.kind in "iu" else None
        is_too_large = isinstance(self.value, int) and abs(self.value) > sys.float_info.max
        if is_too_large or (limits and not limits.min <= self.value <= limits.max):
            raise ArgumentValueError(f"{self.value} is not a value of {dtype}")
        return constant(self.value, dtype)


def operand(x: Any) -> Operand:
    if isinstance(known := getattr(x, "_operand", None), Operand):
        return known
    if isinstance(x, Index) or (type(x) is not bool and isinstance(x, int)) or type(x) is float:
        return Operand(x, True)
    if not isinstance(x, numbers.Number | np.ndarray | np.generic | list | tuple):
        raise ArgumentTypeError(f"expected a tensor, an array or a number, not {x!r}")
    try:
        array = np.array(x)
    except ValueError as problem:
        raise ArgumentValueError(f"this is no array: {problem}") from None
    dtype = as_dtype(array.dtype)
    if array.ndim == 0:
        return Operand(constant(array.item(), dtype), False)
    shape = require_elements(tuple(map(Index, array.shape)))
    array = np.ascontiguousarray(array, dtype)
    return Operand(Input(shape, dtype, (), "captured", next_age(), array), False)


def common_dtype(operands: Sequence[Operand]) -> DType:
    strong = [x.kind for x in operands if not x.is_weak]
    weak = [x.kind for x in operands if x.is_weak]
    try:
        dtype: DType = np.result_type(*(strong or weak))
    except TypeError:
        raise ArgumentTypeError(f"{' and '.join(map(str, strong))} have no common type") from None
    if float in weak and not is_float(dtype):
        return FLOAT64
    return INT64 if weak and dtype == BOOL else dtype


def where(cond: Operand, a: Operand, b: Operand) -> Node:
    dtype = common_dtype([a, b])
    return mapped("select", cond.node(BOOL), a.node(dtype), b.node(dtype))


def applied(ufunc: np.ufunc, operands: Sequence[Operand]) -> Node:
    name = ufunc.__name__
    if name not in FORMULAS and name not in OPERATIONS:
        raise ArgumentTypeError(
            f"`np.{name}` is not defined on tensors",
            hint=f"these are: {', '.join(sorted({*FORMULAS, *OPERATIONS} & set(dir(np))))}",
        )
    *dtypes, result = loop_dtypes(ufunc, tuple(x.kind for x in operands))
    if name in COMPARISONS and not is_float(dtypes[0]):
        return _compared(ufunc, operands, dtypes)
    nodes = [x.node(dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    if name not in FORMULAS:
        return mapped(name, *nodes)
    terms = [Term(cast(x, widened(x.dtype))) for x in nodes]
    shape = broadcast_shape([x.shape for x in nodes])
    return expanded(cast(FORMULAS[name](*terms).node, result), shape)


@functools.cache
def loop_dtypes(ufunc: np.ufunc, kinds: tuple[Any, ...]) -> list[DType]:
    try:
        return list(map(as_dtype, ufunc.resolve_dtypes((*kinds, None))))
    except TypeError:
        names = " and ".join(str(getattr(kind, "__name__", kind)) for kind in kinds)
        message = f"`{ufunc.__name__}` is not defined on {names}"
        raise ArgumentTypeError(message, hint="convert with `astype` first") from None


def _compared(ufunc: np.ufunc, operands: Sequence[Operand], dtypes: Sequence[DType]) -> Node:
    """Integers compare by value, even where one is outside the other's type."""
    dtypes = [np.dtype(np.uint8) if dtype == BOOL else dtype for dtype in dtypes]
    for k, (x, dtype) in enumerate(zip(operands, dtypes, strict=True)):
        if isinstance(x.value, int) and not np.iinfo(dtype).min <= x.value <= np.iinfo(dtype).max:
            sides = (math.copysign(1, x.value), 0)[:: -1 if k else 1]
            return expanded(constant(ufunc(*sides), BOOL), operands[1 - k].node().shape)
    nodes = [x.node(dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    if dtypes[0] == dtypes[1]:
        return mapped(ufunc.__name__, *nodes)
    k = dtypes.index(INT64)
    is_negative = mapped("less", nodes[k], constant(0, INT64))
    unsigned = mapped(ufunc.__name__, *(cast(x, dtypes[1 - k]) for x in nodes))
    return mapped(
        "select", is_negative, constant(ufunc(*(-1, 0)[:: -1 if k else 1]), BOOL), unsigned
    )
