"""Find the GPU and nvcc."""

from __future__ import annotations

import ctypes
import os
import shutil
from ctypes import byref, c_char_p, c_int
from typing import NamedTuple

from loopwright import BuildError

from ..._tools import words_of
from .. import ARCHITECTURES

_DRIVER = "libcuda.so.1"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_EMULATE = 'or run it on the CPU with `target="cuda-emulator"`'


class Gpu(NamedTuple):
    name: str
    capability: int  # 80 for sm_80

    def architecture(self) -> str:
        """The newest that loopwright knows, and whose code this GPU runs."""
        known = sorted(ARCHITECTURES.values(), key=lambda a: a.capability)
        if self.capability < known[0].capability:
            raise BuildError(
                f"the GPU, {self.name}, is sm_{self.capability}, "
                f"but CUDA code needs {known[0].name} or newer",
                hint=f"choose another with CUDA_VISIBLE_DEVICES, {_EMULATE}",
            )
        return [a for a in known if a.capability <= self.capability][-1].name


def current_gpu() -> Gpu:
    """That of this thread's CUDA context, or else the first."""
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        raise BuildError(
            f"there is no CUDA driver: {_DRIVER} was not found",
            hint=f"install NVIDIA's driver, {_EMULATE}",
        ) from None

    def check(status: int) -> None:
        if status == _NO_DEVICE:
            raise BuildError("there is no CUDA GPU", hint=f"check CUDA_VISIBLE_DEVICES, {_EMULATE}")
        if status:
            text = c_char_p()
            driver.cuGetErrorString(status, byref(text))
            reason = (text.value or b"unknown error").decode(errors="replace")
            raise BuildError(f"the CUDA driver failed: {reason} ({status})")

    device, major, minor, name = c_int(), c_int(), c_int(), ctypes.create_string_buffer(256)
    check(driver.cuInit(0))
    if driver.cuCtxGetDevice(byref(device)):
        check(driver.cuDeviceGet(byref(device), 0))
    check(driver.cuDeviceGetName(name, len(name), device))
    check(driver.cuDeviceGetAttribute(byref(major), _CAPABILITY_MAJOR, device))
    check(driver.cuDeviceGetAttribute(byref(minor), _CAPABILITY_MINOR, device))
    return Gpu(name.value.decode(errors="replace"), 10 * major.value + minor.value)


def find_nvcc() -> list[str]:
    """The command that runs nvcc: `NVCC`, or else one on the `PATH` or in the toolkit."""
    hint = f"install the CUDA toolkit, or set NVCC to its path, {_EMULATE}"
    if chosen := words_of("NVCC"):
        if not shutil.which(chosen[0]):
            raise BuildError(f"NVCC is `{chosen[0]}`, which was not found", hint=hint)
        return chosen
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    for candidate in ["nvcc", *(os.path.join(home, "bin", "nvcc") for home in homes if home)]:
        if path := shutil.which(candidate):
            return [path]
    raise BuildError("nvcc was not found", hint=hint)
