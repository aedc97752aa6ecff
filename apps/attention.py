"""Attention with heads of 64, `softmax(Q @ K.T / 8) @ V`, in memory that is linear in S.

A block of queries runs at a time, with the queries along the lanes. So K and V are read where they
lie, and a query's maximum and total need no sum across lanes.
"""

from __future__ import annotations

import math
from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.primitives import (
    divide_loop,
    expand_dim,
    fission,
    lift_alloc,
    rearrange_dim,
    reorder_loops,
)
from loopwright.stdlib import pack, parallelize, register_tile, tile_shape, vectorize

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]

# With their weights, this many rows of V about fill L1.
KEYS = 48


@proc
@no_type_check
def attention(
    B: size,
    S: size,
    Q: f32[B, S, 64],
    K: f32[B, S, 64],
    V: f32[B, S, 64],
    O: f32[B, S, 64],  # noqa: E741
):
    for b in seq(0, B):
        for i in seq(0, S):
            scores: f32[S]
            mixed: f32[64]
            top: f32
            total: f32
            top = -inf
            total = 0.0
            for j in seq(0, S):
                dot: f32
                dot = 0.0
                for d in seq(0, 64):
                    dot += Q[b, i, d] * K[b, j, d]
                dot = dot * 0.125
                scores[j] = dot
                top = max(top, dot)
            for d in seq(0, 64):
                mixed[d] = 0.0
            for j in seq(0, S):
                weight: f32
                weight = exp(scores[j] - top)
                total += weight
                for d in seq(0, 64):
                    mixed[d] += weight * V[b, j, d]
            for d in seq(0, 64):
                O[b, i, d] = mixed[d] / total


algorithm = attention


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size."""
    parallelize(algorithm, "b", threads)  # refuses a bad `threads` before the work begins
    rows, columns = tile_shape(machine)
    machine, queries = machine or native(), math.lcm(rows, columns)
    scoring, mixing = algorithm.find_loop("j", many=True)
    _, clear, mix, divide = algorithm.find_loop("d", many=True)

    # Each step of the algorithm runs for a whole block of queries before the next.
    p = divide_loop(algorithm, "i", queries, ["block", "i"], tail="min")
    for name in ("scores", "mixed", "top", "total"):
        p = lift_alloc(expand_dim(p, name, queries, "i"), name)
    p = rearrange_dim(p, "scores", [1, 0])
    for step in (scoring, clear, mixing, divide):
        p = fission(p, step.before())

    i = p.forward(scoring).parent()
    p = pack(p, i, "Q", columns, dim=0, machine=machine)
    p = register_tile(p, scoring, i, machine)

    # The weights of a few keys are used while they are still in L1.
    p = divide_loop(p, mixing, KEYS, ["keys", "j"], tail="min")
    p = reorder_loops(p, p.forward(mixing).parent())
    p = lift_alloc(
        expand_dim(expand_dim(p, "weight", queries, "i"), "weight", KEYS, "j"), "weight", 2
    )
    p = fission(p, mix.before(), 2)
    weigh, add = p.forward(mixing).body()[1:]
    p = register_tile(p, add, mix, machine)
    p = vectorize(reorder_loops(p, weigh), weigh, machine)
    p = vectorize(p, divide, machine)
    return parallelize(p, ["b", "block"], threads, when=f"B * S * (S + 32) >= {threads * 2048}")


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
