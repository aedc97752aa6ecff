"""Array programs under `tensor.jit`, beside torch.compile, Numba and numpy. Each makes its result.

python -m benchmarks.auto.peers [KERNEL ...]
"""

from __future__ import annotations

import argparse
import statistics
import time
from functools import partial

import numpy as np

from benchmarks.timing import interleaved_seconds, with_threads
from loopwright.stdlib import auto_schedule, tensor

from .kernels import KERNELS

PEERS = "torch.compile", "Numba", "numpy"


def _call_of(peer: str, name: str, arrays: list[np.ndarray]) -> partial:
    kernel = KERNELS[name]
    if peer == "Numba":
        from . import numba_kernels

        return partial(getattr(numba_kernels, name), *arrays)
    if peer == "torch.compile":
        import torch

        compiled = torch.compile(kernel.torch or kernel.numpy, dynamic=False)
        return partial(compiled, *map(torch.from_numpy, arrays))
    return partial(kernel.numpy, *arrays)


def compare(names: list[str], peers: list[str], seconds: float) -> None:
    print(f"{'':16}{'scheduling':>11}{'µs':>9}" + "".join(f"{peer:>15}" for peer in peers))
    rng, ratios = np.random.default_rng(0), []
    for name in names:
        arrays = [rng.standard_normal(shape, np.float32) for shape in KERNELS[name].shapes]
        ours = tensor.jit(KERNELS[name].numpy)
        plain, start = ours.algorithm(*arrays), time.process_time()
        auto_schedule(plain)
        scheduling = time.process_time() - start

        calls = {"ours": partial(ours, *arrays)} | {p: _call_of(p, name, arrays) for p in peers}
        expected = KERNELS[name].numpy(*(each.astype(np.float64) for each in arrays))
        for who, call in calls.items():
            error = np.abs(np.asarray(call()) - expected).max()
            if not error <= 1e-4 * np.abs(expected).max():
                raise AssertionError(f"{who} is wrong for {name}")
        times = interleaved_seconds(calls, seconds)
        ratios.append([times[peer] / times["ours"] for peer in peers])
        columns = "".join(f"{ratio:14.2f}x" for ratio in ratios[-1])
        print(f"{name:16}{scheduling:9.2f} s{1e6 * times['ours']:9.0f}{columns}", flush=True)
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':36}" + "".join(f"{mean:14.2f}x" for mean in means))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--seconds", type=float, default=0.5, help="time to spend on each kernel")
    args = parser.parse_args()
    with_threads(1, compare, args.kernels or list(KERNELS), args.peers, args.seconds)
