"""The language's functions, on values. Each applies to every element of a vector or a tile."""

from __future__ import annotations

from collections.abc import Callable

from .._compiler.ir import nodes as ir
from .._compiler.ir.errors import ArgumentTypeError
from .._compiler.ir.extern import Extern
from .._compiler.ir.nodes import Function, ScalarType
from ._spans import here
from ._values import UNTYPED, Operand, Value, as_type, combined, intrinsic


def _of_one(function: Function) -> Callable[[Operand], Value]:
    def apply(x: Operand) -> Value:
        return intrinsic(function, x)

    apply.__name__ = apply.__qualname__ = function.name.lower()
    apply.__doc__ = f"The language's `{apply.__name__}`, of a float."
    return apply


ceil = _of_one(Function.Ceil)
cos = _of_one(Function.Cos)
exp = _of_one(Function.Exp)
exp2 = _of_one(Function.Exp2)
floor = _of_one(Function.Floor)
log = _of_one(Function.Log)
log2 = _of_one(Function.Log2)
reciprocal = _of_one(Function.Reciprocal)
sin = _of_one(Function.Sin)
sqrt = _of_one(Function.Sqrt)
tanh = _of_one(Function.Tanh)
trunc = _of_one(Function.Trunc)


def minimum(a: Operand, b: Operand) -> Value:
    """The lesser of two indices, or of two numbers; NaN if either is."""
    return intrinsic(Function.Min, a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """The greater of two indices, or of two numbers; NaN if either is."""
    return intrinsic(Function.Max, a, b)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """`a * b + c`, rounded once."""
    return intrinsic(Function.Fma, a, b, c)


def select(cond: Operand, a: Operand, b: Operand) -> Value:
    """`a` if `cond`, else `b`. Only one is evaluated, so `cond` can guard an access."""
    return intrinsic(Function.Select, cond, a, b)


def cast(x: Operand, type: str | ScalarType) -> Value:
    """Convert data, a bool or an index."""
    return combined(lambda e: ir.Cast(e, as_type(type), here()), x)


def bitcast(x: Operand, type: str | ScalarType) -> Value:
    """The same bits, as another type of that width."""
    return combined(lambda e: ir.Bitcast(e, as_type(type), here()), x)


def call_extern(extern: Extern, *args: Operand) -> Value:
    """Apply an `Extern`, such as `loopwright.externs.relu`."""
    if not isinstance(extern, Extern):
        raise ArgumentTypeError(f"expected an Extern, not {extern!r}")
    if extern._intrinsic and len(args) == 1:
        return intrinsic(extern._intrinsic, *args)
    return combined(lambda *exprs: ir.ExternCall(extern, exprs, UNTYPED, here()), *args)
