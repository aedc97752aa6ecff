"""Tenstorrent's Tensix cores: memories, tile instructions and emission. See docs/tenstorrent.md."""

import re as _re

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._instructions import (
    add_tiles,
    copy_tile,
    instructions,
    matmul_tiles,
    mul_tiles,
    pack_tile,
    read_tile,
    relu_tile,
    sub_tiles,
    write_tile,
    zero_tile,
)
from ._memories import CircularBuffer, Dst, TileDRAM
from ._program import Program, emit
from ._schedules import to_cores

__all__ = [
    "CircularBuffer",
    "Dst",
    "Program",
    "TileDRAM",
    "add_tiles",
    "copy_tile",
    "emit",
    "instructions",
    "matmul_tiles",
    "mul_tiles",
    "pack_tile",
    "read_tile",
    "relu_tile",
    "sub_tiles",
    "to_cores",
    "write_tile",
    "zero_tile",
]


def __getattr__(name: str) -> type[CircularBuffer]:
    """`CircularBuffer.of_depth(3)` prints as `CircularBufferDepth3`, and is found by that name."""
    if not (depth := _re.fullmatch(r"CircularBufferDepth([1-9]\d{0,3})", name)):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return CircularBuffer.of_depth(int(depth[1]))


_trim_tracebacks(globals())
