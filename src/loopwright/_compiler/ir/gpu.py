"""What a library says of its GPU memories and instructions, for the proofs to use."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import ArgumentValueError
from .nodes import LoopKind, Proc

WARP_SIZE = 32
GPU_LOOPS = frozenset({LoopKind.Blocks, LoopKind.Warps, LoopKind.Threads})


class Space(enum.Enum):
    """Where a memory lies on a GPU, and so which threads may touch it."""

    Host = enum.auto()
    Global = enum.auto()  # every thread of every kernel
    Shared = enum.auto()  # the threads of one block
    Registers = enum.auto()  # one thread
    Fragment = enum.auto()  # one warp, through instructions


class Group(enum.Enum):
    """The threads that must execute an instruction together."""

    Thread = enum.auto()
    Warp = enum.auto()
    Block = enum.auto()


@dataclass(frozen=True, eq=False)
class Traits:
    """How a GPU runs an instruction.

    Attributes:
        group: who executes it. Any thread of the group may make any of its accesses.
        is_barrier: it orders the accesses of its group.
        is_atomic: its reductions do not race with other atomic ones that have their operator.
        is_async: its accesses may happen at any time until a wait retires them.
        commits: it closes the asynchronous accesses so far into a batch.
        waits: it retires all batches but the newest few. This names the parameter that says how
            many.
        alignment: for a parameter, the bytes to which each row of its window is aligned.
        lane_operands: register windows whose element `k` belongs to lane `k` of the warp.
    """

    group: Group = Group.Thread
    is_barrier: bool = False
    is_atomic: bool = False
    is_async: bool = False
    commits: bool = False
    waits: str | None = None
    alignment: Mapping[str, int] = field(default_factory=dict)
    lane_operands: tuple[str, ...] = ()

    def check(self, instr: Proc) -> None:
        """Refuse traits that name a parameter which `instr` lacks, or that cannot go together."""
        names = {param.name.name for param in instr.params}
        for name in (*self.alignment, *self.lane_operands, *filter(None, [self.waits])):
            if name not in names:
                raise ArgumentValueError(f"`{instr.name}` has no parameter `{name}`", at=instr)
        if (self.commits or self.waits) and self.group is not Group.Block:
            message = "batches are counted for a whole block, so this needs `group=Group.Block`"
            raise ArgumentValueError(message, at=instr)


def traits_of(instr: Proc) -> Traits:
    return (instr.instr and instr.instr.traits) or _PLAIN


_PLAIN = Traits()
