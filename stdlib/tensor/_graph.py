"""The nodes that tensors stand for. Equal nodes are one object, so repeated work is shared."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from ._dtypes import DType
from ._indices import Index, Var, lowest, position, substituted

Shape: TypeAlias = tuple[Index, ...]
Point: TypeAlias = tuple[Index, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An index within a node is a function of `axes(shape)`."""

    shape: Shape
    dtype: DType
    operands: tuple[Node, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Input(Node):
    name: str
    age: int
    # An array that an expression captured, which `jit` passes by itself.
    array: Any = field(default=None)


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    value: bool | int | float


@dataclass(frozen=True, eq=False, repr=False)
class Counter(Node):
    """An index, as data."""

    value: Index


@dataclass(frozen=True, eq=False, repr=False)
class Map(Node):
    """One of the language's operations, on operands of this shape."""

    op: str


@dataclass(frozen=True, eq=False, repr=False)
class View(Node):
    at: Point
    # What must be at least 0 for the view to make sense: the proc's assertions.
    needs: tuple[Index, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Node):
    """The first operand where all the `tests` are at least 0, and the second elsewhere."""

    tests: tuple[Index, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Reduction(Node):
    """Over the operand's trailing axes."""

    op: str
    # What it reads from buffers, as a matrix product does.
    stored: tuple[Node, ...]


N = TypeVar("N", bound=Node)

_made: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def made(kind: type[N], shape: Shape, dtype: DType, operands: Sequence[Node], *fields: Any) -> N:
    # A constant goes by its text, since 0.0 == -0.0.
    key = (kind, shape, dtype, *map(id, operands), repr(fields) if kind is Constant else fields)
    node: N = _made.setdefault(key, kind(shape, dtype, tuple(operands), *fields))
    return node


def axes(shape: Shape) -> Point:
    return tuple(position(f"axis{k}", extent) for k, extent in enumerate(shape))


def at_point(indices: Iterable[Index], shape: Shape, point: Point) -> Point:
    """Functions of `axes(shape)`, at a point of that shape."""
    values = {Var(f"axis{k}", extent): point[k] for k, extent in enumerate(shape)}
    return tuple(substituted(e, values) for e in indices)


def view(source: Node, shape: Shape, at: Sequence[Index], needs: Iterable[Index] = ()) -> Node:
    """Element `axes(shape)` of the result is element `at` of the source."""
    needs = tuple(e for e in (*needs, *(extent - 1 for extent in shape)) if lowest(e) < 0)
    if isinstance(source, View):
        at, needs = at_point(source.at, source.shape, tuple(at)), source.needs + needs
        source = source.operands[0]
    if shape == source.shape and tuple(at) == axes(shape) and not needs:
        return source
    return made(View, shape, source.dtype, [source], tuple(at), tuple(dict.fromkeys(needs)))


def underlying(node: Node) -> Node:
    return node.operands[0] if isinstance(node, View) else node


def in_order(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they are made of, each once, operands first."""
    order: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order[node] = None
        elif node not in order:
            stack += [(node, True), *((operand, False) for operand in node.operands[::-1])]
    return list(order)
