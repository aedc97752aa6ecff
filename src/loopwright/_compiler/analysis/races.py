"""Prove that the iterations of each `par` loop can run at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir import nodes as ir
from ..ir.base import cached_on_node
from ..ir.errors import LoopwrightError, RaceError
from ..ir.traverse import call_order, walk
from . import terms
from .accesses import Access, accesses, outlines, visit
from .context import Context
from .dependence import Conflict, find_conflict, written_buffers
from .terms import Lin


def _is_parallel(s: ir.Stmt) -> bool:
    return isinstance(s, ir.For) and s.kind is ir.LoopKind.Par


def _check_storage(loop: ir.For, error: type[LoopwrightError]) -> None:
    inside = list(walk(loop.body))
    called = call_order(s.callee for s in inside if isinstance(s, ir.Call))
    for s in (*inside, *(s for callee in called for s in walk(callee.body))):
        if isinstance(s, ir.Alloc) and not s.mem.reentrant:
            raise error(
                f"the threads of `{loop.name}` would share `{s.name}`, which is in {s.mem.name()}",
                at=(loop, s),
                hint="put it in DRAM or DRAM_STACK with `set_memory`",
            )


def _keep_to_slabs(ours: Sequence[Access], theirs: Sequence[Access]) -> bool:
    """Does each iteration stay in its own run of one dimension? This needs no proof by pairs."""
    first, other = ours[0], theirs[0]
    for dim, index in enumerate(first.element):
        step = index.terms.get(first.iterations[0].variable, 0)
        # Any start would be sound, since both runs are held to the same one.
        start = Lin(0, {a: c for a, c in index.terms.items() if a in other.element[dim].terms})
        if step > 0 and all(
            a.ctx.surely(
                terms.within(a.element[dim] - start - a.iterations[0].term * step, 0, step)
            )
            for a in (*ours, *theirs)
        ):
            return True
    return False


def _find_race(ctx: Context, loop: ir.For, collect: Callable[..., list[Access]]) -> Conflict | None:
    written = written_buffers(ctx, [loop])
    # The loop's own bounds are read before its threads start.
    ours, theirs = ([a for a in collect(ctx, [loop], written) if a.iterations] for _ in range(2))
    shared = {
        base
        for base in {a.base for a in ours}
        if not _keep_to_slabs(*([a for a in run if a.base is base] for run in (ours, theirs)))
    }
    return find_conflict(
        [a for a in ours if a.base in shared],
        theirs,
        lambda a, b: terms.lt(a.iterations[0].term, b.iterations[0].term),
        reductions_commute=False,
    )


def check_loop(ctx: Context, loop: ir.For, error: type[LoopwrightError] = RaceError) -> None:
    _check_storage(loop, error)
    # Pairs grow with the square of a callee's size, and its arguments usually settle the matter.
    if _find_race(ctx, loop, outlines) and (conflict := _find_race(ctx, loop, accesses)):
        is_reduction = all(isinstance(s, ir.Reduce) for s in conflict.stmts)
        remedy = "its own partial result with `rfactor`" if is_reduction else "its own elements"
        raise error(
            f"iterations of the parallel loop `{loop.name}` race on `{conflict.first.base}`",
            at=conflict.stmts,
            example=conflict.example,
            hint=f"give each iteration {remedy}, or make the loop `seq`",
        )


@cached_on_node
def _check_proc(proc: ir.Proc) -> None:
    if any(map(_is_parallel, walk(proc.body))):
        for ctx, s, _ in visit(Context.of(proc), proc.body):
            if isinstance(s, ir.For) and _is_parallel(s):
                check_loop(ctx, s)


def check_races(proc: ir.Proc) -> None:
    """Check `proc` and all that it calls."""
    for each in call_order([proc]):
        _check_proc(each)
