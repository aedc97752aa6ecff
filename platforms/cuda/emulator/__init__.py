"""The target "cuda-emulator", which runs emitted CUDA on the CPU. See docs/cuda-running.md."""

from ._kernel import AccessCount, EmulatedKernel, build
from ._runtime import DeviceArray, allocated_bytes

__all__ = ["AccessCount", "DeviceArray", "EmulatedKernel", "allocated_bytes", "build"]
