"""How well `predict_time` ranks random schedules of one kernel: Spearman's correlation.

python -m benchmarks.auto.model [KERNEL ...]
"""

from __future__ import annotations

import argparse
import contextlib
import random
import statistics
from functools import partial

from scipy.stats import spearmanr

from benchmarks.timing import interleaved_seconds
from loopwright import LoopwrightError, Procedure, build, ir, parse_proc
from loopwright.platforms import native
from loopwright.stdlib import divide_loop, predict_time, simplify, unroll_and_jam_parent, vectorize
from loopwright.stdlib.halide import reorder
from loopwright.testing import make_inputs

# A signature, each loop's extent, and the statement.
Kernel = tuple[str, dict[str, int], str]

# The model was fitted to these, and to none of those that are held out.
DEVELOPMENT: dict[str, Kernel] = {
    "matmul": (
        "A: f32[192, 256], B: f32[256, 256], C: f32[192, 256]",
        {"i": 192, "j": 256, "k": 256},
        "C[i, j] += A[i, k] * B[k, j]",
    ),
    "transpose": (
        "X: f32[1024, 960], Y: f32[960, 1024]",
        {"i": 1024, "j": 960},
        "Y[j, i] = X[i, j]",
    ),
    "matvec": (
        "A: f32[1200, 1000], x: f32[1000], y: f32[1200]",
        {"i": 1200, "j": 1000},
        "y[i] += A[i, j] * x[j]",
    ),
    "stencil": (
        "X: f32[802, 1202], Y: f32[800, 1200]",
        {"i": 800, "j": 1200},
        "Y[i, j] = X[i, j + 1] + X[i + 2, j + 1] + X[i + 1, j] + X[i + 1, j + 2]",
    ),
    "correlation": (
        "x: f32[20064], w: f32[64], y: f32[20000]",
        {"i": 20000, "k": 64},
        "y[i] += x[i + k] * w[k]",
    ),
    "distances": (
        "A: f32[200, 96], B: f32[240, 96], D: f32[200, 240]",
        {"i": 200, "j": 240, "k": 96},
        "D[i, j] += abs(A[i, k] - B[j, k])",
    ),
    "potential": (
        "x: f32[1000], y: f32[800], e: f32[1000]",
        {"i": 1000, "j": 800},
        "e[i] += exp(-(x[i] - y[j]) * (x[i] - y[j]))",
    ),
    "permutation": (
        "X: f32[48, 100, 200], Y: f32[200, 48, 100]",
        {"i": 48, "j": 100, "k": 200},
        "Y[k, i, j] = 2.0 * X[i, j, k]",
    ),
    "pooling": (
        "X: f32[64, 120, 160], Y: f32[64, 160]",
        {"i": 64, "j": 120, "k": 160},
        "Y[i, k] = max(Y[i, k], X[i, j, k])",
    ),
}
HELD_OUT: dict[str, Kernel] = {
    "gram": (
        "A: f32[320, 160], C: f32[160, 160]",
        {"i": 160, "j": 160, "k": 320},
        "C[i, j] += A[k, i] * A[k, j]",
    ),
    "vecmat": (
        "x: f32[960], A: f32[960, 1120], y: f32[1120]",
        {"i": 960, "j": 1120},
        "y[j] += x[i] * A[i, j]",
    ),
    "outer": (
        "x: f32[880], y: f32[1040], A: f32[880, 1040]",
        {"i": 880, "j": 1040},
        "A[i, j] += x[i] * y[j]",
    ),
    "row_norms": (
        "X: f32[1440, 720], y: f32[1440]",
        {"i": 1440, "j": 720},
        "y[i] += X[i, j] * X[i, j]",
    ),
    "depthwise": (
        "X: f32[808, 160], W: f32[8, 160], Y: f32[800, 160]",
        {"i": 800, "c": 160, "k": 8},
        "Y[i, c] += X[i + k, c] * W[k, c]",
    ),
    "heat": (
        "X: f32[50, 82, 162], Y: f32[48, 80, 160]",
        {"i": 48, "j": 80, "k": 160},
        "Y[i, j, k] = X[i, j + 1, k + 1] + X[i + 2, j + 1, k + 1] + X[i + 1, j, k + 2]",
    ),
    "gaussian": (
        "X: f32[480, 640], s: f32[480], Y: f32[480, 640]",
        {"i": 480, "j": 640},
        "Y[i, j] = exp(-X[i, j] * X[i, j]) * s[i]",
    ),
    "turned_sum": (
        "X: f32[720, 880], Z: f32[880, 720], Y: f32[880, 720]",
        {"i": 880, "j": 720},
        "Y[i, j] = X[j, i] + Z[i, j]",
    ),
}


def plain(name: str, kernel: Kernel) -> Procedure:
    signature, extents, statement = kernel
    loops = [f"for {loop} in seq(0, {extent}):" for loop, extent in extents.items()]
    body = (" " * (1 + depth) + line for depth, line in enumerate([*loops, statement]))
    return parse_proc("\n".join([f"def {name}({signature}):", *body]))


def innermost(p: Procedure):
    loops = p.find_all("for _ in _: _")
    return [each for each in loops if not any(isinstance(s, ir.For) for s in each.node().body)]


def random_schedule(p: Procedure, extents: dict[str, int], rng: random.Random) -> Procedure:
    """Tile some loops, put all in any order, and perhaps jam and vectorize."""
    order = []
    for loop, extent in extents.items():
        sizes = [size for size in (4, 8, 16, 32, 40) if extent % size == 0]
        if rng.random() < 0.4:
            p = divide_loop(p, loop, rng.choice(sizes), [f"{loop}o", loop], perfect=True)
            order.append(f"{loop}o")
    order = rng.sample(order, len(order)) + rng.sample(list(extents), len(extents))
    p = simplify(reorder(p, *order))
    if rng.random() < 0.3:
        p = unroll_and_jam_parent(p, innermost(p)[0], rng.choice((2, 4)))
    if rng.random() < 0.5:
        for loop in innermost(p):
            p = vectorize(p, loop, native(), unroll=rng.choice((1, 4)))
    return p


def correlation(name: str, kernel: Kernel, count: int) -> float:
    p, rng, schedules = plain(name, kernel), random.Random(0), {}
    while len(schedules) < count:
        with contextlib.suppress(LoopwrightError):
            q = random_schedule(p, kernel[1], rng)
            schedules[q.fingerprint()] = q
    args = make_inputs(p)
    times = interleaved_seconds({key: partial(build(q), *args) for key, q in schedules.items()}, 1)
    rho = spearmanr(list(times.values()), list(map(predict_time, schedules.values()))).statistic
    print(
        f"{name:12}{rho:6.2f}   slowest / fastest {max(times.values()) / min(times.values()):.0f}"
    )
    return rho


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", help=", ".join(DEVELOPMENT | HELD_OUT))
    parser.add_argument("--schedules", type=int, default=24, help="how many, for each kernel")
    args = parser.parse_args()
    names = args.kernels or HELD_OUT
    found = [correlation(name, (DEVELOPMENT | HELD_OUT)[name], args.schedules) for name in names]
    print(f"mean {statistics.mean(found):.2f}, least {min(found):.2f}")
