"""Make loops over the lanes of one vector into instructions."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, BlockCursor, ForCursor, IfCursor, StmtCursor
from loopwright.primitives import (
    call_site_mem_aware_replace,
    cut_loop,
    eliminate_dead_code,
    rewrite_expr,
    unroll_loop,
)

from .._nests import chain, literal, statements
from .._vector import vectorize
from .tile import Tile

Region = StmtCursor | BlockCursor


def loops_named(p: Procedure, region: Region, name: str) -> list[ForCursor]:
    found = statements(p.forward(region.as_block()))
    return [s for s in found if isinstance(s, ForCursor) and s.name() == name]


def unroll_named(p: Procedure, region: Region, name: str, count: int) -> Procedure:
    """Unroll each loop of a name. A bound that is no literal is `count`, or `... - 1`."""
    for loop in loops_named(p, region, name):
        for bound in (loop.lo(), loop.hi()):
            match bound.node():
                case ir.Const():
                    pass
                case ir.Binary(op=ir.BinaryOp.Sub, lhs=ir.Binary(op=ir.BinaryOp.Div), rhs=one) if (
                    literal(one) == 1
                ):
                    p = rewrite_expr(p, bound, count - 1)
                case _:
                    p = rewrite_expr(p, bound, count)
        p = unroll_loop(p, loop)
    return p


def guards_in(scope: ForCursor) -> list[IfCursor]:
    """The outermost `if`s in a loop."""
    inside = [guards_in(s) if isinstance(s, ForCursor) else [s] for s in scope.body()]
    return [s for some in inside for s in some if isinstance(s, IfCursor)]


def peel_partial(p: Procedure, loop: ForCursor, whole: str) -> Procedure:
    """Cut a loop after its `whole` iterations, which then need no guards."""
    p = cut_loop(p, loop, whole)
    for guard in guards_in(p.forward(loop)):
        p = eliminate_dead_code(p, guard)
    return p


def select_instructions(p: Procedure, region: Region, lane: str, tile: Tile) -> Procedure:
    """Make each loop over `lane` one instruction if there is one, and else vectorize it."""
    if tile.is_plain:
        return p
    allocs = (s for s in statements(p.body()) if isinstance(s, AllocCursor))
    registers = {s.name() for s in allocs if s.mem() is tile.machine.vector_memory}
    for loop in loops_named(p, region, lane):
        p = _selected(p, loop, tile, registers)
    return p


def _selected(p: Procedure, loop: ForCursor, tile: Tile, registers: set[str]) -> Procedure:
    *scopes, stmt = chain(loop)
    prefix = "masked_" if len(scopes) > 1 else ""
    for role in _roles(stmt.node(), registers):
        if (prefix + role, tile.type) in tile.machine.instructions:
            with contextlib.suppress(SchedulingError):
                instruction = tile.machine.instr(prefix + role, tile.type)
                return call_site_mem_aware_replace(p, loop, instruction)
    return vectorize(p, loop, tile.machine)


def _roles(stmt: ir.Stmt, registers: set[str]) -> tuple[str, ...]:
    """What a statement looks like. `vectorize` costs more, and has no use for a pinned FMA."""
    match stmt:
        case ir.Assign(rhs=ir.Const(value=0)):
            return ("zero",)
        case ir.Assign(name=target, rhs=ir.Read()):
            return ("load",) if target.name in registers else ("store",)
        case ir.Reduce(op=ir.ReduceOp.Add, rhs=ir.Read()):
            return "add_to_memory", "sum"
        case ir.Reduce(op=ir.ReduceOp.Add, rhs=ir.Binary(op=ir.BinaryOp.Mul, rhs=ir.Read() as y)):
            return ("fma",) if y.name.name in registers else ("fma_pinned", "fma_broadcast")
    return ()
