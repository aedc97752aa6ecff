"""Quasi-affine integers: extents, and positions within them. They simplify as they are made.

Nothing here is trusted, since the lowered proc is checked like any other.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from loopwright import ArgumentTypeError, ArgumentValueError


@dataclass(frozen=True)
class Symbol:
    """A size, which is at least 1."""

    name: str


@dataclass(frozen=True)
class Var:
    """A position from 0 up to `extent`."""

    name: str
    extent: Index


@dataclass(frozen=True)
class Quotient:
    of: Index
    by: int


@dataclass(frozen=True)
class Remainder:
    of: Index
    by: int


@dataclass(frozen=True)
class Least:
    a: Index
    b: Index


Atom: TypeAlias = Symbol | Var | Quotient | Remainder | Least


class Index:
    """A symbolic extent. It has `+` and `-`, and `*`, `//` and `%` with an int.

    In any other arithmetic it is a tensor with no axes, which is weak as a Python int is.
    """

    __slots__ = ("_const", "_terms", "_hash")

    def __init__(self, const: int = 0, terms: Mapping[Atom, int] | None = None) -> None:
        self._const = const
        self._terms = {atom: scale for atom, scale in (terms or {}).items() if scale}
        self._hash = hash((const, frozenset(self._terms.items())) if self._terms else const)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Index):
            return self._const == other._const and self._terms == other._terms
        return isinstance(other, int) and literal(self) == other

    def __hash__(self) -> int:
        return self._hash

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self._const + other, self._terms)
        if not isinstance(other, Index):
            return self._as_data() + other
        terms = dict(self._terms)
        for atom, scale in other._terms.items():
            terms[atom] = terms.get(atom, 0) + scale
        return _recombined(Index(self._const + other._const, terms))

    def __mul__(self, other: Index | int) -> Index:
        if not isinstance(other, Index | int):
            return self._as_data() * other
        if (factor := literal(as_index(other))) is not None:
            return Index(self._const * factor, {a: s * factor for a, s in self._terms.items()})
        if self._terms:
            raise ArgumentValueError(
                f"the product of the sizes `{self}` and `{other}` is not affine",
                hint="keep them as separate axes, or give one a fixed value",
            )
        return other * self._const  # type: ignore[return-value]

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, divisor: int) -> Index:
        return _divided(self, divisor)[0]

    def __mod__(self, divisor: int) -> Index:
        return _divided(self, divisor)[1]

    def _as_data(self) -> Any:
        from ._tensor import weak_size

        return weak_size(self)

    def __truediv__(self, other: object) -> Any:
        return self._as_data() / other

    def __rtruediv__(self, other: object) -> Any:
        return other / self._as_data()

    def __pow__(self, other: object) -> Any:
        return self._as_data() ** other

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Any:
        return self._as_data().__array_ufunc__(*args, **kwargs)

    def _has_no_value(self, *_: object) -> NoReturn:
        raise ArgumentTypeError(f"the size `{self}` has no value until the kernel runs")

    __index__ = __lt__ = __le__ = __gt__ = __ge__ = _has_no_value

    def __repr__(self) -> str:
        parts = [_term_text(atom, scale) for atom, scale in ordered_terms(self)]
        parts += [str(self._const)] * (self._const != 0 or not parts)
        return " + ".join(parts).replace("+ -", "- ")


def _term_text(atom: Atom, scale: int) -> str:
    if isinstance(atom, Quotient | Remainder):
        text = f"(({atom.of}) {'//' if isinstance(atom, Quotient) else '%'} {atom.by})"
    else:
        text = f"min({atom.a}, {atom.b})" if isinstance(atom, Least) else atom.name
    return {1: text, -1: f"-{text}"}.get(scale, f"{scale} * {text}")


ZERO, ONE = Index(0), Index(1)


def as_index(value: Index | Atom | int) -> Index:
    if isinstance(value, Index):
        return value
    return Index(value) if isinstance(value, int) else Index(0, {value: 1})


def position(name: str, extent: Index) -> Index:
    return ZERO if extent == 1 else as_index(Var(name, extent))


def literal(e: Index) -> int | None:
    return None if e._terms else e._const


def constant_part(e: Index) -> int:
    return e._const


def ordered_terms(e: Index) -> list[tuple[Atom, int]]:
    """The positive terms first, from the largest coefficient down."""
    return sorted(e._terms.items(), key=lambda term: (term[1] < 0, -abs(term[1])))


def atoms(e: Index) -> Iterator[Atom]:
    """At every depth."""
    for atom in e._terms:
        yield atom
        if isinstance(atom, Least):
            yield from (*atoms(atom.a), *atoms(atom.b))
        elif isinstance(atom, Quotient | Remainder):
            yield from atoms(atom.of)


def substituted(e: Index, values: Mapping[Var, Index]) -> Index:
    total = Index(e._const)
    for atom, scale in e._terms.items():
        match atom:
            case Quotient():
                part = substituted(atom.of, values) // atom.by
            case Remainder():
                part = substituted(atom.of, values) % atom.by
            case Least():
                part = least(substituted(atom.a, values), substituted(atom.b, values))
            case Var() if atom in values:
                part = values[atom]
            case _:
                part = as_index(atom)
        total += part * scale
    return total


def lowest(e: Index) -> float:
    """A lower bound."""
    # An extent may cancel against the sizes beside it, so the positions go first.
    ends = [
        (atom.extent - 1) * scale
        for atom, scale in e._terms.items()
        if isinstance(atom, Var) and scale < 0
    ]
    rest = Index(e._const, {a: s for a, s in e._terms.items() if not isinstance(a, Var)})
    e = sum(ends, rest)
    return e._const + sum(
        scale * _bound(atom, is_upper=scale < 0) for atom, scale in e._terms.items()
    )


def _bound(atom: Atom, is_upper: bool) -> float:
    def of(e: Index) -> float:
        return -lowest(-e) if is_upper else lowest(e)

    match atom:
        case Quotient():
            bound = of(atom.of)
            return bound if math.isinf(bound) else bound // atom.by
        case Remainder():
            return atom.by - 1 if is_upper else 0
        case Least():
            return min(of(atom.a), of(atom.b))
    return math.inf if is_upper else 1


def least(a: Index, b: Index) -> Index:
    if lowest(b - a) >= 0:
        return a
    return b if lowest(a - b) >= 0 else as_index(Least(a, b))


def greatest(a: Index, b: Index) -> Index:
    return -least(-a, -b)


def _split(e: Index, divisor: int) -> tuple[Index, Index]:
    """`(q, r)` with `e == divisor * q + r`, where no coefficient of `r` is a multiple."""
    whole = {atom: scale // divisor for atom, scale in e._terms.items() if scale % divisor == 0}
    rest = Index(e._const, {atom: s for atom, s in e._terms.items() if atom not in whole})
    low = lowest(rest)
    carry = int((rest._const if math.isinf(low) else low) // divisor)
    return Index(carry, whole), rest - carry * divisor


def _is_below(e: Index, limit: int) -> bool:
    return lowest(e) >= 0 and lowest(limit - 1 - e) >= 0


def _divided(e: Index, divisor: object) -> tuple[Index, Index]:
    if not isinstance(divisor, int) or divisor < 1:
        raise ArgumentValueError(f"a size is divided by a positive int only, not by `{divisor}`")
    whole, rest = _split(e, divisor)
    if _is_below(rest, divisor):
        return whole, rest
    for factor in sorted({math.gcd(s, divisor) for s in rest._terms.values()} - {1}, reverse=True):
        coarse, fine = _split(rest, factor)
        if _is_below(fine, factor):
            quotient, remainder = _divided(coarse, divisor // factor)
            return whole + quotient, remainder * factor + fine
    quotient, remainder = as_index(Quotient(rest, divisor)), as_index(Remainder(rest, divisor))
    match list(rest._terms.items()):
        case [(Quotient() as inner, 1)] if not rest._const:
            quotient = inner.of // (inner.by * divisor)
        case [(Remainder() as inner, 1)] if not rest._const and inner.by % divisor == 0:
            quotient, remainder = inner.of // divisor % (inner.by // divisor), inner.of % divisor
    return whole + quotient, remainder


def _recombined(e: Index) -> Index:
    """With `x` for each `c * (x // c) + x % c`."""
    for atom, scale in e._terms.items() if len(e._terms) > 1 else ():
        if isinstance(atom, Remainder):
            high = (atom.of // atom.by) * (atom.by * scale)
            if high._terms and all(e._terms.get(a) == s for a, s in high._terms.items()):
                rest = {a: s for a, s in e._terms.items() if a != atom and a not in high._terms}
                return Index(e._const - high._const, rest) + atom.of * scale
    return e
