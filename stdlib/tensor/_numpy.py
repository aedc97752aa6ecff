"""What numpy's own functions do when they are given a tensor."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from loopwright import ArgumentTypeError, ArgumentValueError

from . import _elementwise, _views
from ._creation import arange, full
from ._dtypes import is_float
from ._einsum import einsum
from ._elementwise import applied, common_dtype, operand
from ._tensor import Axes, Tensor, as_tensor
from ._views import axis_number, axis_numbers, integer, listed

_METHODS = (
    *("sum", "prod", "max", "min", "any", "all", "mean", "var", "std", "argmax", "argmin"),
    *("ravel", "swapaxes", "squeeze", "pad", "astype", "copy", "round"),
)


def where(condition: object, x: object, y: object) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere."""
    return Tensor(_elementwise.where(operand(condition), operand(x), operand(y)))


def matmul(a: object, b: object) -> Tensor:
    """`a @ b`."""
    return as_tensor(a) @ b


def _dot(a: object, b: object) -> Tensor:
    left, right = as_tensor(a), as_tensor(b)
    if right.ndim > 2:
        raise ArgumentValueError("`np.dot` takes a vector or a matrix second", hint="use `@`")
    return left @ right if left.ndim and right.ndim else left * right


def _concatenate(arrays: Sequence[object], axis: int = 0) -> Tensor:
    operands = list(map(operand, arrays))
    parts = [x.node(common_dtype(operands)) for x in operands]
    return Tensor(_views.concatenated(parts, axis_number(axis, len(parts[0].shape))))


def _hstack(tup: Sequence[object]) -> Tensor:
    parts = [x if x.ndim else x[None] for x in map(as_tensor, tup)]
    return _concatenate(parts, min(1, parts[0].ndim - 1))


def _vstack(tup: Sequence[object]) -> Tensor:
    return _concatenate([x[(None,) * (2 - x.ndim)] for x in map(as_tensor, tup)])


def _along(x: Tensor, axis: int, part: slice) -> Tensor:
    return x[(*[slice(None)] * axis_number(axis, x.ndim), part)]


