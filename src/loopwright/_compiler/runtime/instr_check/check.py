"""Compile harnesses, run them in a process of their own, and compare with the interpreter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...backend.library import Entry, emit_library
from ...ir import nodes as ir
from ...ir.errors import BuildError, Counterexample, MemGenError
from ...ir.traverse import call_order, is_buffer
from ..c_target import HEADER
from ..emulation.program import Buffer, Call, Program
from .errors import InstrMismatchError
from .harness import Transfers, harness
from .trial import Trial, make_trials

TIMEOUT_S = 120


class Options(NamedTuple):
    seed: int
    ulps: float
    ranges: Mapping[str, tuple[float, float]]
    transfers: Transfers
    trials: int | None


class _Job(NamedTuple):
    instr: ir.Proc
    trial: Trial
    harness: ir.Proc


def check_instrs(instrs: Sequence[ir.Proc], options: Options, as_literals: bool = False) -> None:
    """One compile serves all the instructions, unless it fails."""
    jobs = [job for k, p in enumerate(instrs) for job in _jobs(p, k, options, as_literals)]
    harnesses = list(dict.fromkeys(job.harness for job in jobs))
    numbers = {h: number for number, h in enumerate(harnesses)}
    try:
        library = emit_library(harnesses, HEADER)
        program = Program(instrs[0], library, [(h, library.entries[h]) for h in harnesses])
    except (BuildError, MemGenError):
        if len(instrs) > 1:
            check_instrs(instrs[: len(instrs) // 2], options)
            check_instrs(instrs[len(instrs) // 2 :], options)
        elif as_literals or all(map(is_buffer, instrs[0].params)):
            raise
        else:
            # Some intrinsics take immediates, and some memories literal extents.
            check_instrs(instrs, options, as_literals=True)
        return
    calls = [
        Call(numbers[job.harness], job.trial.placement, _words(job, library.entries[job.harness]))
        for job in jobs
    ]
    results, ending = program.run(calls, TIMEOUT_S)
    for job, (status, buffers) in zip(jobs, results, strict=False):
        declared = sum(p.instr.ulps or 0 for p in call_order([job.instr]) if p.instr)
        _compare(job, status, buffers, options.ulps + declared)
    if len(results) < len(jobs):
        raise _mismatch(
            jobs[len(results)],
            ending,
            hint="a template may touch only the elements that its body does, at any alignment",
        )


def _jobs(instr: ir.Proc, number: int, options: Options, as_literals: bool) -> list[_Job]:
    harnesses: dict[tuple[int, ...], ir.Proc] = {}
    jobs = []
    for trial in make_trials(instr, options.seed, options.ranges, options.trials):
        constants = trial.case.controls if as_literals else {}
        key = tuple(constants.values())
        if key not in harnesses:
            name = f"check_{number}_{len(harnesses)}_{instr.name}"
            harnesses[key] = harness(instr, name, constants, options.transfers)
        jobs.append(_Job(instr, trial, harnesses[key]))
    return jobs


def _words(job: _Job, entry: Entry) -> list[int | Buffer]:
    case, passed = job.trial.case, {p.name for p in job.harness.params}
    words: list[int | Buffer] = []
    for p in job.instr.params:
        if is_buffer(p):
            operand, size = job.trial.operands[p.name], p.type.bits // 8
            live, alignment = operand.live(), max(size, entry.alignments.get(p.name, 1))
            words.append(Buffer(operand.before[live].tobytes(), live.start * size, alignment))
            words += [*case.strides[p.name], *case.shapes[p.name]]
        elif p.name in passed:
            words.append(case.controls[p.name])
    return words


def _compare(job: _Job, status: int, buffers: Sequence[bytes | None], ulps: float) -> None:
    if status:
        raise _mismatch(job, "could not be given its operands: an allocation failed")
    for operand, result in zip(job.trial.operands.values(), buffers, strict=True):
        if result is None:
            raise _mismatch(job, f"writes outside what its body touches of `{operand.param.name}`")
        if problem := operand.mismatch(result, ulps):
            raise _mismatch(job, problem)


def _mismatch(job: _Job, problem: str, hint: str | None = None) -> InstrMismatchError:
    case = job.trial.case
    values = {name.name: value for name, value in case.controls.items()}
    for name, strides in case.strides.items():
        if strides and strides != (1,):
            values.update((f"stride({name}, {axis})", s) for axis, s in enumerate(strides))
    return InstrMismatchError(
        f"the template of `{job.instr.name}` {problem}",
        at=job.instr.span,
        example=Counterexample(values, (), ", ".join(map(str, job.trial.operands.values()))),
        hint=hint,
    )
