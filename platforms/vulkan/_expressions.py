"""The indices, elements and values of one kernel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopwright import DeviceError, LoopwrightError, ir
from loopwright.ir import BinaryOp, Function, ScalarType
from loopwright.targets import Affine, Atom, Facts

from .._index_width import LARGEST
from .._source import is_index, sum_text
from ._arithmetic import (
    I32,
    Value,
    as_index,
    call,
    convert,
    held,
    index_literal,
    infix,
    literal,
    operation,
    reinterpret,
)


class Buffer(NamedTuple):
    name: str
    type: ScalarType
    # A stride is a literal times some extents. A scalar has none.
    strides: tuple[tuple[int, tuple[Affine, ...]], ...] = ()
    is_array: bool = False
    is_words: bool = False  # a bool is stored as a u32
    is_atomic: bool = False  # each element is an `atomic<u32>`


class View(NamedTuple):
    buffer: Buffer
    starts: tuple[Affine, ...]
    open_dims: tuple[int, ...]

    @staticmethod
    def whole(buffer: Buffer) -> View:
        rank = len(buffer.strides)
        return View(buffer, (Affine.of(0),) * rank, tuple(range(rank)))

    def part(self, subscripts: Iterable[tuple[Affine, bool]]) -> View:
        """Given each leading dimension's start, and whether the dimension stays."""
        starts, closed = list(self.starts), set()
        for dim, (start, stays) in zip(self.open_dims, subscripts, strict=False):
            starts[dim] += start
            closed |= set() if stays else {dim}
        return View(self.buffer, tuple(starts), tuple(d for d in self.open_dims if d not in closed))


