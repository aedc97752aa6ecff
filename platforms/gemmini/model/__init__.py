"""A functional model of Gemmini, which runs the emitted C. It is not the hardware."""

from ._kernel import INCLUDE_DIRECTORY, Counts, ModelKernel, build

__all__ = ["INCLUDE_DIRECTORY", "Counts", "ModelKernel", "build"]
