"""Interval arithmetic on indices, as a function of L, the largest size or index argument."""

from __future__ import annotations

import math
from typing import NamedTuple

INT64_MAX = 2**63 - 1
WIDE_MAX = 2**127 - 1
_TYPICAL_SIZE = 2**32
# Slopes are in fixed point, rounded up: exact fractions are several times slower.
_ONE = 2**128


class Bound(NamedTuple):
    """slope * L + offset. The slope is never negative."""

    slope: int
    offset: int

    def at(self, size: int) -> int:
        return self.slope * size // _ONE + self.offset

    def plus(self, other: Bound) -> Bound:
        return Bound(self.slope + other.slope, self.offset + other.offset)

    def times(self, factor: int) -> Bound:
        return Bound(self.slope * factor, self.offset * factor)

    def over(self, divisor: int) -> Bound:
        return Bound(-(-self.slope // divisor), -(-self.offset // divisor))

    def largest_size(self, ceiling: int) -> int:
        """The largest L at which this is at most `ceiling`; 0 if there is none."""
        if not self.slope:
            return INT64_MAX if self.offset <= ceiling else 0
        return min(max((ceiling - self.offset) * _ONE // self.slope, 0), INT64_MAX)


def _looser(a: Bound, b: Bound) -> Bound:
    return Bound(max(a.slope, b.slope), max(a.offset, b.offset))


def _tighter(a: Bound, b: Bound) -> Bound:
    """Either of two bounds that both hold."""
    return min(a, b, key=lambda bound: bound.at(_TYPICAL_SIZE))


class Range(NamedTuple):
    """The values from -below to above."""

    below: Bound
    above: Bound

    @staticmethod
    def between(lo: int, hi: int) -> Range:
        return Range(Bound(0, -lo), Bound(0, hi))

    def plus(self, other: Range) -> Range:
        return Range(self.below.plus(other.below), self.above.plus(other.above))

    def times(self, factor: int) -> Range:
        if factor == 1:
            return self
        below, above = self if factor >= 0 else (self.above, self.below)
        return Range(below.times(abs(factor)), above.times(abs(factor)))

    def over(self, divisor: int) -> Range:
        """Of the floor of the quotient."""
        below, above = self.below.over(divisor), self.above.over(divisor)
        if below.slope:
            below = below.plus(Bound(0, 1))
        if not above.slope:
            above = Bound(0, self.above.offset // divisor)
        return Range(below, above)

    def either(self, other: Range) -> Range:
        return Range(_looser(self.below, other.below), _looser(self.above, other.above))

    def minimum(self, other: Range) -> Range:
        return Range(_looser(self.below, other.below), _tighter(self.above, other.above))

    def maximum(self, other: Range) -> Range:
        return Range(_tighter(self.below, other.below), _looser(self.above, other.above))

    @property
    def least(self) -> float:
        return -math.inf if self.below.slope else -self.below.offset

    @property
    def greatest(self) -> float:
        return math.inf if self.above.slope else self.above.offset

    @property
    def offset(self) -> int:
        """The magnitude that no limit on the arguments takes away."""
        return max(self.below.offset, self.above.offset)

    def largest_size(self, ceiling: int = INT64_MAX) -> int:
        """The largest L at which no magnitude is over `ceiling`; int64's least value also fits."""
        floor = ceiling + 1 if ceiling == INT64_MAX else ceiling
        return min(self.below.largest_size(floor), self.above.largest_size(ceiling))

    def fits_int64(self) -> bool:
        """Does it fit, without data of nearly 64 bits leaving next to no room for the sizes?"""
        crowded = any(bound.slope and bound.offset > 2**62 for bound in self)
        return not crowded and self.largest_size() > 0


SIZE = Range(Bound(0, -1), Bound(_ONE, 0))
INDEX = Range(Bound(_ONE, 0), Bound(_ONE, 0))
INT64 = Range.between(-INT64_MAX - 1, INT64_MAX)
