"""The scheduled SGEMM against numpy's OpenBLAS, on one thread.

Run it as `python -m benchmarks.sgemm [MxNxK ...]`, pinned to a quiet core if you can.
"""

from __future__ import annotations

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads
os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from loopwright import build, instr, proc
from loopwright.platforms import Machine, native

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # for when it is run by path
from apps.sgemm import schedule
from benchmarks.timing import fma_peak_gflops, interleaved_seconds

Shape = tuple[int, int, int]
Call = Callable[..., None]

_FEW = (1, 2, 4, 7, 16, 40)
SHAPES: dict[str, list[Shape]] = {
    "square": [(n, n, n) for n in (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)],
    "odd": [(n, n, n) for n in (67, 101, 255, 513, 1001)] + [(123, 457, 789), (1531, 203, 611)],
    "small M": [(few, 1024, 1024) for few in _FEW] + [(1, 300, 300), (24, 3000, 3000)],
    "small N": [(1024, few, 1024) for few in _FEW] + [(300, 1, 300), (3000, 24, 3000)],
    "small K": [(1024, 1024, few) for few in _FEW] + [(300, 300, 1), (3000, 3000, 24)],
}


# Through `build`, a call costs the library what it costs the schedule; ctypes would add 2 µs.
@instr(
    "((void (*)(int, int, int, int64_t, int64_t, int64_t, float, const float *, int64_t, "
    "const float *, int64_t, float, float *, int64_t))(intptr_t)*{address})"
    "(101, 111, 111, {M}, {N}, {K}, 1.0f, {A}, {K}, {B}, {N}, 1.0f, {C}, {N});"
)
def cblas_sgemm(M: size, N: size, K: size, address: i64, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


@proc
def call_cblas(M: size, N: size, K: size, address: i64, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    cblas_sgemm(M, N, K, address, A, B, C)


def bundled_cblas() -> tuple[Call | None, str]:
    """The `cblas_sgemm` of numpy's wheel, with beta = 1, and what that library calls itself."""
    for path in (Path(np.__file__).parents[1] / "numpy.libs").glob("*openblas64*"):
        library = ctypes.CDLL(str(path))
        for prefix in ("scipy_", ""):
            if function := getattr(library, f"{prefix}cblas_sgemm64_", None):
                describe = getattr(library, f"{prefix}openblas_get_config64_")
                describe.restype = ctypes.c_char_p
                address = np.array(ctypes.cast(function, ctypes.c_void_p).value, np.int64)
                return partial(build(call_cblas), address), describe().decode()
    return None, "no bundled OpenBLAS was found, so the peer is np.matmul alone"


def gflops(shape: Shape, ours: Call, cblas: Call | None, seconds: float) -> dict[str, float]:
    """Each contender's speed on the same arrays, once its result has been checked."""
    m, n, k = shape
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal(size, np.float32) for size in ((m, k), (k, n), (m, n)))
    calls = {"ours": partial(ours, a, b, c), "matmul": partial(np.matmul, a, b, c)}
    if cblas:
        calls["cblas"] = partial(cblas, a, b, c)
    product = a.astype(np.float64) @ b
    for name, call in calls.items():
        expected = product if name == "matmul" else product + c
        call()
        np.testing.assert_allclose(c, expected, rtol=1e-5, atol=2e-5 * k**0.5, err_msg=name)
    times = interleaved_seconds(calls, seconds)
    return {name: 2e-9 * m * n * k / each for name, each in times.items()}


def timed_build(machine: Machine) -> Call:
    start = time.perf_counter()
    p = schedule(machine=machine)
    scheduled = time.perf_counter()
    lines = p.c_code_str().count("\n")
    emitted = time.perf_counter()
    print(
        f"scheduling {scheduled - start:.2f} s, emitting {lines} lines {emitted - scheduled:.2f} s"
    )
    return build(p)


def parse_shape(text: str) -> Shape:
    m, n, k = map(int, text.split("x"))
    if min(m, n, k) < 1:
        raise ValueError(text)
    return m, n, k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each shape")
    args = parser.parse_args()

    machine = native()
    ours, (cblas, library) = timed_build(machine), bundled_cblas()
    peak = fma_peak_gflops(machine)
    print(f"numpy {np.__version__}; {library}")
    print(f"{machine.name}; FMA peak " + (f"{peak:.1f} GFLOP/s" if peak else "not measured"))
    print(f"{'M x N x K':>16}{'ours':>8}{'matmul':>8}{'cblas':>8}{'ratio':>8}{'of peak':>9}")
    ratios: list[float] = []
    for group, shapes in ({"given": args.shapes} if args.shapes else SHAPES).items():
        for shape in shapes:
            speeds = gflops(shape, ours, cblas, args.seconds)
            columns = "".join(f"{speeds.get(n, np.nan):8.1f}" for n in ("ours", "matmul", "cblas"))
            speed = speeds.pop("ours")
            ratios.append(speed / max(speeds.values()))
            share = f"{speed / peak:9.0%}" if peak else ""
            print(f"{'x'.join(map(str, shape)):>16}{columns}{ratios[-1]:8.2f}{share}", flush=True)
        print(f"{group}: geometric mean {statistics.geometric_mean(ratios[-len(shapes) :]):.2f}")
    print(f"all: geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
