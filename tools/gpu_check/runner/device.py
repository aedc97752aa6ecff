"""Compile a program of the folder, and call its launchers on numpy arrays."""

from __future__ import annotations

import contextlib
import ctypes
import struct
import subprocess
from collections.abc import Iterator, Sequence
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


class Failure(Exception):
    pass


class Program:
    def __init__(self, folder: Path, command: Sequence[str]) -> None:
        try:
            done = subprocess.run(
                [*command, "-o", "library.so"], cwd=folder, capture_output=True, text=True
            )
            if done.returncode:
                raise Failure(f"{folder} does not compile:\n{done.stdout}{done.stderr}")
            self.functions = ctypes.CDLL(str(folder / "library.so"))
        except OSError as error:
            raise Failure(f"{folder} cannot be built: {error}") from None
        self.functions.lw_bridge_error_text.restype = ctypes.c_char_p

    def check(self, status: int) -> None:
        if status:
            raise Failure(f"CUDA failed: {self.functions.lw_bridge_error_text(status).decode()}")

    @contextlib.contextmanager
    def arguments(self, numbers: Sequence[int], arrays: Sequence[Array]) -> Iterator[Any]:
        """What an entry takes, with the arrays on the device. They are copied back afterwards."""
        pointers = [c_void_p() for _ in arrays]
        try:
            for pointer, array in zip(pointers, arrays, strict=True):
                self.check(
                    self.functions.lw_bridge_allocate(byref(pointer), c_size_t(array.nbytes))
                )
                self._copy(pointer.value, array.ctypes.data, array.nbytes)
            words = [struct.pack("qq", 0, number) for number in numbers]
            words += [struct.pack("Q", pointer.value or 0) for pointer in (*pointers, c_void_p())]
            yield (ctypes.c_char_p * len(words))(*words)
            self.check(self.functions.lw_bridge_synchronize(None))
            for pointer, array in zip(pointers, arrays, strict=True):
                self._copy(array.ctypes.data, pointer.value, array.nbytes)
        finally:
            for pointer in pointers:
                self.functions.lw_bridge_free(pointer)

    def call(self, symbol: str, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        with self.arguments(numbers, arrays) as arguments:
            self.check(self.functions[symbol](arguments))

    def _copy(self, to: int | None, source: int | None, count: int) -> None:
        places = c_void_p(to), c_void_p(source)
        self.check(self.functions.lw_bridge_copy(*places, c_size_t(count), None))
