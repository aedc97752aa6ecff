"""A 3 by 3 convolution on channels-last images, with its bias and ReLU fused.

It is computed directly: a tile of pixels by output channels stays in registers from the bias to
the ReLU, and the filters are packed in the order in which the tile reads them.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import ForCursor, StmtCursor
from loopwright.platforms import Machine, native
from loopwright.primitives import (
    autofission,
    call_eqv,
    cut_loop,
    divide_loop,
    expand_dim,
    fission,
    lift_alloc,
    lift_scope,
    parallelize_loop,
    rename,
    replace,
    set_window,
    shift_loop,
    specialize,
    unroll_loop,
)
from loopwright.stdlib import pack, parallelize, register_tile, tile_shape, vectorize

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

PIXELS = "f64(N) * f64(H) * f64(W)"


@proc
@no_type_check
def conv2d(
    N: size,
    H: size,
    W: size,
    CI: size,
    CO: size,
    X: f32[N, H + 2, W + 2, CI],
    F: f32[3, 3, CI, CO],
    bias: f32[CO],
    Y: f32[N, H, W, CO],
):
    for n in seq(0, N):
        for h in seq(0, H):
            for w in seq(0, W):
                for co in seq(0, CO):
                    total: f32
                    total = bias[co]
                    for r in seq(0, 3):
                        for s in seq(0, 3):
                            for ci in seq(0, CI):
                                total += X[n, h + r, w + s, ci] * F[r, s, ci, co]
                    Y[n, h, w, co] = max(total, 0.0)


algorithm = conv2d


def on_some_channels() -> Procedure:
    """The same loops, for a run of the output channels."""
    p = rename(algorithm, "some_channels")
    for name, last in (("F", 3), ("bias", 0), ("Y", 3)):
        p = set_window(p, name).add_assertion(f"stride({name}, {last}) == 1")
    return p


some_channels = on_some_channels()


def loop_in(nest: StmtCursor, name: str) -> ForCursor:
    loop = nest.find(f"for {name} in _: _")
    assert isinstance(loop, ForCursor)
    return loop


def lifted(p: Procedure, loop: ForCursor, levels: int) -> Procedure:
    for _ in range(levels):
        p = lift_scope(p, loop)
    return p


def tiled(
    p: Procedure, name: str, machine: Machine, axes: str, vectors: int | None = None
) -> Procedure:
    """Tiles run along the first of `axes`, and the pixels that are left over along the next."""
    pixels, channels = tile_shape(machine, vectors=vectors)
    p = pack(p, p.body(), "F", channels, machine=machine)
    for axis in axes[:-1]:
        loop = loop_in(p.body()[-1], axis)
        p = divide_loop(p, loop, pixels, [f"{axis}s", axis], tail="cut")
        p = autofission(p, loop.after(), 2)
    for axis, nest in zip(axes, p.body()[2:], strict=True):
        p = register_tile(p, loop_in(nest, axis), loop_in(nest, "co"), machine, vectors=vectors)
    return rename(p, name)


def dots(machine: Machine) -> Procedure:
    """For a few outputs from many inputs, the inputs lie along the lanes."""
    p = pack(some_channels, some_channels.body(), "F", dim=2, machine=machine)
    return rename(vectorize(p, "ci", machine, unroll=2), "dots")


def sharing_pixels(p: Procedure, threads: int) -> Procedure:
    """Threads pack the filters together, and then each takes a run of the tiles."""
    _, copy, *nests = p.body()
    for nest in (copy, *nests):
        for loop in nest.find("for _ in _: _", many=True)[: 2 if nest == copy else 3]:
            p = parallelize_loop(p, loop, threads)
    return rename(p, f"{p.name()}_on_threads")


def streaming(machine: Machine) -> Procedure:
    """A few pixels use the filters too little to pack them, so all share one pass over them."""
    p = some_channels
    r, s, ci = map(p.find_loop, ("r", "s", "ci"))
    for loop in ("co", "w", "h", "n"):
        p = expand_dim(p, "total", loop.upper(), loop)
    p = fission(fission(lift_alloc(p, "total", 4), r.before(), 4), r.after(), 4)
    p = lifted(lifted(lifted(p, r, 4), s, 4), ci, 4)

    # Each visit to a sum adds four products.
    p = divide_loop(p, ci, 4, ["cis", "ci"], tail="cut")
    for inner in p.find_loop("ci").find("for _ in _: _", many=True)[1:]:
        p = lift_scope(p, inner)
    return rename(vectorize(unroll_loop(p, "ci"), "co #1", machine), "streaming")


def in_blocks(
    p: Procedure, nest: StmtCursor, width: int, kernel: Procedure, threads: int, tiles: bool = True
) -> Procedure:
    """Call `kernel` for `width` output channels at a time."""
    blocks = loop_in(nest, "co")
    p = lifted(divide_loop(p, blocks, width, ["block", "co"], tail="min"), blocks, 3)
    p, region = replace(p, nest, some_channels), p.forward(blocks).as_block()
    if threads == 1:
        return call_eqv(p, some_channels, kernel)

    # Threads take whole blocks if they come out even, since each then packs its own.
    is_small = f"{PIXELS} * f64(CI + 2) * f64(max(CO, 16)) < {threads * 2**14}.0"
    are_even = f"({blocks.hi()}) % {threads * width} == 0 or {blocks.hi()} >= {8 * threads * width}"
    p = specialize(p, region, [is_small, are_even] if tiles else [is_small])
    p = parallelize_loop(p, p.forward(region).find("for block in _: _ #1"), threads)
    p = call_eqv(call_eqv(p, some_channels, kernel), some_channels, kernel)
    return call_eqv(p, some_channels, sharing_pixels(kernel, threads)) if tiles else p


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size."""
    parallelize(algorithm, "n", threads)  # refuses a bad `threads` before the work begins
    _, channels = tile_shape(machine)
    machine = machine or native()
    whole = tiled(some_channels.add_assertion(f"CO % {channels} == 0"), "whole", machine, "whnw")
    narrow = tiled(some_channels, "narrow", machine, "w", vectors=1)

    # The channels that do not fill a tile come last. A single vector leaves room for more pixels.
    co = algorithm.find_loop("co")
    p = fission(cut_loop(algorithm, co, f"CO / {channels} * {channels}"), co.after(), 3)
    rest = f"CO % {channels}"
    cases = [f"{rest} <= 3 and CI >= 64 * ({rest}) - 24"]
    p = specialize(shift_loop(p, "co #1", 0), p.body()[1], cases)
    _, *nests = p.find_loop("n", many=True)
    for nest, kernel in zip(nests, (dots(machine), narrow), strict=True):
        p = in_blocks(p, nest, channels, kernel, threads)

    # A block of filters should stay in L2, so the fewer inputs it has, the more outputs. A narrow
    # one is slow to pack, which takes many pixels to repay.
    room = machine.l2_bytes * 2 // 3 // (9 * 4 * channels)
    cases = [f"CI <= {room // 16}", f"{PIXELS} <= 8.0", f"CI <= {room // 4} or {PIXELS} <= 256.0"]
    p = specialize(p, p.body()[0], cases)
    few_inputs, few_pixels, middling, large = p.find_loop("n", many=True)
    for nest, panels in ((few_inputs, 16), (middling, 4), (large, 1)):
        p = in_blocks(p, nest, panels * channels, whole, threads)
    width = 4096 if threads == 1 else 256  # Long runs of the filters stream best.
    return in_blocks(p, few_pixels, width, streaming(machine), threads, tiles=False)


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
