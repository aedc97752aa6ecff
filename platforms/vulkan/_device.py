"""The Vulkan device, through wgpu."""

from __future__ import annotations

import functools
import importlib
import threading
from types import ModuleType
from typing import Any, NamedTuple

from loopwright import BuildError

from ._wgsl import Limits

_FEATURES = ("shader-f16", "shader-f64", "shader-int64")
_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


class Device(NamedTuple):
    wgpu: ModuleType
    handle: Any
    name: str
    is_software: bool
    features: frozenset[str]
    limits: Limits
    grid: int  # workgroups along an axis, in one dispatch
    buffer_bytes: int
    lock: threading.Lock


def _wgpu() -> ModuleType:
    try:
        return importlib.import_module("wgpu")
    except ImportError:
        raise BuildError(
            'the target "vulkan" needs the package wgpu', hint='pip install "loopwright[vulkan]"'
        ) from None


def device() -> Device:
    return _opened(_wgpu())


@functools.cache
def _opened(wgpu: ModuleType) -> Device:
    adapters = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] == "Vulkan"]
    if not adapters:
        raise BuildError(
            "there is no Vulkan driver",
            hint="install your GPU's, or Mesa's: apt install mesa-vulkan-drivers libvulkan1",
        )
    ranks = {kind: rank for rank, kind in enumerate(_BEST_FIRST)}
    adapter = min(adapters, key=lambda a: ranks.get(a.info["adapter_type"], ranks["Unknown"]))
    features, most, name = adapter.features & set(_FEATURES), adapter.limits, adapter.info["device"]
    limits = Limits(
        min(most["max-compute-invocations-per-workgroup"], most["max-compute-workgroup-size-x"]),
        most["max-compute-workgroup-storage-size"],
        most["max-storage-buffers-per-shader-stage"] - 1,
        caps_loops="llvmpipe" in name,
    )
    return Device(
        wgpu,
        adapter.request_device_sync(required_features=sorted(features)),
        name,
        adapter.info["adapter_type"] == "CPU",
        frozenset(features),
        limits,
        most["max-compute-workgroups-per-dimension"],
        min(most["max-storage-buffer-binding-size"], most["max-buffer-size"]),
        threading.Lock(),
    )
