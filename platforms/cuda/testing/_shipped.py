"""The checks of every instruction of the platform."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopwright import Procedure, parse_proc

from ... import cuda
from ._check import ULPS, Check, checks

# Kernels whose results depend on an instruction that only synchronises, or on atomicity.
_ACROSS_WARPS = """
def barrier_orders_a_block(x: i32[96] @ Global):
    for b in blocks(0, 1):
        tile: i32[96] @ Shared
        for t in threads(0, 96):
            tile[t] = x[t]
        cuda.barrier()
        for t in threads(0, 96):
            x[t] = tile[95 - t]
"""
_ACROSS_LANES = """
def warp_barrier_orders_a_warp(x: i32[32] @ Global):
    for b in blocks(0, 1):
        tile: i32[32] @ Shared
        for w in warps(0, 1):
            for t in threads(0, 32):
                tile[t] = x[t]
            cuda.warp_barrier()
            for t in threads(0, 32):
                x[t] = tile[31 - t]
"""
_TWO_BATCHES = """
def waits_retire_batches(x: i32[2, 32, 4] @ Global, y: i32[2, 32, 4] @ Global):
    for b in blocks(0, 1):
        tile: i32[2, 32, 4] @ Shared
        for batch in seq(0, 2):
            for t in threads(0, 32):
                copy(tile[batch, t, 0:4], x[batch, t, 0:4])
            cuda.cp_async_commit()
        cuda.cp_async_wait(1)
        for t in threads(0, 32):
            for i in seq(0, 4):
                y[0, t, i] = tile[0, t, i]
        cuda.cp_async_wait(0)
        for t in threads(0, 32):
            for i in seq(0, 4):
                y[1, t, i] = tile[1, t, i]
"""
_CONTENDED = """
def atomics_lose_nothing(x: i32[4, 64] @ Global, total: i32[1] @ Global):
    for b in blocks(0, 4):
        for t in threads(0, 64):
            add(total[0:1], x[b, t:t + 1])
"""
_STAND_INS = {
    "barrier": _ACROSS_WARPS,
    "warp_barrier": _ACROSS_LANES,
    "cp_async_commit": _TWO_BATCHES,
    "cp_async_wait": _TWO_BATCHES.replace("waits_retire_batches", "waits_leave_batches"),
}


def subjects(arch: str = cuda.DEFAULT_ARCHITECTURE) -> list[Procedure]:
    """Each instruction that `arch` has, or the kernel that stands in for it."""
    scope = {"cuda": cuda, "Global": cuda.Global, "Shared": cuda.Shared}
    scope |= {"copy": cuda.cp_async("i32"), "add": cuda.atomic_add("i32", scalar_src=False)}
    found = [parse_proc(_CONTENDED, scope)]
    for instr in cuda.instructions():
        template = instr.node().instr
        needs = [cuda.ARCHITECTURES[f].capability for f in (template.features if template else ())]
        if max(needs, default=0) <= cuda.ARCHITECTURES[arch].capability:
            text = _STAND_INS.get(instr.name())
            found.append(parse_proc(text, scope) if text else instr)
    return found


def shipped_checks(chosen: Sequence[Procedure]) -> Iterator[Check]:
    for number, instr in enumerate(chosen):
        yield from checks(instr, number, 0, ULPS, {})
