"""Run one proc in a process of its own, so that a crash or a hang costs only that trial."""

from __future__ import annotations

import concurrent.futures as futures
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from loopwright import LoopwrightError, Procedure, build
from loopwright.targets import argument_checker
from loopwright.testing import make_inputs

from .._benchmark import benchmark

_TIMING_SECONDS = 0.15
_TOLERANCE = {2: 2e-2, 4: 1e-3, 8: 1e-9}  # by an element's bytes; a regrouped sum differs a little


class Job(NamedTuple):
    reference: Procedure
    sizes: Mapping[str, int]
    target: str
    candidate: Procedure | None = None  # with none, the job is to find the reference's outputs
    expected: Sequence[Any] | None = None


class Report(NamedTuple):
    outcome: str
    seconds: float | None = None
    detail: str = ""
    outputs: Sequence[Any] = ()


class Runner(NamedTuple):
    executor: futures.Executor | None
    timeout: float

    def start(self, job: Job, patience: float = 1) -> futures.Future[Report]:
        import cloudpickle  # a user's memories may be classes of `__main__`

        arguments = (
            cloudpickle.dumps(job),
            list(map(os.path.abspath, sys.path)),
            self.timeout * patience,
        )
        if self.executor:
            return self.executor.submit(run_isolated, *arguments)
        # Nothing else runs meanwhile, so the time is not disturbed, and Ctrl-C stops the trial.
        done: futures.Future[Report] = futures.Future()
        done.set_result(run_isolated(*arguments))
        return done


def run_isolated(job: bytes, search_path: Sequence[str], timeout: float) -> Report:
    """This is what an executor's worker runs."""
    # Python's own modules come first, since a user's folder may hold a `random.py`.
    standard = sysconfig.get_path("stdlib")
    folders = standard, os.path.join(standard, "lib-dynload"), *search_path
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    with tempfile.TemporaryDirectory(prefix="loopwright-trial-") as folder:
        exchange = Path(folder, "job")
        exchange.write_bytes(job)
        command = [sys.executable, "-Pc", f"from {__name__} import main; main()", str(exchange)]
        with subprocess.Popen(
            [*command, str(timeout)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        ) as child:
            try:
                errors = child.communicate(timeout=timeout)[1]
            except subprocess.TimeoutExpired:
                return Report("hung", detail=f"it was stopped after {timeout:.3g} s")
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)  # its compiler too
        if child.returncode < 0:
            return Report("crashed", detail=signal.strsignal(-child.returncode) or "a signal")
        if not exchange.with_suffix(".report").exists():
            detail = errors.decode(errors="replace").strip()[-400:]
            return Report("crashed", detail=detail or f"it exited with {child.returncode}")
        report: Report = pickle.loads(exchange.with_suffix(".report").read_bytes())
        return report


def main() -> None:
    exchange = Path(sys.argv[1])
    signal.alarm(int(float(sys.argv[2])) + 5)  # in case the worker dies before it can stop us
    try:
        report = _run(pickle.loads(exchange.read_bytes()))
    except LoopwrightError as error:
        report = Report("failed", detail=error.message)
    exchange.with_suffix(".report").write_bytes(pickle.dumps(report))


def _run(job: Job) -> Report:
    args = make_inputs(job.reference, job.sizes)
    buffers = [a for a in argument_checker(job.reference)(args) if a.is_written]
    if job.candidate is None:
        build(job.reference, "auto")(*args)
        return Report("timed", outputs=[a.value for a in buffers])
    # `benchmark` leaves the arguments as they were.
    seconds = min(
        benchmark(job.candidate, *args, target=job.target, seconds=_TIMING_SECONDS).samples
    )
    build(job.candidate, job.target)(*args)
    for buffer, expected in zip(buffers, job.expected or (), strict=True):
        if wrong := _count_wrong(buffer.value, expected):
            return Report("wrong", detail=f"{wrong} elements of `{buffer.param.name}` differ")
    return Report("timed", seconds)


def _count_wrong(got: Any, expected: Any) -> int:
    import numpy as np

    if expected.dtype.kind in "biu":
        return int(np.count_nonzero(got != expected))
    tolerance = _TOLERANCE[expected.itemsize]
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    finite = np.abs(expected[np.isfinite(expected)])
    typical = finite.mean() if finite.size else 0.0
    close = np.isclose(got, expected, tolerance, tolerance * typical, equal_nan=True)
    return int(np.count_nonzero(~close))
