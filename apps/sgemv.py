"""SGEMV, `y += A @ x`. It is bound by how fast A can be read."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine
from loopwright.stdlib import schedule_matmul

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]


@proc
@no_type_check
def sgemv(M: size, N: size, A: f32[M, N], x: f32[N], y: f32[M]):
    for i in seq(0, M):
        for j in seq(0, N):
            y[i] += A[i, j] * x[j]


algorithm = sgemv


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size."""
    return schedule_matmul(algorithm, "i", machine, threads)


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
