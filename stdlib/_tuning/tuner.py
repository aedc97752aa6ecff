"""`autotune`: its arguments and its result."""

from __future__ import annotations

import concurrent.futures as futures
import dataclasses
import functools
import math
import numbers
import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    Procedure,
)
from loopwright.platforms import Machine
from loopwright.testing import fit_sizes

from .._machines import cpu_named
from .._nests import require_counts, require_proc
from .records import Key, Store, Trial, canonical, default_path
from .search import Search
from .space import Space
from .trial import Job, Runner


@dataclasses.dataclass(frozen=True, repr=False)
class Tuned:
    """The fastest candidate, its parameters, the time of a call, and every trial so far."""

    proc: Procedure
    params: Mapping[str, Any]
    seconds: float
    trials: tuple[Trial, ...]

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        time = f"{1e6 * self.seconds:.4g} us, the best of {len(self.trials)} trials"
        return f"{self.proc.name()} with {params}: {time}"


def autotune(
    proc: Procedure,
    schedule: Callable[..., Procedure] | None = None,
    space: Mapping[str, Iterable[Any]] | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    seconds: float = 60.0,
    machine: Machine | str | None = None,
    threads: int = 1,
    target: str = "c",
    executor: futures.Executor | None = None,
    jobs: int = 1,
    timeout: float = 30.0,
    store: str | os.PathLike[str] | None = None,
    prune: bool = True,
    progress: bool | None = None,
    seed: int = 0,
) -> Tuned:
    """Find the fastest `schedule(proc, **params)` over `space`, or else `auto_schedule`'s options.

    Each candidate is checked against `proc` and timed at `sizes` in a process of its own, for at
    most `timeout` seconds. No new one starts after `seconds`. `executor` runs `jobs` at a time.
    Trials are kept in `store`, so that a second call goes on where the first stopped.
    """
    require_proc(proc)
    require_counts(threads=threads, jobs=jobs)
    if not all(isinstance(x, numbers.Real) and 0 <= x < math.inf for x in (seconds, timeout)):
        raise ArgumentValueError("`seconds` and `timeout` are times, of 0 or more")
    if not isinstance(executor, futures.Executor | None):
        raise ArgumentTypeError(
            f"`executor` is a concurrent.futures.Executor, not {executor!r}",
            hint="for Dask, pass `client.get_executor()`",
        )
    if (schedule is None) != (space is None) or not (schedule is None or callable(schedule)):
        raise ArgumentTypeError("give both a function `schedule` and its `space`, or neither")
    machine = cpu_named(machine)
    if schedule is None or space is None:
        from .._auto import auto_schedule
        from .._auto.cpu import automatic_space

        schedule = functools.partial(auto_schedule, machine=machine, threads=threads)
        space = automatic_space(proc, threads)
    fitted = fit_sizes(proc, sizes)
    if missing := fitted.keys() - (sizes or {}).keys():
        example = dict.fromkeys(fitted, 512)
        raise ArgumentValueError(
            f"`sizes` lacks {', '.join(sorted(missing))}", hint=f"give all of them: {example}"
        )
    where = _describe(machine, threads, target)
    key = Key(proc.fingerprint(), canonical(fitted), where, _name_of(schedule))
    search = Search(
        Job(proc, fitted, target),
        schedule,
        Space(space, seed),
        Store(Path(store or default_path()), key),
        machine if prune and target == "c" else None,
        Runner(executor, timeout),
    )
    fastest, winner = search.run(seconds, jobs, progress)
    return Tuned(winner.proc, winner.params, fastest, tuple(search.trials))


def _describe(machine: Machine, threads: int, target: str) -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    caches = [machine.l1_bytes, machine.l2_bytes, machine.l3_bytes]
    cpu = models[0] if models else platform.processor() or platform.machine()
    return canonical(
        {"name": machine.name, "cpu": cpu, "caches": caches, "threads": threads, "target": target}
    )


def _name_of(schedule: object) -> str:
    inner = getattr(schedule, "func", schedule)
    return str(getattr(inner, "__qualname__", type(inner).__qualname__))
