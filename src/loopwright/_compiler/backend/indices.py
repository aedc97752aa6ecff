"""Index arithmetic: kept as sums so that it prints tidily, and watched for overflow.

What can overflow only through large arguments lowers the function's `size_limit`. What can
overflow through data, which no precondition bounds, is computed in 128 bits.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..ir.errors import LimitError
from . import code
from .code import Code
from .ranges import INT64, INT64_MAX, WIDE_MAX, Range

WIDE = "lw_int128"
# Times the stride of any array that exists, this is still far from overflow.
_SMALL = 2**12


class Atom(NamedTuple):
    """A term's variable part. Its C type is int64_t, or 128 bits if it is wide."""

    code: Code
    range: Range
    is_wide: bool = False
    # For a loop's variable, its greatest value in terms of the variables outside it.
    last: Index | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Index:
    """A constant plus multiples of atoms."""

    terms: Mapping[Atom, int]
    const: int = 0

    @staticmethod
    def literal(value: int) -> Index:
        return Index({}, value)

    @staticmethod
    def of(text: Code, within: Range, is_wide: bool = False) -> Index:
        return Index({Atom(text, within, is_wide): 1})

    def __add__(self, other: Index) -> Index:
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
        return Index({atom: n for atom, n in terms.items() if n}, self.const + other.const)

    def __mul__(self, factor: int) -> Index:
        terms = {atom: n * factor for atom, n in self.terms.items() if factor}
        return Index(terms, self.const * factor)

    def __sub__(self, other: Index) -> Index:
        return self + other * -1

    @property
    def value(self) -> int | None:
        return None if self.terms else self.const

    @property
    def range(self) -> Range:
        total = Range.between(self.const, self.const)
        for atom, factor in self.terms.items():
            total = total.plus(atom.range.times(factor))
        return total

    @property
    def divisor(self) -> int:
        """What it is a multiple of, whatever its atoms are."""
        return math.gcd(self.const, *self.terms.values())

    def is_below(self, limit: Index) -> bool:
        """A quick test from loop bounds alone; False may mean that it does not know."""
        gap = self - limit
        while gap.range.greatest >= 0:
            atom = next((a for a, n in gap.terms.items() if n > 0 and a.last), None)
            if not (atom and atom.last):
                return False
            gap += (atom.last - Index({atom: 1})) * gap.terms[atom]
        return True

    def never_cancels(self) -> bool:
        """Is every term and partial sum about as small as the whole, so it can be scaled?"""
        parts = (atom.range.times(factor) for atom, factor in self.terms.items())
        return self.const > -_SMALL and all(part.least > -_SMALL for part in parts)


class Pitch(NamedTuple):
    """The stride of a dimension, in elements: a literal times some factors."""

    scale: int
    factors: tuple[Code, ...] = ()

    def times(self, first: Code | None = None) -> Code:
        parts = [*([first] if first else []), *self.factors]
        if self.scale != 1 or not parts:
            parts.insert(0, _integer(self.scale))
        product = parts[0]
        for part in parts[1:]:
            product = code.binary("*", product, part)
        return product


def _integer(value: int) -> Code:
    if not -INT64_MAX - 1 <= value <= INT64_MAX:
        raise LimitError(f"the constant {value} in an index does not fit in 64 bits")
    return Code("INT64_MIN") if value < -INT64_MAX else code.number(str(value))


def _ordered(index: Index) -> list[tuple[Atom | None, int]]:
    """Large steps first, then what is subtracted, then the constant; never a needless `-` first."""
    terms: list[tuple[Atom | None, int]] = list(index.terms.items())
    terms.sort(key=lambda term: (term[1] < 0, -abs(term[1])))
    if index.const > 0 and terms and terms[0][1] < 0:
        return [(None, index.const), *terms]
    return [*terms, (None, index.const)] if index.const or not terms else terms


def _sum(terms: Iterable[tuple[Code | None, int]]) -> Code:
    total: Code | None = None
    for part, factor in terms:
        is_subtracted = total is not None and -INT64_MAX <= factor < 0
        factor = -factor if is_subtracted else factor
        if part is None:
            term = _integer(factor)
        elif abs(factor) == 1:
            term = part if factor == 1 else code.unary("-", part)
        else:
            term = code.binary("*", _integer(factor), part)
        total = code.binary("-" if is_subtracted else "+", total, term) if total else term
    return total or Code("0")


