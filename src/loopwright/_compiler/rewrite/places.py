"""Where each statement of a proc stands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import memo_of
from ..ir.traverse import Block

_SEARCHES = 8


class Place(NamedTuple):
    block: Block
    position: int
    parent: Place | None

    @property
    def stmt(self) -> ir.Stmt:
        return self.block[self.position]

    @property
    def is_in_else(self) -> bool:
        holder = self.parent and self.parent.stmt
        return isinstance(holder, ir.If) and self.block is holder.orelse

    def sibling(self, position: int) -> Place:
        return Place(self.block, position, self.parent)

    def chain(self) -> list[Place]:
        """From the top-level statement that holds this one, down to this one."""
        return [*self.parent.chain(), self] if self.parent else [self]


def places_in(
    block: Block, parent: Place | None, start: int = 0, stop: int | None = None
) -> Iterator[Place]:
    """Every statement of `block[start:stop]` and all that they hold, in source order."""
    stack = [Place(block, k, parent) for k in range(len(block))[start:stop][::-1]]
    while stack:
        place = stack.pop()
        yield place
        s = place.block[place.position]
        if isinstance(s, ir.If):
            stack += [Place(s.orelse, k, place) for k in range(len(s.orelse) - 1, -1, -1)]
        if isinstance(s, ir.For | ir.If):
            stack += [Place(s.body, k, place) for k in range(len(s.body) - 1, -1, -1)]


def _search(block: Block, parent: Place | None, id: int) -> Place | None:
    for position, s in enumerate(block):
        if s.id == id:
            return Place(block, position, parent)
        if type(s) is ir.For or type(s) is ir.If:
            here = Place(block, position, parent)
            if found := _search(s.body, here, id) or _search(getattr(s, "orelse", ()), here, id):
                return found
    return None


def place_of(proc: ir.Proc, id: int) -> Place | None:
    """Most procs are asked for a few statements only, which cost less to find than an index."""
    memo = memo_of(proc)
    index: dict[int, Place] | None = memo.get(Place)
    if index is None:
        memo[_search] = searches = memo.get(_search, 0) + 1
        if searches <= _SEARCHES:
            return _search(proc.body, None, id)
        index = memo[Place] = {p.block[p.position].id: p for p in places_in(proc.body, None)}
    return index.get(id)


def forget_places(proc: ir.Proc) -> None:
    """Drop the index of a proc that has become history. It is rebuilt on demand."""
    memo_of(proc).pop(Place, None)


def covering(places: Sequence[Place]) -> tuple[Place, int]:
    """The first statement and the length of the smallest block that holds all the places."""
    chains = [place.chain() for place in places]
    row = [chain[0] for chain in chains]
    for deeper in zip(*chains, strict=False):
        if any(place.block is not deeper[0].block for place in deeper):
            break
        row = list(deeper)
    positions = [place.position for place in row]
    return row[0].sibling(min(positions)), max(positions) - min(positions) + 1
