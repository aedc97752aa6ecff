"""A 3 by 3 convolution on channels-last images, with its bias and ReLU fused.

It is computed directly: a tile of pixels by output channels stays in registers from the bias to
the ReLU, and the filters are packed in the order in which the tile reads them.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.cursors import StmtCursor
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
tuned: Procedure  # made on demand, by `__getattr__`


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


def tiled(
    p: Procedure, name: str, machine: Machine, axes: str, vectors: int | None = None
) -> Procedure:
    """Tiles run along the first of `axes`, and the pixels that are left over along the next."""
    pixels, channels = tile_shape(machine, vectors=vectors)
    p = pack(p, p.body(), "F", channels, machine=machine)
    for axis in axes[:-1]:
        loop = p.body()[-1].find(f"for {axis} in _: _")
        p = autofission(
            divide_loop(p, loop, pixels, [f"{axis}s", axis], tail="cut"), loop.after(), 2
        )
    for axis, nest in zip(axes, p.body()[2:], strict=True):
        rows, columns = (nest.find(f"for {each} in _: _") for each in (axis, "co"))
        p = register_tile(p, rows, columns, machine, vectors=vectors)
    return rename(p, name)


def streaming(machine: Machine) -> Procedure:
    """A few pixels use the filters too little to pack them, so all share one pass over them."""
    p, taps = some_channels, [some_channels.find_loop(name) for name in ("r", "s", "ci")]
    for loop in ("co", "w", "h", "n"):
        p = expand_dim(p, "total", loop.upper(), loop)
    p = fission(fission(lift_alloc(p, "total", 4), taps[0].before(), 4), taps[0].after(), 4)
    for loop in taps:
        p = lift_scope(lift_scope(lift_scope(lift_scope(p, loop), loop), loop), loop)
    p = divide_loop(p, taps[2], 4, ["cis", "ci"], tail="cut")
    for loop in p.find_loop("ci").find("for _ in _: _", many=True)[1:]:
        p = lift_scope(p, loop)
    return rename(vectorize(unroll_loop(p, "ci"), "co #1", machine), "streaming")


def sharing_pixels(p: Procedure, threads: int) -> Procedure:
    """Threads pack the filters together, and then each takes a run of the tiles."""
    _, copy, *nests = p.body()
    for loop in (copy, copy.body()[0]):
        p = parallelize_loop(p, loop, threads)
    for nest in nests:
        for loop in nest.find("for _ in _: _", many=True)[:3]:
            p = parallelize_loop(p, loop, threads)
    return rename(p, f"{p.name()}_on_threads")


def in_blocks(
    p: Procedure, nest: StmtCursor, width: int, kernel: Procedure, threads: int
) -> Procedure:
    """Call `kernel` for `width` output channels at a time."""
    blocks = nest.find("for co in _: _")
    p = divide_loop(p, blocks, width, ["block", "co"], tail="min")
    p = replace(lift_scope(lift_scope(lift_scope(p, blocks), blocks), blocks), nest, some_channels)
    if threads == 1:
        return call_eqv(p, some_channels, kernel)

    # Threads take whole blocks if there are enough, since each then packs its own.
    count, region = p.forward(blocks).hi(), p.forward(blocks).as_block()
    is_small = f"f64(N) * f64(H) * f64(W) * f64(CI + 2) * f64(max(CO, 16)) < {threads * 2**14}.0"
    p = specialize(p, region, [is_small, f"({count}) % {threads} == 0 or {count} >= {8 * threads}"])
    p = parallelize(p, p.forward(region).find("for block in _: _ #1"), threads)
    has_tiles = kernel.name() != "streaming"
    for each in (kernel, kernel, sharing_pixels(kernel, threads) if has_tiles else kernel):
        p = call_eqv(p, some_channels, each)
    return p


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size."""
    parallelize(algorithm, "n", threads)  # refuses a bad `threads` before the work begins
    (_, channels), (_, lanes) = tile_shape(machine), tile_shape(machine, vectors=1)
    machine = machine or native()
    whole = tiled(some_channels.add_assertion(f"CO % {channels} == 0"), "whole", machine, "whnw")
    co = algorithm.find_loop("co")
    p = fission(cut_loop(algorithm, co, f"CO / {channels} * {channels}"), co.after(), 3)

    # The channels that do not fill a tile come last. A single vector leaves room for more pixels.
    p = specialize(shift_loop(p, "co #1", 0), p.body()[1], f"CO % {channels} <= {lanes}")
    rest = (
        tiled(some_channels, "narrow", machine, "w", 1),
        tiled(some_channels, "ragged", machine, "w"),
    )
    for kernel, nest in zip(rest, p.find_loop("n", many=True)[1:], strict=True):
        p = in_blocks(p, nest, channels, kernel, threads)

    # A block of filters should stay in L2, so the fewer inputs it has, the more outputs. A narrow
    # one is slow to pack, which takes many pixels to repay.
    pixels, room = "f64(N) * f64(H) * f64(W)", machine.l2_bytes * 2 // 3 // (9 * 4 * channels)
    cases = {
        f"CI <= {room // 16}": (16 * channels, whole),
        f"{pixels} <= 8.0": (256 * channels, streaming(machine)),
        f"CI <= {room // 4} or {pixels} <= 256.0": (4 * channels, whole),
    }
    p = specialize(p, p.body()[0], list(cases))
    choices = *cases.values(), (channels, whole)
    for (width, kernel), nest in zip(choices, p.find_loop("n", many=True), strict=True):
        p = in_blocks(p, nest, width, kernel, threads)
    return p


def __getattr__(name: str) -> Procedure:
    """`tuned` is scheduled when it is asked for, so that importing this file is quick."""
    if name != "tuned":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return schedule()
