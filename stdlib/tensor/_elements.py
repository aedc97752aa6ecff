"""One element of a tensor, as a graph of scalars over reads of buffers."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ._dtypes import DType
from ._graph import Choice, Constant, Counter, Map, Node, Point, View, at_point
from ._indices import Index, lowest


@dataclass(frozen=True, eq=False)
class Scalar:
    """`op` is an operation, or else one of these.

    "read": of the node `detail` at `indices`. "constant": `detail`. "index": `indices[0]`.
    "choice": the first operand if all `indices` are at least 0, and only then may it be computed.
    """

    op: str
    dtype: DType
    operands: tuple[Scalar, ...] = ()
    indices: tuple[Index, ...] = ()
    detail: Any = None


class Elements:
    """Makes each scalar once. `facts` are at least 0 wherever these scalars are computed."""

    def __init__(self, buffers: Collection[Node], facts: Sequence[Index] = ()) -> None:
        self._buffers, self._facts = buffers, facts
        self._made: dict[Hashable, Scalar] = {}
        self._found: dict[tuple[Node, Point], Scalar] = {}

    def indices(self) -> Iterator[Index]:
        """All that the scalars so far use."""
        return (index for scalar in self._made.values() for index in scalar.indices)

    def tests(self) -> Iterator[Index]:
        return (test for s in self._made.values() if s.op == "choice" for test in s.indices)

    def of(self, node: Node, at: Point) -> Scalar:
        if node in self._buffers:
            return self._scalar("read", node, indices=at, detail=node)
        if (node, at) not in self._found:
            self._found[node, at] = self.computed(node, at)
        return self._found[node, at]

    def computed(self, node: Node, at: Point) -> Scalar:
        match node:
            case Constant():
                return self._scalar("constant", node, detail=node.value)
            case Counter():
                return self._scalar("index", node, indices=at_point([node.value], node.shape, at))
            case View():
                return self.of(node.operands[0], at_point(node.at, node.shape, at))
            case Map():
                return self._scalar(node.op, node, [self.of(x, at) for x in node.operands])
            case Choice():
                return self._choice(node, at)
        return self.of(node, at)

    def _choice(self, node: Choice, at: Point) -> Scalar:
        tests = [test for test in at_point(node.tests, node.shape, at) if not self._holds(test)]
        if any(self._holds(-test - 1) for test in tests):
            return self.of(node.operands[1], at)
        if not tests:
            return self.of(node.operands[0], at)
        return self._scalar("choice", node, [self.of(x, at) for x in node.operands], tests)

    def _holds(self, test: Index) -> bool:
        return lowest(test) >= 0 or any(lowest(test - fact) >= 0 for fact in self._facts)

    def _scalar(
        self,
        op: str,
        node: Node,
        operands: Sequence[Scalar] = (),
        indices: Sequence[Index] = (),
        detail: Any = None,
    ) -> Scalar:
        parts = (op, node.dtype, tuple(operands), tuple(indices))
        key = (*parts, repr(detail) if op == "constant" else detail)
        return self._made.setdefault(key, Scalar(*parts, detail))
