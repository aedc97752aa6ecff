"""From three loops to a kernel that rivals numpy's. Run it as `python -m apps.demo`."""

from __future__ import annotations

import os
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from apps.sgemm import algorithm, schedule
from loopwright import LoopwrightError, build, compile_procs
from loopwright.platforms import native

SIZE = 1000
OUTPUT = Path("build")
THREAD_COUNTS = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


def best_gflops(calls: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The calls take turns, so that a noisy spell slows all alike."""
    times = [[timeit.timeit(call, number=1) for call in calls.values()] for _ in range(rounds)]
    best = map(min, zip(*times, strict=True))
    return {name: 2e-9 * SIZE**3 / seconds for name, seconds in zip(calls, best, strict=True)}


def main() -> None:
    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"))
    import numpy as np  # Its BLAS reads those as it loads.

    print(f"The algorithm:\n\n{algorithm}\n")
    start = time.perf_counter()
    tuned = schedule()
    print(f"Scheduled for {native().name} in {time.perf_counter() - start:.1f} s.")
    print(f"Every step from the algorithm was proved: {tuned.derives_from(algorithm)}")
    compile_procs([tuned], OUTPUT, "sgemm.c", "sgemm.h")
    print(f"The C is in {OUTPUT / 'sgemm.c'} and {OUTPUT / 'sgemm.h'}.")

    plain, fast = build(algorithm), build(tuned)
    a, b = np.random.default_rng(0).standard_normal((2, SIZE, SIZE), np.float32)
    c = np.zeros((SIZE, SIZE), np.float32)
    fast(a, b, c)
    error = np.abs(c - a @ b).max() / np.abs(c).max()
    if not error < 1e-5:
        raise SystemExit(f"The result differs from numpy's: relative error {error:.1e}")
    print(f"The result matches numpy's: relative error {error:.1e}.")

    print(f"\n{SIZE} x {SIZE} x {SIZE}, on one thread:")
    speeds = best_gflops({"plain loops": lambda: plain(a, b, c)}, rounds=1)
    speeds |= best_gflops(
        {"scheduled": lambda: fast(a, b, c), "numpy": lambda: np.matmul(a, b, out=c)}, rounds=20
    )
    for name, speed in speeds.items():
        print(f"  {name:12}{speed:7.1f} GFLOP/s")


if __name__ == "__main__":
    try:
        main()
    except LoopwrightError as problem:  # such as a missing C compiler
        raise SystemExit(f"{type(problem).__name__}: {problem}") from None
