"""Print the expressions of one function."""

from __future__ import annotations

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import TypeCheckError
from ..ir.memory import DRAM
from ..ir.nodes import BinaryOp, Function, ScalarType
from ..ir.operators import ON_INTEGERS, is_index
from ..ir.spelling import BINARY, COMPARISONS, CONNECTIVES
from ..ir.traverse import subexprs
from . import arithmetic, code
from .arithmetic import BOOL, Value
from .code import Code
from .facts import Facts
from .indices import Index, IndexPrinter, Pitch
from .ranges import INT64, Range
from .unit import Unit, extern_type, hook_text
from .views import Storage, View

_TAUTOLOGIES = ("-Wtautological-compare", "-Wtype-limits", "-Wbool-compare")


def reads_state(*exprs: ir.Expr) -> bool:
    """Could a later statement change the value?"""
    return any(isinstance(e, ir.Read | ir.ReadConfig) for e in subexprs(exprs))


class ExprPrinter:
    def __init__(self, unit: Unit, facts: Facts) -> None:
        self.unit, self.facts = unit, facts
        self.indices = IndexPrinter()
        self.integers: dict[Sym, Index] = {}
        self.flags: dict[Sym, Code] = {}
        self.views: dict[Sym, View] = {}

    def index(self, e: ir.Expr) -> Index:
        match e:
            case ir.Var():
                return self.integers[e.name]
            case ir.Const():
                return Index.literal(int(e.value))
            case ir.Unary(ir.UnaryOp.Neg):
                return self.index(e.arg) * -1
            case ir.Binary(BinaryOp.Add):
                return self.index(e.lhs) + self.index(e.rhs)
            case ir.Binary(BinaryOp.Sub):
                return self.index(e.lhs) - self.index(e.rhs)
            case ir.Binary(BinaryOp.Mul):
                lhs, rhs = self.index(e.lhs), self.index(e.rhs)
                if lhs.value is not None:
                    return rhs * lhs.value
                if rhs.value is not None:
                    return lhs * rhs.value
            case ir.Binary(BinaryOp.Div | BinaryOp.Mod):
                lhs, divisor = self.index(e.lhs), self.index(e.rhs).value
                if divisor is not None and divisor > 0:
                    is_natural = lhs.range.least >= 0 or self.facts.is_natural(e.lhs)
                    return self.indices.divide(lhs, divisor, is_natural, e.op is BinaryOp.Mod)
            case ir.Intrinsic(Function.Min | Function.Max, (a, b)):
                is_min = e.function is Function.Min
                return self.indices.extremum(self.index(a), self.index(b), is_min)
            case ir.Stride():
                return as_index(self.views[e.name].logical_stride(e.dim, self.indices))
            case ir.ReadConfig():
                return Index.of(Code(self.unit.field(e.config, e.field)), INT64)
            case ir.Cast():
                return self.index(e.arg) if is_index(e.arg.type) else self._data_as_index(e.arg)
        raise TypeCheckError("this is not index arithmetic", at=e)

    def _data_as_index(self, e: ir.Expr) -> Index:
        is_narrow = not e.type.is_float() and e.type.bits < 64
        value = arithmetic.convert(self.value(e), ScalarType.I64).code
        if e.type is ScalarType.I64 and not isinstance(e, ir.Read):
            # It may be made of literals, which C takes for `int`s.
            value = code.cast("int64_t", value)
        return Index.of(value, Range.between(*e.type.limits()) if is_narrow else INT64)

    def value(self, e: ir.Expr) -> Value:
        """Data, a condition, or an index that is wrapped to 64 bits."""
        if is_index(e.type):
            return Value(self.indices.narrow(self.index(e)), ScalarType.I64)
        match e:
            case ir.Var():
                return Value(self.flags[e.name], e.type)
            case ir.Const():
                return arithmetic.literal(e.value, e.type)
            case ir.Read() | ir.ReadConfig():
                return Value(self.view(e).element(self.indices), e.type)
            case ir.Unary():
                return arithmetic.unary(e.op, self.value(e.arg))
            case ir.Binary() if e.op in COMPARISONS:
                return Value(self._comparison(e), BOOL)
            case ir.Binary():
                if e.op in CONNECTIVES and _may_overlap(e):
                    self.unit.false_alarms.update(_TAUTOLOGIES)
                return arithmetic.binary(e.op, self.value(e.lhs), self.value(e.rhs))
            case ir.Cast() if is_index(e.arg.type):
                return self._index_as_data(self.index(e.arg), e.type)
            case ir.Cast():
                if e.type is BOOL:
                    self.unit.false_alarms.update(_TAUTOLOGIES)
                return arithmetic.convert(self.value(e.arg), e.type)
            case ir.Bitcast():
                return arithmetic.bitcast(self.value(e.arg), e.type)
            case ir.Intrinsic(Function.Select, (cond, a, b)):
                return arithmetic.select(self.value(cond).code, self.value(a), self.value(b))
            case ir.Intrinsic():
                return arithmetic.function(e.function, [self.value(arg) for arg in e.args])
            case ir.ExternCall():
                return self._extern(e)
        raise TypeCheckError("a window is not a value", at=e)

    def _index_as_data(self, index: Index, kind: ScalarType) -> Value:
        atom = self.indices.atom(index)
        if kind is ScalarType.I64 and not atom.is_wide:
            return Value(atom.code, kind)
        return arithmetic.convert(Value(atom.code, ScalarType.Index), kind)

    def _comparison(self, e: ir.Binary) -> Code:
        if is_index(e.lhs.type):
            a, b = self.index(e.lhs), self.index(e.rhs)
            gap, compare = (a - b).range, ON_INTEGERS[e.op]
            possible = {gap.least, gap.greatest, min(max(0, gap.least), gap.greatest)}
            if len(outcomes := {compare(difference, 0) for difference in possible}) == 1:
                return arithmetic.literal(outcomes.pop(), BOOL).code
            lhs, rhs = self.indices.atom(a).code, self.indices.atom(b).code
            is_suspect = reads_state(e)
        else:
            lhs, rhs = (arithmetic.comparable(self.value(side)) for side in (e.lhs, e.rhs))
            is_suspect = not e.lhs.type.is_float() or lhs == rhs
        if is_suspect:
            self.unit.false_alarms.update(_TAUTOLOGIES)
        return code.binary(BINARY[e.op], lhs, rhs)

    def _extern(self, e: ir.ExternCall) -> Value:
        kind = extern_type(e.type)
        ctype, values = kind.ctype(), map(self.value, e.args)
        args = [arithmetic.convert(v, extern_type(v.type)).code for v in values]
        text = code.foreign(hook_text(e.extern.compile, [a.at(code.ATOM) for a in args], ctype))
        function = text.text.partition("(")[0]
        is_own_function = text == code.call(function, *(a.at(code.ATOM) for a in args)) and any(
            f" {ctype} {function}(" in f" {definition}" for definition in self.unit.globals
        )
        # Any other C may well have another type, as `sin` of a float has.
        text = code.call(function, *args) if is_own_function else code.cast(ctype, text)
        return arithmetic.convert(Value(text, kind), e.type)

    def view(self, e: ir.Expr) -> View:
        """The storage that a read, a window or a config field stands for."""
        match e:
            case ir.Read():
                return self.views[e.name].part([(self.index(i), None) for i in e.idx])
            case ir.Window():
                return self.views[e.name].part([self._subscript(i) for i in e.idx])
            case ir.ReadConfig():
                return View.whole(Storage(self.unit.field(e.config, e.field), e.type, DRAM))
        raise TypeCheckError("this is not a buffer", at=e)

    def _subscript(self, i: ir.Subscript) -> tuple[Index, Index | None]:
        if isinstance(i, ir.Point):
            return self.index(i.at), None
        lo = self.index(i.lo)
        return lo, self.index(i.hi) - lo


def as_index(pitch: Pitch) -> Index:
    return Index.of(pitch.times(), INT64) if pitch.factors else Index.literal(pitch.scale)


def _may_overlap(e: ir.Binary) -> bool:
    """Does it compare one thing with two literals? Compilers warn if the result is fixed."""
    tests = [part for part in subexprs([e]) if isinstance(part, ir.Binary)]
    against_literals = [
        t for t in tests if t.op in COMPARISONS and ir.Const in (type(t.lhs), type(t.rhs))
    ]
    return len(against_literals) > 1
