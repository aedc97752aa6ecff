"""Bring a proc to the plain form that the schedules for CPUs and GPUs start from."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from loopwright import LoopwrightError, Procedure, ir
from loopwright.cursors import CallCursor, ForCursor, WindowStmtCursor
from loopwright.primitives import inline, inline_window

from .._vector._reductions import fold_updates
from ..passes import close_loops, dce, fold_constants, split_loops
from ..passes._reading import at_each

Stage = Callable[[Procedure], Procedure]

_MOST_INLINED = 200  # statements in a callee


def run_stages(p: Procedure, stages: Iterable[Stage]) -> Procedure:
    """A stage that is refused is left out."""
    for stage in stages:
        try:
            p = stage(p)
        except LoopwrightError:
            continue
    return p


def is_on_gpu(p: Procedure) -> bool:
    """Has it been bound to one already?"""
    loops = (s for s in ir.walk(p.node().body) if isinstance(s, ir.For))
    return any(loop.kind is ir.LoopKind.Blocks for loop in loops)


def prepared(p: Procedure) -> Procedure:
    return run_stages(
        p, [_without_calls, _with_reductions, fold_constants, dce, split_loops, close_loops]
    )


def _with_reductions(p: Procedure) -> Procedure:
    """The passes know a sum by its `+=`."""
    return at_each(p, None, ForCursor, fold_updates)


def _without_calls(p: Procedure) -> Procedure:
    while True:
        start, p = p, at_each(p, None, CallCursor, _inlined)
        if p is start:
            return at_each(p, None, WindowStmtCursor, inline_window)


def _inlined(p: Procedure, call: CallCursor) -> Procedure:
    return inline(p, call) if _size(call.subproc().node()) <= _MOST_INLINED else p


def _size(proc: ir.Proc) -> float:
    """A proc that uses instructions has been scheduled already, and stays as it is."""
    inside = (_size(s.callee) if isinstance(s, ir.Call) else 1 for s in ir.walk(proc.body))
    return float("inf") if proc.instr else sum(inside)
