"""Timing that the benchmarks share."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_BATCH_SECONDS = 0.005
_FEWEST_ROUNDS = 5
_CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def interleaved_seconds(
    calls: Mapping[str, Callable[[], object]], seconds: float, threads: int = 1
) -> dict[str, float]:
    """The median time of each call. They take turns, so that a noisy spell slows all alike."""

    def turn(name: str, count: int) -> float:
        if threads > 1:
            _wait_until_idle()
        if threads > 1 or count > 1:  # to wake its threads and to warm the caches
            calls[name]()
        return timeit.timeit(calls[name], number=count) / count

    if threads > 1:
        for call in calls.values():
            call()
        _keep_workers_off_our_core()
    once = {name: min(turn(name, 1), timeit.timeit(call, number=1)) for name, call in calls.items()}
    batch = {name: max(1, int(_BATCH_SECONDS / each)) for name, each in once.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < _FEWEST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for name in calls:
            samples[name].append(turn(name, batch[name]))
    if threads > 1 and _CORES:  # A library that loads later counts the cores that it may use.
        os.sched_setaffinity(0, _CORES)
    return {name: statistics.median(times) for name, times in samples.items()}


def _keep_workers_off_our_core() -> None:
    """A woken worker may land on its waker's core, and the two then spin for a whole time slice."""
    if len(_CORES) > 1:
        for task in map(int, os.listdir("/proc/self/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(task, _CORES[:1] if task == os.getpid() else _CORES[1:])


def _wait_until_idle() -> None:
    """A library's workers spin for a while after a call, on a core that the next one needs."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def with_threads(threads: int, function: Callable[..., T], *args: object) -> T:
    """Run `function` in a new process, since libraries read their thread counts as they load."""
    names = "OMP", "OPENBLAS", "MKL", "HL", "NUMBA"
    os.environ.update({f"{name}_NUM_THREADS": str(threads) for name in names})
    os.environ["MKL_THREADING_LAYER"] = "GNU"  # one OpenMP runtime in the process
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()
