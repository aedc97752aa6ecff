"""Search for the fastest parameters of a schedule. See docs/tuning.md."""

from .records import Trial
from .tuner import Tuned, autotune

__all__ = ["Trial", "Tuned", "autotune"]
