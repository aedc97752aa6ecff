"""What the Gemmini and Tenstorrent matmuls load from DRAM at 1024 cubed, by their models.

Run it as `python -m benchmarks.accelerator_traffic`. It needs a C and a C++ compiler, and times
no hardware. A product whose S sums stay on the chip loads at least about 2 M N K / sqrt(S).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from apps import gemmini_matmul, tenstorrent_matmul
from loopwright.platforms.gemmini import model as gemmini
from loopwright.platforms.tenstorrent import model as tenstorrent

SIZE = 1024
GEMMINI_SUMS = 1024 * 16  # the accumulator's rows of i32
TENSIX_SUMS = 8 * 8 * 4 * 32 * 32  # the tiles of f32 in the Dst of every core
LIMIT = 1.5
ROW = "{:<20}{:>8}{:>14}{:>14}{:>8}{:>14}"


def operands(dtype: Any) -> tuple[Any, Any, Any]:
    """Two matrices of small integers and their product, which is exact in f32."""
    a, b = np.random.default_rng(0).integers(-4, 5, (2, SIZE, SIZE)).astype(np.float32)
    return a.astype(dtype), b.astype(dtype), a @ b


def on_gemmini() -> tuple[int, int]:
    (a, b, product), c = operands(np.int8), np.zeros((SIZE, SIZE), np.int8)
    kernel = gemmini.build(gemmini_matmul.schedule())
    kernel(0.25, True, a, b, c)
    np.testing.assert_array_equal(c, np.clip(np.rint(product / 4), 0, 127))
    return kernel.counts().elements_loaded, 0


def on_tenstorrent(team: tuple[int, int] | None = None) -> tuple[int, int]:
    (a, b, product), c = operands(bfloat16), np.zeros((SIZE, SIZE), np.float32)
    kernel = tenstorrent.build(tenstorrent_matmul.schedule(), cores=(8, 8), team=team)
    kernel(a, b, c)
    np.testing.assert_array_equal(c, product)
    return kernel.counts().elements_loaded, kernel.counts().elements_multicast


def main() -> None:
    print(ROW.format(f"{SIZE}^3", "S", "from DRAM", "2MNK/sqrt(S)", "ratio", "core to core"))
    for name, sums, (loaded, multicast) in (
        ("gemmini_matmul", GEMMINI_SUMS, on_gemmini()),
        ("tenstorrent_matmul", TENSIX_SUMS, on_tenstorrent()),
        ("  without multicast", TENSIX_SUMS, on_tenstorrent(team=(1, 1))),
    ):
        bound = 2 * SIZE**3 / math.sqrt(sums)
        counts = (f"{n:,.0f}" for n in (sums, loaded, bound))
        verdict = "" if loaded <= LIMIT * bound else f"  over {LIMIT}"
        print(ROW.format(name, *counts, f"{loaded / bound:.2f}", f"{multicast:,}") + verdict)


if __name__ == "__main__":
    main()
