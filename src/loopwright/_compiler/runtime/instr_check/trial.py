"""One run of an instruction: its operands as they lie in memory, and what its body makes them."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ...ir import nodes as ir
from ...ir.base import Sym, cached_on_node
from ...ir.nodes import ScalarType
from ...ir.traverse import is_buffer, walk
from ..emulation.program import PLACEMENTS
from ..evaluation import CONFIGS, ConfigState, Env
from ..execution import elements, run_body
from ..storage import View
from .cases import DATA_KINDS, Case, choose_cases, random_data
from .harness import is_staged

MIN_TRIALS = 36
MIN_SAMPLES = 6
_EPSILON = {
    ScalarType.BF16: 2.0**-7,
    ScalarType.F16: 2.0**-10,
    ScalarType.F32: 2.0**-23,
    ScalarType.F64: 2.0**-52,
}


class _Traced(list[Any]):
    """Remembers which of its elements the body touches, and which it writes."""

    def __init__(self, values: list[Any], touched: set[int]) -> None:
        super().__init__(values)
        self.touched = touched
        self.written: set[int] = set()

    def __getitem__(self, position: SupportsIndex) -> Any:  # type: ignore[override]
        self.touched.add(int(position))
        return super().__getitem__(position)

    def __setitem__(self, position: SupportsIndex, value: Any) -> None:  # type: ignore[override]
        self.touched.add(int(position))
        self.written.add(int(position))
        super().__setitem__(position, value)


@dataclass(frozen=True)
class Operand:
    """Arrays are the operand's memory, gaps included; sets hold offsets into it."""

    param: ir.Param
    offsets: NDArray[np.int64]  # of each element, in the operand's shape
    before: NDArray[Any]
    expected: NDArray[Any]
    written: set[int]
    touched: set[int]  # in any trial of this case, since that may depend on the data
    is_extremum: bool  # reduced by min or max, whose order decides between two zeros

    def live(self) -> slice:
        """The memory that a correct template may touch."""
        if is_staged(self.param):
            return slice(0, self.before.size)
        return slice(min(self.touched), max(self.touched) + 1) if self.touched else slice(0, 0)

    def mismatch(self, result: bytes, ulps: float) -> str | None:
        live = self.live()
        if result == self.expected[live].tobytes():
            return None
        for offset, got in enumerate(np.frombuffer(result, self.before.dtype), live.start):
            want = self.expected[offset]
            if got.tobytes() == want.tobytes():
                continue
            if offset not in self.written:
                return f"changes {self._place(offset)} from {want} to {got}, but its body does not"
            if not self._is_close(got, want, ulps):
                return f"gives {self._place(offset)} = {got}, but its body gives {want}"
        return None

    def _is_close(self, got: Any, want: Any, ulps: float) -> bool:
        if not self.param.type.is_float():
            return False
        got, want = float(got), float(want)
        if got == want:  # Equal values with other bits are 0.0 and -0.0.
            return self.is_extremum
        if math.isnan(want):
            return math.isnan(got)
        bound = ulps * _EPSILON[self.param.type] * max(abs(want), 1)
        return math.isfinite(want) and bool(abs(got - want) <= bound)

    def _place(self, offset: int) -> str:
        found = np.argwhere(self.offsets == offset).tolist()
        name = self.param.name
        return f"`{name}{found[0] or ''}`" if found else f"a gap between the elements of `{name}`"

    def __str__(self) -> str:
        values = self.before[self.offsets]
        text = np.array2string(np.asarray(values), 10_000, separator=", ", threshold=64)
        return f"{self.param.name} = {' '.join(text.split())}"


class Trial(NamedTuple):
    case: Case
    operands: dict[Sym, Operand]
    placement: str


def make_trials(
    instr: ir.Proc, seed: int, ranges: Mapping[str, tuple[float, float]], limit: int | None
) -> Iterator[Trial]:
    """They depend on the seed and the instruction alone, so a failure can be repeated alone."""
    chooser = random.Random(seed)
    cases, rng = choose_cases(instr, chooser), np.random.default_rng(chooser.getrandbits(64))
    turns = max(len(PLACEMENTS), MIN_TRIALS // len(cases))
    if limit and limit < turns * len(cases):
        # Half are the smallest, where a mask's edges lie.
        count = max(1, min(len(cases), limit // len(PLACEMENTS)))
        small = (count + 1) // 2
        cases = cases[:small] + chooser.sample(cases[small:], count - small)
        turns = limit // count
    for number, case in enumerate(cases):
        touched: dict[Sym, set[int]] = {name: set() for name in case.shapes}
        for turn in range(turns):
            lap, place = divmod(turn, len(PLACEMENTS))
            kind = DATA_KINDS[(number + lap + place) % len(DATA_KINDS)]
            yield Trial(case, _run(instr, case, kind, ranges, rng, touched), PLACEMENTS[place])


def sample_runs(
    instr: ir.Proc, seed: int, ranges: Mapping[str, tuple[float, float]]
) -> Iterator[tuple[dict[Sym, int], dict[Sym, Operand]]]:
    """Fewer than `make_trials`, for a checker that lays the operands out for itself."""
    chooser = random.Random(seed)
    cases = {tuple(case.controls.values()): case for case in choose_cases(instr, chooser)}
    rng = np.random.default_rng(chooser.getrandbits(64))
    kinds = itertools.cycle(DATA_KINDS)
    for case in list(cases.values()) * math.ceil(MIN_SAMPLES / len(cases)):
        touched: dict[Sym, set[int]] = {name: set() for name in case.shapes}
        yield case.controls, _run(instr, case, next(kinds), ranges, rng, touched)


def _run(
    instr: ir.Proc,
    case: Case,
    kind: str,
    ranges: Mapping[str, tuple[float, float]],
    rng: np.random.Generator,
    touched: Mapping[Sym, set[int]],
) -> dict[Sym, Operand]:
    env: Env = {**case.controls, CONFIGS: ConfigState()}
    inputs = {}
    for p in filter(is_buffer, instr.params):
        offsets = _offsets(case.shapes[p.name], case.strides[p.name])
        data = random_data(p.type, offsets.max() + 1, kind, ranges.get(p.name.name), rng)
        traced = _Traced(elements(data), touched[p.name])
        env[p.name] = view = View(traced, case.shapes[p.name], case.strides[p.name], p.name.name)
        view.steps = view.strides
        inputs[p] = offsets, data, traced
    run_body(instr, env)
    extrema = _extrema(instr)
    return {
        p.name: Operand(
            p,
            offsets,
            data,
            np.array(t.copy(), data.dtype),
            t.written,
            t.touched,
            p.name in extrema,
        )
        for p, (offsets, data, t) in inputs.items()
    }


@cached_on_node
def _extrema(instr: ir.Proc) -> set[Sym]:
    reductions = (s for s in walk(instr.body) if isinstance(s, ir.Reduce))
    return {s.name for s in reductions if s.op in (ir.ReduceOp.Min, ir.ReduceOp.Max)}


def _offsets(shape: tuple[int, ...], strides: tuple[int, ...]) -> NDArray[np.int64]:
    offsets = np.zeros((), np.int64)
    for extent, stride in zip(shape, strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(extent) * stride)
    return offsets
