"""The three places that a tile can be. Only instructions touch the two on a core."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

from loopwright import DRAM, ArgumentValueError, MemGenError, Memory
from loopwright.ir import ScalarType
from loopwright.memories import Tiling

TILE = 32
TILING = Tiling(((TILE, TILE), (TILE // 2, TILE // 2)))
# As `tt::DataFormat` spells them.
FORMATS = {ScalarType.BF16: "Float16_b", ScalarType.F32: "Float32"}


def tile_bytes(type: ScalarType) -> int:
    return TILE * TILE * type.bits // 8


class TileDRAM(DRAM):
    """The device's DRAM: row-major tiles of 32 by 32, each of four row-major faces."""

    tiling = TILING


class _OnCore(Memory):
    addressable = False

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        raise MemGenError(
            f"`{new_name}` is in {cls.name()}, which plain C does not have",
            hint='use `target="tenstorrent-model"`, or `loopwright.platforms.tenstorrent.emit`',
        )


class CircularBuffer(_OnCore):
    """A queue in a core's SRAM. Each execution of the allocation is one push and one pop."""

    depth: ClassVar[int] = 2

    @staticmethod
    def of_depth(depth: int) -> type[CircularBuffer]:
        """One with room for `depth` pushes, so that its producer can run that far ahead."""
        if type(depth) is not int or depth < 1:
            raise ArgumentValueError(f"a circular buffer's depth is at least 1, not {depth!r}")
        return CircularBuffer if depth == CircularBuffer.depth else _of_depth(depth)


@functools.cache
def _of_depth(depth: int) -> type[CircularBuffer]:
    return type(f"CircularBufferDepth{depth}", (CircularBuffer,), {"depth": depth})


class Dst(_OnCore):
    """The destination registers of the matrix unit: 8 tiles of bf16, or 4 of f32."""
