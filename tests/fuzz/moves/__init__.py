"""For each primitive, a way to call it on a given proc. A step is Python text over `p`."""

# Importing these registers their moves. A seed's run depends on the order.
from . import loops, statements, buffers, calls, whole, producers, lanes  # isort: skip
from .registry import MOVES, WEIGHTS, step_for

__all__ = [
    "MOVES",
    "WEIGHTS",
    "buffers",
    "calls",
    "lanes",
    "loops",
    "producers",
    "statements",
    "step_for",
    "whole",
]
