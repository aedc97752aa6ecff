"""Memories, instructions and machines."""

from ._host import MACHINES, native
from ._names import named
from .machine import ROLES, Machine

__all__ = ["MACHINES", "ROLES", "Machine", "named", "native"]
