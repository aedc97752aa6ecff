"""Compile a proc against the model's `gemmini.h`, run it, and read what the model saw."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loopwright import ArgumentTypeError, BuildError, KernelError, Procedure
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.targets import Kernel, host_kernel

INCLUDE_DIRECTORY = Path(__file__).parent
_HEADERS = ("gemmini.h", "lw_gemmini_model.h")

_BRIDGE = """
#include "gemmini.h"
#define LW_MODEL_EXPORT __attribute__((visibility("default")))

LW_MODEL_EXPORT void lw_model_reset(void) {
    memset(&lw_gemmini, 0, sizeof lw_gemmini);
    /* What was never written should not pass for zeros. */
    memset(lw_gemmini.scratchpad, 0x5a, sizeof lw_gemmini.scratchpad);
    memset(lw_gemmini.accumulator, 0x5a, sizeof lw_gemmini.accumulator);
    lw_gemmini.keeps_faults = true;
#ifdef LW_GEMMINI_IS_DEFAULT
    memset(&lw_gemmini_held, 0, sizeof lw_gemmini_held);
#endif
}

LW_MODEL_EXPORT void lw_model_add_array(uintptr_t start, uintptr_t end) {
    if (lw_gemmini.arrays < LW_MAX_ARRAYS) {
        lw_gemmini.array[lw_gemmini.arrays].start = start;
        lw_gemmini.array[lw_gemmini.arrays++].end = end;
    }
}

LW_MODEL_EXPORT const struct lw_gemmini_report *lw_model_finish(void) {
    lw_drain();
    lw_require(!lw_gemmini.held_count, "the kernel returned with stores that no fence waits for");
    free(lw_gemmini.held);
    return &lw_gemmini.report;
}
"""
# Kernels of one source share a library, and so the model's state.
_RUNNING = threading.Lock()
_CAPACITY = (
    "at these sizes, a buffer of symbolic shape may not fit in GEMM_SCRATCH or GEMM_ACCUM: "
    "stage a smaller tile, inside a loop made by `divide_loop`"
)


class Counts(NamedTuple):
    """The instructions that a call issued, and the data that they moved to and from main memory.

    Zeros cost no bytes, and a repeated row counts once.
    """

    configs: int = 0
    mvins: int = 0
    mvouts: int = 0
    preloads: int = 0
    computes: int = 0
    fences: int = 0
    elements_loaded: int = 0
    bytes_loaded: int = 0
    bytes_stored: int = 0


class _Report(ctypes.Structure):
    _fields_ = (
        ("issued", ctypes.c_int64 * 9),
        ("moved", ctypes.c_int64 * 3),
        ("fault_line", ctypes.c_int64),
        ("fault", ctypes.c_char * 256),
    )

    def counts(self) -> Counts:
        *configs, mvins, mvouts, preloads, computes, again, fences = self.issued
        return Counts(sum(configs), mvins, mvouts, preloads, computes + again, fences, *self.moved)


def _byte_ranges(args: Iterable[object]) -> Iterable[tuple[int, int]]:
    for array in args:
        if isinstance(array, np.ndarray) and array.size:
            reach = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
            start = array.ctypes.data + sum(step for step in reach if step < 0)
            yield start, start + sum(map(abs, reach)) + array.itemsize


class ModelKernel(Kernel):
    """What `build(p, "gemmini-model")` returns."""

    __slots__ = ("_compiled", "_model", "_counts")

    def __init__(self, compiled: Kernel, library: Path) -> None:
        path = compiled.source_path
        super().__init__(self._run, name=compiled.name, source=compiled.source, source_path=path)
        self._compiled, self._counts = compiled, Counts()
        self._model = ctypes.CDLL(str(library))
        self._model.lw_model_add_array.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
        self._model.lw_model_finish.restype = ctypes.POINTER(_Report)

    def counts(self) -> Counts:
        """Of the last call."""
        return self._counts

    def _run(self, *args: object, **keywords: object) -> None:
        with _RUNNING:
            self._model.lw_model_reset()
            for start, end in _byte_ranges(args):
                self._model.lw_model_add_array(start, end)
            try:
                self._compiled(*args, **keywords)
            except KernelError as error:
                error.hint = _CAPACITY
                raise
            finally:
                report = self._model.lw_model_finish().contents
                self._counts = report.counts()
                fault, line = report.fault.decode(), report.fault_line
        if fault:
            text = "".join(self.source.splitlines()[line - 1 : line]).strip()
            raise KernelError(
                f"`{self.name}` is at fault on the model of Gemmini: {fault}\n"
                f"  {self.source_path}:{line}: {text}",
                hint="its outputs may be partly written",
            )


def build(p: Procedure) -> ModelKernel:
    """What `loopwright.build(p, "gemmini-model")` calls."""
    if not isinstance(p, Procedure):
        raise ArgumentTypeError(f"`build` takes a proc, not {type(p).__name__}")
    for param in p.node().params:
        if issubclass(param.mem, GEMM_SCRATCH | GEMM_ACCUM) and not p.is_instr():
            raise BuildError(
                f"argument `{param.name}` of `{p.name()}` is in {param.mem.name()}, "
                "which a numpy array cannot be",
                at=param,
                hint="build a proc that takes it in DRAM and loads it",
            )
    files = {name: (INCLUDE_DIRECTORY / name).read_text() for name in _HEADERS}
    return ModelKernel(*host_kernel(p, files=files, epilogue=_BRIDGE))
