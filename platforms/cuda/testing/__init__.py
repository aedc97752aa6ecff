"""Tests for CUDA instructions. See docs/cuda-running.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._check import check_instr

__all__ = ["check_instr"]

_trim_tracebacks(globals())
