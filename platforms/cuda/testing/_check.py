"""Make harnesses and cases for instructions, run them, and compare."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from loopwright import ArgumentTypeError, KernelError, Procedure
from loopwright.gpu import Space
from loopwright.ir import Assign, Call, Const, Read, Reduce, walk
from loopwright.targets import Argument
from loopwright.testing import InstrMismatchError, SampleOperand, sample_calls

from .._spec import choice
from ..emulator._kernel import callers as emulated_callers
from ..run._build import callers as gpu_callers
from ..run._call import Caller
from ._cases import Buffer, Case
from ._harness import Operand, harnesses, is_control
from ._transfers import WMMA_OPERANDS

ULPS = 32  # A sum of 32 terms may be grouped in any way.
_GAP = 0xA5
_FINITE = (-4.0, 4.0)
_TARGETS: Mapping[str, Callable[[Sequence[Procedure]], Sequence[Caller]]] = {
    "cuda-emulator": emulated_callers,
    "cuda": gpu_callers,
}


class Check(NamedTuple):
    subject: Procedure
    harness: Procedure
    cases: list[Case]


def check_instr(
    *instrs: Procedure,
    target: str = "cuda-emulator",
    seed: int = 0,
    ulps: float = ULPS,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> None:
    """Run each instruction's template against its body; raise `InstrMismatchError` on a difference.

    Each is wrapped in a small kernel. One that only synchronises has nothing to compare: pass a
    kernel that depends on it instead, with tensors of literal shape in Global.

    Args:
        instrs: the instructions and kernels, which share one compile.
        target: "cuda-emulator" or "cuda".
        seed: chooses the inputs.
        ulps: how far a computed float may be off, in units of the last place of the result or of
            1.0, whichever is larger. A body that only copies is matched exactly. The error that
            an instruction declares is added.
        ranges: for operands by name, the least and greatest values to try. Other operands also
            get infinities, NaNs and both zeros.
    """
    if not instrs or not all(isinstance(instr, Procedure) for instr in instrs):
        raise ArgumentTypeError("`check_instr` takes one or more instructions")
    if not isinstance(ulps, int | float) or not isinstance(ranges, Mapping | None):
        raise ArgumentTypeError("`ulps` is a number, and `ranges` a dict of pairs")
    choice("target", target, _TARGETS)
    made = (checks(instr, n, seed, ulps, ranges or {}) for n, instr in enumerate(instrs))
    run_checks([check for group in made for check in group], target)


def checks(
    instr: Procedure, number: int, seed: int, ulps: float, ranges: Mapping[str, tuple[float, float]]
) -> Iterator[Check]:
    """`number` keeps the names of its harnesses apart from others'."""
    node = instr.node()
    assigned = {s.name for s in walk(node.body) if isinstance(s, Assign | Reduce)}
    if any(p.name in assigned and p.mem in WMMA_OPERANDS for p in node.params):
        ranges = {**{str(p.name): _FINITE for p in node.params}, **ranges}
    ulps = (ulps if _computes(instr) else 0) + sum(instr.approximations().values())
    calls = sample_calls(instr, seed=seed, ranges=ranges)
    controls = [str(p.name) for p in node.params if is_control(p)]
    made = harnesses(instr, set(map(str, assigned)), number)
    for variant, (harness, operands) in enumerate(made):
        cases = []
        for call in calls[variant :: len(made)]:
            values = {name: n for name in controls if isinstance(n := call[name], int)}
            buffers = [_buffer(operand, call[str(operand.param.name)]) for operand in operands]
            cases.append(Case(values, buffers, ulps))
        yield Check(instr, harness, cases)


def _computes(instr: Procedure) -> bool:
    return any(
        isinstance(s, Reduce | Call)
        or (isinstance(s, Assign) and not isinstance(s.rhs, Read | Const))
        for s in walk(instr.node().body)
    )


def _buffer(operand: Operand, sample: SampleOperand | int) -> Buffer:
    assert isinstance(sample, SampleOperand)
    count, dtype = math.prod(operand.storage), sample.before.dtype
    corner: Any = (*map(slice, operand.shape), *[0] * (len(operand.storage) - len(operand.shape)))
    offsets = np.arange(count).reshape(operand.storage)[(*corner, ...)]
    before = np.full(count * dtype.itemsize, _GAP, np.uint8).view(dtype)
    after, written = before.copy(), np.zeros(count, bool)
    before[offsets], after[offsets], written[offsets] = sample.before, sample.after, sample.written
    if operand.memory.space is Space.Global and not sample.touched.all():
        count = 1 + int(offsets[sample.touched].max(initial=0))
    contents = (part[:count].tobytes() for part in (before, after, written))
    name, type = str(operand.param.name), str(operand.param.type)
    return Buffer(name, type, operand.shape, operand.strides, *contents)


def run_checks(wanted: Sequence[Check], target: str) -> None:
    for check, caller in zip(wanted, _TARGETS[target]([c.harness for c in wanted]), strict=True):
        for case in check.cases:
            memories = {b.name: np.frombuffer(b.before, np.uint8).copy() for b in case.buffers}
            arguments = [
                Argument(p, case.controls[str(p.name)])
                if is_control(p)
                else Argument(p, memories[str(p.name)], is_written=True)
                for p in check.harness.node().params
            ]
            try:
                caller.run(arguments)
                problem = case.mismatch([memory.tobytes() for memory in memories.values()])
            except KernelError as error:
                problem = f"fails{case.circumstances()}: {error.message}"
            if problem:
                name, span = check.subject.name(), check.subject.node().span
                raise InstrMismatchError(f"the template of `{name}` {problem}", at=span)
