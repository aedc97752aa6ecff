"""Run a launcher in several orders of threads, compare the results, and keep the counts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loopwright import ArgumentValueError, KernelError, Procedure
from loopwright.targets import Kernel, view_at

from .. import DEFAULT_ARCHITECTURE, Architecture
from .._architectures import architecture
from ..run._call import Caller, Placed
from ..run._library import Library
from ..run._program import SOURCE, Launcher, make_program
from ._runtime import LOCK, Count, Fault, runtime
from ._toolchain import compile_cuda, source_lines

ORDERS = 3
_OPERATIONS = ("load", "store", "ldmatrix", "cp.async", "cp.async")
_MENTION = re.compile(r"<(\d+) (\d+)>")
# How far sums by atomics may differ between orders, in last places of the largest result.
_REGROUPING_ULPS = 256


class AccessCount(NamedTuple):
    """What the accesses of one kind on one line of the CUDA cost in a call.

    Attributes:
        line: its number in `kernel.source`, from 1; or 0 if that is not known.
        text: the line itself.
        space: "global" or "shared".
        operation: "load", "store", "ldmatrix" or "cp.async".
        bytes: for each thread.
        requests: how often a warp made the access.
        bank_conflicts: the passes through shared memory beyond the fewest for that width.
        sectors_used: how many 32-byte sectors the bytes asked of global memory would fill.
        sectors_fetched: how many they lay in. The two are equal if it is fully coalesced.
    """

    line: int
    text: str
    space: str
    operation: str
    bytes: int
    requests: int
    bank_conflicts: int
    sectors_used: int
    sectors_fetched: int


class EmulatedCaller(Caller):
    def __init__(
        self, library: Library, launcher: Launcher, source: str, arch: Architecture, orders: int
    ) -> None:
        super().__init__(library, launcher)
        self.source = source
        self._arch = arch
        self._orders = orders
        self._counts: list[Count] = []

    def __call__(self, *args: object, **keywords: object) -> None:
        with LOCK:
            super().__call__(*args, **keywords)

    def run(self, *args: Any, **keywords: Any) -> None:
        with LOCK:
            super().run(*args, **keywords)

    def launch(self, placed: Sequence[Placed], arguments: Any, stream: int) -> None:
        outputs = {
            str(argument.param.name): view_at(address, like.dtype, like.shape, like.strides)
            for argument, address in placed
            if argument.is_written and (like := argument.value).size
        }
        before = {name: view.copy() for name, view in outputs.items()}
        self._run(arguments, 0)
        found = itertools.takewhile(bool, map(runtime().lw_count, itertools.count()))
        self._counts = [Count.from_buffer_copy(count.contents) for count in found]
        first = {name: view.copy() for name, view in outputs.items()}
        for order in range(1, self._orders):
            for name, view in outputs.items():
                view[...] = before[name]
            self._run(arguments, order)
            for name, view in outputs.items():
                self._compare(name, first[name], view, order)
        for name, view in outputs.items():
            view[...] = first[name]

    def _run(self, arguments: Any, order: int) -> None:
        limits = self._arch.capability, self._arch.shared_bytes
        status = runtime().lw_run(self.enter, arguments, order, order == 0, *limits)
        if (fault := runtime().lw_fault().contents).error:
            raise self._explained(fault, order)
        self.library.check(status, f"to launch `{self.name}`")

    def _explained(self, fault: Fault, order: int) -> KernelError:
        message = fault.message.decode()
        codes = [fault.code, *(int(code) for code, _ in _MENTION.findall(message))]
        lines = source_lines(self.library.path, SOURCE, codes)
        message = _MENTION.sub(lambda m: f"line {lines.get(int(m[1]), m[2])}", message)
        message = f"{fault.culprit.decode()} {message}"
        if order:
            message += f" (with threads {_order_name(order)})"
        if line := lines.get(fault.code, fault.line):
            path = self.library.path.with_name(SOURCE)
            message += f"\n  at {path}:{line}\n    {self._text(line)}"
        return KernelError(message)

    def _compare(self, name: str, first: NDArray[Any], other: NDArray[Any], order: int) -> None:
        bits = f"u{first.itemsize}"
        differs = first.view(bits) != other.view(bits)
        if not differs.any():
            return
        if first.dtype.kind not in "biu" and runtime().lw_has_summed_floats_atomically():
            differs &= ~_agree_but_for_rounding(first, other)
        if differs.any():
            at = tuple(np.argwhere(differs)[0].tolist())
            raise KernelError(
                f"the result of `{self.name}` depends on the order of its threads, or on memory "
                f"that was never written: `{name}{list(at) or ''}` is {first[at]} with threads "
                f"{_order_name(0)}, but {other[at]} with threads {_order_name(order)}",
                hint="a barrier is probably missing",
            )

    def _text(self, line: int) -> str:
        return "".join(self.source.split("\n")[line - 1 : line]).strip()

    def counts(self) -> list[AccessCount]:
        lines = source_lines(self.library.path, SOURCE, (count.code for count in self._counts))
        totals: dict[tuple[int, str, str, int], list[int]] = {}
        for count in self._counts:
            line, space = lines.get(count.code, count.line), ("global", "shared")[count.is_shared]
            key = line, space, _OPERATIONS[count.access], count.bytes
            earlier = totals.get(key, [0] * len(count.totals))
            totals[key] = [a + b for a, b in zip(earlier, count.totals, strict=True)]
        return [
            AccessCount(line, self._text(line), space, operation, bytes, *numbers)
            for (line, space, operation, bytes), numbers in sorted(totals.items())
        ]


def _order_name(order: int) -> str:
    return ("in order", "in reverse", "shuffled")[min(order, 2)]


def _agree_but_for_rounding(first: NDArray[Any], other: NDArray[Any]) -> Any:
    epsilon = 2.0**-7 if first.dtype.name == "bfloat16" else float(np.finfo(first.dtype).eps)
    a, b = first.astype(np.float64), other.astype(np.float64)
    largest = np.abs(a[np.isfinite(a)]).max(initial=0)
    tolerance = min(_REGROUPING_ULPS * epsilon, 1 / 16) * largest
    return np.isclose(a, b, rtol=0, atol=tolerance, equal_nan=True)


class EmulatedKernel(Kernel):
    """What `build(p, "cuda-emulator")` returns."""

    __slots__ = ("_caller",)
    _caller: EmulatedCaller

    def counts(self) -> list[AccessCount]:
        """Bank conflicts and coalescing in the last call, by line of `source`."""
        return self._caller.counts()


def build(
    p: Procedure,
    *,
    arch: str = DEFAULT_ARCHITECTURE,
    orders: int = ORDERS,
    source: str | None = None,
) -> EmulatedKernel:
    """What `loopwright.build(p, "cuda-emulator")` calls.

    Args:
        p: the proc.
        arch: the GPU to emit for and to stand in for.
        orders: how many orders of threads to run and compare: forwards, backwards, then shuffled.
        source: CUDA to run in place of the emitted text. It must define the same launcher.
    """
    if type(orders) is not int or orders < 1:
        raise ArgumentValueError(f"`orders` must be a positive integer, not {orders!r}")
    (caller,) = callers([p], arch, orders, source)
    path = caller.library.path.with_name(SOURCE)
    kernel = EmulatedKernel(caller, name=caller.name, source=caller.source, source_path=path)
    kernel._caller = caller
    return kernel


def callers(
    procs: Sequence[Procedure],
    arch: str = DEFAULT_ARCHITECTURE,
    orders: int = ORDERS,
    source: str | None = None,
) -> list[EmulatedCaller]:
    """For procs that share one compile."""
    gpu, program = architecture(arch), make_program(procs, arch, source)
    runtime()  # The library finds it by name, among those that are loaded.
    library = Library(compile_cuda(program.name, program.files, gpu.capability))
    text = program.files[SOURCE]
    return [EmulatedCaller(library, launcher, text, gpu, orders) for launcher in program.launchers]
