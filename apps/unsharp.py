"""An unsharp mask: twice each pixel, less the 7x7 binomial blur round it."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.stdlib import cse, parallelize, unroll_and_jam, vectorize
from loopwright.stdlib.halide import (
    align_storage,
    compute_and_store_at,
    dispatch,
    halide_tile,
    reorder,
    split,
    stage_loops,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

SCALE = 1 / 64**2  # The weights along each axis add up to 64.


@proc
@no_type_check
def unsharp(H: size, W: size, X: f32[H + 6, W + 6], Y: f32[H, W]):
    down: f32[H, W + 6]
    for y in seq(0, H):
        for x in seq(0, W + 6):
            down[y, x] = (
                (X[y, x] + X[y + 6, x])
                + 6.0 * (X[y + 1, x] + X[y + 5, x])
                + 15.0 * (X[y + 2, x] + X[y + 4, x])
                + 20.0 * X[y + 3, x]
            )
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = 2.0 * X[y + 3, x + 3] - SCALE * (
                (down[y, x] + down[y, x + 6])
                + 6.0 * (down[y, x + 1] + down[y, x + 5])
                + 15.0 * (down[y, x + 2] + down[y, x + 4])
                + 20.0 * down[y, x + 3]
            )


algorithm = unsharp


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    machine = machine or native()
    lanes = machine.lanes()

    def finish(p: Procedure, tail: str, shared: list[str]) -> Procedure:
        # Four rows of `down` share the ten rows that they load.
        p = cse(unroll_and_jam(align_storage(p, "down", lanes), stage_loops(p, "down", "yi")[0], 4))
        for loop in stage_loops(p, "down", "xi") + stage_loops(p, "Y", "xi"):
            p = vectorize(p, loop, machine, tail=tail)
        return parallelize(p, shared, threads, when="H * W >= 16384")

    # A load that spans two recent stores must wait for them, so short rows go in tall strips.
    # These are walked downwards, and so set up each mask once. A row of `down` needs none if it
    # is surely as long as a vector, since its last one can overlap the one before.
    overlaps = lanes <= 8
    is_narrow = f"{lanes - 6 if overlaps else 1} <= W and W <= {6 * lanes}"
    strips = split(algorithm.add_assertion(is_narrow), "Y.y", "y", "yi", 32)
    strips = compute_and_store_at(strips, "down", "Y.y")
    for stage, tail in ("down", "shift" if overlaps else "min"), ("Y", "min"):
        strips = split(strips, f"{stage}.x", "x", "xi", lanes, tail)
        strips = reorder(strips, f"{stage}.x", f"{stage}.yi")

    tiles = halide_tile(algorithm, "Y", "y", "x", "yi", "xi", 4, 512 - lanes)
    tiles = compute_and_store_at(tiles, "down", "Y.x")
    cases = {is_narrow: finish(strips, "predicate", ["y"])}
    return dispatch(algorithm, cases, finish(tiles, "shift", ["y", "x"]))


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
