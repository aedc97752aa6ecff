"""The ufuncs that the language lacks for some type, as formulas in those that it has."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from loopwright import ArgumentValueError

from ._dtypes import BOOL, is_float
from ._graph import Constant, Node, underlying
from ._operations import cast, constant, mapped

_LARGEST_UNROLLED_POWER = 4


def _operator(op: str) -> Callable[[Term, Term | float], Term]:
    return lambda a, b: call(op, a, b)


@dataclass(frozen=True, eq=False)
class Term:
    """A node with Python's operators. A number takes its type."""

    node: Node

    @property
    def is_float(self) -> bool:
        return is_float(self.node.dtype)

    @property
    def is_signed(self) -> bool:
        return self.node.dtype.kind not in "bu"

    def like(self, value: Term | float) -> Term:
        return value if isinstance(value, Term) else Term(constant(value, self.node.dtype))

    def __neg__(self) -> Term:
        return call("negative", self)

    def __abs__(self) -> Term:
        return call("absolute", self) if self.is_signed else self

    def __invert__(self) -> Term:
        return call("invert", self)

    __add__, __sub__ = _operator("add"), _operator("subtract")
    __mul__, __truediv__ = _operator("multiply"), _operator("divide")
    __mod__, __rshift__ = _operator("remainder"), _operator("right_shift")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __xor__ = _operator("bitwise_xor")
    __lt__, __gt__ = _operator("less"), _operator("greater")
    equals, differs = _operator("equal"), _operator("not_equal")


def call(op: str, first: Term, *others: Term | float) -> Term:
    return Term(mapped(op, first.node, *(first.like(x).node for x in others)))


def _select(cond: Term, a: Term, b: Term | float) -> Term:
    return Term(mapped("select", cond.node, a.node, a.like(b).node))


def _truth(x: Term) -> Term:
    return Term(cast(x.node, BOOL))


def _never(x: Term) -> Term:
    return Term(constant(False, BOOL))


def _on_floats(
    formula: Callable[[Term], Term], otherwise: Callable[[Term], Term]
) -> Callable[[Term], Term]:
    return lambda x: formula(x) if x.is_float else otherwise(x)


def _rounding(op: str) -> Callable[[Term], Term]:
    return _on_floats(lambda x: call(op, x), lambda x: x)


def _fmod(x: Term, y: Term) -> Term:
    if not x.is_float:
        return _select(y.equals(0), x.like(0), x - x / y * y)
    magnitude = abs(x) % abs(y)
    return _select(x < 0, -magnitude, magnitude)


def _floor_divide(x: Term, y: Term) -> Term:
    if not x.is_signed:
        return x / y
    rest = _fmod(x, y)
    quotient = (x - rest) / y if x.is_float else x / y
    quotient = _select(rest.differs(0) & ((rest < 0) ^ (y < 0)), quotient - 1, quotient)
    if not x.is_float:
        return quotient
    below = call("floor", quotient)
    return _select(y.equals(0), x / y, _select(quotient - below > 0.5, below + 1, below))


def _whole_power(x: Term, exponent: int) -> Term:
    if exponent < 2:
        return x if exponent else x.like(1)
    half = _whole_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _power(x: Term, y: Term) -> Term:
    source = underlying(y.node)
    exponent = source.value if isinstance(source, Constant) else None
    if x.is_float:
        if exponent in (0.5, -0.5):
            return call("sqrt", x) if exponent == 0.5 else x.like(1) / call("sqrt", x)
        if exponent not in range(-1, _LARGEST_UNROLLED_POWER + 1):
            return call("power", x, y)
        return x.like(1) / x if exponent == -1 else _whole_power(x, int(exponent or 0))
    if exponent is not None:
        if exponent < 0:
            raise ArgumentValueError("an integer has no negative power", hint="use a float")
        return _whole_power(x, int(exponent))
    result = x.like(1)
    for bit in range(8 * x.node.dtype.itemsize):
        result, x = _select(((y >> bit) & 1).equals(1), result * x, result), x * x
    return result


def _sign(x: Term) -> Term:
    return _select(x > 0, x.like(1), _select(x < 0, x.like(-1), x) if x.is_signed else x)


def _rint(x: Term) -> Term:
    below = call("floor", x)
    is_odd = (call("floor", below * 0.5) * 2).differs(below)
    return _select((x - below > 0.5) | ((x - below).equals(0.5) & is_odd), below + 1, below)


def _log1p(x: Term) -> Term:
    # The quotient makes up for what the addition rounded away.
    u = x + 1
    return _select(u.equals(1) | u.equals(math.inf), x, call("log", u) * (x / (u - 1)))


def _expm1(x: Term) -> Term:
    u = call("exp", x)
    near_zero = _select(u.equals(1), x, (u - 1) * (x / call("log", u)))
    return _select(abs(x) < 1, near_zero, u - 1)


def _sinh(x: Term) -> Term:
    return (_expm1(x) - _expm1(-x)) * 0.5


def _hypot(x: Term, y: Term) -> Term:
    large, small = call("maximum", abs(x), abs(y)), call("minimum", abs(x), abs(y))
    scaled = large * call("sqrt", small / large * (small / large) + 1)
    return _select(large.equals(0) | large.equals(math.inf), large, scaled)


def _logaddexp(x: Term, y: Term) -> Term:
    # Equal infinities have no difference.
    gap = _select(x.equals(y), x.like(0), abs(x - y))
    return call("maximum", x, y) + _log1p(call("exp", -gap))


def _ignoring_nan(op: str) -> Callable[[Term, Term], Term]:
    def formula(x: Term, y: Term) -> Term:
        plain = call(op, x, y)
        return _select(x.differs(x), y, _select(y.differs(y), x, plain)) if x.is_float else plain

    return formula


FORMULAS: dict[str, Callable[..., Term]] = {
    "positive": lambda x: x,
    "absolute": abs,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: x.like(1) / x,
    "sign": _sign,
    "floor_divide": _floor_divide,
    "fmod": _fmod,
    "power": _power,
    "fmax": _ignoring_nan("maximum"),
    "fmin": _ignoring_nan("minimum"),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "rint": _on_floats(_rint, lambda x: x),
    "log10": lambda x: call("log", x) * math.log10(math.e),
    "log1p": _log1p,
    "expm1": _expm1,
    "tan": lambda x: call("sin", x) / call("cos", x),
    "sinh": _sinh,
    "cosh": lambda x: (call("exp", x) + call("exp", -x)) * 0.5,
    "hypot": _hypot,
    "logaddexp": _logaddexp,
    "isnan": _on_floats(lambda x: x.differs(x), _never),
    "isinf": _on_floats(lambda x: abs(x).equals(math.inf), _never),
    "isfinite": _on_floats(lambda x: abs(x) < math.inf, lambda x: ~_never(x)),
    "logical_and": lambda x, y: _truth(x) & _truth(y),
    "logical_or": lambda x, y: _truth(x) | _truth(y),
    "logical_xor": lambda x, y: _truth(x) ^ _truth(y),
    "logical_not": lambda x: ~_truth(x),
}
