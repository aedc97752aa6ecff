"""Reductions over axes, and matrix products."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from loopwright import ArgumentValueError

from ._dtypes import BOOL, INT64, DType, widened
from ._graph import Counter, Input, Map, Node, Reduction, axes, made, underlying
from ._indices import ONE, constant_part, literal
from ._operations import cast, constant, mapped, operation_on
from ._reshaping import reshaped
from ._views import broadcast_shape, expanded, permuted, subscripted

_INT32 = np.dtype(np.int32)


def reduced(op: str, x: Node, along: Sequence[int], keepdims: bool) -> Node:
    kept = [axis for axis in range(len(x.shape)) if axis not in along]
    shape = tuple(x.shape[axis] for axis in kept)
    if all(x.shape[axis] == 1 for axis in along):
        result = reshaped(x, shape)
    else:
        terms = _terms(op, x, along)
        source, op = permuted(terms, [*kept, *sorted(along)]), operation_on(op, terms.dtype)
        result = cast(made(Reduction, shape, terms.dtype, [source], op, ()), x.dtype)
    if not keepdims:
        return result
    return reshaped(result, tuple(ONE if k in along else n for k, n in enumerate(x.shape)))


def _terms(op: str, x: Node, along: Sequence[int]) -> Node:
    """`x` in the type that is quickest to reduce in, of those that give the same result."""
    if op in ("maximum", "minimum"):
        is_computed = x.dtype == BOOL and not isinstance(underlying(x), Input)
        return cast(x, _INT32) if is_computed else x  # A vector holds no bools.
    if op == "add" and isinstance(x, Map) and x.op == "cast" and x.dtype.kind in "iu":
        (narrow,) = x.operands
        count = math.prod(literal(x.shape[axis]) or math.inf for axis in along)
        if narrow.dtype.kind in "biu" and narrow.dtype.itemsize < 4 < x.dtype.itemsize:
            if count * (1 if narrow.dtype == BOOL else 256**narrow.dtype.itemsize) < 2**31:
                return cast(narrow, _INT32)
    return cast(x, widened(x.dtype))


def accumulator_dtype(dtype: DType) -> DType:
    """numpy adds and multiplies integers in 64 bits."""
    return {"b": INT64, "i": INT64, "u": np.dtype(np.uint64)}.get(dtype.kind, dtype)


def count(x: Node, along: Sequence[int], dtype: DType) -> Node:
    """The number of elements that are reduced to one."""
    fixed, factors = 1, []
    for extent in (x.shape[axis] for axis in along):
        if literal(extent) is None:
            factors.append(made(Counter, (), dtype, (), extent))
        else:
            fixed *= constant_part(extent)
    parts = [*factors, *[constant(fixed, dtype)] * (fixed > 1 or not factors)]
    return functools.reduce(functools.partial(mapped, "multiply"), parts)


def first_extreme(op: str, x: Node, axis: int, keepdims: bool) -> Node:
    """Where the greatest or the least element first is. A NaN beats every number."""
    is_best = mapped("equal", x, reduced(op, x, [axis], keepdims=True))
    is_best = mapped("bitwise_or", is_best, mapped("not_equal", x, x))
    # Places as wide as the elements share their vectors' lanes.
    is_narrow = x.dtype.itemsize <= 4 and (literal(x.shape[axis]) or math.inf) < 2**31
    dtype = _INT32 if is_narrow else INT64
    here = made(Counter, x.shape, dtype, (), axes(x.shape)[axis])
    places = mapped("select", is_best, here, constant(np.iinfo(dtype).max, dtype))
    return cast(reduced("minimum", places, [axis], keepdims), INT64)


def matrix_product(a: Node, b: Node, dtype: DType) -> Node:
    if not a.shape or not b.shape:
        raise ArgumentValueError("a matrix product takes no scalar", hint="use `*`")
    depth = b.shape[-min(2, len(b.shape))]
    if a.shape[-1] != depth:
        message = f"cannot multiply {a.shape} by {b.shape}: {a.shape[-1]} and {depth} differ"
        raise ArgumentValueError(message)
    batch = broadcast_shape([a.shape[:-2], b.shape[:-2]])
    shape = (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
    a, b = cast(a, dtype), cast(b, dtype)
    stored = (_stored(a), _stored(b))
    if len(b.shape) > 1:
        b = permuted(b, [*range(len(b.shape) - 2), -1, -2])
        if len(a.shape) > 1:
            a, b = subscripted(a, (..., None, slice(None))), subscripted(b, (..., None, *_WHOLE))
    inner = widened(dtype)
    terms = mapped("multiply", *(cast(expanded(x, (*shape, depth)), inner) for x in (a, b)))
    op = "bitwise_or" if dtype == BOOL else "add"
    return cast(made(Reduction, shape, inner, [terms], op, stored), dtype)


_WHOLE = (slice(None), slice(None))


def _stored(x: Node) -> Node:
    """A narrow operand is widened as it is read, which is the form that tensor cores have."""
    x = underlying(x)
    is_widened = isinstance(x, Map) and x.op == "cast" and x.operands[0].dtype.itemsize <= 2
    return underlying(x.operands[0]) if is_widened else x
