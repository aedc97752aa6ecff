"""Add up a count over a loop's range, in closed form where there is one."""

from __future__ import annotations

import math
from fractions import Fraction

from .count import Applied, Atom, Count, Monomial, Sum, Variable, applied, count


def summed(term: Count, over: Variable, lo: Count, hi: Count) -> Count:
    """The sum for `lo <= over < hi`, where `lo <= hi`."""
    factors: dict[Monomial, list[tuple[Monomial, Fraction | int]]] = {}
    for monomial, scale in term.terms.items():
        varying = frozenset(factor for factor in monomial if over in factor[0].variables)
        factors.setdefault(varying, []).append((monomial - varying, scale))
    parts = (Count(fixed) * _of_product(each, over, lo, hi) for each, fixed in factors.items())
    return Count(item for part in parts for item in part.terms.items())


def _of_product(factors: Monomial, over: Variable, lo: Count, hi: Count) -> Count:
    left = dict(factors)
    for atom, _ in sorted(factors, key=str):
        if isinstance(atom, Applied) and atom.function == ">=0":
            if line := _linear(atom.args[0], over):
                lo, hi = _narrowed(lo, hi, *line)
                del left[atom]
    if len(left) < len(factors):
        hi = applied("max", lo, hi)
    if left.keys() <= {over}:
        return _powers_below(hi, left.get(over, 0)) - _powers_below(lo, left.get(over, 0))
    if lo == 0 and list(left.values()) == [1] and (whole := _tiled(next(iter(left)), over, hi)):
        return whole
    return count(Sum(over, lo, hi, Count([(frozenset(left.items()), 1)])))


def _linear(e: Count, over: Variable) -> tuple[int, Count] | None:
    """`slope` and `rest`, if `e` is `slope * over + rest`."""
    slope = int(e.terms.get(frozenset([(over, 1)]), 0))
    rest = e - count(over) * slope
    return None if over in rest.variables else (slope, rest)


def _narrowed(lo: Count, hi: Count, slope: int, rest: Count) -> tuple[Count, Count]:
    """The part of the range in which `slope * over + rest >= 0`."""
    if slope > 0:
        return applied("max", lo, applied("//", slope - 1 - rest, slope)), hi
    return lo, applied("min", hi, applied("//", rest - slope, -slope))


def _powers_below(n: Count, power: int) -> Count:
    """The sum of `k ** power` for `k < n`, since `(k + 1) ** p - k ** p` telescopes."""
    lower = (_powers_below(n, k) * math.comb(power + 1, k) for k in range(power))
    return (math.prod([n] * power, start=n) - sum(lower)) * Fraction(1, power + 1)


def _tiled(length: Atom, over: Variable, tiles: Count) -> Count | None:
    """`n`, if these are the lengths `min(c, n - c * over)` of all its tiles."""
    match length:
        case Applied("max", (floor, inner)) if floor == 0 and len(inner.atoms()) == 1:
            (atom,) = inner.atoms()
            return _tiled(atom, over, tiles) if inner == count(atom) else None
        case Applied("min", (size, left)) if line := _linear(left, over):
            if size == -line[0] and tiles == applied("//", line[1] + size - 1, size):
                return line[1]
    return None