def _split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    cuts, extent = indices_or_sections, ary.shape[axis_number(axis, ary.ndim)]
    if isinstance(cuts, int):
        if cuts < 1 or extent % cuts != 0:
            raise ArgumentValueError(f"an axis of {extent} does not split in {cuts} equal parts")
        cuts = [extent // cuts * k for k in range(1, cuts)]
    ends = itertools.pairwise([None, *listed(cuts), None])
    return [_along(ary, axis, slice(lo, hi)) for lo, hi in ends]


def _diff(a: Tensor, n: int = 1, axis: int = -1) -> Tensor:
    for _ in range(n):
        later, earlier = _along(a, axis, slice(1, None)), _along(a, axis, slice(-1))
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _roll(a: Tensor, shift: Any, axis: Axes = None) -> Tensor:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    for steps, along in np.broadcast(shift, axis):
        extent = a.shape[axis_number(along, a.ndim)]
        steps = int(steps) % extent if isinstance(extent, int) else int(steps)
        a = _concatenate(_split(a, [-steps], along)[::-1], along) if steps else a
    return a


def _repeat(a: Tensor, repeats: int, axis: int | None = None) -> Tensor:
    a, k = (a.ravel(), 0) if axis is None else (a, axis_number(axis, a.ndim))
    before, after, count = a.shape[:k], a.shape[k + 1 :], integer(repeats, "`repeats`")
    copies = _expand_dims(a, k + 1).expand(*before, a.shape[k], count, *after)
    return copies.reshape(*before, -1, *after)


def _tile(A: Tensor, reps: Any) -> Tensor:
    counts = [integer(n, "a count") for n in [1] * (A.ndim - len(listed(reps))) + listed(reps)]
    x = A[(None,) * (len(counts) - A.ndim)]
    for k, count in enumerate(counts):
        before, after = x.shape[:k], x.shape[k + 1 :]
        copies = _expand_dims(x, k).expand(*before, count, x.shape[k], *after)
        x = copies.reshape(*before, -1, *after)
    return x


def _diagonals(m: Tensor) -> Tensor:
    """For each element of a matrix, how far it lies above the main one."""
    if m.ndim < 2:
        raise ArgumentValueError(f"a triangle is cut from a matrix, not from {m.shape}")
    return arange(m.shape[-1], dtype="i32") - arange(m.shape[-2], dtype="i32")[:, None]


def _norm(x: Tensor, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    size = abs(x if is_float(x.dtype) else x.astype(float))
    is_vector = len(axis_numbers(axis, x.ndim)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return (size * size).sum(axis, keepdims=keepdims) ** 0.5
    if is_vector and ord in (1, np.inf):
        return (size.sum if ord == 1 else size.max)(axis, keepdims=keepdims)
    hint = "a vector has those of order 1, 2 and inf, and a matrix that of Frobenius"
    raise ArgumentValueError(f"the norm of order {ord!r} is not defined on tensors", hint=hint)


def _expand_dims(a: object, axis: Axes) -> Tensor:
    x = as_tensor(a)
    rank = x.ndim + len(listed(axis))
    added = axis_numbers(listed(axis), rank)
    return x[tuple(None if k in added else slice(None) for k in range(rank))]


def _moveaxis(a: Tensor, source: Axes, destination: Axes) -> Tensor:
    moved, places = axis_numbers(source, a.ndim), axis_numbers(destination, a.ndim)
    if len(moved) != len(places):
        raise ArgumentValueError(f"{len(moved)} axes cannot move to {len(places)} places")
    rest = (k for k in range(a.ndim) if k not in moved)
    return a.permute([moved[places.index(k)] if k in places else next(rest) for k in range(a.ndim)])


def _flip(m: Tensor, axis: Axes = None) -> Tensor:
    flipped = axis_numbers(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(m.ndim))]


def _sliding_window_view(x: Tensor, window_shape: Any, axis: Axes = None) -> Tensor:
    widths = [integer(width, "a window's extent") for width in listed(window_shape)]
    return Tensor(_views.windows(x._node, widths, axis_numbers(axis, x.ndim)))


def _clip(
    a: object, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Tensor:
    return as_tensor(a).clip(min if a_min is None else a_min, max if a_max is None else a_max)


def _full_like(a: Tensor, fill_value: object, dtype: Any = None) -> Tensor:
    return full(a.shape, fill_value, a.dtype if dtype is None else dtype)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(Tensor, name) for name in _METHODS},
    "amax": Tensor.max,
    "amin": Tensor.min,
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "where": where,
    "clip": _clip,
    "dot": _dot,
    "outer": lambda a, b: as_tensor(a).ravel()[:, None] * as_tensor(b).ravel(),
    "reshape": lambda a, shape: a.reshape(shape),
    "transpose": lambda a, axes=None: a.permute(axes),
    "matrix_transpose": lambda x: x.mT,
    "broadcast_to": lambda array, shape: array.expand(shape),
    "expand_dims": _expand_dims,
    "moveaxis": _moveaxis,
    "flip": _flip,
    "sliding_window_view": _sliding_window_view,
    "concatenate": _concatenate,
    "stack": lambda arrays, axis=0: _concatenate([_expand_dims(a, axis) for a in arrays], axis),
    "hstack": _hstack,
    "vstack": _vstack,
    "split": _split,
    "diff": _diff,
    "roll": _roll,
    "repeat": _repeat,
    "tile": _tile,
    "tril": lambda m, k=0: where(_diagonals(m) <= k, m, _full_like(m, 0)),
    "triu": lambda m, k=0: where(_diagonals(m) >= k, m, _full_like(m, 0)),
    "einsum": einsum,
    "linalg.norm": _norm,
    "count_nonzero": lambda a, axis=None: a.astype(bool).sum(axis),
    "full_like": _full_like,
    "zeros_like": lambda a, dtype=None: _full_like(a, 0, dtype),
    "ones_like": lambda a, dtype=None: _full_like(a, 1, dtype),
}


def call_function(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if name not in _FUNCTIONS:
        hint = f"these are, beside the ufuncs: {', '.join(sorted(_FUNCTIONS))}"
        raise ArgumentTypeError(f"`np.{name}` is not defined on tensors", hint=hint)
    try:
        inspect.signature(_FUNCTIONS[name]).bind(*args, **kwargs)
    except TypeError as problem:
        raise ArgumentTypeError(f"`np.{name}` of a tensor: {problem}") from None
    return _FUNCTIONS[name](*args, **kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if method != "__call__":
        message = f"`np.{ufunc.__name__}.{method}` is not defined on tensors"
        raise ArgumentTypeError(message, hint="reduce with `sum`, `prod`, `max` or `min`")
    if kwargs:
        raise ArgumentTypeError(
            f"`np.{ufunc.__name__}` of a tensor takes no `{next(iter(kwargs))}`",
            hint="a tensor cannot be stored in an array: write `a = a + t`, not `a += t`",
        )
    if ufunc is np.matmul:
        return matmul(*args)
    if ufunc is np.divmod:
        return args[0] // args[1], args[0] % args[1]
    return Tensor(applied(ufunc, list(map(operand, args))))
