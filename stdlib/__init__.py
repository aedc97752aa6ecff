"""Schedules written on the public primitives. It re-exports `scheduling` and `inspection`."""

from importlib import import_module as _import_module
from typing import Any as _Any

from loopwright import verify

from . import _dense, _vector, inspection, scheduling
from ._benchmark import Measurement, benchmark
from ._branching import binary_specialize, bound_loop_by_if, undo_divide_and_guard_loop
from ._cleanup import cleanup, dce, inline_copies
from ._combinators import apply, attempt, lift_rc, make_pass, predicate, repeate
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
from ._unrolling import (
    interleave_outer_loop_with_inner_loop,
    unroll_and_jam,
    unroll_and_jam_parent,
    unroll_buffers,
    unroll_loops,
)
from ._vector import *  # noqa: F403
from .scheduling import *  # noqa: F403

__all__ = ["apply", "attempt", "lift_rc", "make_pass", "predicate", "repeate"]
__all__ += ["auto_stage_mem", "cut_loop_", "divide_loop_", "fission_", "specialize_", "stage_mem_"]
__all__ += [
    "binary_specialize",
    "bound_loop_by_if",
    "cleanup",
    "cse",
    "cut_loop_and_unroll",
    "dce",
    "divide_loop_recursive",
    "hoist_from_loop",
    "hoist_stmt",
    "inline_copies",
    "interleave_outer_loop_with_inner_loop",
    "jam_stmt",
    "reorder_stmt_backwards",
    "reorder_stmt_forward",
    "round_loop",
    "tile_loops",
    "tile_loops_bottom_up",
    "undo_divide_and_guard_loop",
    "unroll_and_jam",
    "unroll_and_jam_parent",
    "unroll_buffers",
    "unroll_loops",
]
__all__ += ["parallelize"]
__all__ += _dense.__all__
__all__ += ["Limits", "Measurement", "benchmark", "machine_limits"]
__all__ += sorted({*_vector.__all__, *scheduling.__all__, *inspection.__all__})
__all__ += ["verify"]


def __getattr__(name: str) -> _Any:
    if name == "tensor":  # It needs numpy, which is slow to import.
        return _import_module(".tensor", __name__)
    # `import *` from inspection would parse every instruction.
    if name not in inspection.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(inspection, name)
