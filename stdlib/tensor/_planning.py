"""Decide which nodes get a buffer and a loop nest. The rest are computed where they are used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from ._graph import Choice, Map, Node, Point, Reduction, View, at_point, axes
from ._indices import Var, atoms
from ._operations import DEAR, OPERATIONS

# A chain of operations is cut here, so that no statement nears the language's limits.
_DEEPEST = 100


def domain(node: Node) -> Point:
    """The iterations of the nest that computes a node."""
    return axes(node.operands[0].shape if isinstance(node, Reduction) else node.shape)


def materialised(order: Sequence[Node], outputs: Collection[Node]) -> set[Node]:
    """`order` has operands first. Users decide first, so the largest shared part is stored."""
    stored = {*outputs, *(node for node in order if isinstance(node, Reduction))}
    stored |= {
        x for node in order if isinstance(node, Reduction) for x in node.stored if x.operands
    }
    costs = _costs(order, stored)
    uses: dict[Node, set[tuple[Node, Point]]] = defaultdict(set)  # each a nest, and an element
    depths: dict[Node, int] = defaultdict(int)
    for node in reversed(order):
        if isinstance(node, Map | Choice):
            if depths[node] > _DEEPEST or _is_worth_storing(node, uses[node], costs[node]):
                stored.add(node)
        if node in stored:
            uses[node], depths[node] = {(node, domain(node))}, 0
        if isinstance(node, View):
            uses[node] = {(nest, at_point(node.at, node.shape, at)) for nest, at in uses[node]}
        for operand in node.operands:
            uses[operand] |= uses[node]
            depths[operand] = max(depths[operand], depths[node] + 1)
    return stored


def _costs(order: Sequence[Node], stored: Collection[Node]) -> dict[Node, int]:
    """Of computing an element from what is in buffers. Past `DEAR`, the amount does not matter."""
    costs: dict[Node, int] = {}
    for node in order:
        own = OPERATIONS[node.op].cost if isinstance(node, Map) else 0
        parts = (costs[x] for x in set(node.operands) if x not in stored)
        costs[node] = min(own + sum(parts), DEAR)
        if isinstance(node, View):
            source = node.operands[0]
            if _is_worth_storing(source, [(node, node.at)], costs[source]):
                costs[node] = 0
    return costs


def _is_worth_storing(node: Node, uses: Collection[tuple[Node, Point]], cost: int) -> bool:
    is_broadcast = any(_positions(at) < _positions(domain(nest)) for nest, at in uses)
    if is_broadcast and all(extent == 1 for extent in node.shape):
        return True
    # A choice has no cost of its own, but there must be an end to its copies.
    return max(cost, len(uses) // (16 * DEAR)) * (len(uses) - 1 + is_broadcast) >= DEAR


def _positions(at: Point) -> set[Var]:
    return {atom for index in at for atom in atoms(index) if isinstance(atom, Var)}
