"""A functional model of Tensix cores, which runs the emitted kernels. It is not the hardware."""

from ._kernel import ModelKernel, build
from ._launch import Counts

__all__ = ["Counts", "ModelKernel", "build"]
