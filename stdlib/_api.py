"""The names of `loopwright.stdlib`, less those of `inspection`."""

from loopwright import verify
from loopwright.errors import trim_tracebacks as _trim_tracebacks

from . import _dense, _vector, scheduling
from ._auto import auto_schedule
from ._benchmark import Measurement, benchmark
from ._branching import binary_specialize, bound_loop_by_if, undo_divide_and_guard_loop
from ._cleanup import cleanup, dce, inline_copies
from ._combinators import apply, attempt, lift_rc, make_pass, predicate, repeate
from ._cost import Cost, Count, cost, footprint, predict_time
from ._dense import *  # noqa: F403
from ._hoisting import hoist_from_loop, hoist_stmt, jam_stmt
from ._limits import Limits, machine_limits
from ._moving import reorder_stmt_backwards, reorder_stmt_forward
from ._recorded import auto_stage_mem, cut_loop_, divide_loop_, fission_, specialize_, stage_mem_
from ._sharing import cse
from ._threads import parallelize
from ._tiling import (
    cut_loop_and_unroll,
    divide_loop_recursive,
    round_loop,
    tile_loops,
    tile_loops_bottom_up,
)
from ._tuning import Trial, Tuned, autotune
from ._unrolling import (
    interleave_outer_loop_with_inner_loop,
    unroll_and_jam,
    unroll_and_jam_parent,
    unroll_buffers,
    unroll_loops,
)
from ._vector import *  # noqa: F403
from .scheduling import *  # noqa: F403

__all__ = [
    "Cost",
    "Count",
    "Limits",
    "Measurement",
    "Trial",
    "Tuned",
    "apply",
    "attempt",
    "auto_schedule",
    "auto_stage_mem",
    "autotune",
    "benchmark",
    "binary_specialize",
    "bound_loop_by_if",
    "cleanup",
    "cost",
    "cse",
    "cut_loop_",
    "cut_loop_and_unroll",
    "dce",
    "divide_loop_",
    "divide_loop_recursive",
    "fission_",
    "footprint",
    "hoist_from_loop",
    "hoist_stmt",
    "inline_copies",
    "interleave_outer_loop_with_inner_loop",
    "jam_stmt",
    "lift_rc",
    "machine_limits",
    "make_pass",
    "parallelize",
    "predicate",
    "predict_time",
    "reorder_stmt_backwards",
    "reorder_stmt_forward",
    "repeate",
    "round_loop",
    "specialize_",
    "stage_mem_",
    "tile_loops",
    "tile_loops_bottom_up",
    "undo_divide_and_guard_loop",
    "unroll_and_jam",
    "unroll_and_jam_parent",
    "unroll_buffers",
    "unroll_loops",
    "verify",
]
__all__ += _dense.__all__
__all__ += _vector.__all__
__all__ += scheduling.__all__


_trim_tracebacks(globals())
