"""Expressions, and Python's operators on them."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from .._compiler.analysis.spelled import Spelled
from .._compiler.frontend.typecheck import Checker
from .._compiler.ir import make
from .._compiler.ir import nodes as ir
from .._compiler.ir.base import Sym
from .._compiler.ir.errors import ArgumentTypeError, LimitError, TypeCheckError
from .._compiler.ir.limits import MAX_EXPR_DEPTH, MAX_EXPR_SIZE, make_room
from .._compiler.ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from .._compiler.ir.printer import describe
from .._compiler.ir.spelling import COMPARISONS, TYPES
from .._compiler.ir.tracebacks import trim_methods_and_operators
from ._spans import here

if TYPE_CHECKING:
    from ._draft import Draft

Operand: TypeAlias = "Value | int | float"

# Until a statement is checked, a node's type says only whether it is a bool.
UNTYPED = ScalarType.R

# The position within a vector or a tile along each axis, the last first. A store binds them.
LANES = tuple(Sym(f"lane{axis}") for axis in range(32))

_LARGEST_UNROLLED_POWER = 4


def _operator(op: BinaryOp, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    return lambda a, b: binary(op, b, a) if reflected else binary(op, a, b)


@trim_methods_and_operators
class Value:
    """An index, a condition, or data: a scalar, or a vector or a tile that has a `shape`."""

    # numpy's scalars then leave `np.float32(2) * value` to this class.
    __array_ufunc__ = None

    def __init__(
        self,
        expr: ir.Expr,
        draft: Draft | None = None,
        extents: tuple[ir.Expr, ...] = (),
        reads: Mapping[Sym, int] | None = None,
        size: int = 1,
        depth: int = 1,
    ) -> None:
        self._expr, self._draft, self._extents = expr, draft, extents
        self._reads = reads or {}  # when each buffer was first read
        self._size, self._depth = size, depth

    def _read(self) -> Value:
        return self

    @property
    def type(self) -> ScalarType:
        """The type of an element. Data that is made of literals alone is `R`."""
        checker = self._draft.checker() if self._draft else Checker({})
        return checker.any(self._expr).type

    @property
    def shape(self) -> tuple[Value | int, ...]:
        """The extents, each an `int` where it is a literal; `()` for a scalar."""
        literals = map(make.literal, self._extents)
        return tuple(
            Value(e, self._draft) if n is None else n
            for e, n in zip(self._extents, literals, strict=True)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {describe(self._expr)}>"

    def __bool__(self) -> NoReturn:
        raise ArgumentTypeError(
            f"`{describe(self._expr)}` has no value until the kernel runs",
            hint="use `with b.if_(...)` or `select`, `&`, `|` and `~`, `minimum` and `maximum`",
        )

    def __index__(self) -> NoReturn:
        raise ArgumentTypeError(
            f"`{describe(self._expr)}` has no value until the kernel runs",
            hint="loop with `with b.seq(n) as i`",
        )

    __add__, __radd__ = _operator(BinaryOp.Add), _operator(BinaryOp.Add, True)
    __sub__, __rsub__ = _operator(BinaryOp.Sub), _operator(BinaryOp.Sub, True)
    __mul__, __rmul__ = _operator(BinaryOp.Mul), _operator(BinaryOp.Mul, True)
    __truediv__, __rtruediv__ = _operator(BinaryOp.Div), _operator(BinaryOp.Div, True)
    __mod__, __rmod__ = _operator(BinaryOp.Mod), _operator(BinaryOp.Mod, True)
    __and__, __rand__ = _operator(BinaryOp.BitAnd), _operator(BinaryOp.BitAnd, True)
    __or__, __ror__ = _operator(BinaryOp.BitOr), _operator(BinaryOp.BitOr, True)
    __xor__, __rxor__ = _operator(BinaryOp.BitXor), _operator(BinaryOp.BitXor, True)
    __lshift__, __rlshift__ = _operator(BinaryOp.Shl), _operator(BinaryOp.Shl, True)
    __rshift__, __rrshift__ = _operator(BinaryOp.Shr), _operator(BinaryOp.Shr, True)
    __lt__, __le__ = _operator(BinaryOp.Lt), _operator(BinaryOp.Le)
    __gt__, __ge__ = _operator(BinaryOp.Gt), _operator(BinaryOp.Ge)
    __eq__, __ne__ = _operator(BinaryOp.Eq), _operator(BinaryOp.Ne)  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __floordiv__(self, other: Operand) -> Value:
        a, b = self._read(), as_value(other)
        type = (a / b).type
        if type.is_float():
            return intrinsic(Function.Floor, a / b)
        if not (type.is_integer() and type.is_signed()):
            return a / b
        is_rounded_up = (a % b != 0) & ((a < 0) != (b < 0))
        return a / b - intrinsic(Function.Select, is_rounded_up, 1, 0)

    def __rfloordiv__(self, other: Operand) -> Value:
        return as_value(other) // self

    def __pow__(self, other: Operand) -> Value:
        if type(other) is int and 1 <= other <= _LARGEST_UNROLLED_POWER:
            return self._read() if other == 1 else self ** (other - 1) * self
        return intrinsic(Function.Pow, self, other)

    def __rpow__(self, other: Operand) -> Value:
        return intrinsic(Function.Pow, other, self)

    def __pos__(self) -> Value:
        return self._read()

    def __neg__(self) -> Value:
        return combined(lambda e: ir.Unary(UnaryOp.Neg, e, UNTYPED, here()), self)

    def __abs__(self) -> Value:
        is_index = self.type.is_indexable()
        return intrinsic(Function.Max, self, -self) if is_index else intrinsic(Function.Abs, self)

    def __invert__(self) -> Value:
        if self._expr.type.is_bool():
            return combined(lambda e: ir.Unary(UnaryOp.Not, e, ScalarType.Bool, here()), self)
        return combined(lambda e: ir.Unary(UnaryOp.Invert, e, UNTYPED, here()), self)


def as_value(x: object) -> Value:
    if isinstance(x, Value):
        return x._read()
    if getattr(x, "shape", None) == () and hasattr(x, "item"):
        x = x.item()
    if isinstance(x, bool):
        return Value(ir.Const(x, ScalarType.Bool, here()))
    if isinstance(x, numbers.Integral):
        return Value(ir.Const(int(x), ScalarType.Int, here()))
    if isinstance(x, numbers.Real):
        return Value(ir.Const(float(x), ScalarType.R, here()))
    raise ArgumentTypeError(
        f"a kernel cannot use a Python {type(x).__name__} as a value",
        hint="only numbers are captured; declare an array with `b.buffer`",
    )


def as_type(type: object) -> ScalarType:
    if isinstance(type, str | ScalarType) and str(type) in TYPES:
        return TYPES[str(type)]
    raise ArgumentTypeError(f"{type!r} is not a type", hint=f"the types are {', '.join(TYPES)}")


def shape_text(extents: Sequence[ir.Expr]) -> str:
    return f"[{', '.join(map(describe, extents))}]"


def common_extents(a: tuple[ir.Expr, ...], b: tuple[ir.Expr, ...]) -> tuple[ir.Expr, ...]:
    """The longer of two shapes, which must end in the shorter."""
    if a and b:
        spelled = Spelled()
        if any(
            spelled.index(x) != spelled.index(y) for x, y in zip(a[::-1], b[::-1], strict=False)
        ):
            raise TypeCheckError(
                f"the shapes {shape_text(a)} and {shape_text(b)} differ", at=here()
            )
    return a if len(a) >= len(b) else b


def combined(node: Callable[..., ir.Expr], *operands: object) -> Value:
    """The value that `node` makes of the operands' expressions, element by element."""
    parts = list(map(as_value, operands))
    draft, extents, reads = None, tuple[ir.Expr, ...](), dict[Sym, int]()
    for part in parts:
        draft, extents = draft or part._draft, common_extents(extents, part._extents)
        for base, time in part._reads.items():
            reads[base] = min(time, reads.get(base, time))
    size = 1 + sum(part._size for part in parts)
    depth = 1 + max((part._depth for part in parts), default=0)
    if size > MAX_EXPR_SIZE or depth > MAX_EXPR_DEPTH:
        raise LimitError(
            f"an expression may be {MAX_EXPR_DEPTH} levels deep and have {MAX_EXPR_SIZE} nodes",
            at=here(),
            hint="a value is written out at each use: keep one with `b.load(value)`",
        )
    make_room(depth)
    return Value(node(*(part._expr for part in parts)), draft, extents, reads, size, depth)


def binary(op: BinaryOp, lhs: object, rhs: object) -> Value:
    def node(a: ir.Expr, b: ir.Expr) -> ir.Expr:
        if op in COMPARISONS:
            return ir.Binary(op, a, b, ScalarType.Bool, here())
        if not (a.type.is_bool() and b.type.is_bool()):
            return ir.Binary(op, a, b, UNTYPED, here())
        # As connectives, they let the left side guard an access on the right.
        logical = {BinaryOp.BitAnd: BinaryOp.And, BinaryOp.BitOr: BinaryOp.Or}.get(op, op)
        return ir.Binary(logical, a, b, ScalarType.Bool, here())

    return combined(node, lhs, rhs)


def intrinsic(function: Function, *operands: object) -> Value:
    def node(*args: ir.Expr) -> ir.Expr:
        type = ScalarType.Bool if args[-1].type.is_bool() else UNTYPED
        return ir.Intrinsic(function, args, type, here())

    return combined(node, *operands)
