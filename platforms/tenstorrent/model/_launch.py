"""The host's part: make the buffers and semaphores, place the work, and start the cores."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from loopwright import ArgumentValueError, BuildError, KernelError

from .._memories import TILE
from .._operations import Role
from .._placement import OWN_X, OWN_Y, Pair
from .._program import Program
from .._queues import QUEUES
from ._toolchain import compile_model, compile_program

_BANKS = 12  # a tensor's pages are dealt out over the banks, from one address in each
_NOC_ORIGIN = 18  # so that a kernel cannot mistake a core's place for its NoC coordinates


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
    tiles_multicast: int = 0
    bytes_multicast: int = 0

    @property
    def elements_loaded(self) -> int:
        """From DRAM, padding included."""
        return self.tiles_loaded * TILE * TILE

    @property
    def elements_multicast(self) -> int:
        """From core to core, counted at each that receives them."""
        return self.tiles_multicast * TILE * TILE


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


class _Semaphore(ctypes.Structure):
    _fields_ = (("initial_value", c_int64), ("name", c_char_p))


class _Core(ctypes.Structure):
    _fields_ = (("x", c_int64), ("y", c_int64), ("kernels", _Kernel * len(Role)))


class _Launch(ctypes.Structure):
    _fields_ = (
        *(("cores", POINTER(_Core)), ("core_count", c_int64)),
        *(("semaphores", POINTER(_Semaphore)), ("semaphore_count", c_int64)),
        *(("queues", _Queue * QUEUES), ("is_dst_f32", c_int64)),
        ("counts", c_int64 * (len(Counts._fields) - 1)),
        *(("core", c_int64), ("lines", c_int64 * len(Role)), ("fault", ctypes.c_char * 1024)),
    )


def _array(type: Any, values: Sequence[Any]) -> tuple[Any, int]:
    return (type * len(values))(*values), len(values)


def _load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"the kernels compiled, but cannot be loaded: {error}") from None


class Device:
    def __init__(self, program: Program, chip: Pair, team: Pair | None) -> None:
        self._program, self._chip, self._team = program, chip, team
        self.path = compile_program(program)
        self._model, self._library = _load(compile_model()), _load(self.path)

    def run(self, controls: Mapping[str, int], packed: Mapping[str, NDArray[Any]]) -> Counts:
        description, tensors = self._program.description, _allocate(packed)
        values = {**controls, **{name: tensor.base for name, tensor in tensors.items()}}
        places = self._program.place(
            self._grid(controls),
            self._chip,
            team=self._team,
            noc=lambda x, y: (_NOC_ORIGIN + x, _NOC_ORIGIN + y),
        )
        cores = [self._core(values | place, tensors) for place in places.values()]
        semaphores = [
            _Semaphore(semaphore["initial_value"], semaphore["name"].encode())
            for semaphore in description["semaphores"]
        ]
        launch = _Launch(*_array(_Core, cores), *_array(_Semaphore, semaphores))
        for queue in description["circular_buffers"]:
            made = _Queue(queue["pages"], queue["page_size"], queue["name"].encode())
            launch.queues[queue["index"]] = made
        launch.is_dst_f32 = description["kernels"]["compute"]["fp32_dest_acc_en"]
        self._model.lw_run_chip(ctypes.byref(launch))
        if launch.fault:
            raise self._fault(launch, list(places)[launch.core])
        return Counts(len(cores), *launch.counts)

    def _core(self, values: Mapping[str, int], tensors: Mapping[str, _Tensor]) -> _Core:
        core = _Core(values[OWN_X], values[OWN_Y])
        for position, (role, kernel) in enumerate(self._program.description["kernels"].items()):
            core.kernels[position] = _Kernel(
                ctypes.cast(getattr(self._library, f"lw_{role}"), c_void_p),
                *_array(c_int64, [values[name] for name in kernel["runtime_args"]]),
                *_array(_Tensor, [tensors[name] for name in kernel["tensor_accessor_args"]]),
            )
        return core

    def _grid(self, controls: Mapping[str, int]) -> list[int]:
        description = self._program.description
        values, _ = _array(c_int64, [controls.get(a["name"], 0) for a in description["arguments"]])
        extents = (c_int64 * len(description["grid"]))()
        self._library.lw_grid(values, extents)
        return list(extents)

    def _fault(self, launch: _Launch, core: Pair) -> KernelError:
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
