"""What goes with a matrix instruction: its fragments, and the ways to fill and empty them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from loopwright import ArgumentValueError, Memory, Procedure
from loopwright.platforms import cuda

from .._nests import literal

_MASKS = (None, "rows", "columns", "both")
_WMMA_OPERANDS: dict[tuple[str, str], type[Memory]] = {
    ("a", "row"): cuda.WmmaA,
    ("a", "col"): cuda.WmmaAColumnMajor,
    ("b", "row"): cuda.WmmaB,
    ("b", "col"): cuda.WmmaBColumnMajor,
}


@dataclass(frozen=True)
class Core:
    """`product` adds an [m, k] tile times a [k, n] tile to an [m, n] one."""

    product: Procedure
    m: int
    n: int
    k: int
    element: str

    @staticmethod
    def of(product: object) -> Core:
        tiles = list(product.args()) if isinstance(product, Procedure) else []
        memory = tiles[0].mem() if len(tiles) == 3 and tiles[0].is_tensor() else None
        if not isinstance(product, Procedure) or memory not in (cuda.MmaC, cuda.WmmaC):
            raise ArgumentValueError(f"expected `mma(...)` or `wmma(...)`, not {product!r}")
        (m, n), (_, k) = ([literal(e.node()) or 0 for e in tile.shape()] for tile in tiles[:2])
        type = str(tiles[1].type())
        return Core(product, m, n, k, "tf32" if type == "f32" else type)

    @property
    def accumulator(self) -> type[Memory]:
        return self.product.args()[0].mem()

    @property
    def is_wmma(self) -> bool:
        return self.accumulator is cuda.WmmaC

    @property
    def _shape(self) -> str:
        return f"m{self.m}n{self.n}k{self.k}"

    def operand(self, role: str, layout: str) -> type[Memory]:
        if self.is_wmma:
            return _WMMA_OPERANDS[role, layout]
        return cuda.MmaA if role == "a" else cuda.MmaB

    def zero(self) -> Procedure:
        return (
            cuda.wmma_fill() if self.is_wmma else cuda.zero_fragment("c", self._shape, self.element)
        )

    def ldmatrix(self, role: str, layout: str, pair: bool = False) -> Procedure | None:
        try:
            load = cuda.ldmatrix(role, self._shape, self.element, layout, pair=pair)
        except ArgumentValueError:
            return None
        return None if self.is_wmma else load

    def loads(self, role: str, layout: str) -> Iterator[Procedure]:
        if self.is_wmma:
            yield cuda.wmma_load(role, self.element, layout)
        else:
            for mask in _MASKS:
                yield cuda.load_fragment(role, self._shape, self.element, layout, mask=mask)

    def stores(self, layout: str, is_aligned: bool) -> Iterator[Procedure]:
        if self.is_wmma:
            yield cuda.wmma_store(layout)
        else:
            for mask in _MASKS:
                yield cuda.store_fragment(self._shape, self.element, mask=mask, aligned=is_aligned)
