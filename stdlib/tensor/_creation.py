"""Sizes, and the tensors that are made of no other."""

from __future__ import annotations

import keyword
from typing import Any

from loopwright import ArgumentValueError

from ._dtypes import as_dtype
from ._elementwise import next_age, operand
from ._graph import Counter, Input, Shape, axes, made
from ._indices import Index, Symbol, as_index, literal
from ._tensor import Tensor
from ._views import expanded, integer, listed, require_elements


def _name(name: object) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise ArgumentValueError(f"{name!r} is not a valid name")
    return name


def _shape(given: Any) -> Shape:
    extents = (size(n) if isinstance(n, str) else integer(n, "an extent") for n in listed(given))
    return require_elements(tuple(extents))


def size(name: str) -> Index:
    """An extent that is known only when the kernel runs. Sizes with one name are the same."""
    return as_index(Symbol(_name(name)))


def input(name: str, shape: Any, dtype: Any = "f32") -> Tensor:
    """An argument of the proc. An extent is an int, a `Size`, or the name of a size."""
    return Tensor(Input(_shape(shape), as_dtype(dtype), (), _name(name), next_age()))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """As `np.full`. The value may be a `Size`."""
    value = operand(fill_value).node(None if dtype is None else as_dtype(dtype))
    return Tensor(expanded(value, _shape(shape)))


def arange(start: Any, stop: Any = None, step: int = 1, dtype: Any = "i64") -> Tensor:
    """As `np.arange`, of ints and sizes."""
    lo, hi = (integer(end, "an end") for end in ((0, start) if stop is None else (start, stop)))
    stride = literal(integer(step, "a step"))
    if not stride:
        raise ArgumentValueError(f"a step is an int other than 0, not {step}")
    distance = hi - lo if stride > 0 else lo - hi
    shape = _shape((distance + abs(stride) - 1) // abs(stride))
    return Tensor(made(Counter, shape, as_dtype(dtype), (), lo + axes(shape)[0] * stride))
