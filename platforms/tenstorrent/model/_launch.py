"""The host's part: make the circular buffers, share out the work items, and start each core."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from loopwright import ArgumentValueError, BuildError, KernelError

from ..._index_width import LARGEST
from .._kernels import FIRST_ITEM, ITEM_COUNT
from .._memories import TILE
from .._operations import Role
from .._program import Program
from .._queues import QUEUES
from ._toolchain import compile_model, compile_program

_BANKS = 12  # a tensor's pages are dealt out over the banks, from one address in each


class Counts(NamedTuple):
    """What a call did, over all its cores. Pushes and pops count tiles."""

    cores: int = 0
    tiles_loaded: int = 0
    bytes_loaded: int = 0
    tiles_stored: int = 0
    bytes_stored: int = 0
    pushes: int = 0
    pops: int = 0
    tile_operations: int = 0

    @property
    def elements_loaded(self) -> int:
        """From DRAM, padding included."""
        return self.tiles_loaded * TILE * TILE


# These mirror core.h.
class _Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("base", c_int64), ("pages", c_int64), ("page_size", c_int64))


class _Queue(ctypes.Structure):
    _fields_ = (("pages", c_int64), ("page_size", c_int64), ("name", c_char_p))


class _Kernel(ctypes.Structure):
    _fields_ = (
        *(("main", c_void_p), ("arguments", POINTER(c_int64)), ("argument_count", c_int64)),
        *(("accessors", POINTER(_Tensor)), ("accessor_count", c_int64)),
    )


class _Launch(ctypes.Structure):
    _fields_ = (
        *(("kernels", _Kernel * len(Role)), ("queues", _Queue * QUEUES), ("is_dst_f32", c_int64)),
        *(("counts", c_int64 * 7), ("lines", c_int64 * len(Role)), ("fault", ctypes.c_char * 1024)),
    )


def _load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"the kernels compiled, but cannot be loaded: {error}") from None


class Device:
    def __init__(self, program: Program, cores: int) -> None:
        self._program, self._cores = program, cores
        self.path = compile_program(program)
        self._model, self._library = _load(compile_model()), _load(self.path)
        self._library.lw_work_items.restype = c_int64

    def run(self, controls: Mapping[str, int], packed: Mapping[str, NDArray[Any]]) -> Counts:
        description, launch = self._program.description, _Launch()
        for queue in description["circular_buffers"]:
            made = _Queue(queue["pages"], queue["page_size"], queue["name"].encode())
            launch.queues[queue["index"]] = made
        launch.is_dst_f32 = description["kernels"]["compute"]["fp32_dest_acc_en"]
        tensors, items = _allocate(packed), self._work_items(controls)
        values = {**controls, **{name: tensor.base for name, tensor in tensors.items()}}
        cores = min(self._cores, items)
        for core in range(cores):
            first, end = items * core // cores, items * (core + 1) // cores
            values |= {FIRST_ITEM: first, ITEM_COUNT: end - first}
            for position, (role, kernel) in enumerate(description["kernels"].items()):
                arguments = [values[name] for name in kernel["runtime_args"]]
                accessors = [tensors[name] for name in kernel["tensor_accessor_args"]]
                launch.kernels[position] = _Kernel(
                    ctypes.cast(self._library[f"lw_{role}"], c_void_p),
                    *((c_int64 * len(arguments))(*arguments), len(arguments)),
                    *((_Tensor * len(accessors))(*accessors), len(accessors)),
                )
            self._model.lw_run_core(ctypes.byref(launch))
            if launch.fault:
                raise self._fault(launch, core)
        return Counts(cores, *launch.counts)

    def _work_items(self, controls: Mapping[str, int]) -> int:
        values = [controls.get(a["name"], 0) for a in self._program.description["arguments"]]
        items = int(self._library.lw_work_items((c_int64 * len(values))(*values)))
        if not 0 <= items <= LARGEST:
            raise ArgumentValueError(
                "this call has more work items than 32 bits can number",
                hint="split the problem over several calls",
            )
        return items

    def _fault(self, launch: _Launch, core: int) -> KernelError:
        description = self._program.description
        fault = launch.fault.decode(errors="replace")
        lines = [f"`{description['name']}` failed on core {core}: {fault}"]
        for (role, kernel), line in zip(description["kernels"].items(), launch.lines, strict=True):
            if line:
                text = "".join(getattr(self._program, role).splitlines()[line - 1 : line])
                lines.append(f"  {kernel['file']}:{line}: {text.strip()}")
        return KernelError("\n".join(lines))


def _allocate(packed: Mapping[str, NDArray[Any]]) -> dict[str, _Tensor]:
    tensors, base = {}, 0
    for name, array in packed.items():
        pages, page_size = array.size // TILE**2, array.itemsize * TILE**2
        tensors[name] = _Tensor(array.ctypes.data, base, pages, page_size)
        base += -(-pages // _BANKS) * page_size
    if base > 2**30:
        raise ArgumentValueError(
            f"the tensors need more than the {_BANKS} GiB of the device's DRAM",
            hint="split the problem over several calls",
        )
    return tensors
