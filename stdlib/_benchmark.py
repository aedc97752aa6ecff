"""Time a proc, and say how near it comes to what the machine can do."""

from __future__ import annotations

import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure, build, ir
from loopwright.targets import Argument, argument_checker
from loopwright.testing import fit_sizes, make_inputs

from ._effects import used, written
from ._limits import Limits, machine_limits

# Statements a call, when the sizes are left to us: milliseconds, if vectorized.
_WORK = 4e7
_BATCH_SECONDS = 0.002
_FEWEST_SAMPLES = 3


@dataclass(frozen=True, repr=False)
class Measurement:
    """What `benchmark` found. The rates and limits are worked out when first asked for.

    Attributes:
        proc, target: what ran, and where.
        sizes: its control arguments.
        samples: the seconds that a call took, in each batch of calls.
    """

    proc: Procedure
    target: str
    sizes: Mapping[str, int]
    samples: Sequence[float]
    _footprint: int

    @property
    def seconds(self) -> float:
        """The median time of a call."""
        return statistics.median(self.samples)

    @property
    def gflops(self) -> float:
        """By the operations of the proc as it was written."""
        return 1e-9 * self._counts[0] / self.seconds

    @property
    def gbps(self) -> float:
        """Each element of an argument counts once if it is read, and once if it is written."""
        return 1e-9 * self._counts[1] / self.seconds

    @property
    def limits(self) -> Limits | None:
        """The host's, for this many threads and this much data; None for another device."""
        if self.target != "c" or _has_gpu_loops(self.proc.node()):
            return None
        types = {param.type for param in self.proc.node().params}
        precision = "f64" if ir.ScalarType.F64 in types else "f32"
        teams = _loops(self.proc.node(), ir.LoopKind.Par)
        threads = max((loop.threads or _default_team() for loop in teams), default=1)
        return machine_limits(type=precision, footprint=self._footprint, threads=threads)

    @functools.cached_property
    def _counts(self) -> tuple[float, float]:
        """Those of the algorithm, so that a schedule gets no credit for work that it adds."""
        from ._cost import cost, footprint

        plain = self.proc.as_written()
        body, extents = list(plain.body()), footprint(plain)
        reduced = {s.name for s in ir.walk(plain.node().body) if isinstance(s, ir.Reduce)}
        moved = sum(
            extents[param.name.name].at(**self.sizes)
            for names in (used(*body) | reduced, written(*body))
            for param in plain.node().params
            if param.name in names and param.name.name in extents
        )
        return cost(plain).flops.at(**self.sizes), moved

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={value}" for name, value in self.sizes.items())
        gflops, gbps = self.limits or (None, None)
        spread = f"best {_duration(min(self.samples))}, of {len(self.samples)} batches"
        lines = [f"{self.proc.name()}({sizes}): {_duration(self.seconds)} a call ({spread})"]
        if self.gflops:
            lines.append(_rate(self.gflops, "GFLOP/s", gflops, "that FMAs reach"))
        where = f"that streaming through {_size(self._footprint)} reaches"
        lines.append(_rate(self.gbps, "GB/s", gbps, where))
        if self.target == "c" and _has_gpu_loops(self.proc.node()):
            lines.append('  It ran on the CPU, a loop at a time. For the GPU, use target="cuda".')
        return "\n".join(lines)


def benchmark(
    p: Procedure, /, *args: Any, target: str = "c", seconds: float = 0.2, **sizes: int
) -> Measurement:
    """Build a proc and time it for about `seconds`.

    Give its sizes by name or as one dict, and it makes random inputs; sizes that are left out
    are chosen to satisfy the assertions. Or give the arguments of a call, which it leaves as
    they were. The result prints its time, GFLOP/s and GB/s beside the machine's limits.
    """
    if len(args) == 1 and isinstance(args[0], Mapping):
        sizes, args = {**args[0], **sizes}, args[1:]
    if args and sizes:
        raise ArgumentTypeError("`benchmark` takes sizes by name or a call's arguments, not both")
    if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
        raise ArgumentValueError(f"`seconds` must be a time, not {seconds!r}")
    args = args or tuple(make_inputs(p, fit_sizes(p, sizes, work=_WORK)))
    checked, kernel = argument_checker(p)(args), build(p, target)
    samples = _samples(functools.partial(kernel, *args), checked, seconds)
    controls = {a.param.name.name: a.value for a in checked if isinstance(a.value, int)}
    footprint = sum(a.value.nbytes for a in checked if not isinstance(a.value, int))
    return Measurement(p, target, controls, samples, max(footprint, 1))


def _samples(call: Callable[[], None], args: Sequence[Argument], seconds: float) -> list[float]:
    outputs = [(a.value, a.value.copy()) for a in args if a.is_written]

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    def restore() -> None:
        for array, original in outputs:
            array[...] = original

    try:
        deadline, first = time.perf_counter() + seconds, batch(1)
        if first > max(seconds, 0.1):
            return [first]
        calls = int(_BATCH_SECONDS / batch(1)) + 1
        restore()
        batch(calls)
        # Updating in place may drift into subnormal numbers, which are many times slower.
        while calls > 1 and any(_has_subnormals(array) for array, _ in outputs):
            restore()
            batch(calls := calls // 2)
        samples: list[float] = []
        while len(samples) < _FEWEST_SAMPLES or time.perf_counter() < deadline:
            restore()
            samples.append(batch(calls))
        return samples
    finally:
        restore()


def _has_subnormals(array: Any) -> bool:
    import numpy as np

    if array.dtype not in (np.float32, np.float64):
        return False
    return bool(np.any((array != 0) & (np.abs(array) < np.finfo(array.dtype).tiny)))


def _loops(proc: ir.Proc, kind: ir.LoopKind) -> Iterator[ir.For]:
    for s in ir.walk(proc.body):
        if isinstance(s, ir.Call):
            yield from _loops(s.callee, kind)
        elif isinstance(s, ir.For) and s.kind is kind:
            yield s


def _has_gpu_loops(proc: ir.Proc) -> bool:
    return any(_loops(proc, ir.LoopKind.Blocks))


def _default_team() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if asked.isdigit() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _rate(value: float, unit: str, limit: float | None, why: str) -> str:
    share = f", {value / limit:.0%} of the {limit:.1f} {why}" if limit else ""
    return f"  {value:7.2f} {unit}{share}"


def _duration(seconds: float) -> str:
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"))
    scale, unit = next((pair for pair in units if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.4g} {unit}"


def _size(count: int) -> str:
    return f"{count / 2**20:.3g} MiB" if count >= 2**20 else f"{count / 2**10:.3g} KiB"
