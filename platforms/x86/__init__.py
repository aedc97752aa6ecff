"""Instructions for AVX2 and AVX-512, in f32 and f64. `print` shows what one means."""

from loopwright import DRAM, instr
from loopwright import Procedure as _Procedure
from loopwright.externs import relu, select
from loopwright.memories import AVX2, AVX512

from . import _table

# The instructions are the rows of _table.py; a golden file pins every name and meaning.
__all__ = ["AVX2", "AVX512", "DRAM", "instr", "relu", "select"]
__all__ += list(_table.SPECS)


def __getattr__(name: str) -> _Procedure:
    if name not in _table.SPECS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _table.instruction(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
