"""`Tensor`: the operators and methods of a numpy array, on a node."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from loopwright import ArgumentTypeError, ArgumentValueError

from . import _reductions, _views
from ._dtypes import BOOL, FLOAT64, DType, as_dtype, is_float, widened
from ._elementwise import Operand, applied, loop_dtypes, operand
from ._graph import Node, Shape
from ._indices import ONE, Index, literal
from ._operations import cast
from ._reshaping import reshaped
from ._views import axis_number, axis_numbers, integer, listed

Axes: TypeAlias = int | Sequence[int] | None


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Tensor]:
    def apply(*given: object) -> Tensor:
        operands = list(map(operand, given[::-1] if reflected else given))
        node = applied(ufunc, operands)
        return Tensor(node, all(x.is_weak for x in operands) and node.dtype != BOOL)

    return apply


def _both(ufunc: np.ufunc) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    return _operator(ufunc), _operator(ufunc, reflected=True)


def _spread(given: tuple[Any, ...]) -> list[Any]:
    """`f(2, 3)` and `f((2, 3))` are the same call."""
    return listed(given[0]) if len(given) == 1 else list(given)


def _extents(given: Sequence[Any]) -> Shape:
    return tuple(integer(extent, "an extent") for extent in given)


def as_tensor(x: object) -> Tensor:
    return x if isinstance(x, Tensor) else Tensor(operand(x).node())


def weak_size(size: Index) -> Tensor:
    return Tensor(operand(size).node(), is_weak=True)


class Tensor:
    """An array that is not computed yet. numpy's own functions accept it, and give another."""

    def __init__(self, node: Node, is_weak: bool = False) -> None:
        self._node, self._operand = node, Operand(node, is_weak)

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int or a `Size` for each axis."""
        return tuple(extent if (n := literal(extent)) is None else n for extent in self._node.shape)

    @property
    def dtype(self) -> DType:
        """numpy's type of an element."""
        return self._node.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._node.shape)

    @property
    def size(self) -> Any:
        """The number of elements."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{list(self.shape)}>"

    def _has_no_value(self, *args: object, **kwargs: object) -> NoReturn:
        raise ArgumentTypeError(
            f"{self} has no value until its kernel runs",
            hint="choose with `np.where`, and join conditions with `&`, `|` and `~`",
        )

    __bool__ = __float__ = __int__ = __array__ = _has_no_value

    def __len__(self) -> int:
        if not self.ndim:
            raise ArgumentTypeError("a tensor with no axes has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[k] for k in range(len(self)))

    def __setitem__(self, key: object, value: object) -> NoReturn:
        hint = "make another with `np.where`, `np.pad` or `np.concatenate`"
        raise ArgumentTypeError("a tensor cannot be changed", hint=hint)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        from ._numpy import call_ufunc

        return call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from ._numpy import call_function

        package = "linalg." if function.__module__.startswith("numpy.linalg") else ""
        return call_function(package + function.__name__, args, kwargs)

    # Element by element

    __add__, __radd__ = _both(np.add)
    __sub__, __rsub__ = _both(np.subtract)
    __mul__, __rmul__ = _both(np.multiply)
    __truediv__, __rtruediv__ = _both(np.divide)
    __floordiv__, __rfloordiv__ = _both(np.floor_divide)
    __mod__, __rmod__ = _both(np.remainder)
    __pow__, __rpow__ = _both(np.power)
    __and__, __rand__ = _both(np.bitwise_and)
    __or__, __ror__ = _both(np.bitwise_or)
    __xor__, __rxor__ = _both(np.bitwise_xor)
    __lshift__, __rlshift__ = _both(np.left_shift)
    __rshift__, __rrshift__ = _both(np.right_shift)
    __lt__, __gt__ = _operator(np.less), _operator(np.greater)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.invert)
    __hash__ = object.__hash__

    def __divmod__(self, other: object) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        """Each element, converted."""
        return Tensor(cast(self._node, as_dtype(dtype)))

    def copy(self) -> Tensor:
        """Itself, since a tensor never changes."""
        return self

    def round(self, decimals: int = 0) -> Tensor:
        """To the nearest, and of two the even one. An integer is left as it is."""
        if not is_float(self.dtype) and decimals < 0:
            raise ArgumentValueError("an integer is not rounded to tens", hint="convert it first")
        if not is_float(self.dtype):
            return self
        rint, scale = _operator(np.rint), 10.0 ** abs(decimals)
        if decimals == 0:
            return rint(self)
        return rint(self * scale) / scale if decimals > 0 else rint(self / scale) * scale

    def clip(self, min: Any = None, max: Any = None) -> Tensor:
        """Each element, held between the bounds that are given."""
        above = self if min is None else _operator(np.maximum)(self, min)
        return above if max is None else _operator(np.minimum)(above, max)

    # Views

    def __getitem__(self, key: object) -> Tensor:
        return Tensor(_views.subscripted(self._node, key))

    def reshape(self, *shape: Any) -> Tensor:
        """One extent may be -1."""
        return Tensor(reshaped(self._node, _extents(_spread(shape))))

    def ravel(self) -> Tensor:
        """The elements along one axis, in row-major order."""
        return self.reshape(-1)

    flatten = ravel

    def expand(self, *shape: Any) -> Tensor:
        """Broadcast to a shape, in which -1 keeps an extent."""
        wanted = _extents(_spread(shape))
        own = (-ONE,) * len(wanted) + self._node.shape
        kept = [own[k - len(wanted)] if n == -1 else n for k, n in enumerate(wanted)]
        return Tensor(_views.expanded(self._node, tuple(kept)))

    def permute(self, *axes: Any) -> Tensor:
        """Axis `k` of the result is axis `axes[k]`. With none given, their order is reversed."""
        order = range(self.ndim)[::-1] if not axes or axes[0] is None else _spread(axes)
        return Tensor(_views.permuted(self._node, order))

    transpose = permute

    @property
    def T(self) -> Tensor:
        """The axes reversed."""
        return self.permute()

    @property
    def mT(self) -> Tensor:
        """The last two axes swapped."""
        return self.swapaxes(-1, -2)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """The two axes swapped."""
        a, b = axis_number(axis1, self.ndim), axis_number(axis2, self.ndim)
        return self.permute([{a: b, b: a}.get(k, k) for k in range(self.ndim)])

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Without these axes of one element, or else without all such."""
        chosen = axis_numbers(axis, self.ndim)
        if axis is not None and any(self.shape[k] != 1 for k in chosen):
            raise ArgumentValueError(f"axis {axis} of {self.shape} has more than one element")
        return self.reshape([n for k, n in enumerate(self.shape) if n != 1 or k not in chosen])

    def pad(self, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
        """As `np.pad`, with the modes "constant", "edge" and "reflect". A negative width crops."""
        fill = operand(constant_values).node(self.dtype)
        if fill.shape:
            raise ArgumentValueError("`constant_values` is one number")
        return Tensor(_views.padded(self._node, _widths(pad_width, self.ndim), mode, fill))

    # Reductions

    def _reduced(self, op: str, axis: Axes, dtype: DType, keepdims: bool) -> Tensor:
        along = axis_numbers(axis, self.ndim)
        return Tensor(_reductions.reduced(op, cast(self._node, dtype), along, keepdims))

    def _accumulator(self, dtype: Any) -> DType:
        return _reductions.accumulator_dtype(self.dtype) if dtype is None else as_dtype(dtype)

    def sum(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
        """The sum along these axes, or else along all."""
        return self._reduced("add", axis, self._accumulator(dtype), keepdims)

    def prod(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
        """The product along these axes, or else along all."""
        return self._reduced("multiply", axis, self._accumulator(dtype), keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The largest element along these axes, or else along all."""
        return self._reduced("maximum", axis, self.dtype, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The smallest element along these axes, or else along all."""
        return self._reduced("minimum", axis, self.dtype, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether some element is true along these axes, or else along all."""
        return self._reduced("maximum", axis, BOOL, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether every element is true along these axes, or else along all."""
        return self._reduced("minimum", axis, BOOL, keepdims)

    def _real(self, dtype: Any) -> DType:
        own = self.dtype if is_float(self.dtype) else FLOAT64
        return own if dtype is None else as_dtype(dtype)

    def _count(self, axis: Axes, dtype: DType) -> Tensor:
        return Tensor(_reductions.count(self._node, axis_numbers(axis, self.ndim), dtype))

    def mean(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
        """The mean along these axes, or else along all."""
        inner = widened(self._real(dtype))
        total = self.sum(axis, inner, keepdims=keepdims)
        return (total / self._count(axis, inner)).astype(self._real(dtype))

    def var(
        self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Tensor:
        """The sum of the squared deviations from the mean, over their count less `ddof`."""
        inner = widened(self._real(dtype))
        deviation = self.astype(inner) - self.mean(axis, inner, keepdims=True)
        count = self._count(axis, inner) - ddof if ddof else self._count(axis, inner)
        total = (deviation * deviation).sum(axis, keepdims=keepdims)
        return (total / count).astype(self._real(dtype))

    def std(
        self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Tensor:
        """The square root of `var`."""
        return _operator(np.sqrt)(self.var(axis, dtype, ddof=ddof, keepdims=keepdims))

    def _first(self, op: str, axis: int | None, keepdims: bool) -> Tensor:
        if axis is None:
            found = self.ravel()._first(op, 0, False)
            return found.reshape((1,) * self.ndim) if keepdims else found
        along = axis_number(axis, self.ndim)
        return Tensor(_reductions.first_extreme(op, self._node, along, keepdims))

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first largest element along an axis, or else in `ravel()`."""
        return self._first("maximum", axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first smallest element along an axis, or else in `ravel()`."""
        return self._first("minimum", axis, keepdims)

    def __matmul__(self, other: object) -> Tensor:
        a, b = self._operand, operand(other)
        dtype = loop_dtypes(np.matmul, (a.kind, b.kind))[-1]
        return Tensor(_reductions.matrix_product(a.node(), b.node(), dtype))

    def __rmatmul__(self, other: object) -> Tensor:
        return as_tensor(other) @ self


def _widths(given: Any, rank: int) -> list[tuple[Index, Index]]:
    """One width for every side, one pair for every axis, or a pair for each."""
    rows = listed(given.tolist() if isinstance(given, np.ndarray) else given)
    if not any(isinstance(row, list | tuple) for row in rows):
        rows = [rows] * bool(rows)
    if len(rows) not in (1, rank) or any(len(listed(row)) not in (1, 2) for row in rows):
        raise ArgumentValueError(f"{given} is not a pair of widths for each of {rank} axes")
    sides = [[integer(width, "a width") for width in listed(row)] for row in rows]
    return [(row[0], row[-1]) for row in (sides * rank)[:rank]]
