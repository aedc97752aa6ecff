"""How long the CUDA emulator takes over a matmul of 1024 cubed, with its default settings.

Run it as `python -m benchmarks.cuda_emulator`.
"""

from __future__ import annotations

import time

import numpy as np

from apps import cuda_hgemm
from loopwright import build

SIZE = 1024


def main() -> None:
    # Small integers, whose sums are exact in any order.
    a, b = np.random.default_rng(0).integers(-4, 5, (2, SIZE, SIZE)).astype(np.float16)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    print("| Schedule | Seconds | Of which on the CPU |\n|---|---|---|")
    for schedule in (cuda_hgemm.schedule_simple, cuda_hgemm.schedule_wmma, cuda_hgemm.schedule):
        kernel, c = build(schedule(), "cuda-emulator"), np.zeros_like(expected)
        start, cpu_start = time.perf_counter(), time.process_time()
        kernel(a, b, c)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        if not np.array_equal(c, expected):
            raise SystemExit(f"{schedule.__name__} is wrong")
        print(f"| `{schedule.__name__}()` | {seconds:.1f} | {cpu_seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
