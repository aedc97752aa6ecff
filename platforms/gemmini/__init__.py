"""The Gemmini systolic array: its memories, configs and instructions. See docs/gemmini.md."""

from loopwright import (
    DRAM,
    MemoryError,
    Procedure,
    SchedulingError,
    UnificationError,
    config,
    instr,
    proc,
)
from loopwright import cursors as _cursors
from loopwright import primitives as _primitives
from loopwright.cursors import *  # noqa: F403
from loopwright.errors import trim_tracebacks as _trim_tracebacks
from loopwright.externs import relu, select
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.primitives import *  # noqa: F403
from loopwright.primitives import divide_loop as split
from loopwright.targets import register_lowering as _register_lowering

from . import _instructions, _lowering, _table
from ._configs import (
    ConfigLoad,
    ConfigLoad_id1,
    ConfigLoad_id2,
    ConfigLoadAcc,
    ConfigMatmul,
    ConfigStore,
)
from ._schedules import hoist_configs, lift_config, old_fission_after, old_lift_alloc, set_prec_mem

__all__ = [
    "DRAM",
    "GEMM_ACCUM",
    "GEMM_SCRATCH",
    "ConfigLoad",
    "ConfigLoad_id1",
    "ConfigLoad_id2",
    "ConfigLoadAcc",
    "ConfigMatmul",
    "ConfigStore",
    "MemoryError",
    "Procedure",
    "SchedulingError",
    "UnificationError",
    "config",
    "hoist_configs",
    "instr",
    "lift_config",
    "old_fission_after",
    "old_lift_alloc",
    "proc",
    "relu",
    "select",
    "set_prec_mem",
    "split",
]
# As in Exo, `import *` brings all of scheduling. The instructions are the rows of _table.py.
__all__ += _cursors.__all__
__all__ += _primitives.__all__
__all__ += list(_table.ROWS)

_register_lowering(_lowering.lower)


def __getattr__(name: str) -> Procedure:
    if name not in _table.ROWS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _instructions.instruction(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_trim_tracebacks(globals())
