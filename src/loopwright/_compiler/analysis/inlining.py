"""Inline calls for a back end, which needs no history and no cursors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import DeviceError
from ..ir.tiling import Tiling
from ..ir.traverse import Block, blocks, inlined, is_buffer, with_blocks
from .effects import expr_reads, touched


def body_of(call: ir.Call) -> Block:
    pairs = zip(call.callee.params, call.args, strict=True)
    if touched(call).written and expr_reads(arg for param, arg in pairs if not is_buffer(param)):
        hint = "`inline` it, which proves that the data does not change"
        raise DeviceError("a control argument of this call is read from data", at=call, hint=hint)
    return inlined(call)


@cached_on_node
def without_calls(proc: ir.Proc) -> ir.Proc:
    """`proc`, calling instructions only."""

    def visit(stmts: Sequence[ir.Stmt]) -> Block:
        result: list[ir.Stmt] = []
        for s in stmts:
            if isinstance(s, ir.Call) and not s.callee.instr:
                result += visit(body_of(s))
            else:
                result.append(with_blocks(s, list(map(visit, blocks(s)))))
        return tuple(result)

    return replace(proc, body=visit(proc.body), step=None)


@cached_on_node
def with_tiles_in_sight(proc: ir.Proc) -> ir.Proc:
    """`proc`, with each call inlined whose callee could not address a tiled argument."""
    tilings: dict[Sym, Tiling] = {p.name: p.mem.tiling for p in proc.params if p.mem.tiling}

    def is_hidden(param: ir.Param, arg: ir.Expr) -> bool:
        tiling = isinstance(arg, ir.Read | ir.Window) and is_buffer(param) and tilings.get(arg.name)
        return bool(tiling) and (param.is_window or param.mem.tiling != tiling)

    def visit(stmts: Sequence[ir.Stmt]) -> Block:
        result: list[ir.Stmt] = []
        for s in stmts:
            if isinstance(s, ir.Alloc) and s.mem.tiling:
                tilings[s.name] = s.mem.tiling
            elif isinstance(s, ir.WindowStmt) and isinstance(s.window, ir.Window | ir.Read):
                if s.window.name in tilings:
                    tilings[s.name] = tilings[s.window.name]
            if not isinstance(s, ir.Call) or s.callee.instr:
                result.append(with_blocks(s, list(map(visit, blocks(s)))))
            elif any(map(is_hidden, s.callee.params, s.args)):
                result += visit(body_of(s))
            else:
                callee = with_tiles_in_sight(s.callee)
                result.append(s if callee is s.callee else replace(s, callee=callee))
        return tuple(result)

    body = visit(proc.body)
    return proc if body == proc.body else replace(proc, body=body, step=None)
