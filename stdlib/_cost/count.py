"""Counts that are symbolic in a proc's sizes: polynomials in variables and a few other atoms."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError

Values = Mapping["Variable", Any]  # integers, or arrays of them within a sum


@dataclass(frozen=True)
class Variable:
    name: str
    identity: Hashable = None  # two loops may have one name

    @property
    def variables(self) -> frozenset[Variable]:
        return frozenset([self])

    def value(self, values: Values) -> Any:
        return values[self]

    def __str__(self) -> str:
        return self.name


# On integers and on arrays alike. A test is 1 if it holds, else 0.
_FUNCTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "()": ("({})", lambda a: a),
    "//": ("(({}) // {})", lambda a, b: a // b),
    "min": ("min({}, {})", lambda a, b: a + (b - a) * (b < a)),
    "max": ("max({}, {})", lambda a, b: a + (b - a) * (b > a)),
    ">=0": ("({} >= 0)", lambda a: (a >= 0) * 1),
    "==0": ("({} == 0)", lambda a: (a == 0) * 1),
}


@dataclass(frozen=True)
class Applied:
    function: str
    args: tuple[Count, ...]

    @functools.cached_property
    def variables(self) -> frozenset[Variable]:
        return frozenset().union(*(arg.variables for arg in self.args))

    def value(self, values: Values) -> Any:
        return _FUNCTIONS[self.function][1](*(arg.value(values) for arg in self.args))

    def __str__(self) -> str:
        if self.function == "//" and list(self.args[0].terms.values()) == [1]:
            return "({} // {})".format(*self.args)
        return _FUNCTIONS[self.function][0].format(*self.args)


@dataclass(frozen=True)
class Sum:
    """One with no closed form. It is added up when it is evaluated."""

    over: Variable
    lo: Count
    hi: Count
    term: Count

    @functools.cached_property
    def variables(self) -> frozenset[Variable]:
        return self.lo.variables | self.hi.variables | (self.term.variables - {self.over})

    @functools.cached_property
    def _is_nested(self) -> bool:
        """If so, the terms cannot all be worked out at once, on an array."""

        def varies(atom: Atom) -> bool:
            if isinstance(atom, Variable) or self.over not in atom.variables:
                return False
            return isinstance(atom, Sum) or any(varies(a) for x in atom.args for a in x.atoms())

        return any(map(varies, self.term.atoms()))

    def value(self, values: Values) -> Any:
        import numpy as np

        lo, hi = self.lo.value(values), self.hi.value(values)
        if self._is_nested:
            return sum(self.term.value({**values, self.over: k}) for k in range(lo, hi))
        terms = self.term.value({**values, self.over: np.arange(lo, hi)})
        return int(np.broadcast_to(terms, max(hi - lo, 0)).sum())

    def __str__(self) -> str:
        return f"sum({self.term} for {self.over} in range({self.lo}, {self.hi}))"


Atom = Variable | Applied | Sum
Monomial = frozenset[tuple[Atom, int]]  # with their powers


class Count:
    """An integer that depends on a proc's sizes. `str` gives it as a Python expression."""

    def __init__(self, terms: Iterable[tuple[Monomial, Fraction | int]] = ()) -> None:
        sums: dict[Monomial, Fraction | int] = {}
        for monomial, scale in terms:
            sums[monomial] = sums.get(monomial, 0) + scale
        self.terms = {m: int(s) if s.denominator == 1 else s for m, s in sums.items() if s}
        self._hash = hash(frozenset(self.terms.items()))

    def at(self, **sizes: int) -> int:
        """The value for these sizes. Those that it does not depend on are ignored."""
        if missing := sorted(v.name for v in self.variables if v.name not in sizes):
            example = ", ".join(f"{name}=64" for name in missing)
            raise ArgumentValueError(
                f"the count depends on {', '.join(missing)}", hint=f"give it, as in {example}"
            )
        for v in self.variables:
            if not isinstance(sizes[v.name], numbers.Integral):
                raise ArgumentTypeError(f"`{v.name}` is an integer, not {sizes[v.name]!r}")
        return int(self.value({v: int(sizes[v.name]) for v in self.variables}))

    def value(self, values: Values) -> Any:
        """As `at`, but by atom, and with no checks. A value may be an array."""
        total: Any = 0
        for factors, product in self._whole_terms:
            for atom in factors:
                product = product * atom.value(values)
                if not (product if isinstance(product, int) else product.any()):
                    break
            total = total + product
        return total if self._denominator == 1 else total // self._denominator

    @functools.cached_property
    def _denominator(self) -> int:
        return math.lcm(*(scale.denominator for scale in self.terms.values()))

    @functools.cached_property
    def _whole_terms(self) -> list[tuple[list[Atom], Any]]:
        """Tests come first, since a sum under one that fails may be long, and is not needed."""
        return [
            (
                sorted((a for a, power in monomial for _ in range(power)), key=_is_test)[::-1],
                int(scale * self._denominator),
            )
            for monomial, scale in self.terms.items()
        ]

    def atoms(self) -> set[Atom]:
        """The sizes, and the terms that are not polynomials, that it is a polynomial in."""
        return {atom for monomial in self.terms for atom, _ in monomial}

    @functools.cached_property
    def variables(self) -> frozenset[Variable]:
        """The sizes that it depends on."""
        return frozenset().union(*(atom.variables for atom in self.atoms()))

    def __add__(self, other: Count | int) -> Count:
        return Count([*self.terms.items(), *count(other).terms.items()])

    def __mul__(self, other: Count | Fraction | int) -> Count:
        theirs = count(other).terms.items()
        return Count((_product(a, b), s * t) for a, s in self.terms.items() for b, t in theirs)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Count | int) -> Count:
        return self + count(other) * -1

    def __rsub__(self, other: int) -> Count:
        return count(other) - self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Count | int) and self.terms == count(other).terms

    def __hash__(self) -> int:
        return self._hash if self.variables else hash(self.value({}))

    def __str__(self) -> str:
        if self._denominator > 1:
            return f"({self * self._denominator}) // {self._denominator}"
        text = ""
        for factors, scale in sorted(map(_spelt, self.terms.items()), key=_largest_first):
            shown = factors if abs(scale) == 1 and factors else [str(abs(scale)), *factors]
            text += f" {'-' if scale < 0 else '+'} {' * '.join(shown)}"
        return text[3:] if text.startswith(" +") else f"-{text[3:]}" if text else "0"

    __repr__ = __str__


