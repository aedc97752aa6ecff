"""Write the nests of a lowered proc through the builder."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from loopwright import builder
from loopwright.builder import Buffer, Builder

from ._dtypes import BOOL, DType, is_float, language_name
from ._elements import Elements, Scalar
from ._graph import Node, Point, Reduction, Shape
from ._indices import (
    Atom,
    Index,
    Least,
    Quotient,
    Remainder,
    constant_part,
    literal,
    ordered_terms,
)
from ._nests import Loop, positions, regions, whole, without_divisions
from ._operations import OPERATIONS

_LEAVES = ("read", "constant", "index")
_UPDATES = {
    "add": operator.iadd,
    "multiply": operator.imul,
    "bitwise_or": operator.ior,
    "bitwise_and": operator.iand,
    "maximum": builder.maximum,
    "minimum": builder.minimum,
}


def _identity(op: str, dtype: DType) -> bool | int | float:
    if op not in ("maximum", "minimum"):
        kind = float if is_float(dtype) else bool if dtype == BOOL else int
        return kind(op in ("multiply", "bitwise_and"))
    if is_float(dtype):
        return -math.inf if op == "maximum" else math.inf
    return int(np.iinfo(dtype).min if op == "maximum" else np.iinfo(dtype).max)


def _shared(root: Scalar) -> set[Scalar]:
    """What is used twice, outside the sides of choices, and is worth a variable."""
    uses, stack = Counter[Scalar](), [root]
    while stack:
        scalar = stack.pop()
        uses[scalar] += 1
        if uses[scalar] == 1 and scalar.op != "choice":
            stack += scalar.operands
    return {scalar for scalar, count in uses.items() if count > 1 and scalar.op not in _LEAVES}


class Writer:
    def __init__(self, b: Builder) -> None:
        self._b, self._taken = b, set[str]()
        self.values: dict[Atom, Any] = {}
        self.buffers: dict[Node, Buffer] = {}

    def fresh(self, stem: str) -> str:
        numbered = (f"{stem}{k or ''}" for k in itertools.count())
        name = next(name for name in numbered if name not in self._taken)
        self._taken.add(name)
        return name

    def index(self, e: Index) -> Any:
        total: Any = None
        const = constant_part(e)
        for atom, scale in ordered_terms(e):
            part, sign = self._atom(atom, scale)
            part = part if abs(scale) == 1 else abs(scale) * part
            if total is None and sign < 0:
                total, const = (const - part, 0) if const else (-part, 0)
            else:
                total = part if total is None else total + part if sign > 0 else total - part
        if total is None or not const:
            return const if total is None else total
        return total + const if const > 0 else total - -const

    def _atom(self, atom: Atom, sign: int) -> tuple[Any, int]:
        match atom:
            case Quotient():
                return self.index(atom.of) // atom.by, sign
            case Remainder():
                return self.index(atom.of) % atom.by, sign
            case Least() if sign < 0:
                return builder.maximum(self.index(-atom.a), self.index(-atom.b)), 1
            case Least():
                return builder.minimum(self.index(atom.a), self.index(atom.b)), 1
        return self.values[atom], sign

    def at_least_zero(self, e: Index) -> Any:
        """With the negative terms on the other side."""
        left = Index(0, {atom: scale for atom, scale in ordered_terms(e) if scale > 0})
        below = Index(0, {atom: -scale for atom, scale in ordered_terms(e) if scale < 0})
        if below == 0:
            return self.index(left) >= -constant_part(e)
        return self.index(below) < self.index(left + constant_part(e) + 1)

    def extents(self, shape: Shape) -> list[Any]:
        return list(map(self.index, shape))

    def _key(self, node: Node, buffer: Buffer, at: Point) -> tuple[Any, ...]:
        """A buffer may have more or fewer axes of one element than its node."""
        rest = (self.index(i) for i, extent in zip(at, node.shape, strict=True) if extent != 1)
        return tuple(0 if isinstance(n, int) and n == 1 else next(rest) for n in buffer.shape)

    def nest(self, node: Node, target: Buffer) -> None:
        """Compute a node into `target`, from the buffers that are there so far."""
        kept = len(node.shape)
        source = node.operands[0] if isinstance(node, Reduction) else node
        point = positions(node.shape, "ij") + positions(source.shape[kept:], "k")
        trial = Elements(self.buffers)
        trial.of(source, point)
        point = without_divisions(point, list(trial.indices()))
        trial = Elements(self.buffers)
        trial.of(source, point)
        for loops, facts in regions(point[:kept], list(trial.tests())):
            element = Elements(self.buffers, facts).of(source, point)
            with self._loops(loops):
                key = self._key(node, target, point[:kept])
                if not isinstance(node, Reduction):
                    target[key] = self._value(element)
                    continue
                target[key] = _identity(node.op, node.dtype)
                with self._loops(whole(point[kept:])):
                    value = self._value(element)
                    target[key] = _UPDATES[node.op](target[key], value)

    @contextmanager
    def _loops(self, loops: Sequence[Loop]) -> Iterator[None]:
        with ExitStack() as stack:
            for var, lo, hi in loops:
                name = var.name
                while name in self._taken:
                    name += "_"
                loop = self._b.seq(self.index(lo), self.index(hi), name=name)
                self.values[var] = stack.enter_context(loop)
            yield

    def _value(self, root: Scalar) -> Any:
        shared, known = _shared(root), dict[Scalar, Any]()

        def value(scalar: Scalar) -> Any:
            if scalar not in known:
                if scalar.op in (*_LEAVES, "choice"):
                    result = self._leaf(scalar)
                else:
                    result = _applied(scalar, [value(x) for x in scalar.operands])
                is_kept = scalar in shared and not isinstance(result, Buffer)
                known[scalar] = self._b.load(result, self.fresh("t")) if is_kept else result
            return known[scalar]

        return value(root)

    def _leaf(self, scalar: Scalar) -> Any:
        if scalar.op == "constant":
            return scalar.detail
        if scalar.op == "read":
            buffer = self.buffers[scalar.detail]
            return buffer[self._key(scalar.detail, buffer, scalar.indices)]
        if scalar.op == "index":
            (index,) = scalar.indices
            value = builder.cast(self.index(index), "i64") if literal(index) else self.index(index)
            return builder.cast(value, language_name(scalar.dtype))
        test = functools.reduce(operator.and_, map(self.at_least_zero, scalar.indices))
        if _is_one_expression(scalar):
            return _select(scalar, test, *map(self._value, scalar.operands))
        result = self._b.alloc(self.fresh("t"), language_name(scalar.dtype))
        with self._b.if_(test):
            result[()] = self._value(scalar.operands[0])
        with self._b.else_():
            result[()] = self._value(scalar.operands[1])
        return result


def _is_one_expression(scalar: Scalar) -> bool:
    if scalar.op == "choice" and any(map(_shared, scalar.operands)):
        return False
    return all(map(_is_one_expression, scalar.operands))


def _typed(value: Any, dtype: DType) -> Any:
    """A literal takes its type from the operand beside it, so with none it must be given one."""
    return value if isinstance(value, builder.Value) else builder.cast(value, language_name(dtype))


def _select(scalar: Scalar, test: Any, a: Any, b: Any) -> Any:
    return builder.select(test, a if isinstance(b, builder.Value) else _typed(a, scalar.dtype), b)


def _applied(scalar: Scalar, values: list[Any]) -> Any:
    if scalar.op == "select":
        return _select(scalar, *values)
    if not isinstance(values[-1], builder.Value):
        values[0] = _typed(values[0], scalar.operands[0].dtype)
    if scalar.op == "cast":
        values.append(language_name(scalar.dtype))
    return OPERATIONS[scalar.op].emit(*values)
