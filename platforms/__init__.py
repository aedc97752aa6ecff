"""Memories, instructions and machines."""

from ._host import MACHINES, native
from .machine import ROLES, Machine

__all__ = ["MACHINES", "ROLES", "Machine", "native"]
