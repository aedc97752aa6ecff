"""Tests for CUDA instructions. See docs/cuda-running.md."""

from ._check import check_instr

__all__ = ["check_instr"]
