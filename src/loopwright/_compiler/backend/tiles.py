"""Addresses in a tiled buffer: each logical index is cut into the digits of a packed array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..ir.tiling import Digit, Tiling
from .indices import Index, IndexPrinter, Pitch, dense_pitches


class Tiles(NamedTuple):
    shape: tuple[Index, ...]  # of the packed array
    # Those of its dimensions that matter. Neighbours that make one run are one digit.
    digits: tuple[Digit, ...]
    pitches: tuple[Pitch, ...]

    @staticmethod
    def of(tiling: Tiling, shape: Sequence[Index], printer: IndexPrinter) -> Tiles:
        digits = tiling.digits(len(shape))
        packed = tuple(
            Index.literal(d.radix)
            if d.radix
            else _divmod(shape[d.axis] + Index.literal(d.step - 1), d.step, printer, True)[0]
            for d in digits
        )
        kept: list[tuple[Digit, Pitch]] = []
        for digit, pitch in zip(digits, dense_pitches(packed, printer), strict=True):
            if digit.radix == 1:
                continue
            above = kept[-1][0] if kept else None
            if above and digit.radix and above[:2] == (digit.axis, digit.step * digit.radix):
                digit = digit._replace(radix=above.radix and above.radix * digit.radix)
                kept.pop()
            kept.append((digit, pitch))
        return Tiles(packed, tuple(d for d, _ in kept), tuple(pitch for _, pitch in kept))

    def coordinates(self, origin: Sequence[Index], printer: IndexPrinter) -> list[Index]:
        """One for each digit."""
        found = []
        for digit in self.digits:
            value, _ = _divmod(origin[digit.axis], digit.step, printer)
            found.append(_divmod(value, digit.radix, printer)[1] if digit.radix else value)
        return found

    def run(self, axis: int) -> tuple[int | None, Pitch]:
        """Along an axis, aligned runs of this many elements are evenly spaced, by this much."""
        pairs = zip(self.digits, self.pitches, strict=True)
        return next((d.radix, pitch) for d, pitch in pairs if d.axis == axis and d.step == 1)

    def pitch(self, axis: int, start: Index, extent: Index) -> Pitch | None:
        """The stride of a window along an axis, if it stays within one run."""
        length, pitch = self.run(axis)
        if length is None:
            return pitch
        count, rest = extent.range.greatest, _split(start, length)[1].range
        grain = math.gcd(length, *start.terms.values())
        is_inside = rest.least >= 0 and rest.greatest + count <= length
        return pitch if is_inside or start.const % grain + count <= grain else None


def _split(index: Index, n: int) -> tuple[Index, Index]:
    """`(a, b)` such that `index` is `n * a + b`, with as much as can be in `a`."""
    terms = {atom: factor // n for atom, factor in index.terms.items() if factor % n == 0}
    whole = Index(terms, index.const // n)
    return whole, index - whole * n


def _divmod(
    index: Index, n: int, printer: IndexPrinter, is_natural: bool = False
) -> tuple[Index, Index]:
    """A loop nest that follows the tiles needs no division."""
    whole, rest = _split(index, n)
    if rest.range.least < 0:
        whole, rest = Index.literal(0), index
    elif rest.range.greatest < n:
        return whole, rest
    is_natural = is_natural or rest.range.least >= 0
    quotient = printer.divide(rest, n, is_natural, remainder=False)
    return whole + quotient, printer.divide(rest, n, is_natural, remainder=True)
