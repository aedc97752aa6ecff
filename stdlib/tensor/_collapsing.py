"""Merge the axes of an element-wise kernel whose rows are too short to fill vectors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ._graph import Constant, Input, Map, Node, Point, View, at_point, axes, in_order
from ._indices import ONE, constant_part
from ._reshaping import reshaped

_LONG_ROW = 32
_FEW_ELEMENTS = 4096


def _positions(outputs: Sequence[Node], inputs: Sequence[Input]) -> dict[Node, Point] | None:
    """Which axes each input follows, if that is all that the outputs ask of them."""
    shape, order = outputs[0].shape, in_order(outputs)
    if any(x.shape != shape for x in outputs):
        return None
    if not all(isinstance(node, Input | Constant | Map | View) for node in order):
        return None
    uses: dict[Node, set[Point]] = {node: set() for node in (*inputs, *order)}
    for node in outputs:
        uses[node].add(axes(shape))
    for node in reversed(order):
        points = uses[node]
        if isinstance(node, View):
            points = {at_point(node.at, node.shape, at) for at in points}
        if len(points) > 1:
            return None
        for operand in node.operands:
            uses[operand] |= points
    found: dict[Node, Point] = {}
    for node in filter(uses.__getitem__, inputs):
        (at,) = uses[node]
        followed = [(i, n) for i, n in zip(axes(shape), shape, strict=True) if i in at and n != 1]
        if followed != [(i, n) for i, n in zip(at, node.shape, strict=True) if n != 1]:
            return None
        found[node] = tuple(i for i, _ in followed)
    return found


def collapsed(
    inputs: Sequence[Input], outputs: Mapping[str, Node]
) -> tuple[Sequence[Input], Mapping[str, Node]]:
    """The same function, of arrays of fixed shape that have been reshaped to fewer axes."""
    roots = list(outputs.values())
    shape = roots[0].shape
    extents = {i: constant_part(n) for i, n in zip(axes(shape), shape, strict=True) if n != 1}
    if math.prod(extents.values()) < _FEW_ELEMENTS or list(extents.values())[-1] >= _LONG_ROW:
        return inputs, outputs
    if (positions := _positions(roots, inputs)) is None:
        return inputs, outputs
    runs = itertools.groupby(extents, lambda i: [i in at for at in positions.values()])
    groups = {
        run[0]: ONE * math.prod(map(extents.__getitem__, run)) for run in (list(r) for _, r in runs)
    }
    flat = {
        node: replace(node, shape=tuple(n for i, n in groups.items() if i in positions[node]))
        for node in inputs
        if positions.get(node)
    }
    new: dict[Node, Node] = {node: reshaped(flat[node], node.shape) for node in flat}
    for node in in_order(roots):
        if node.operands:
            new[node] = replace(node, operands=tuple(new.get(x, x) for x in node.operands))
    merged = {name: reshaped(new.get(x, x), tuple(groups.values())) for name, x in outputs.items()}
    return [flat.get(node, node) for node in inputs], merged