class Expressions:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.views: dict[ir.Sym, View] = {}
        self.variables: dict[ir.Sym, Value] = {}
        self.naturals: set[ir.Sym] = set()  # the variables that are never negative
        # What an unrolled loop's variable, or an inlined instruction's parameter, stands for.
        self.substitutes: dict[ir.Sym, Affine] = {}

    def affine(self, e: ir.Expr) -> Affine:
        """With the substitutes put in, and what they make constant worked out."""
        index = Affine.of(e)
        total = Affine.of(index.const)
        for atom, factor in index.terms.items():
            total += self._resolved(atom) * factor
        return total

    def _resolved(self, atom: Atom) -> Affine:
        match e := atom.expr:
            case ir.Var() if e.name in self.substitutes:
                return self.substitutes[e.name]
            case ir.Binary() | ir.Intrinsic(Function.Min | Function.Max):
                a, b = (self.affine(part).value for part in ir.operands(e))
                if a is not None and b is not None:
                    if isinstance(e, ir.Binary):
                        return Affine.of(divmod(a, b)[e.op is BinaryOp.Mod])
                    return Affine.of(min(a, b) if e.function is Function.Min else max(a, b))
        return Affine({atom: 1})

    def is_natural(self, e: ir.Expr) -> bool:
        index = self.affine(e)
        return index.const >= 0 and all(
            factor > 0 and self._is_natural_atom(atom.expr) for atom, factor in index.terms.items()
        )

    def _is_natural_atom(self, e: ir.Expr) -> bool:
        match e:
            case ir.Var():
                return e.name in self.naturals
            case ir.Binary():
                return e.op is BinaryOp.Mod or self.is_natural(e.lhs)
            case ir.Intrinsic(Function.Min | Function.Max):
                return (all if e.function is Function.Min else any)(map(self.is_natural, e.args))
        return False

    def index(self, index: Affine) -> Value:
        if max(map(abs, [index.const, *index.terms.values()])) > LARGEST:
            raise DeviceError(
                "Vulkan has 32-bit indices, and a constant in this one is larger",
                hint="compute it as data, in i64",
            )
        atoms = {atom: self._atom(atom.expr) for atom in index.terms}
        if list(index.terms.values()) == [1] and not index.const:
            return next(iter(atoms.values()))
        text = sum_text(index, lambda atom, is_factor: str(atoms[atom]))
        return Value(text, text.isdigit(), not atoms)

    def _atom(self, e: ir.Expr) -> Value:
        match e:
            case ir.Var():
                return self.variables[e.name]
            case ir.Binary():
                a, n = self.value(e.lhs), self.value(e.rhs)
                if self.is_natural(e.lhs) or self.facts.is_natural(Affine.of(e.lhs)):
                    return _on_natural(e.op, a, int(n.text))
                return call(f"lw_floor_{e.op.name.lower()}", a, n)
            case ir.Intrinsic(Function.Min | Function.Max):
                return call(e.function.name.lower(), *map(self.value, e.args))
            case ir.Cast():
                value = self.value(e.arg)
                return value if is_index(e.arg.type) else as_index(value, e.arg.type)
        raise DeviceError(
            "a shader has neither strides nor config state", at=e, hint="pass it as an argument"
        )

    def view(self, e: ir.Expr) -> View:
        if isinstance(e, ir.Read):
            return self.element(e.name, e.idx)
        if not isinstance(e, ir.Window):
            raise DeviceError("a shader has no config state", at=e, hint="pass it as an argument")
        return self.views[e.name].part(
            (self.affine(i.at), False) if isinstance(i, ir.Point) else (self.affine(i.lo), True)
            for i in e.idx
        )

    def element(self, name: ir.Sym, idx: Sequence[ir.Expr]) -> View:
        return self.views[name].part((self.affine(i), False) for i in idx)

    def place(self, view: View) -> str:
        """What stores the element at a view's origin."""
        if not view.buffer.is_array:
            return view.buffer.name
        flat, products = Affine.of(0), []
        for start, (scale, extents) in zip(view.starts, view.buffer.strides, strict=True):
            if not extents:
                flat += start * scale
            elif start.value != 0:
                products.append(" * ".join(str(self.index(n)) for n in (start * scale, *extents)))
        rest = [] if products and flat.value == 0 else [self.index(flat).text]
        return f"{view.buffer.name}[{' + '.join([*products, *rest]).replace('+ -', '- ')}]"

    def load(self, view: View) -> Value:
        place, buffer = self.place(view), view.buffer
        if buffer.is_atomic:
            return call(f"bitcast<{held(buffer.type)}>", f"atomicLoad(&{place})")
        return infix("!=", Value(place), Value("0u")) if buffer.is_words else Value(place)

    def value(self, e: ir.Expr) -> Value:
        """Data, a condition or an index."""
        if is_index(e.type):
            return self.index(self.affine(e))
        try:
            return self._data(e)
        except LoopwrightError as error:
            error.locate(e if e.span else ())
            raise

    def _data(self, e: ir.Expr) -> Value:
        match e:
            case ir.Var():
                return self.variables[e.name]
            case ir.Const():
                return literal(e.value, e.type)
            case ir.Cast() if is_index(e.arg.type):
                if (number := self.affine(e.arg).value) is not None:
                    return index_literal(number, e.type)
                return convert(self.value(e.arg), I32, e.type)
            case ir.Cast():
                return convert(self.value(e.arg), e.arg.type, e.type)
            case ir.Bitcast():
                return reinterpret(self.value(e.arg), e.arg.type, e.type)
            case ir.Intrinsic(Function.Select, (cond, a, b)):
                # Both are evaluated. In WGSL an access out of bounds only gives some value.
                args = [self.value(part) for part in (b, a, cond)]
                return call("select", *args)._replace(is_constant=all(v.is_constant for v in args))
            case ir.Unary(op) | ir.Binary(op) | ir.Intrinsic(op) | ir.ExternCall(op):
                parts = ir.operands(e)
                return operation(op, parts[0].type, list(map(self.value, parts)))
        return self.load(self.view(e))


def _on_natural(op: BinaryOp, a: Value, n: int) -> Value:
    if n.bit_count() != 1:
        return infix("/" if op is BinaryOp.Div else "%", a, Value(str(n)))
    if op is BinaryOp.Div:
        return infix(">>", a, Value(f"{n.bit_length() - 1}u"))
    return infix("&", a, Value(str(n - 1)))
