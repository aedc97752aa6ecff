"""Which loads several cores have in common, so that one can read them and multicast to the rest.

Cores work in rectangular teams. Some grid loops run across a team's rows and some down its
columns; a buffer whose loads ignore the former is the same on all the cores of a row.

A multicast is a rendezvous. Its place in the sequential proc is the same for all who take part,
and each core goes in that order, so the earliest one left can always happen: there is no deadlock.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass

from loopwright import ir
from loopwright.targets import Affine

from ._operations import Operation, Role, Work
from ._queues import Handover, Plan

Loops = frozenset[ir.For]


class Line(enum.Enum):
    """The cores of a team that one multicast reaches."""

    Row = "row"
    Column = "column"


@dataclass(frozen=True)
class Sharing:
    """`along[Line.Row]` are the grid loops that differ within a row. An unused line is left out."""

    along: dict[Line, list[ir.For]]
    queues: dict[Handover, Line]


def find_sharing(work: Work, plan: Plan) -> Sharing:
    ignored = {
        queue: loops
        for queue in plan.queues
        if queue.fill.role is Role.Reader and (loops := _ignored_loops(work, queue))
    }
    choices = [
        _share(work, ignored, across, down - across)
        for across in ignored.values()
        for down in (Loops(), *ignored.values())
    ]
    return max(choices, key=lambda choice: _worth(work, choice), default=Sharing({}, {}))


def _share(work: Work, ignored: Mapping[Handover, Loops], across: Loops, down: Loops) -> Sharing:
    queues = {
        queue: Line.Row if across <= loops else Line.Column
        for queue, loops in ignored.items()
        if across <= loops or (down and down <= loops)
    }
    along = {
        line: [loop for loop in work.grid if loop in loops]
        for line, loops in ((Line.Row, across), (Line.Column, down))
        if line in queues.values()
    }
    return Sharing(along, queues)


def _worth(work: Work, sharing: Sharing) -> tuple[list[tuple[int, int]], int]:
    """Sizes are unknown, so the loads within the most loops are taken to matter most."""

    def weight(queue: Handover) -> tuple[int, int]:
        paths = (operation.path for operation in _loads(work, queue))
        return max(sum(isinstance(s, ir.For) for s in path) for path in paths), queue.bytes

    spread = sum(map(len, sharing.along.values()))
    return sorted(map(weight, sharing.queues), reverse=True), spread


def _loads(work: Work, queue: Handover) -> list[Operation]:
    return [use.operation for use in work.uses[queue.alloc] if use.tile.is_written]


def _ignored_loops(work: Work, queue: Handover) -> Loops:
    """The grid loops that decide neither what is loaded into the buffer nor when."""
    deciding: list[ir.Expr] = []
    for operation in _loads(work, queue):
        deciding += (e for s in operation.path for e in ir.operands(s))
        indices = (index for tile in operation.tiles for index in (*tile.origin, *tile.extents))
        deciding += (atom.expr for index in indices for atom in index.terms)
    used = {e.name for e in ir.subexprs(deciding) if isinstance(e, ir.Var)}
    return Loops(loop for loop in work.grid if loop.name not in used and extent_of(loop).value != 1)


def extent_of(loop: ir.For) -> Affine:
    return Affine.of(loop.hi) - Affine.of(loop.lo)
