"""Instructions for Arm's Neon, on AArch64. `print` shows what one means."""

from loopwright import DRAM, instr
from loopwright import Procedure as _Procedure

from ._table import CATALOGUE as _CATALOGUE
from ._table import Neon, NeonMask

# The other roles' instructions are attributes too, under the names that they print with.
__all__ = ["DRAM", "Neon", "NeonMask", "instr"]
__all__ += list(_CATALOGUE.named)


def __getattr__(name: str) -> _Procedure:
    return _CATALOGUE.attribute(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
