"""Passes over a whole proc, each made of checked rewrites. See docs/auto-schedule.md.

A pass takes each step that is accepted and leaves the rest, so it refuses no valid proc.
"""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from .._cleanup import dce
from .._sharing import cse
from .._unrolling import unroll_loops
from .._vector import interleave_loop
from ..gpu import coarsen
from ._arithmetic import (
    close_loops,
    fold_constants,
    hoist_invariants,
    localize_reductions,
    simplify_algebra,
)
from ._fusion import fuse_producers
from ._gpu_matmuls import use_tensor_cores
from ._loops import merge_loops, order_loops, pad_loop, split_loops
from ._matmuls import use_matmuls
from ._vectors import vectorize_loops

__all__ = [
    "close_loops",
    "coarsen",
    "cse",
    "dce",
    "fold_constants",
    "fuse_producers",
    "hoist_invariants",
    "interleave_loop",
    "localize_reductions",
    "merge_loops",
    "order_loops",
    "pad_loop",
    "simplify_algebra",
    "split_loops",
    "unroll_loops",
    "use_matmuls",
    "use_tensor_cores",
    "vectorize_loops",
]


_trim_tracebacks(globals())
