"""Gemmini runs behind the host, and orders its own work by local addresses only.

So a fence has to come between a move and whatever next conflicts with it in main memory.
"""

from __future__ import annotations

import functools

from loopwright import Procedure, ir, parse_proc
from loopwright.cursors import BlockCursor, ForCursor, IfCursor, StmtCursor
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.primitives import insert_noop_call, make_instr

from ._accesses import Access, accesses, last_uses, uses_gemmini, window_bases
from ._instructions import instruction
from ._macros import FENCE, PRELUDE

InFlight = frozenset[Access]


def insert_fences(p: Procedure) -> Procedure:
    plan, fence = _Plan(p.node()), instruction("fence")
    is_unfinished = plan.block(p.body(), frozenset())
    end = p.body().after()
    for s in plan.before.values():
        p = insert_noop_call(p, s.before(), fence, [])
    for alloc, s in plan.before_freeing.items():
        window = f"{alloc.name}[{'0, ' * (len(alloc.shape) - 1)}0:1]"
        p = insert_noop_call(p, s.after(), _fence_keeping(str(alloc.type)), [window])
    return insert_noop_call(p, end, fence, []) if is_unfinished else p


@functools.cache
def _fence_keeping(type: str) -> Procedure:
    """A buffer is freed after its last mention, so this fence mentions it."""
    return make_instr(
        parse_proc(f"def fence_keeping(buffer: [{type}][1]): pass", {}), FENCE, PRELUDE
    )


def _conflict(earlier: Access, later: Access) -> bool:
    in_one_queue = later.by_gemmini and earlier.writes == later.writes
    return earlier.buffer is later.buffer and (earlier.writes or later.writes) and not in_one_queue


class _Plan:
    """Follows the moves that may be in flight, and notes where one must have finished."""

    def __init__(self, proc: ir.Proc) -> None:
        self._bases = window_bases(proc.body)
        declared: list[ir.Param | ir.Alloc] = [*proc.params]
        declared += (s for s in ir.walk(proc.body) if isinstance(s, ir.Alloc))
        self._local = {d.name for d in declared if issubclass(d.mem, GEMM_SCRATCH | GEMM_ACCUM)}
        self.before: dict[ir.Stmt, StmtCursor] = {}
        self.before_freeing: dict[ir.Alloc, StmtCursor] = {}

    def block(self, block: BlockCursor, in_flight: InFlight) -> InFlight:
        ends = last_uses([s.node() for s in block])
        for position, s in enumerate(block):
            in_flight = self._statement(s, in_flight)
            moving = {access.buffer for access in in_flight}
            for alloc, end in ends.items():
                if end == position and alloc.name in moving:
                    self.before_freeing[alloc], in_flight = s, frozenset()
        return in_flight

    def _statement(self, s: StmtCursor, in_flight: InFlight) -> InFlight:
        node = s.node()
        own = {a for a in accesses([node], self._bases) if a.buffer not in self._local}
        # A loop waits once, before it starts, for what was in flight then.
        if node in self.before or any(_conflict(a, b) for a in in_flight for b in own):
            self.before[node], in_flight = s, frozenset()
        if not uses_gemmini([node]):
            return in_flight
        if isinstance(s, ForCursor):
            while not (after := self.block(s.body(), in_flight)) <= in_flight:
                in_flight |= after
            return in_flight
        if isinstance(s, IfCursor):
            orelse = s.orelse()
            skipped = (
                self.block(orelse, in_flight) if isinstance(orelse, BlockCursor) else in_flight
            )
            return self.block(s.body(), in_flight) | skipped
        if isinstance(node, ir.Call) and node.callee.instr and node.callee.instr.template == FENCE:
            return frozenset()
        return in_flight | {access for access in own if access.by_gemmini}
