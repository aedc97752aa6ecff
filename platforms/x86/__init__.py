"""Instructions for AVX2 and AVX-512. `print` shows what one means."""

from loopwright import DRAM, instr
from loopwright import Procedure as _Procedure
from loopwright.externs import relu, select
from loopwright.memories import AVX2, AVX512

from ._table import AVX2_MASK, AVX512_MASK
from ._table import CATALOGUE as _CATALOGUE

# The other roles' instructions are attributes too, under the names that they print with.
__all__ = ["AVX2", "AVX2_MASK", "AVX512", "AVX512_MASK", "DRAM", "instr", "relu", "select"]
__all__ += list(_CATALOGUE.named)


def __getattr__(name: str) -> _Procedure:
    return _CATALOGUE.attribute(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
