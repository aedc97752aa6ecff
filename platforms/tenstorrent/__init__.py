"""Tenstorrent's Tensix cores: memories, tile instructions and emission. See docs/tenstorrent.md."""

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
