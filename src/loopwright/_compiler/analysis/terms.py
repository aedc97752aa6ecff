"""Affine forms over unbounded integers, and formulas about them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

from ..ir.base import Sym


class Lin:
    """`const + sum(coefficient * atom)`. An atom is a symbol or a `Compound`."""

    __slots__ = ("const", "terms", "_hash")

    def __init__(self, const: int = 0, terms: Mapping[Atom, int] | None = None) -> None:
        self.const = const
        self.terms = terms or {}
        self._hash: int | None = None

    @staticmethod
    def of(atom: Atom) -> Lin:
        return Lin(0, {atom: 1})

    def plus(self, other: Lin, scale: int) -> Lin:
        if not other.terms:
            return Lin(self.const + scale * other.const, self.terms)
        terms = dict(self.terms)
        for atom, coefficient in other.terms.items():
            if total := terms.get(atom, 0) + scale * coefficient:
                terms[atom] = total
            else:
                terms.pop(atom, None)
        return Lin(self.const + scale * other.const, terms)

    def __add__(self, other: Lin | int) -> Lin:
        return (
            Lin(self.const + other, self.terms) if isinstance(other, int) else self.plus(other, 1)
        )

    def __sub__(self, other: Lin | int) -> Lin:
        return self + -other if isinstance(other, int) else self.plus(other, -1)

    def __mul__(self, scale: int) -> Lin:
        return ZERO.plus(self, scale)

    def __neg__(self) -> Lin:
        return self * -1

    def split(self, divisor: int) -> tuple[Lin, Lin]:
        """`(q, r)` with `self == divisor * q + r`, and in `r` the terms that do not divide."""
        whole = {a: c // divisor for a, c in self.terms.items() if c % divisor == 0}
        rest = {a: c for a, c in self.terms.items() if a not in whole}
        return Lin(self.const // divisor, whole), Lin(self.const % divisor, rest)

    def __floordiv__(self, divisor: int) -> Lin:
        whole, rest = self.split(divisor)
        if not rest.terms:
            return whole
        common = math.gcd(divisor, *rest.terms.values())
        return whole + Lin.of(Floor(rest.split(common)[0], divisor // common))

    def __mod__(self, divisor: int) -> Lin:
        return self.plus(self // divisor, -divisor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lin) and self.const == other.const and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.const, frozenset(self.terms.items())))
        return self._hash

    def __repr__(self) -> str:
        return " + ".join([*(f"{c}*{a!r}" for a, c in self.terms.items()), str(self.const)])


ZERO, ONE = Lin(0), Lin(1)


class Compound:
    """An immutable value that is equal to another of its class with equal parts."""

    __slots__ = ("_parts", "_hash")

    def __init__(self, *parts: Hashable) -> None:
        self._parts = parts
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._parts == other._parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self._parts)
        return self._hash

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._parts}"


class Floor(Compound):
    __slots__ = ("dividend", "divisor")

    def __init__(self, dividend: Lin, divisor: int) -> None:
        super().__init__(dividend, divisor)
        self.dividend, self.divisor = dividend, divisor


class Least(Compound):
    __slots__ = ("a", "b")

    def __init__(self, a: Lin, b: Lin) -> None:
        super().__init__(frozenset((a, b)))
        self.a, self.b = a, b


class Choice(Compound):
    __slots__ = ("cond", "a", "b")

    def __init__(self, cond: Formula, a: Lin, b: Lin) -> None:
        super().__init__(cond, a, b)
        self.cond, self.a, self.b = cond, a, b


class Opaque(Compound):
    """An unknown function, named by `label`, of `args`: a stride, or a value read from memory."""

    __slots__ = ("label", "args", "limits")

    def __init__(
        self, label: Hashable, args: tuple[Lin, ...] = (), limits: tuple[int, int] | None = None
    ) -> None:
        super().__init__(label, args)
        self.label, self.args, self.limits = label, args, limits


class Test(Compound):
    """`term == 0`, or `term >= 0`."""

    __slots__ = ("term", "is_equality")

    def __init__(self, term: Lin, is_equality: bool) -> None:
        super().__init__(term, is_equality)
        self.term, self.is_equality = term, is_equality


class Junction(Compound):
    """All of `items`, or any of them."""

    __slots__ = ("items", "is_all")

    def __init__(self, items: tuple[Formula, ...], is_all: bool) -> None:
        super().__init__(items, is_all)
        self.items, self.is_all = items, is_all


class ForAll(Compound):
    """Stands at the top of a query only, and is never negated."""

    __slots__ = ("variables", "body")

    def __init__(self, variables: tuple[Sym, ...], body: Formula) -> None:
        super().__init__(variables, body)
        self.variables, self.body = variables, body


Atom: TypeAlias = Sym | Floor | Least | Choice | Opaque
Formula: TypeAlias = Test | Junction

TRUE, FALSE = Junction((), True), Junction((), False)


def minimum(a: Lin, b: Lin) -> Lin:
    gap = a - b
    if not gap.terms:
        return a if gap.const <= 0 else b
    return Lin.of(Least(a, b))


def maximum(a: Lin, b: Lin) -> Lin:
    return -minimum(-a, -b)


def choice(cond: Formula, a: Lin, b: Lin) -> Lin:
    if cond is TRUE or a == b:
        return a
    return b if cond is FALSE else Lin.of(Choice(cond, a, b))


def ge(a: Lin, b: Lin | int) -> Formula:
    gap = a - b
    return Test(gap, False) if gap.terms else TRUE if gap.const >= 0 else FALSE


def gt(a: Lin, b: Lin | int) -> Formula:
    return ge(a, b + 1)


def le(a: Lin, b: Lin | int) -> Formula:
    return ge(Lin(b) if isinstance(b, int) else b, a)


def lt(a: Lin, b: Lin | int) -> Formula:
    return le(a + 1, b)


def eq(a: Lin, b: Lin | int) -> Formula:
    gap = a - b
    return Test(gap, True) if gap.terms else TRUE if gap.const == 0 else FALSE


def ne(a: Lin, b: Lin | int) -> Formula:
    return negate(eq(a, b))


def within(x: Lin, lo: Lin | int, hi: Lin | int) -> Formula:
    return all_of((ge(x, lo), lt(x, hi)))


def _junction(formulas: Iterable[Formula], is_all: bool) -> Formula:
    items: list[Formula] = []
    for f in formulas:
        if isinstance(f, Test):
            items.append(f)
        elif f.is_all == is_all:
            items += f.items
        elif f.items:
            items.append(f)
        else:
            return f
    if len(items) == 1:
        return items[0]
    return Junction(tuple(items), is_all) if items else TRUE if is_all else FALSE


def all_of(formulas: Iterable[Formula]) -> Formula:
    return _junction(formulas, True)


def any_of(formulas: Iterable[Formula]) -> Formula:
    return _junction(formulas, False)


def conjuncts(f: Formula) -> tuple[Formula, ...]:
    return f.items if isinstance(f, Junction) and f.is_all else (f,)


def negate(f: Formula) -> Formula:
    if isinstance(f, Junction):
        return _junction(map(negate, f.items), not f.is_all)
    below = lt(f.term, 0)
    return any_of((below, gt(f.term, 0))) if f.is_equality else below


def iff(a: Formula, b: Formula) -> Formula:
    return TRUE if a == b else all_of((any_of((negate(a), b)), any_of((a, negate(b)))))


def same_point(a: Iterable[Lin], b: Iterable[Lin]) -> Formula:
    return all_of(map(eq, a, b))


def indicator(f: Formula) -> Lin:
    return choice(f, ONE, ZERO)


def is_true(flag: Lin) -> Formula:
    """The formula for a bool that is held as 0 or 1."""
    for atom in flag.terms:
        if isinstance(atom, Choice) and flag == indicator(atom.cond):
            return atom.cond
    return ge(flag, 1)


def definition(atom: Atom) -> Formula:
    """All that is known of an atom, given its parts."""
    x = Lin.of(atom)
    match atom:
        case Floor():
            return within(atom.dividend - x * atom.divisor, 0, atom.divisor)
        case Least():
            return all_of((le(x, atom.a), le(x, atom.b), any_of((eq(x, atom.a), eq(x, atom.b)))))
        case Choice():
            taken = all_of((atom.cond, eq(x, atom.a)))
            return any_of((taken, all_of((negate(atom.cond), eq(x, atom.b)))))
        case Opaque(limits=(lo, hi)):
            return within(x, lo, hi + 1)
    return TRUE


def _inputs(atom: Atom) -> tuple[Lin | Formula, ...]:
    match atom:
        case Floor():
            return (atom.dividend,)
        case Least():
            return (atom.a, atom.b)
        case Choice():
            return (atom.cond, atom.a, atom.b)
        case Opaque():
            return atom.args
    return ()


def atoms(*values: Lin | Formula) -> Iterator[Atom]:
    """Every atom once, each after those that it is made of."""
    seen: set[Atom] = set()

    def visit(value: Lin | Formula) -> Iterator[Atom]:
        if isinstance(value, Junction):
            for item in value.items:
                yield from visit(item)
            return
        for atom in (value.term if isinstance(value, Test) else value).terms:
            if atom not in seen:
                seen.add(atom)
                for part in _inputs(atom):
                    yield from visit(part)
                yield atom

    for value in values:
        yield from visit(value)


def depends_on(value: Lin | Formula, variables: Iterable[Atom]) -> bool:
    return not set(variables).isdisjoint(atoms(value))


class Substitution:
    """Puts terms for atoms, everywhere at once."""

    def __init__(self, values: Mapping[Sym, Lin] | Mapping[Atom, Lin]) -> None:
        self._done: dict[Atom, Lin] = dict(values.items())

    def term(self, term: Lin) -> Lin:
        result = Lin(term.const)
        for atom, coefficient in term.terms.items():
            if atom not in self._done:
                self._done[atom] = self._rebuilt(atom)
            result = result.plus(self._done[atom], coefficient)
        return result

    def _rebuilt(self, atom: Atom) -> Lin:
        match atom:
            case Floor():
                return self.term(atom.dividend) // atom.divisor
            case Least():
                return minimum(self.term(atom.a), self.term(atom.b))
            case Choice():
                return choice(self.formula(atom.cond), self.term(atom.a), self.term(atom.b))
            case Opaque():
                return Lin.of(Opaque(atom.label, tuple(map(self.term, atom.args)), atom.limits))
        return Lin.of(atom)

    def formula(self, f: Formula) -> Formula:
        if isinstance(f, Junction):
            return _junction(map(self.formula, f.items), f.is_all)
        return (eq if f.is_equality else ge)(self.term(f.term), 0)
