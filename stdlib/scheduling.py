"""All that a schedule needs, in one import: primitives, combinators, cursors and errors."""

from loopwright import (
    MemoryError,
    Procedure,
    SchedulingError,
    UnificationError,
    cursors,
    primitives,
)
from loopwright.cursors import *  # noqa: F403
from loopwright.primitives import *  # noqa: F403
from loopwright.primitives import divide_loop

split = divide_loop

__all__ = ["MemoryError", "Procedure", "SchedulingError", "UnificationError", "split"]
__all__ += cursors.__all__
__all__ += primitives.__all__
