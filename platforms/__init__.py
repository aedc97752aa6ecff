"""Memories, instructions and machines."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._host import MACHINES, native
from ._names import named
from .machine import ROLES, Machine

__all__ = ["MACHINES", "ROLES", "Machine", "named", "native"]


_trim_tracebacks(globals())
