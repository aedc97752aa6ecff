"""Vulkan: the schedules that CUDA runs, as WGSL compute shaders. See docs/vulkan.md."""

from ._wgsl import Shader, shaders

__all__ = ["Shader", "shaders"]
