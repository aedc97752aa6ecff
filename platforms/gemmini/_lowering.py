"""What every proc that uses Gemmini goes through before emission."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from loopwright import DeviceError, MemGenError, Memory, Procedure, ir
from loopwright.cursors import CallCursor
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.primitives import call_eqv

from ._accesses import last_uses, uses_gemmini
from ._fences import insert_fences

CAPACITIES = {GEMM_SCRATCH: 16384, GEMM_ACCUM: 1024}


def lower(p: Procedure) -> Procedure:
    proc = p.node()
    if proc.instr:
        return p
    for memory, capacity in CAPACITIES.items():
        _check_capacity(proc.body, memory, capacity, [])
    return _fenced(p) if uses_gemmini(proc.body) else p


# A callee that is exported too must be lowered to one proc, or the file would have both.
@functools.lru_cache(maxsize=256)
def _fenced(p: Procedure) -> Procedure:
    """Each function waits for its own work, so that its callers need know nothing of it."""
    for s in ir.walk(p.node().body):
        if isinstance(s, ir.For) and s.kind is not ir.LoopKind.Seq and uses_gemmini(s.body):
            raise DeviceError(
                f"the loop over `{s.name}` is shared among threads, but Gemmini belongs to one",
                at=s,
                hint=f'make it sequential with `bind_loop(p, "{s.name}", "seq")`',
            )
    for call in p.find_all("_(_)"):
        if isinstance(call, CallCursor) and not call.subproc().is_instr():
            if uses_gemmini([call.node()]):
                p = call_eqv(p, call, _fenced(call.subproc()))
    return insert_fences(p)


def _rows(alloc: ir.Alloc) -> int:
    """The fewest that it can need. A symbolic extent is checked when the kernel runs."""
    return math.prod(int(e.value) if isinstance(e, ir.Const) else 1 for e in alloc.shape[:-1])


def _check_capacity(
    block: Sequence[ir.Stmt], memory: type[Memory], capacity: int, outer: list[ir.Alloc]
) -> None:
    live = list(outer)
    ours = [s for s in block if isinstance(s, ir.Alloc) and issubclass(s.mem, memory)]
    ends = last_uses(block) if ours else {}
    for position, s in enumerate(block):
        if isinstance(s, ir.Alloc) and s in ours:
            live.append(s)
            if (total := sum(map(_rows, live))) > capacity:
                others = ", ".join(f"`{alloc.name}`" for alloc in live[:-1])
                raise MemGenError(
                    f"`{s.name}`{f', with {others},' if others else ''} needs {total} rows "
                    f"of {memory.name()}, which has {capacity}",
                    at=s,
                    hint="stage a smaller tile, inside a loop made by `divide_loop`",
                )
        is_call = isinstance(s, ir.Call) and not s.callee.instr
        for inner in [s.callee.body] if isinstance(s, ir.Call) and is_call else ir.blocks(s):
            _check_capacity(inner, memory, capacity, live)
        live = [alloc for alloc in live if alloc in outer or ends[alloc] > position]
