"""The target "cuda" of `build`. See docs/cuda-running.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._build import build, can_run
from ._gpu import current_gpu, find_nvcc

__all__ = ["build", "can_run", "current_gpu", "find_nvcc"]

_trim_tracebacks(globals())
