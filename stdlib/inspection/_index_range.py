"""Interval arithmetic round a symbolic base. Every result holds all the values that can occur."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from loopwright import ArgumentTypeError, ArgumentValueError


class Atom(NamedTuple):
    """A value that is fixed but unknown: a variable, or a `/`, `%` or `min` of such values."""

    text: str
    identity: Hashable  # two variables may have one name
    lo: float = -math.inf
    hi: float = math.inf


Terms = frozenset[tuple[Atom, int]]


@dataclasses.dataclass(frozen=True, repr=False)
class IndexRange:
    """The integers `base + [lo, hi]`. Both ends are included, and `None` is no bound.

    `+`, `-`, `*` by an integer, and `//` and `%` by a positive one act on every value. `|` is a
    range that holds both.
    """

    lo: int | None
    hi: int | None
    _terms: Terms = frozenset()

    @staticmethod
    def create_int(value: int) -> IndexRange:
        """The range of one value."""
        return IndexRange(value, value)

    @staticmethod
    def create_constant_range(lo: int | None, hi: int | None) -> IndexRange:
        """From `lo` to `hi`, both included. `None` is no bound."""
        return IndexRange(lo, hi)

    @staticmethod
    def create_unbounded() -> IndexRange:
        """The range of every integer."""
        return IndexRange(None, None)

    @property
    def base(self) -> str:
        """The symbolic part, as text that a primitive can read."""
        return _spelt(self._terms, 0)

    def get_bounds(self) -> tuple[str, str]:
        """The first value and the one past the last, as text; "-inf" and "inf" if unbounded."""
        return (
            "-inf" if self.lo is None else _spelt(self._terms, self.lo),
            "inf" if self.hi is None else _spelt(self._terms, self.hi + 1),
        )

    def get_size(self) -> int | None:
        """How many values it holds, or `None` if it is unbounded."""
        return None if self.lo is None or self.hi is None else self.hi - self.lo + 1

    def get_stride_of(self, idx: object) -> int:
        """How far the range moves when this variable (a name, a `Sym` or a loop) rises by one."""
        name = getattr(idx, "name", idx)
        name = name() if callable(name) else name
        for atom, _ in self._terms:
            if atom.text != name and name in atom.text.translate(_BLANKED).split():
                raise ArgumentValueError(f"`{self.base}` is not linear in `{name}`")
        return sum(scale for atom, scale in self._terms if atom.text == name)

    def __repr__(self) -> str:
        return f"({self.base}, {_ends(self)[0]}, {_ends(self)[1]})"

    def __add__(self, other: IndexRange | int) -> IndexRange:
        other = as_range(other)
        sums = Counter(dict(self._terms))
        sums.update(dict(other._terms))
        (a, b), (c, d) = _ends(self), _ends(other)
        return _range(a + c, b + d, frozenset(term for term in sums.items() if term[1]))

    __radd__ = __add__

    def __neg__(self) -> IndexRange:
        return self * -1

    def __sub__(self, other: IndexRange | int) -> IndexRange:
        return self + -as_range(other)

    def __rsub__(self, other: int) -> IndexRange:
        return -self + other

    def __mul__(self, other: IndexRange | int) -> IndexRange:
        factor = _value(as_range(other))
        if factor is None:
            return IndexRange(None, None) if _value(self) is None else as_range(other) * self
        if factor == 0:
            return IndexRange(0, 0)
        lo, hi = (end * factor for end in _ends(self)[:: 1 if factor > 0 else -1])
        return _range(lo, hi, frozenset((atom, scale * factor) for atom, scale in self._terms))

    __rmul__ = __mul__

    def __floordiv__(self, other: IndexRange | int) -> IndexRange:
        divisor = _divisor(other)
        whole = frozenset((a, scale // divisor) for a, scale in self._terms if scale % divisor == 0)
        rest = _indivisible(self._terms, divisor)
        lo, hi = _ends(self)
        if not rest:
            return _range(_floor(lo, divisor), _floor(hi, divisor), whole)
        if self.lo is not None and self.lo == self.hi:
            return IndexRange(0, 0, whole) + _quotient(rest, self.lo, divisor)
        # The unknown remainder of `rest` may carry one more.
        spread = _range(_floor(lo, divisor), _floor(hi + divisor - 1, divisor), whole)
        return spread + _quotient(rest, 0, divisor)

    __truediv__ = __floordiv__

    def __mod__(self, other: IndexRange | int) -> IndexRange:
        divisor, lo, hi = _divisor(other), self.lo, self.hi
        rest = _indivisible(self._terms, divisor)
        if lo is not None and hi is not None:
            if not rest and lo // divisor == hi // divisor:
                return IndexRange(lo % divisor, hi % divisor)
            if lo == hi:
                text = f"({_dividend(rest, lo)} % {divisor})"
                return exactly(Atom(text, rest, 0, divisor - 1))
        return IndexRange(0, divisor - 1)

    def __or__(self, other: IndexRange | int) -> IndexRange:
        other = as_range(other)
        shared = IndexRange(0, 0, self._terms & other._terms)
        (a, b), (c, d) = _limits(self - shared), _limits(other - shared)
        return _range(min(a, c), max(b, d), shared._terms)

    __ror__ = __or__


_BLANKED = str.maketrans("(),-", "    ")


def as_range(value: object) -> IndexRange:
    if isinstance(value, int):
        return IndexRange(value, value)
    if not isinstance(value, IndexRange):
        raise ArgumentTypeError(f"expected an IndexRange or an int, not {value!r}")
    return value


def exactly(atom: Atom) -> IndexRange:
    return IndexRange(0, 0, frozenset({(atom, 1)}))


def without_base(r: IndexRange) -> IndexRange:
    """Constant bounds, whatever the base's variables are."""
    return _range(*_limits(r), frozenset())


