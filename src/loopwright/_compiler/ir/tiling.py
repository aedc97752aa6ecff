"""Tiled layouts, which hold for any shape. Kernels and proofs never see them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ArgumentTypeError, ArgumentValueError, MemGenError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .nodes import Alloc, Param

_ALIGNMENT = 64  # of a packed array, in bytes


class Digit(NamedTuple):
    """A dimension of the packed array: its coordinate is `index[axis] / step % radix`."""

    axis: int
    step: int
    radix: int | None  # None for the leading digit of an axis, which grows with the extent


def positive_integers(values: Any, what: str) -> tuple[int, ...]:
    try:
        numbers = tuple(operator.index(n) for n in values)
    except TypeError:
        raise ArgumentTypeError(f"{what} must be a sequence of integers, not {values!r}") from None
    if any(n < 1 for n in numbers):
        raise ArgumentValueError(f"the extents of {what} must be positive, not {list(numbers)}")
    return numbers


@dataclass(frozen=True, init=False)
class Tiling:
    """Tiles as XLA has them. Each cuts the trailing dimensions that those before it leave.

    A tile `t` replaces the trailing coordinates `x` by `x / t` and then `x % t`. What is left at
    the end indexes a row-major *packed* array. The first tile pads; the others must divide.
    """

    tiles: tuple[tuple[int, ...], ...]

    def __init__(self, tiles: Sequence[Sequence[int]]) -> None:
        if not isinstance(tiles, Sequence) or isinstance(tiles, str):
            raise ArgumentTypeError(f"tiles must be a sequence such as [(8, 128)], not {tiles!r}")
        object.__setattr__(self, "tiles", tuple(positive_integers(t, "a tile") for t in tiles))
        if not self.tiles or not all(self.tiles):
            raise ArgumentValueError("Invalid tiling: it needs a tile, and each tile an extent")
        extents = list(self.tiles[0])
        for tile in self.tiles:
            cut = extents[-len(tile) :]
            if len(cut) < len(tile) or any(n % t for n, t in zip(cut, tile, strict=True)):
                raise ArgumentValueError(
                    f"Layout too complicated: in {self}, {list(tile)} does not divide {cut}",
                    hint="each tile must divide the trailing extents that those before it leave",
                )
            extents[-len(tile) :] = [*(n // t for n, t in zip(cut, tile, strict=True)), *tile]

    def __str__(self) -> str:
        return "".join(f"({','.join(map(str, tile))})" for tile in self.tiles)

    def digits(self, rank: int) -> list[Digit]:
        """The dimensions of the packed array, for a logical one of this rank."""
        if rank < len(self.tiles[0]):
            raise ArgumentValueError(
                f"Invalid tiling: {self} needs {len(self.tiles[0])} dimensions, not {rank}"
            )
        digits = [Digit(axis, 1, None) for axis in range(rank)]
        for tile in self.tiles:
            cut = list(zip(digits[-len(tile) :], tile, strict=True))
            digits[-len(tile) :] = [
                *(Digit(d.axis, d.step * t, d.radix and d.radix // t) for d, t in cut),
                *(Digit(d.axis, d.step, t) for d, t in cut),
            ]
        return digits

    def packed_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of the array that holds one of this logical shape."""
        shape = positive_integers(shape, "a shape")
        return tuple(d.radix or -(-shape[d.axis] // d.step) for d in self.digits(len(shape)))

    def padded_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """`shape`, rounded up to whole tiles."""
        shape = positive_integers(shape, "a shape")
        steps = {d.axis: d.step for d in self.digits(len(shape)) if d.radix is None}
        return tuple(-(-n // steps[axis]) * steps[axis] for axis, n in enumerate(shape))

    def _logical_order(self, rank: int) -> list[int]:
        digits = self.digits(rank)
        return sorted(range(len(digits)), key=lambda k: (digits[k].axis, -digits[k].step, k))

    def pack(self, array: NDArray[Any]) -> NDArray[Any]:
        """A new array of the packed shape, with zeros for padding."""
        import numpy as np

        _require_array(array)
        padded = np.zeros(self.padded_shape(array.shape), array.dtype)
        padded[tuple(map(slice, array.shape))] = array
        raw = np.empty(padded.nbytes + _ALIGNMENT, np.uint8)
        start = -raw.ctypes.data % _ALIGNMENT
        packed = raw[start : start + padded.nbytes].view(array.dtype)
        packed = packed.reshape(self.packed_shape(array.shape))
        in_order = packed.transpose(self._logical_order(array.ndim))
        in_order[...] = padded.reshape(in_order.shape)
        return packed

    def unpack(self, packed: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
        """A new row-major array of the logical `shape`."""
        _require_array(packed)
        if packed.shape != (expected := self.packed_shape(shape)):
            raise ArgumentValueError(
                f"an array of shape {tuple(shape)} in tiles {self} is packed as {expected}, "
                f"not {packed.shape}"
            )
        padded = packed.transpose(self._logical_order(len(shape))).reshape(self.padded_shape(shape))
        return padded[tuple(map(slice, shape))].copy()


def tiling_of(buffer: Alloc | Param) -> Tiling | None:
    tiling = buffer.mem.tiling
    if tiling and len(buffer.shape) < len(tiling.tiles[0]):
        raise MemGenError(
            f"Invalid tiling: {tiling} needs {len(tiling.tiles[0])} dimensions, "
            f"but `{buffer.name}` has {len(buffer.shape)}",
            at=buffer,
            hint="give it a memory with a tile of lower rank, with `set_memory`",
        )
    return tiling


def _require_array(value: object) -> None:
    import numpy as np

    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise ArgumentTypeError(f"expected a numpy array of numbers, not {type(value).__name__}")
