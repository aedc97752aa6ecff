"""A functional model of Gemmini, which runs the emitted C. It is not the hardware."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._kernel import INCLUDE_DIRECTORY, Counts, ModelKernel, build

__all__ = ["INCLUDE_DIRECTORY", "Counts", "ModelKernel", "build"]

_trim_tracebacks(globals())
