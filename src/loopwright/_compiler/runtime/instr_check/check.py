"""Compile harnesses, run them in a process of their own, and compare with the interpreter."""

from __future__ import annotations

import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...backend.library import Entry, emit_library
from ...ir import nodes as ir
from ...ir.errors import BuildError, Counterexample, MemGenError
from ...ir.traverse import call_order, is_buffer
from ..c_target import HEADER, compile_library
from ..entry import ENTER, enter_function
from . import guarded
from .errors import InstrMismatchError
from .harness import Transfers, harness
from .trial import Trial, make_trials

TIMEOUT_S = 120


class Options(NamedTuple):
    seed: int
    ulps: float
    ranges: Mapping[str, tuple[float, float]]
    transfers: Transfers


class _Job(NamedTuple):
    instr: ir.Proc
    trial: Trial
    harness: ir.Proc


def check_instrs(instrs: Sequence[ir.Proc], options: Options, as_literals: bool = False) -> None:
    """One compile serves all the instructions, unless it fails."""
    jobs = [job for k, p in enumerate(instrs) for job in _jobs(p, k, options, as_literals)]
    harnesses = list(dict.fromkeys(job.harness for job in jobs))
    functions = {h: f"{ENTER}_{number}" for number, h in enumerate(harnesses)}
    try:
        library = emit_library(harnesses, HEADER)
        lines = [
            line for h in harnesses for line in enter_function(h, library.entries[h], functions[h])
        ]
        path = compile_library(instrs[0], library, lines)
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
        (functions[job.harness], job.trial.placement, _words(job, library.entries[job.harness]))
        for job in jobs
    ]
    results, ending = _run_guarded(path, calls)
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
    for trial in make_trials(instr, options.seed, options.ranges):
        constants = trial.case.controls if as_literals else {}
        key = tuple(constants.values())
        if key not in harnesses:
            name = f"check_{number}_{len(harnesses)}_{instr.name}"
            harnesses[key] = harness(instr, name, constants, options.transfers)
        jobs.append(_Job(instr, trial, harnesses[key]))
    return jobs


def _words(job: _Job, entry: Entry) -> list[object]:
    case, passed = job.trial.case, {p.name for p in job.harness.params}
    words: list[object] = []
    for p in job.instr.params:
        if is_buffer(p):
            operand, size = job.trial.operands[p.name], p.type.bits // 8
            live, alignment = operand.live(), max(size, entry.alignments.get(p.name, 1))
            words.append((operand.before[live].tobytes(), live.start * size, alignment))
            words += [*case.strides[p.name], *case.shapes[p.name]]
        elif p.name in passed:
            words.append(case.controls[p.name])
    return words


def _run_guarded(library: Path, calls: Sequence[object]) -> tuple[list[Any], str]:
    """The results of the calls that returned, and how the process ended if not all did."""
    with tempfile.TemporaryDirectory() as directory:
        jobs, output = Path(directory, "jobs"), Path(directory, "results")
        jobs.write_bytes(pickle.dumps(calls))
        command = [sys.executable, "-I", "-S", guarded.__file__, *map(str, (library, jobs, output))]
        try:
            child = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S)
        except subprocess.TimeoutExpired:
            ending = f"was still running after {TIMEOUT_S} s"
        else:
            if not output.exists():
                said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise BuildError(f"the instructions compiled, but cannot be loaded: {said}")
            code = child.returncode
            ending = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        results = []
        with output.open("rb") as file:
            while file.peek(1):
                results.append(pickle.load(file))
    return results, ending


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
