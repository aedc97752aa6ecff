"""What each operation on data means. The C back end must agree with this file.

Floats are numpy scalars, so that they keep their bits; integers and bools are Python's own.
Callers silence numpy's floating-point warnings.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ..ir.errors import BuildError
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import ON_INTEGERS
from ..ir.spelling import COMPARISONS

Operation: TypeAlias = Callable[..., Any]
Operator: TypeAlias = UnaryOp | BinaryOp | Function


@functools.cache
def dtype_of(t: ScalarType) -> np.dtype[Any]:
    if t is ScalarType.BF16:
        try:
            import ml_dtypes
        except ImportError:
            raise BuildError(
                "bf16 values need the package ml_dtypes", hint="pip install ml_dtypes"
            ) from None
        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    if t.is_bool():
        return np.dtype(bool)
    kind = "f" if t.is_float() else "i" if t.is_signed() else "u"
    return np.dtype(f"{kind}{t.bits // 8}")


def _identity(x: Any) -> Any:
    return x


def _wrapping(t: ScalarType) -> Operation:
    lo, mask = t.limits()[0], 2**t.bits - 1
    return lambda x: ((x - lo) & mask) + lo


def _saturating(t: ScalarType) -> Operation:
    lo, hi = t.limits()

    def saturate(value: Any) -> int:
        x = float(value)
        return 0 if x != x else lo if x <= lo else hi if x >= hi else int(x)

    return saturate


def _exactly(x: Any) -> Any:
    """numpy takes a Python int through f64, and so would round it twice."""
    if type(x) is not int:
        return x
    if -(2**63) <= x < 2**64:
        return np.int64(x) if x < 0 else np.uint64(x)
    return float(x) if x.bit_length() < 1024 else math.inf if x > 0 else -math.inf


@functools.cache
def conversion(source: ScalarType, target: ScalarType) -> Operation:
    if target.is_bool():
        return lambda x: bool(x != 0)
    if not target.is_float():
        return _saturating(target) if source.is_float() else _wrapping(target)
    make = dtype_of(target).type
    if 16 in (source.bits, target.bits):
        return lambda x: x if type(x) is make else make(np.float32(_exactly(x)))
    return lambda x: make(_exactly(x))


def constant(value: Any, t: ScalarType) -> Any:
    """A Python or numpy number as a value of type `t`."""
    if isinstance(value, int | np.integer | np.bool_):
        return conversion(ScalarType.I64, t)(int(value))
    return conversion(ScalarType.F64, t)(value)


def reinterpretation(source: ScalarType, target: ScalarType) -> Operation:
    before, after = dtype_of(source), dtype_of(target)
    unbox = _identity if target.is_float() else operator.methodcaller("item")
    return lambda x: unbox(np.array([x], before).view(after)[0])


def _minimum(a: Any, b: Any) -> Any:
    return a if a < b or a != a else b


def _maximum(a: Any, b: Any) -> Any:
    return a if a > b or a != a else b


_ON_ANY_NUMBER: dict[Operator, Operation] = {
    UnaryOp.Neg: operator.neg,
    BinaryOp.Add: operator.add,
    BinaryOp.Sub: operator.sub,
    BinaryOp.Mul: operator.mul,
    BinaryOp.Mod: operator.mod,
    Function.Abs: abs,
    Function.Min: _minimum,
    Function.Max: _maximum,
}

_BITWISE: dict[Operator, Operation] = {
    BinaryOp.BitAnd: operator.and_,
    BinaryOp.BitOr: operator.or_,
    BinaryOp.BitXor: operator.xor,
}

_ON_CONTROL: dict[Operator, Operation] = {
    **_ON_ANY_NUMBER,
    **_BITWISE,
    BinaryOp.Div: operator.floordiv,
    UnaryOp.Not: operator.not_,
    UnaryOp.Invert: operator.not_,
}


def _truncating_division(a: int, b: int) -> int:
    if b == 0:
        return 0
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _on_integers(op: Operator, t: ScalarType) -> Operation:
    bits, wrap = t.bits, _wrapping(t)
    unbounded: dict[Operator, Operation] = {
        **_ON_ANY_NUMBER,
        **_BITWISE,
        UnaryOp.Invert: operator.invert,
        BinaryOp.Div: _truncating_division,
        BinaryOp.Mod: lambda a, b: a % b if b else 0,
        BinaryOp.Shl: lambda a, n: a << n if 0 <= n < bits else 0,
        BinaryOp.Shr: lambda a, n: a >> (n if 0 <= n < bits else bits),
        Function.Fma: lambda a, b, c: a * b + c,
    }
    compute = unbounded[op]
    return lambda *args: wrap(compute(*args))


def _fma_f32(a: Any, b: Any, c: Any) -> Any:
    """The product is exact in f64; rounding the sum to odd makes the second rounding harmless."""
    product, addend = float(a) * float(b), float(c)
    total = product + addend
    if math.isfinite(total):
        part = total - product
        error = (product - (total - part)) + (addend - part)
        if error and math.frexp(total)[0] * 2**53 % 2 == 0:
            total = math.nextafter(total, math.copysign(math.inf, error))
    return np.float32(total)


def _fma_f64(a: Any, b: Any, c: Any) -> Any:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return np.float64(float(exact))
    except OverflowError:
        return np.float64(math.inf if exact > 0 else -math.inf)


def _power(a: Any, b: Any) -> Any:
    # Through the scalar operator: the ufunc takes a square root for 0.5, which differs at -inf.
    return a**b


_EXACT_ON_FLOATS: dict[Operator, Operation] = {
    **_ON_ANY_NUMBER,
    BinaryOp.Div: operator.truediv,
    Function.Reciprocal: np.reciprocal,
    Function.Sqrt: np.sqrt,
    Function.Floor: np.floor,
    Function.Ceil: np.ceil,
    Function.Trunc: np.trunc,
}

# Computed in f64, so that narrower results do not depend on numpy's vector approximations.
_TRANSCENDENTAL: dict[Operator, Operation] = {
    Function.Pow: _power,
    Function.Exp: np.exp,
    Function.Exp2: np.exp2,
    Function.Log: np.log,
    Function.Log2: np.log2,
    Function.Sin: np.sin,
    Function.Cos: np.cos,
    Function.Tanh: np.tanh,
}


def _through(wider: type, compute: Operation, result: type) -> Operation:
    return lambda *args: result(compute(*map(wider, args)))


def _on_floats(op: Operator, t: ScalarType) -> Operation:
    if t.bits == 16:
        return _through(np.float32, _on_floats(op, ScalarType.F32), dtype_of(t).type)
    if op is Function.Fma:
        return _fma_f64 if t.bits == 64 else _fma_f32
    if op in _TRANSCENDENTAL:
        return _through(np.float64, _TRANSCENDENTAL[op], dtype_of(t).type)
    return _EXACT_ON_FLOATS[op]


@functools.cache
def operation(op: Operator, t: ScalarType) -> Operation:
    """The function that applies `op` to operands of type `t`."""
    if op in COMPARISONS:
        return _through(float, ON_INTEGERS[op], bool) if t.is_float() else ON_INTEGERS[op]
    if t.is_control():
        return _ON_CONTROL[op]
    return _on_floats(op, t) if t.is_float() else _on_integers(op, t)
