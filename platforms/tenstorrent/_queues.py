"""Turn each buffer on a core into a hand-over: filled once, then drained once.

The calls that synchronise stand where the sequential program would run them without blocking.
Each kernel is a part of that program in its order, so the three cannot deadlock.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from loopwright import DeviceError, MemGenError, ir

from ._memories import CircularBuffer, Dst, tile_bytes
from ._operations import Role, Use, Work, tile_counts

QUEUES = 32
# Of Wormhole's 1464 KiB, this leaves 128 for the firmware, the kernels and their stacks.
SRAM_BYTES = (1464 - 128) * 1024
DST_BYTES = 16 * 1024
_FIRST_OUTPUT = 16


@dataclass(frozen=True)
class Phase:
    """The statements of a buffer's own block, from the first to the last, that one side runs."""

    role: Role
    first: ir.Stmt
    last: ir.Stmt


@dataclass(frozen=True)
class Handover:
    alloc: ir.Alloc
    tiles: int
    fill: Phase
    drain: Phase

    @property
    def capacity(self) -> int:
        """In tiles."""
        memory = self.alloc.mem
        return self.tiles * (memory.depth if issubclass(memory, CircularBuffer) else 1)

    @property
    def bytes(self) -> int:
        return self.capacity * tile_bytes(self.alloc.type)


class Plan:
    """The circular buffers with their ids, and the sessions in which Dst is acquired."""

    def __init__(self, work: Work) -> None:
        used = (alloc for alloc in work.depth if alloc in work.uses)
        self.handovers = {alloc: _handover(work, alloc) for alloc in used}
        self.queues = [h for h in self.handovers.values() if not issubclass(h.alloc.mem, Dst)]
        self.sessions = [h for h in self.handovers.values() if issubclass(h.alloc.mem, Dst)]
        _check_sram(self.queues)
        _check_dst(work, self.sessions)
        self.ids: dict[ir.Alloc, int] = {}
        for queue in self.queues:
            first = 0 if queue.fill.role is Role.Reader else _FIRST_OUTPUT
            ids = (n % QUEUES for n in range(first, first + QUEUES))
            self.ids[queue.alloc] = next(n for n in ids if n not in self.ids.values())


def _handover(work: Work, alloc: ir.Alloc) -> Handover:
    fills = [use for use in work.uses[alloc] if use.tile.is_written]
    drains = [use for use in work.uses[alloc] if not use.tile.is_written]
    put, taken = ("computed", "packed") if issubclass(alloc.mem, Dst) else ("pushed", "popped")
    if not fills or not drains:
        does, lacks = (put, taken) if fills else (taken, put)
        raise DeviceError(
            f"`{alloc.name}` does not balance: its tiles are {does} but never {lacks}",
            at=(alloc, work.uses[alloc][0].operation.call),
            hint="each buffer on a core has to be written and then read",
        )
    fill, drain = _phase(work, alloc, fills, "writes"), _phase(work, alloc, drains, "reads")
    if work.end[fill.last] > work.start[drain.first]:
        raise DeviceError(
            f"`{alloc.name}` does not balance: tiles would be {taken} before all are {put}",
            at=(fills[-1].operation.call, drains[0].operation.call),
            hint="put all its writes before its reads with `fission`, or declare it inside the "
            "loop with `sink_alloc`",
        )
    return Handover(alloc, math.prod(tile_counts(alloc)), fill, drain)


def _phase(work: Work, alloc: ir.Alloc, uses: list[Use], verb: str) -> Phase:
    first, last = uses[0].operation, uses[-1].operation
    for use in uses:
        if use.operation.role is not first.role:
            raise DeviceError(
                f"the {first.role.value} kernel {verb} `{alloc.name}` and so does the "
                f"{use.operation.role.value}, but it has one producer and one consumer",
                at=(first.call, use.operation.call),
                hint="give each kernel a buffer of its own, with `stage_tiles`",
            )
    return Phase(first.role, first.path[work.depth[alloc]], last.path[work.depth[alloc]])


def _check_sram(queues: list[Handover]) -> None:
    if len(queues) > QUEUES:
        raise MemGenError(
            f"a core has {QUEUES} circular buffers, and this proc needs {len(queues)}",
            at=queues[QUEUES].alloc,
            hint="give tiles that travel together one buffer, with a leading dimension",
        )
    if (total := sum(queue.bytes for queue in queues)) > SRAM_BYTES:
        largest = max(queues, key=lambda queue: queue.bytes)
        raise MemGenError(
            f"the circular buffers need {total // 1024} KiB of the {SRAM_BYTES // 1024} that a "
            f"core has for them, and `{largest.alloc.name}` takes {largest.bytes // 1024}",
            at=largest.alloc,
            hint="stage a smaller block, or put it in `CircularBuffer.of_depth(1)`",
        )


def _check_dst(work: Work, sessions: list[Handover]) -> None:
    for session in sessions:
        alloc = session.alloc
        if session.bytes > DST_BYTES:
            raise MemGenError(
                f"`{alloc.name}` is {session.tiles} tiles, but Dst holds "
                f"{DST_BYTES // tile_bytes(alloc.type)} of {alloc.type}",
                at=alloc,
                hint="choose a smaller `block` in `divide_into_tiles`",
            )
    in_order = sorted(sessions, key=lambda session: work.start[session.fill.first])
    for ours, theirs in itertools.pairwise(in_order):
        both = f"`{ours.alloc.name}` and `{theirs.alloc.name}`"
        if ours.alloc.type is not theirs.alloc.type:
            raise DeviceError(
                f"{both} differ in type, but Dst has one for the whole kernel",
                at=(ours.alloc, theirs.alloc),
                hint="make them agree with `set_precision`",
            )
        if work.start[theirs.fill.first] < work.end[ours.drain.last]:
            raise DeviceError(
                f"{both} are in Dst at once, but it is acquired and released as a whole",
                at=(ours.alloc, theirs.alloc),
                hint="pack one before computing the other, with `reorder_stmts`",
            )
