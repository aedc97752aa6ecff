"""The value of an expression as a term, given what its names stand for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.nodes import BinaryOp, Function, ScalarType, UnaryOp
from ..ir.operators import is_index, operation
from ..ir.traverse import operands
from . import terms
from .precision import concrete, converted_type, operand_types
from .terms import FALSE, TRUE, Formula, Lin, Opaque

_RELATIONS: dict[object, Callable[[Lin, Lin], Formula]] = {
    BinaryOp.Lt: terms.lt,
    BinaryOp.Le: terms.le,
    BinaryOp.Eq: terms.eq,
    BinaryOp.Ne: terms.ne,
    BinaryOp.Gt: terms.gt,
    BinaryOp.Ge: terms.ge,
}


def unknown(label: Hashable, args: Sequence[Lin], type: ScalarType) -> Lin:
    """Some value of a type. A float is an integer that stands for its bits."""
    limits = type.limits() if type.is_integer() or type.is_bool() else None
    return Lin.of(Opaque(label, tuple(args), limits))


def affine(op: object, args: Sequence[Lin]) -> Lin | None:
    """An operation on unbounded integers, if the result is a term."""
    a, b = args[0], args[-1]
    match op:
        case BinaryOp.Add:
            return a + b
        case BinaryOp.Sub:
            return a - b
        case BinaryOp.Mul if not (a.terms and b.terms):
            return a * b.const if a.terms else b * a.const
        case BinaryOp.Div if not b.terms and b.const > 0:
            return a // b.const
        case BinaryOp.Mod if not b.terms and b.const > 0:
            return a % b.const
        case UnaryOp.Neg:
            return -a
        case Function.Min:
            return terms.minimum(a, b)
        case Function.Max:
            return terms.maximum(a, b)
    return None


def _wrapped(value: Lin, type: ScalarType) -> Lin:
    lo, hi = type.limits()
    return (value - lo) % (hi - lo + 1) + lo


def _integer_operation(op: object, args: Sequence[Lin], type: ScalarType) -> Lin | None:
    """The operations on integer data that people use to bring an index into range."""
    a, b = args[0], args[-1]
    if op is BinaryOp.BitAnd:
        for mask, other in ((a, b), (b, a)):
            if not mask.terms and mask.const >= 0 and mask.const & (mask.const + 1) == 0:
                return other % (mask.const + 1)
    if op is BinaryOp.Shr and not b.terms and 0 <= b.const < type.bits:
        return a // (1 << b.const)
    if op is BinaryOp.Div and not b.terms and b.const > 0:
        return terms.choice(terms.ge(a, 0), a // b.const, -(-a // b.const))
    result = affine(op, args)
    if result is None or op in (Function.Min, Function.Max, BinaryOp.Mod):
        return result
    return _wrapped(result, type)


class Evaluator:
    """Subclasses say what a variable, an element and a stride are."""

    __slots__ = ()

    def variable(self, name: Sym) -> Lin:
        raise NotImplementedError

    def load(self, name: Sym, idx: Sequence[Lin]) -> Lin:
        raise NotImplementedError

    def stride(self, name: Sym, dim: int) -> Lin:
        raise NotImplementedError

    def index(self, e: ir.Expr) -> Lin:
        """The value of a control expression. A bool is 0 or 1."""
        if isinstance(e, ir.Var):
            return self.variable(e.name)
        if isinstance(e, ir.Const):
            return Lin(int(e.value))
        if (op := operation(e)) and e.type is not ScalarType.Bool:
            result = affine(op, list(map(self.index, operands(e))))
            assert result is not None, "index arithmetic is affine"
            return result
        return self.stride(e.name, e.dim) if isinstance(e, ir.Stride) else self.value(e, e.type)

    def condition(self, e: ir.Expr) -> Formula:
        op, parts = operation(e), operands(e)
        match op:
            case BinaryOp.And | BinaryOp.BitAnd:
                return terms.all_of(map(self.condition, parts))
            case BinaryOp.Or | BinaryOp.BitOr:
                return terms.any_of(map(self.condition, parts))
            case UnaryOp.Not:
                return terms.negate(self.condition(parts[0]))
            case BinaryOp.Eq | BinaryOp.Ne | BinaryOp.BitXor if parts[0].type.is_bool():
                same = terms.iff(*map(self.condition, parts))
                return same if op is BinaryOp.Eq else terms.negate(same)
        if op in _RELATIONS:
            types = operand_types(e, ScalarType.Bool)
            lhs, rhs = map(self.value, parts, types)
            if any(type.is_float() for type in types):
                return terms.is_true(unknown((op, *types), (lhs, rhs), ScalarType.Bool))
            return _RELATIONS[op](lhs, rhs)
        if isinstance(e, ir.Const):
            return TRUE if e.value else FALSE
        return terms.is_true(self.value(e, ScalarType.Bool))

    def stored(self, e: ir.Expr, target: ScalarType) -> Lin:
        """What a place of this type holds once `e` is written to it."""
        source, target = converted_type(e, target), concrete(target)
        value = self.value(e, source)
        if source is target or (source.is_control() and is_index(target)):
            return value
        if source.is_float() or target.is_float():
            return unknown((source, target), [value], target)
        if target.is_bool():
            return terms.indicator(terms.ne(value, 0))
        (lo, hi), (least, most) = source.limits(), target.limits()
        return value if least <= lo and hi <= most else _wrapped(value, target)

    def value(self, e: ir.Expr, type: ScalarType) -> Lin:
        """The value of any scalar expression, computed in `type`."""
        match e:
            case ir.Read():
                return self.load(e.name, [self.index(i) for i in e.idx])
            case ir.ReadConfig():
                return self.load(e.config.symbol(e.field), ())
            case ir.Cast():
                return self.stored(e.arg, e.type)
            case ir.Const() if type.is_float() or not float(e.value).is_integer():
                return unknown((repr(float(e.value)), type), (), type)
            case ir.Const() | ir.Var() | ir.Stride():
                return self.index(e)
            case ir.Binary() | ir.Unary() if type.is_bool():
                return terms.indicator(self.condition(e))
        if type.is_indexable():
            return self.index(e)
        types = operand_types(e, type)
        args = list(map(self.value, operands(e), types))
        op = operation(e)
        if op is Function.Select:
            return terms.choice(terms.is_true(args[0]), args[1], args[2])
        if op and type.is_integer() and (exact := _integer_operation(op, args, type)):
            return exact
        name = e.extern if isinstance(e, ir.ExternCall) else op
        return unknown((name, type, *types), args, type)
