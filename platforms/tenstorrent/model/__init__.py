"""A functional model of Tensix cores, which runs the emitted kernels. It is not the hardware."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._kernel import ModelKernel, build
from ._launch import Counts

__all__ = ["Counts", "ModelKernel", "build"]

_trim_tracebacks(globals())
