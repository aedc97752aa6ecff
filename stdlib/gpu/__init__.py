"""Schedules for GPUs, on the public primitives. See docs/gpu-schedules.md."""

from ._barriers import insert_barriers
from ._grid import coarsen, drop_guards, hoist_loop, peel_loop, tile_to_grid, to_global
from ._pipeline import pipeline
from ._reductions import reduce_over_block, reduce_over_warp
from ._staging import cooperate, stage_shared
from ._tensorize import tensorize

__all__ = [
    "coarsen",
    "cooperate",
    "drop_guards",
    "hoist_loop",
    "insert_barriers",
    "peel_loop",
    "pipeline",
    "reduce_over_block",
    "reduce_over_warp",
    "stage_shared",
    "tensorize",
    "tile_to_grid",
    "to_global",
]