def least(a: IndexRange, b: IndexRange) -> IndexRange:
    """The range of `min`."""
    if a._terms != b._terms and a.get_size() == b.get_size() == 1:
        text = f"min({a.get_bounds()[0]}, {b.get_bounds()[0]})"
        return exactly(Atom(text, (a, b), *map(min, _limits(a), _limits(b))))
    base = IndexRange(0, 0, a._terms if b._terms else frozenset())
    lo, hi = map(min, _limits(a - base), _limits(b - base))
    return _range(lo, hi, base._terms)


def between(lo: IndexRange, limits: list[IndexRange]) -> IndexRange:
    """The values that are at least `lo`, and below every limit."""
    base, first = IndexRange(0, 0, lo._terms), _ends(lo)[0]
    last = min(_limits(limit - base)[1] for limit in limits) - 1
    return _range(first, max(first, last), base._terms)


def _ends(r: IndexRange) -> tuple[float, float]:
    return -math.inf if r.lo is None else r.lo, math.inf if r.hi is None else r.hi


def _range(lo: float, hi: float, terms: Terms) -> IndexRange:
    return IndexRange(
        None if math.isinf(lo) else int(lo), None if math.isinf(hi) else int(hi), terms
    )


def _limits(r: IndexRange) -> tuple[float, float]:
    lo, hi = _ends(r)
    for atom, scale in r._terms:
        lo += min(atom.lo * scale, atom.hi * scale)
        hi += max(atom.lo * scale, atom.hi * scale)
    return lo, hi


def _value(r: IndexRange) -> int | None:
    return r.lo if r.lo == r.hi and not r._terms else None


def _divisor(value: IndexRange | int) -> int:
    divisor = _value(as_range(value))
    if divisor is None or divisor <= 0:
        raise ArgumentValueError(f"a range is divided by a positive integer, not by {value!r}")
    return divisor


def _floor(end: float, divisor: int) -> float:
    return end if math.isinf(end) else end // divisor


def _indivisible(terms: Terms, divisor: int) -> Terms:
    return frozenset(term for term in terms if term[1] % divisor)


def _dividend(terms: Terms, constant: int) -> str:
    text = _spelt(terms, constant)
    return text if text.isidentifier() else f"({text})"


def _quotient(terms: Terms, constant: int, divisor: int) -> IndexRange:
    lo, hi = (_floor(end, divisor) for end in _limits(IndexRange(constant, constant, terms)))
    return exactly(Atom(f"({_dividend(terms, constant)} / {divisor})", terms, lo, hi))


def _spelt(terms: Terms, constant: int) -> str:
    ordered = sorted(terms, key=lambda term: (term[1] < 0, term[0].text))
    parts = [(k, a.text if abs(k) == 1 else f"{abs(k)} * {a.text}") for a, k in ordered]
    if constant or not parts:
        parts.append((constant, str(abs(constant))))
    text = "".join(f" {'-' if sign < 0 else '+'} {part}" for sign, part in parts)
    return text[3:] if text[1] == "+" else "-" + text[3:]
