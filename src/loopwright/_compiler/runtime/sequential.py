"""A GPU proc as the host runs it: its meaning, with the loops in order."""

from __future__ import annotations

from dataclasses import replace

from ..analysis.gpu.proofs import prove
from ..analysis.precision import resolve_precisions
from ..ir import nodes as ir
from ..ir.base import cached_on_node
from ..ir.gpu import GPU_LOOPS, Space
from ..ir.memory import DRAM, Memory
from ..ir.traverse import rewrite_stmts


def on_host(proc: ir.Proc) -> ir.Proc:
    """The GPU's proofs are run first, so that a proc is not accepted by one machine only."""
    prove(resolve_precisions(proc))
    return _sequential(proc)


@cached_on_node
def _sequential(proc: ir.Proc) -> ir.Proc:
    if proc.instr and not proc.instr.traits and all(map(_is_on_host, proc.params)):
        return proc
    params = tuple(p if _is_on_host(p) else replace(p, mem=_host_memory(p)) for p in proc.params)
    body = rewrite_stmts(proc.body, on_stmt=_statement)
    return replace(proc, params=params, body=body, instr=None, step=None)


def _is_on_host(buffer: ir.Param | ir.Alloc) -> bool:
    return buffer.mem.space is Space.Host


def _host_memory(buffer: ir.Param | ir.Alloc) -> type[Memory]:
    """It keeps its tiles, since an argument comes packed."""
    return DRAM.tiled(*buffer.mem.tiling.tiles) if buffer.mem.tiling else DRAM


def _statement(s: ir.Stmt) -> ir.Stmt:
    match s:
        case ir.For() if s.kind in GPU_LOOPS:
            return replace(s, kind=ir.LoopKind.Seq)
        case ir.Alloc() if not _is_on_host(s):
            return replace(s, mem=_host_memory(s))
        case ir.Call():
            return replace(s, callee=_sequential(s.callee))
    return s
