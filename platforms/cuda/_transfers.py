"""The instructions that the builder tries for a store to or from a fragment."""

from __future__ import annotations

import builtins
from collections.abc import Iterator

from loopwright import Memory, Procedure

from ._fragments import PRODUCTS, WmmaA, WmmaB, WmmaC
from ._mma import load_fragment, store_fragment, zero_fragment
from ._wmma import wmma_fill, wmma_load, wmma_store


def transfers(
    memory: builtins.type[Memory], type: str, extents: tuple[int | None, ...]
) -> Iterator[Procedure]:
    """What loads, stores or fills one tile, and asks the least of its other operand."""
    if memory is WmmaC:
        yield from (wmma_load("c"), wmma_store(), wmma_fill(), wmma_fill(zero=False))
    elif memory in (WmmaA, WmmaB) and type in ("f16", "bf16"):
        yield wmma_load("a" if memory is WmmaA else "b", type)
    for (shape, operand), product in PRODUCTS.items():
        for tile in map(product.tile, "abc"):
            if (tile.memory, tile.type, (tile.rows, tile.columns)) == (memory, type, extents):
                yield load_fragment(tile.role, shape, operand)
                yield zero_fragment(tile.role, shape, operand)
                if tile.role == "c":
                    yield store_fragment(shape, operand, aligned=False)
