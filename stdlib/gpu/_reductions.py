"""Reduce with all the threads of a block, or all the lanes of a warp."""

from __future__ import annotations

from loopwright import Memory, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, ReduceCursor
from loopwright.gpu import WARP_SIZE
from loopwright.platforms.cuda import Registers, Shared, warp_reduce
from loopwright.primitives import (
    bind_expr,
    bind_loop,
    fission,
    replace,
    set_memory,
    simplify,
    stage_mem,
)

from .._nests import (
    Loop,
    expect,
    fresh,
    loop_at,
    privatize,
    require_counts,
    scopes,
    statements,
    variable,
    variables,
)
from ._grid import coarsen

# Up to this many partial results, one more barrier costs more than combining them in turn.
_FEW = 16


def _reduction(loop: ForCursor) -> ReduceCursor:
    """The statement by which all iterations reduce into one element."""
    inside = list(statements(loop))
    local = {s.name() for s in inside if isinstance(s, AllocCursor)}
    varying = {variable(s) for s in inside if isinstance(s, ForCursor)}
    found = [
        s
        for s in inside
        if isinstance(s, ReduceCursor) and s.name() not in local
        if not variables(*(i.node() for i in s.idx())) & varying
    ]
    if len(found) != 1:
        raise SchedulingError(
            f"expected one reduction into a fixed element, but the loop has {len(found)}",
            at=loop,
            hint="give each its own loop with `fission`" if found else None,
        )
    return found[0]


def _target(reduction: ReduceCursor) -> str:
    idx = ", ".join(map(str, reduction.idx()))
    return f"{reduction.name()}[{idx}]" if idx else reduction.name()


def _shares(
    p: Procedure, loop: ForCursor, threads: int, name: str
) -> tuple[Procedure, AllocCursor, ReduceCursor]:
    """Let each thread reduce into a scalar of its own. Gives that, and its one use."""
    target, own = _target(_reduction(p.forward(loop))), fresh(p, f"{name}_own", loop)
    p = coarsen(p, loop, threads)
    thread = expect(ForCursor, p.forward(loop).parent())
    p = stage_mem(p, thread.body(), target, own, accum=True)
    body = p.forward(thread).body()
    return p, expect(AllocCursor, body[0]), expect(ReduceCursor, body[-1])


def _apart(p: Procedure, parts: AllocCursor, combine: ReduceCursor) -> tuple[Procedure, ForCursor]:
    """Keep every thread's part, and combine them in a sequential loop of their own."""
    p = fission(privatize(p, parts, 1), combine.before())
    last = expect(ForCursor, p.forward(combine).parent())
    return bind_loop(p, last, "seq"), last


def reduce_over_block(
    p: Procedure,
    loop: Loop,
    threads: int,
    shared: type[Memory] = Shared,
    registers: type[Memory] = Registers,
) -> Procedure:
    """Share a reduction among a block's threads, and combine their results in shared memory.

    The operator may be any, such as a sum or a `max`. If the target is a local scalar, every
    thread ends up with the result. `insert_barriers` adds the barriers.
    """
    require_counts(threads=threads)
    loop = loop_at(p, loop)
    name = _reduction(loop).name()
    while True:
        p, own, combine = _shares(p, loop, threads, name)
        p = bind_expr(p, [combine.rhs()], fresh(p, f"{name}_parts", loop))
        parts = expect(AllocCursor, p.forward(combine).prev(2))
        p, loop = _apart(set_memory(set_memory(p, own, registers), parts, shared), parts, combine)
        if threads <= _FEW:
            return simplify(p)
        threads = 1 << (threads.bit_length() - 1) // 2  # about its square root


def reduce_over_warp(p: Procedure, loop: Loop) -> Procedure:
    """Share a sum, a `max` or a `min` among a warp's lanes, and combine their results by shuffles.

    The loop must lie in a loop over warps. It needs no shared memory and no barrier.
    """
    loop = loop_at(p, loop)
    reduction = _reduction(loop)
    kinds = [node.kind for s in scopes(loop) if isinstance(node := s.node(), ir.For)]
    if ir.LoopKind.Warps not in kinds or ir.LoopKind.Threads in kinds:
        hint = 'bind a loop round it: `bind_loop(p, loop, "warps")`'
        raise SchedulingError("the loop must be one warp's work", at=loop, hint=hint)
    op, name = reduction.op(), reduction.name()
    shuffles = warp_reduce("sum" if op == "+" else op, str(reduction.type()))
    total = fresh(p, f"{name}_total", loop)
    p = stage_mem(p, loop, _target(reduction), total, accum=True)
    p = set_memory(p, p.forward(loop).prev(2), Registers)
    p, own, combine = _shares(p, loop, WARP_SIZE, name)
    p, last = _apart(set_memory(p, own, Registers), own, combine)
    return simplify(replace(p, last, shuffles))
