"""A 3x3 convolution layer with bias and gain, in tiles of 5 pixels by 16 channels."""

from __future__ import annotations

from loopwright import proc
from loopwright.memories import AVX2
from loopwright.platforms.x86 import (
    mm256_broadcast_ss,
    mm256_fmadd_ps,
    mm256_loadu_ps,
    mm256_mul_ps,
    mm256_storeu_ps,
)
from loopwright.stdlib.scheduling import *

PIXELS, VECTORS, LANES = 5, 2, 8


@proc
def conv(
    N: size,
    H: size,
    W: size,
    CI: size,
    CO: size,
    image: f32[N, H + 2, W + 2, CI],
    weights: f32[3, 3, CI, CO],
    bias: f32[CO],
    gain: f32[CO],
    out: f32[N, H, W, CO],
):
    assert W % 5 == 0
    assert CI % 2 == 0
    assert CO % 16 == 0
    for n in seq(0, N):
        for y in seq(0, H):
            for x in seq(0, W):
                for c in seq(0, CO):
                    acc: f32
                    acc = bias[c]
                    for ky in seq(0, 3):
                        for kx in seq(0, 3):
                            for r in seq(0, CI):
                                acc += image[n, y + ky, x + kx, r] * weights[ky, kx, r, c]
                    out[n, y, x, c] = acc * gain[c]


def tile(p):
    p = divide_loop(p, "x", PIXELS, ["xo", "xi"], perfect=True)
    p = divide_loop(p, "c", VECTORS * LANES, ["co", "ci"], perfect=True)
    p = divide_loop(p, "ci", LANES, ["cv", "lane"], perfect=True)
    for nest in ("xi co", "xo co", "y co", "n co"):
        p = reorder_loops(p, nest)
    for extent, index in ((LANES, "lane"), (VECTORS, "cv"), (PIXELS, "xi")):
        p = expand_dim(p, "acc", extent, index)
    p = lift_alloc(p, "acc", n_lifts=3)
    p = fission(p, p.find("acc[_] = _").after(), n_lifts=3)
    p = fission(p, p.find_loop("ky").after(), n_lifts=3)
    for inner in ("ky", "kx", "r"):
        for _ in range(3):
            p = lift_scope(p, p.find_loop(inner))
    return set_memory(p, "acc", AVX2)


def spread(p, name):
    """Give a scalar one lane for each trip of its loop, and its assignment a loop of its own."""
    p = expand_dim(p, name, LANES, "lane")
    p = lift_alloc(p, name)
    p = set_memory(p, name, AVX2)
    return fission(p, p.find(f"{name}[_] = _").after())


def vectorize(p):
    p = spread(bind_expr(p, "image[_]", "pixel"), "pixel")
    p = spread(bind_expr(p, "weights[_]", "weight"), "weight")
    p = spread(bind_expr(p, "gain[_]", "scale"), "scale")
    p = spread(bind_expr(p, [p.find("out[_] = _").rhs()], "result"), "result")
    p = simplify(p)
    p = replace_all(p, [mm256_loadu_ps, mm256_storeu_ps, mm256_broadcast_ss])
    return replace_all(p, [mm256_fmadd_ps, mm256_mul_ps])


def hoist(p):
    """Broadcast each pixel once for both vectors of channels."""
    p = lift_alloc(p, "pixel")
    p = fission(p, p.find("mm256_broadcast_ss(_)").after())
    return remove_loop(p, p.find("mm256_broadcast_ss(_)").parent())


def schedule():
    p = hoist(vectorize(tile(conv)))
    p = divide_loop(p, "r", 2, ["ro", "ri"], perfect=True)
    for loop in ("cv", "cv", "cv", "xi", "xi", "xi", "ri"):
        p = unroll_loop(p, loop)
    return simplify(p)
