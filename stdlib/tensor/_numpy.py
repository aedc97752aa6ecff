"""What numpy's own functions do when they are given a tensor."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from loopwright import ArgumentTypeError, ArgumentValueError

from . import _elementwise, _views
from ._creation import full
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
