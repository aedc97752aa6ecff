"""Vulkan: the schedules that CUDA runs, as WGSL compute shaders. See docs/vulkan.md."""

from loopwright.errors import trim_tracebacks as _trim_tracebacks

from ._wgsl import Shader, shaders

__all__ = ["Shader", "shaders"]

_trim_tracebacks(globals())
