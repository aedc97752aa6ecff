"""The targets that come with loopwright. Each one's code is imported when it is first used."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from loopwright.targets import c_files, register_target


def _lazy(module: str, name: str) -> Callable[..., Any]:
    return lambda *args: getattr(importlib.import_module(f"{__package__}.{module}"), name)(*args)


def _if_loaded(platform: str, module: str) -> Callable[[Any], bool]:
    """A proc cannot use a platform that was never imported, so "auto" need not import it."""
    can_run = _lazy(module, "can_run")
    return lambda p: f"{__package__}.{platform}" in sys.modules and can_run(p)


_cuda_files = _lazy("cuda._dialect", "files")
register_target(
    "cuda",
    _lazy("cuda.run", "build"),
    can_run=_if_loaded("cuda", "cuda.run"),
    priority=2,
    files=_cuda_files,
)
register_target("cuda-emulator", _lazy("cuda.emulator", "build"), files=_cuda_files)
register_target("gemmini-model", _lazy("gemmini.model", "build"), files=c_files)
register_target(
    "tenstorrent-model",
    _lazy("tenstorrent.model", "build"),
    files=_lazy("tenstorrent._program", "files"),
)

_pallas_files = _lazy("tpu._pallas", "files")
register_target(
    "tpu", _lazy("tpu._run", "build"), can_run=_if_loaded("tpu", "tpu._run"), files=_pallas_files
)
register_target("tpu-interpret", _lazy("tpu._run", "build_interpreted"), files=_pallas_files)

register_target(
    "vulkan",
    _lazy("vulkan._run", "build"),
    can_run=_lazy("vulkan._run", "can_run"),
    files=_lazy("vulkan._wgsl", "files"),
)