def _is_test(atom: Atom) -> bool:
    return isinstance(atom, Applied) and atom.function in (">=0", "==0")


def _product(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for atom, power in b:
        powers[atom] = 1 if _is_test(atom) else powers.get(atom, 0) + power
    return frozenset(powers.items())


def _spelt(term: tuple[Monomial, Fraction | int]) -> tuple[list[str], Fraction | int]:
    return sorted(str(atom) for atom, power in term[0] for _ in range(power)), term[1]


def _largest_first(term: tuple[list[str], Fraction | int]) -> tuple[int, bool, list[str]]:
    return -len(term[0]), term[1] < 0, term[0]


def count(value: Count | Atom | Fraction | int) -> Count:
    if isinstance(value, Count):
        return value
    if isinstance(value, int | Fraction):
        return Count([(frozenset(), value)])
    return Count([(frozenset([(value, 1)]), 1)])


def negated(test: Count) -> Count:
    match list(test.atoms()):
        case [Applied(">=0", (gap,)) as atom] if test == count(atom):
            return applied(">=0", -1 - gap)
    return applied("==0", test)


def applied(function: str, *given: Count | int) -> Count:
    args = tuple(map(count, given))
    if not any(arg.variables for arg in args):
        return count(_FUNCTIONS[function][1](*(arg.value({}) for arg in args)))
    if function in ("min", "max"):
        if not (difference := args[0] - args[1]).variables:
            return args[1] if (difference.value({}) > 0) == (function == "min") else args[0]
        args = tuple(sorted(args, key=lambda arg: (bool(arg.variables), str(arg))))
    if function == "//" and args[1] == 1:
        return args[0]
    return count(Applied(function, args))