class IndexPrinter:
    """Prints the indices of one function, and keeps the limit under which none overflows."""

    def __init__(self) -> None:
        self.size_limit = INT64_MAX
        # Unrolled code repeats a few subscripts many times.
        self._printed: dict[object, Atom] = {}

    def require(self, within: Range, ceiling: int = INT64_MAX) -> None:
        largest = within.largest_size(ceiling)
        if not largest:
            raise LimitError("this index arithmetic could overflow even 128 bits")
        self.size_limit = min(self.size_limit, largest)

    def atom(self, index: Index) -> Atom:
        """`index` as one C expression."""
        key = (index.const, *index.terms.items())
        if (atom := self._printed.get(key)) is None:
            atom = self._printed[key] = self._print(index)
        return atom

    def _print(self, index: Index) -> Atom:
        terms = _ordered(index)
        total, steps = Range.between(0, 0), list[Range]()
        for atom, factor in terms:
            term = (atom.range if atom else Range.between(1, 1)).times(factor)
            # A term that is subtracted is computed with the opposite sign.
            steps.append(term.times(-1) if steps and factor < 0 else term)
            total = total.plus(term)
            steps.append(total)
        is_wide = any(atom.is_wide for atom in index.terms) or not all(
            step.fits_int64() for step in steps
        )
        for step in steps:
            self.require(step, WIDE_MAX if is_wide else INT64_MAX)

        def part(atom: Atom) -> Code:
            return code.cast(WIDE, atom.code) if is_wide and not atom.is_wide else atom.code

        return Atom(_sum((atom and part(atom), n) for atom, n in terms), total, is_wide)

    def narrow(self, index: Index) -> Code:
        """As an int64_t. The caller knows that the value fits, or wants it wrapped."""
        atom = self.atom(index)
        return code.cast("int64_t", atom.code) if atom.is_wide else atom.code

    def divide(self, index: Index, divisor: int, is_natural: bool, remainder: bool) -> Index:
        """Floor division or its remainder. C's own operators serve if `index` is not negative."""
        if divisor == 1:
            return Index.literal(0) if remainder else index
        if index.value is not None:
            return Index.literal(divmod(index.value, divisor)[remainder])
        atom = self.atom(index)
        if is_natural:
            text = code.binary("%" if remainder else "/", atom.code, _integer(divisor))
        else:
            helper = "lw_floor_mod" if remainder else "lw_floor_div"
            text = code.call(helper + "128" * atom.is_wide, atom.code, _integer(divisor))
        if remainder:
            return self._result(text, Range.between(0, divisor - 1), atom.is_wide)
        natural = atom.range.maximum(Range.between(0, 0)) if is_natural else atom.range
        return self._result(text, natural.over(divisor), atom.is_wide)

    def extremum(self, a: Index, b: Index, is_min: bool) -> Index:
        gap = (a - b).range
        if gap.least >= 0 or gap.greatest <= 0:
            return b if (gap.least >= 0) == is_min else a
        x, y = self.atom(a), self.atom(b)
        is_wide = x.is_wide or y.is_wide
        text = code.call(("lw_min" if is_min else "lw_max") + "128" * is_wide, x.code, y.code)
        within = x.range.minimum(y.range) if is_min else x.range.maximum(y.range)
        return self._result(text, within, is_wide)

    def _result(self, text: Code, within: Range, is_wide: bool) -> Index:
        if is_wide and within.fits_int64():
            self.require(within)
            return Index.of(code.cast("int64_t", text), within)
        return Index.of(text, within, is_wide)

    def offset(self, indices: Sequence[Index], pitches: Sequence[Pitch]) -> Code:
        """Of an element that exists. That cannot overflow, so only its subscripts are watched."""
        scaled: list[tuple[Code | None, int]] = []
        flat = Index.literal(0)
        for index, pitch in zip(indices, pitches, strict=True):
            atom = self.atom(index)
            whole = code.cast("int64_t", atom.code) if atom.is_wide else atom.code
            if index.value == 0:
                continue
            if pitch.factors and index.value is not None:
                scaled.append((Pitch(pitch.scale * index.value, pitch.factors).times(), 1))
            elif pitch.factors:
                scaled.append((pitch.times(whole), 1))
            elif index.value is not None or (index.never_cancels() and not atom.is_wide):
                flat += index * pitch.scale
            else:
                flat += Index.of(whole, INT64) * pitch.scale
        rest = [(atom and atom.code, n) for atom, n in _ordered(flat) if n]
        return _sum([*scaled, *rest])

    def wrapping_offset(self, indices: Sequence[Index], pitches: Sequence[Pitch]) -> Code:
        """Of a place that may lie far outside its buffer, modulo 2**64."""
        return _sum(
            (pitch.times(code.cast("uint64_t", self.atom(index).code)), 1)
            for index, pitch in zip(indices, pitches, strict=True)
            if index.value != 0
        )


def dense_pitches(shape: Sequence[Index], printer: IndexPrinter) -> tuple[Pitch, ...]:
    pitches = [Pitch(1)] if shape else []
    for extent in reversed(shape[1:]):
        scale, factors = pitches[-1]
        if extent.value is None:
            common = extent.divisor
            terms = {atom: factor // common for atom, factor in extent.terms.items()}
            rest = printer.narrow(Index(terms, extent.const // common))
            pitches.append(Pitch(scale * common, (rest, *factors)))
        else:
            pitches.append(Pitch(scale * extent.value, factors))
    return tuple(reversed(pitches))
