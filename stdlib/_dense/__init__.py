"""Schedules for dense linear algebra. See docs/dense.md."""

from .kernels import microkernel
from .matmul import schedule_matmul
from .packing import insert_prefetch, pack
from .registers import register_tile, tile_shape
from .transpose import schedule_transpose

__all__ = [
    "insert_prefetch",
    "microkernel",
    "pack",
    "register_tile",
    "schedule_matmul",
    "schedule_transpose",
    "tile_shape",
]
