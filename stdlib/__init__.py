"""Schedules written on the public primitives. It re-exports `scheduling` and `inspection`."""

from typing import Any as _Any

from . import _vector, inspection, scheduling
from ._benchmark import Measurement, benchmark
from ._combinators import apply, attempt, lift_rc, make_pass, predicate, repeate
from ._dense import insert_prefetch, microkernel, pack, register_tile, schedule_matmul
from ._limits import Limits, machine_limits
from ._recorded import auto_stage_mem, cut_loop_, divide_loop_, fission_, specialize_, stage_mem_
from ._threads import parallelize
from ._vector import *  # noqa: F403
from .scheduling import *  # noqa: F403

__all__ = ["apply", "attempt", "lift_rc", "make_pass", "predicate", "repeate"]
__all__ += ["auto_stage_mem", "cut_loop_", "divide_loop_", "fission_", "specialize_", "stage_mem_"]
__all__ += ["parallelize"]
__all__ += ["insert_prefetch", "microkernel", "pack", "register_tile", "schedule_matmul"]
__all__ += ["Limits", "Measurement", "benchmark", "machine_limits"]
__all__ += sorted({*_vector.__all__, *scheduling.__all__, *inspection.__all__})


def __getattr__(name: str) -> _Any:
    # `import *` from inspection would parse every instruction.
    if name not in inspection.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(inspection, name)
