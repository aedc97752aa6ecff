"""The target "cuda" of `build`. See docs/cuda-running.md."""

from ._build import build, can_run

__all__ = ["build", "can_run"]
