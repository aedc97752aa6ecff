"""Apart from the checker, so that importing it is cheap."""

from ...ir.errors import LoopwrightError


class InstrMismatchError(LoopwrightError, AssertionError):
    """An instruction's template does something other than its body says."""
