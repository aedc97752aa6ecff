"""Kernels, and how their loops map onto threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym, cached_on_node
from ...ir.errors import DeviceError
from ...ir.gpu import GPU_LOOPS, WARP_SIZE, Space
from ...ir.nodes import LoopKind
from ...ir.operators import constant
from ...ir.traverse import Block, blocks, expr_syms, walk, with_blocks
from ..context import Context
from ..effects import expr_reads
from ..inlining import body_of

GRID_AXES = 3


def is_bound(s: ir.Stmt) -> bool:
    """A loop over the warps or the threads of a block."""
    return isinstance(s, ir.For) and s.kind in (LoopKind.Warps, LoopKind.Threads)


def is_launch(s: ir.Stmt) -> bool:
    return isinstance(s, ir.For) and s.kind is LoopKind.Blocks


@cached_on_node
def is_gpu(proc: ir.Proc) -> bool:
    """Does it, or a proc that it calls, have a GPU's loops or memories?"""
    for node in (*proc.params, *walk(proc.body)):
        if isinstance(node, ir.Param | ir.Alloc) and node.mem.space is not Space.Host:
            return True
        if isinstance(node, ir.For) and node.kind in GPU_LOOPS:
            return True
        if isinstance(node, ir.Call) and is_gpu(node.callee):
            return True
    return False


@cached_on_node
def flattened(proc: ir.Proc) -> ir.Proc:
    """`proc` with every call inlined that is not an instruction or plain host code."""
    return replace(proc, body=_inlined(proc.body, in_kernel=False), step=None)


def _inlined(stmts: Sequence[ir.Stmt], in_kernel: bool) -> Block:
    result: list[ir.Stmt] = []
    for s in stmts:
        if isinstance(s, ir.Call) and not s.callee.instr and (in_kernel or is_gpu(s.callee)):
            result += _inlined(body_of(s), in_kernel)
        else:
            result.append(
                with_blocks(s, [_inlined(b, in_kernel or is_launch(s)) for b in blocks(s)])
            )
    return tuple(result)


def trips(loop: ir.For) -> int:
    """Of a loop over warps or threads."""
    count = constant(loop.hi)
    if make.literal(loop.lo) != 0 or count is None or count < 1:
        raise DeviceError(
            f"a loop over {loop.kind.name.lower()} runs from 0 to a positive constant",
            at=loop,
            hint="`divide_loop` it and bind the inner loop, or `extend_loop` it to a constant",
        )
    return count


def width(stmts: Sequence[ir.Stmt]) -> int:
    """How many threads the statements need."""
    return max(map(_width, stmts), default=1)


@cached_on_node
def _width(s: ir.Stmt) -> int:
    if isinstance(s, ir.For) and is_bound(s):
        return trips(s) * group_size(s)
    return max(map(width, blocks(s)), default=1)


def _holds_warps(loop: ir.For) -> ir.For | None:
    inner = (s for s in walk(loop.body) if isinstance(s, ir.For) and s.kind is LoopKind.Warps)
    return next(inner, None)


@cached_on_node
def group_size(loop: ir.For) -> int:
    """The threads that run one iteration of a loop over warps or threads."""
    needed, warps = width(loop.body), _holds_warps(loop)
    if loop.kind is LoopKind.Threads:
        if warps:
            hint = "put the loop over warps outside, with `reorder_loops`"
            raise DeviceError("a thread cannot hold warps", at=(loop, warps), hint=hint)
        return needed
    if not warps and needed > WARP_SIZE:
        message = f"a warp has {WARP_SIZE} threads, but the loops in `{loop.name}` need {needed}"
        raise DeviceError(
            message, at=loop, hint="`divide_loop` them, and leave the outer part `seq`"
        )
    return -(-needed // WARP_SIZE) * WARP_SIZE


class Launch(NamedTuple):
    grid: tuple[ir.For, ...]  # outermost first, so the last is the x axis

    @staticmethod
    def of(loop: ir.For) -> Launch:
        grid = [loop]
        while (
            len(grid[-1].body) == 1
            and isinstance(inner := grid[-1].body[0], ir.For)
            and is_launch(inner)
        ):
            grid.append(inner)
        if len(grid) > GRID_AXES:
            hint = "merge two with `mult_loops`, or leave one `seq`"
            raise DeviceError(f"a grid has at most {GRID_AXES} axes", at=grid[-1], hint=hint)
        names: set[Sym] = {axis.name for axis in grid}
        for axis in grid:
            if make.literal(axis.lo) != 0 or expr_reads([axis.hi]) or expr_syms(axis.hi) & names:
                raise DeviceError(
                    "a loop over blocks runs from 0 to a bound that the host knows at launch",
                    at=axis,
                    hint="use `shift_loop`, or `extend_loop`",
                )
        return Launch(tuple(grid))

    def entered(self, ctx: Context) -> Context:
        """Within some block."""
        for axis in self.grid:
            ctx = ctx.enter_loop(axis, axis.name.copy())
        return ctx

    @property
    def body(self) -> Block:
        return self.grid[-1].body

    @property
    def threads(self) -> int:
        return width(self.body)


def host_statements(stmts: Sequence[ir.Stmt]) -> Iterator[ir.Stmt]:
    """All that is outside kernels, and each kernel's outermost loop."""
    for s in stmts:
        yield s
        for block in () if is_launch(s) else blocks(s):
            yield from host_statements(block)
