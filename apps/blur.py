"""The mean of each 3x3 neighbourhood: along the rows, and then down the columns."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.stdlib import binary_specialize, cse, parallelize, unroll_and_jam, vectorize
from loopwright.stdlib.halide import compute_inline, dispatch, split, stage_loops

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

NINTH = 1 / 9


@proc
@no_type_check
def blur(H: size, W: size, X: f32[H + 2, W + 2], Y: f32[H, W]):
    rows: f32[H + 2, W]
    for y in seq(0, H + 2):
        for x in seq(0, W):
            rows[y, x] = X[y, x] + X[y, x + 1] + X[y, x + 2]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) * NINTH


algorithm = blur


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    machine = machine or native()
    lanes, line = machine.lanes(), machine.cache_line_bytes // 4

    # Four rows of the result share six sums, which never leave the registers.
    fours = unroll_and_jam(compute_inline(algorithm, "rows"), "y", 4)

    def finish(p: Procedure, sizes: str, tail: str, stream: bool = False) -> Procedure:
        p = cse(p.add_assertion(sizes))
        for loop in stage_loops(p, "Y", "x"):
            p = vectorize(p, loop, machine, tail=tail, stream=stream)
        return parallelize(p, "yo", threads, when="H >= 8 and H * W >= 32768")

    # Masks are slower than the short vectors that a C compiler finds, once it knows the width.
    narrow = split(cse(fours), "yo", "strip", "yo", 64)
    narrow = binary_specialize(narrow, "for yo in _: _", "W", list(range(1, lanes)))
    narrow = parallelize(narrow, "strip", threads, when="H * W >= 65536")

    # A result that cannot stay in the caches goes straight to memory, if rows are whole lines.
    whole_lines = f"W % {line} == 0 and W >= {32 * line}"
    large = f"{whole_lines} and 8 * H * W > {machine.l3_bytes * 3 // 4}"
    cases = {f"W < {lanes}": narrow, large: finish(fours, whole_lines, "perfect", stream=True)}
    then_a_pair = unroll_and_jam(fours, "yi", 2)
    return dispatch(algorithm, cases, finish(then_a_pair, f"W >= {lanes}", "shift"))


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
