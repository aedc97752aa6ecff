"""The scheduled SGEMM against the plain one, on one Vulkan driver.

The plain one gives each element of C a thread, in blocks of 16 by 16, and does nothing else.
A time is that of a whole call, with the copies to and from the device.

    python -m benchmarks.vulkan_sgemm [SIZE ...]
"""

import functools
import sys

import numpy as np

from apps import gpu_sgemm
from benchmarks.timing import interleaved_seconds
from loopwright import Procedure, build
from loopwright.primitives import bind_loop
from loopwright.stdlib.gpu import tile_to_grid

SIZES = (128, 256)


def plain() -> Procedure:
    p = tile_to_grid(gpu_sgemm.algorithm, "i", (16, 16))
    return bind_loop(bind_loop(p, "i", "threads"), "j", "threads")


def main(sizes: list[int]) -> None:
    procs = {"plain": plain(), "scheduled": gpu_sgemm.schedule()}
    kernels = {name: build(p, "vulkan") for name, p in procs.items()}
    print("| Size | Plain, GFLOP/s | Scheduled, GFLOP/s | Ratio |\n|---|---|---|---|")
    for n in sizes:
        a, b = np.random.default_rng(0).normal(size=(2, n, n)).astype(np.float32)
        for kernel in kernels.values():
            c = np.zeros((n, n), np.float32)
            kernel(a, b, c)
            np.testing.assert_allclose(c, a @ b, atol=1e-4 * n**0.5)
        calls = {name: functools.partial(kernel, a, b, c) for name, kernel in kernels.items()}
        slow, fast = (2e-9 * n**3 / time for time in interleaved_seconds(calls, 1).values())
        print(f"| {n} | {slow:.2f} | {fast:.2f} | {fast / slow:.1f} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
