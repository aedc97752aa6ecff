"""Print one statement on arrays or scalars."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Protocol

from loopwright import ir
from loopwright.ir import BinaryOp, Function, ReduceOp, ScalarType
from loopwright.targets import Affine

from ._arrays import ArrayStatement, Mask, Product, Slice, product_of
from ._values import (
    Expressions,
    Value,
    arithmetic,
    call,
    convert,
    dtype,
    literal,
    operator,
    widened,
)
from ._views import Scope, View

_COMBINE: dict[ReduceOp, BinaryOp | Function] = {
    op: Function[op.name] if op in (ReduceOp.Max, ReduceOp.Min) else BinaryOp[op.name]
    for op in ReduceOp
}
_FOLDS = {ReduceOp.Add: "jnp.sum", ReduceOp.Max: "jnp.max", ReduceOp.Min: "jnp.min"}


class Refs(Protocol):
    """How a statement reaches memory."""

    def place(self, view: View, /, *, is_written: bool = False) -> str: ...

    def is_edge(self, view: View, index: Affine, /) -> bool:
        """Is `index >= 0` only a test that the element lies in the array, and not past its end?"""


def tuple_text(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


class StatementPrinter:
    def __init__(
        self,
        statement: ArrayStatement,
        scope: Scope,
        refs: Refs,
        variable: Callable[[ir.Sym], Value],
    ) -> None:
        self._statement, self._scope, self._refs, self._outer = statement, scope, refs, variable
        self._write = statement.write
        self._element = scope.element(self._write.name, self._write.idx)
        self._target = self._slice(self._element)
        self._kind = self._element.buffer.type

    def _slice(self, element: View) -> Slice:
        found = self._statement.slice(element)
        assert found
        return found

    def _shape(self, order: Sequence[ir.Sym]) -> str:
        index = self._over(()).index
        return tuple_text([index(self._statement.axes[axis].extent).text for axis in order])

    def _over(self, order: Sequence[ir.Sym]) -> Expressions:
        """An array has a dimension for each of these loops, of extent 1 where it is constant."""

        def variable(name: ir.Sym) -> Value:
            if name not in order:
                return self._outer(name)
            count = call(
                "lax.broadcasted_iota", "jnp.int32", self._shape(order), str(order.index(name))
            )
            lo = self._statement.axes[name].lo
            return (
                count if lo.value == 0 else operator(BinaryOp.Add, self._over(()).index(lo), count)
            )

        def load(e: ir.Read) -> Value:
            view, axes = self._slice(self._scope.view_of(e))
            return _aligned(Value(self._refs.place(view)), axes, order)

        return Expressions(variable, load)

    def _condition(self, masks: Sequence[Mask], order: Sequence[ir.Sym]) -> Value:
        over = self._over(order)
        tests = (over.is_natural(m) if isinstance(m, Affine) else over.value(m) for m in masks)
        return functools.reduce(functools.partial(operator, BinaryOp.And), tests)

    def _axes(self, *parts: Mask) -> set[ir.Sym]:
        return self._statement.axes_of(*parts, scope=self._scope)

    def _full(self, value: Value, varies: set[ir.Sym], order: Sequence[ir.Sym]) -> Value:
        if order and not varies:
            return call("jnp.full", self._shape(order), value, dtype(self._kind))
        return (
            value if varies >= set(order) else call("jnp.broadcast_to", value, self._shape(order))
        )

    def text(self) -> str:
        write, target, order = self._write, self._target, self._target.axes
        # What a step writes past the edge of an array is dropped.
        masks = [
            mask
            for mask in self._statement.masks
            if not (isinstance(mask, Affine) and self._refs.is_edge(self._element, mask))
        ]
        inner = [mask for mask in masks if not self._axes(mask) <= set(order)]
        masks = [mask for mask in masks if mask not in inner]
        if product := product_of(self._statement, target, self._scope):
            value, varies = self._product(product, inner), set(order)
        elif len(order) < len(self._statement.axes):
            value, varies = self._fold(inner), set(order)
        else:
            value, varies = self._over(order).value(write.rhs), self._axes(write.rhs)
        if isinstance(write, ir.Assign) and not masks:
            value = self._full(value, varies, order)
            return f"{self._refs.place(target.view, is_written=True)} = {value.text}"
        old = Value(self._refs.place(target.view))
        place = self._refs.place(target.view, is_written=True)
        if isinstance(write, ir.Reduce):
            if write.op is ReduceOp.Add and self._kind.bits == 32 and not masks:
                return f"{place} += {value.text}"
            value = arithmetic(_COMBINE[write.op], self._kind, [old, value])
        if masks:
            value = call("jnp.where", self._condition(masks, order), value, old)
        return f"{place} = {value.text}"

    def _fold(self, masks: Sequence[Mask]) -> Value:
        write, kept, wide = self._write, self._target.axes, widened(self._kind)
        assert isinstance(write, ir.Reduce)
        # In the order of the largest operand, which then needs no transposition.
        sources = (self._slice(self._scope.view_of(e)).axes for e in self._statement.sources())
        order = list(dict.fromkeys([*max(sources, key=len, default=()), *self._statement.axes]))
        value = convert(self._over(order).value(write.rhs), self._kind, wide)
        varies = self._axes(write.rhs, *masks)
        if masks:
            value = call(
                "jnp.where", self._condition(masks, order), value, _identity(write.op, wide)
            )
        if not varies >= set(order):
            value = call("jnp.broadcast_to", call(dtype(wide), value), self._shape(order))
        folded = [str(dim) for dim, axis in enumerate(order) if axis not in kept]
        axis = folded[0] if len(folded) == 1 else tuple_text(folded)
        total = call(_FOLDS[write.op], value, *([f"axis={axis}"] if kept else []))
        return convert(_aligned(total, [a for a in order if a in kept], kept), wide, self._kind)

    def _product(self, product: Product, masks: Sequence[Mask]) -> Value:
        factors, wide = [product.left, product.right], widened(self._kind)
        # The matrix unit multiplies narrow types exactly, so it needs no cast.
        narrow = [e.arg for e in factors if isinstance(e, ir.Cast)]
        if [e.type for e in narrow] in ([ScalarType.BF16] * 2, [ScalarType.I8] * 2):
            factors = narrow if narrow[0].type.is_float() == wide.is_float() else factors
        operands, depths = list[Value](), []
        for e, axis in zip(factors, self._target.axes, strict=True):
            order: Sequence[ir.Sym] = (
                (axis, product.depth) if not operands else (product.depth, axis)
            )
            if isinstance(e, ir.Read):
                order = self._slice(self._scope.view_of(e)).axes
            value = self._over(order).value(e)
            if masks:
                value = call("jnp.where", self._condition(masks, order), value, literal(0, e.type))
            operands.append(value)
            depths.append(order.index(product.depth))
        is_f32 = factors[0].type is ScalarType.F32
        option = (
            "precision=lax.Precision.HIGHEST" if is_f32 else f"preferred_element_type={dtype(wide)}"
        )
        if depths == [1, 0]:
            return convert(call("jnp.dot", *operands, option), wide, self._kind)
        contraction = f"((({depths[0]},), ({depths[1]},)), ((), ()))"
        return convert(call("lax.dot_general", *operands, contraction, option), wide, self._kind)


def _aligned(value: Value, axes: Sequence[ir.Sym], order: Sequence[ir.Sym]) -> Value:
    """An array over the loops `axes`, as one over `order`."""
    moves = [axes.index(axis) for axis in order if axis in axes]
    if moves == [1, 0]:
        value = Value(f"{value.at()}.T")
    elif moves != sorted(moves):
        value = call("jnp.transpose", value, str(tuple(moves)))
    if axes and len(axes) < len(order):
        value = Value(f"{value.at()}[{', '.join(':' if a in axes else 'None' for a in order)}]")
    return value


def _identity(op: ReduceOp, kind: ScalarType) -> Value:
    if op is ReduceOp.Add:
        return literal(0.0 if kind.is_float() else 0, kind)
    least, most = (float("-inf"), float("inf")) if kind.is_float() else kind.limits()
    return literal(least if op is ReduceOp.Max else most, kind)
