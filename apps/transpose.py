"""The transpose of a matrix."""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine
from loopwright.stdlib import schedule_transpose

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]


@proc
@no_type_check
def transpose(M: size, N: size, X: f32[M, N], Y: f32[N, M]):
    for i in seq(0, M):
        for j in seq(0, N):
            Y[j, i] = X[i, j]


algorithm = transpose


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    return schedule_transpose(algorithm, "i", machine, threads)


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
