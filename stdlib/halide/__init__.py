"""Halide's vocabulary: say where each stage of a pipeline is computed and stored.

A stage is named by its buffer, and a loop by a cursor, a pattern or "stage.loop".
"""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._by_name import (
    halide_compute_and_store_at,
    halide_compute_and_store_at_same,
    halide_compute_at,
    halide_fully_inline,
    halide_parallel,
    halide_split,
    halide_store_at,
    halide_tile,
)
from ._compute import compute_and_store_at, compute_at, slide
from ._dispatch import dispatch
from ._edges import partition
from ._inlining import compute_inline
from ._loops import reorder, split, tile, unroll
from ._rfactor import rfactor
from ._stages import stage_loops
from ._storage import align_storage, fold_storage, store_at

__all__ = [
    "align_storage",
    "compute_and_store_at",
    "compute_at",
    "compute_inline",
    "dispatch",
    "fold_storage",
    "halide_compute_and_store_at",
    "halide_compute_and_store_at_same",
    "halide_compute_at",
    "halide_fully_inline",
    "halide_parallel",
    "halide_split",
    "halide_store_at",
    "halide_tile",
    "partition",
    "reorder",
    "rfactor",
    "slide",
    "split",
    "stage_loops",
    "store_at",
    "tile",
    "unroll",
]


_trim_tracebacks(globals())
