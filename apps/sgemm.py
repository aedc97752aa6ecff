"""SGEMM, `C += A @ B`: three loops, and one call that makes them as fast as a tuned BLAS.

docs/sgemm.md builds the schedule step by step. `loopwright compile apps/sgemm.py` writes the kernel
for this host.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import Machine
from loopwright.stdlib import schedule_matmul

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]


@proc
@no_type_check
def sgemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


algorithm = sgemm


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size."""
    return schedule_matmul(algorithm, "i", machine, threads)


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
