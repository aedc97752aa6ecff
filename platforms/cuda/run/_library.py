"""A compiled program, and through its bridge the CUDA runtime that it is linked with."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from loopwright import BuildError, KernelError


def load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path), os.RTLD_NOW | os.RTLD_LOCAL)
    except OSError as error:
        raise BuildError(f"the CUDA compiled, but cannot be loaded: {error}") from None


def packed(arguments: Sequence[bytes]) -> Any:
    """The `Arguments` of lw_bridge.h."""
    return (ctypes.c_char_p * len(arguments))(*arguments)


class Library:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.functions = load(path)
        self.functions.lw_bridge_error_name.restype = ctypes.c_char_p
        self.functions.lw_bridge_error_text.restype = ctypes.c_char_p

    def check(self, status: int, doing: str) -> None:
        if status:
            name = self.functions.lw_bridge_error_name(status).decode()
            text = self.functions.lw_bridge_error_text(status).decode()
            raise KernelError(f"CUDA failed {doing}: {text} ({name})")

    def allocate(self, bytes: int, purpose: str) -> int:
        pointer = c_void_p()
        status = self.functions.lw_bridge_allocate(byref(pointer), c_size_t(bytes))
        self.check(status, f"to allocate {bytes} bytes for {purpose}")
        return pointer.value or 0

    def free(self, address: int) -> None:
        """It fails only after an error that has been raised, which another would hide."""
        self.functions.lw_bridge_free(c_void_p(address))

    def copy(self, to: int, source: int, bytes: int, stream: int, subject: str) -> None:
        status = self.functions.lw_bridge_copy(
            c_void_p(to), c_void_p(source), c_size_t(bytes), c_void_p(stream)
        )
        self.check(status, f"to copy {subject}")

    def synchronize(self, stream: int, doing: str) -> None:
        self.check(self.functions.lw_bridge_synchronize(c_void_p(stream)), doing)

    def locate(self, address: int, subject: str) -> tuple[int, int]:
        """The device that holds an address, or -1; and the current device."""
        owner, current = c_int(), c_int()
        status = self.functions.lw_bridge_locate(c_void_p(address), byref(owner), byref(current))
        self.check(status, f"to find {subject}")
        return owner.value, current.value
