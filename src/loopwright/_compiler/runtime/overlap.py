"""Do arrays share elements? Interleaved views of one array may not."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The exact question is NP-hard. Views made by slicing take a handful of steps.
_MAX_WORK = 1_000_000


def may_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_MAX_WORK))  # type: ignore[arg-type, unused-ignore]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def may_overlap_itself(a: NDArray[Any]) -> bool:
    if a.flags.forc:
        return False
    # Two indices of one element first differ on some axis; shifting both puts one of them at 0.
    while a.ndim:
        if may_overlap(a[:1], a[1:]):
            return True
        a = a[0, ...]
    return False
