"""The tiles that Mosaic chooses for an array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from loopwright import ArgumentTypeError, ArgumentValueError
from loopwright.memories import Tiling

from ._memories import LANES, SUBLANES, capacity, integer

if TYPE_CHECKING:
    from numpy.typing import NDArray

_WORD = 32


@dataclass(frozen=True)
class TiledLayout:
    """Where the elements of an array of one shape lie. Its `str` is Mosaic's."""

    shape: tuple[int, ...]
    bits: int
    tiling: Tiling

    @property
    def tiles(self) -> tuple[tuple[int, ...], ...]:
        """The shape of a tile at each level, the outermost first."""
        return self.tiling.tiles

    @property
    def padded_shape(self) -> tuple[int, ...]:
        """The shape, rounded up to whole tiles."""
        return self.tiling.padded_shape(self.shape)

    @property
    def tile_strides(self) -> tuple[int, ...]:
        """The step of each dimension, in tiles."""
        counts = self.tiling.packed_shape(self.shape)[: len(self.shape)]
        return tuple(math.prod(counts[axis + 1 :]) for axis in range(len(counts)))

    @property
    def bytes(self) -> int:
        """With the padding."""
        return -(-math.prod(self.padded_shape) * self.bits // 8)

    @property
    def padding_bytes(self) -> int:
        """The bytes that hold no element."""
        return self.bytes + math.prod(self.shape) * self.bits // -8

    def __str__(self) -> str:
        return f"#tpu.tiled<{self.tiling},[{','.join(map(str, self.tile_strides))}]>"


def packing(bits: int) -> int:
    """How many elements share a word."""
    if bits not in (4, 8, 16, 32):
        raise ArgumentValueError(
            f"a TPU has no layout for a bitwidth of {bits}", hint="use a type of 4 to 32 bits"
        )
    return _WORD // bits


def heights(bits: int, generation: int) -> list[int]:
    """The rows that a tile may have. It has the first that holds the array's, or else the last."""
    found = [packing(bits) * (2 if generation < 4 else 1)]
    while found[-1] < SUBLANES:
        found.append(2 * found[-1])
    return found


def tiling_of_height(height: int, rank: int, bits: int) -> Tiling:
    words = [(packing(bits), 1)] if bits < _WORD else []
    if rank > 1:
        return Tiling([(height, LANES), *words])
    return Tiling([(height * LANES,), *([(LANES,), *words] if words else [])])


def infer_layout(
    shape: Sequence[int],
    bits: int,
    generation: int,
    tiles: Sequence[Sequence[int]] | None = None,
) -> TiledLayout:
    """The layout of an array of `bits`-wide elements: in `tiles`, or in those that Mosaic picks."""
    capacity(generation)
    if not isinstance(shape, Sequence) or isinstance(shape, str):
        raise ArgumentTypeError(f"a shape is a sequence of integers, not {shape!r}")
    extents, bits = tuple(integer(n, "an extent") for n in shape), integer(bits, "the bitwidth")
    if tiles is not None:
        if bits < 1:
            raise ArgumentValueError(f"the bitwidth must be positive, not {bits}")
        tiling = Tiling(tiles)
    elif not extents:
        raise ArgumentValueError("a scalar has no tiles", hint="keep it in SMEM")
    else:
        rows = extents[-2] if len(extents) > 1 else -(-extents[0] // LANES)
        choices = heights(bits, generation)
        height = next((height for height in choices if rows <= height), choices[-1])
        tiling = tiling_of_height(height, len(extents), bits)
    tiling.padded_shape(extents)  # refuses a shape that does not suit it
    return TiledLayout(extents, bits, tiling)


def _check(array: NDArray[Any], layout: TiledLayout) -> None:
    if not isinstance(layout, TiledLayout):
        raise ArgumentTypeError(f"expected a layout from `infer_layout`, not {layout!r}")
    if layout.bits % 8:
        raise ArgumentValueError(f"a layout of {layout.bits} bits is inferred only, not packed")
    if (size := getattr(array, "itemsize", None)) and 8 * size != layout.bits:
        raise ArgumentTypeError(f"the layout is for {layout.bits} bits, not for {array.dtype}")


def pack(array: NDArray[Any], layout: TiledLayout) -> NDArray[Any]:
    """A new array whose memory holds `array` in the layout, with zeros for padding."""
    _check(array, layout)
    if getattr(array, "shape", layout.shape) != layout.shape:
        raise ArgumentValueError(f"the layout is for the shape {layout.shape}, not {array.shape}")
    return layout.tiling.pack(array)


def unpack(packed: NDArray[Any], layout: TiledLayout) -> NDArray[Any]:
    """The row-major array that `packed` holds."""
    _check(packed, layout)
    return layout.tiling.unpack(packed, layout.shape)
