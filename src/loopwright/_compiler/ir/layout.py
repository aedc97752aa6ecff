"""The map from a buffer's logical indices to offsets. Kernels and proofs never see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Element `(i, j, ...)` lies at `permute(i * pitches[0] + j * pitches[1] + ...)`.

    `permute` takes and gives C. It must be one to one on `range(size)`, and must move aligned
    runs of `run` elements as wholes. If it has a `period`, so that `permute(x + period)` is
    `permute(x) + period`, multiples of that are added afterwards, which compiles to less.
    """

    pitches: Sequence[int]
    size: int  # in elements, with the padding
    permute: Callable[[str], str] | None = None
    run: int = 1
    period: int | None = None
