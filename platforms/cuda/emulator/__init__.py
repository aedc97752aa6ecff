"""The target "cuda-emulator", which runs emitted CUDA on the CPU. See docs/cuda-running.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._kernel import AccessCount, EmulatedKernel, build
from ._runtime import DeviceArray, allocated_bytes

__all__ = ["AccessCount", "DeviceArray", "EmulatedKernel", "allocated_bytes", "build"]

_trim_tracebacks(globals())
