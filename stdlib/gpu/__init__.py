"""Schedules for GPUs, on the public primitives. See docs/gpu-schedules.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from .._overlap import hoist_loop
from ._barriers import insert_barriers
from ._grid import coarsen, tile_to_grid, to_global
from ._guards import drop_guards, peel_loop, split_edges
from ._pipeline import pipeline
from ._prefetch import prefetch_fragments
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
    "prefetch_fragments",
    "reduce_over_block",
    "reduce_over_warp",
    "split_edges",
    "stage_shared",
    "tensorize",
    "tile_to_grid",
    "to_global",
]


_trim_tracebacks(globals())
