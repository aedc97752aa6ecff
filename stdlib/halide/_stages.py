"""Find stages and their loops. A stage is the code that writes one buffer, and has its name."""

from __future__ import annotations

from loopwright import ArgumentTypeError, Procedure, SchedulingError
from loopwright.cursors import (
    AllocCursor,
    ArgCursor,
    AssignCursor,
    Cursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)

from .._effects import symbol, written
from .._moving import loops_round
from .._nests import Loop, declaration, loop_at, require_proc, statements

Stage = AllocCursor | AssignCursor | ReduceCursor | str


def buffer_of(p: Procedure, stage: Stage) -> AllocCursor | ArgCursor:
    require_proc(p)
    if isinstance(stage, str):
        found = (
            p.find_alloc_or_arg(stage)
            if stage.partition("#")[0].strip().isidentifier()
            else p.find(stage)
        )
    else:
        found = p.forward(stage) if isinstance(stage, Cursor) else stage
    if isinstance(found, AssignCursor | ReduceCursor):
        return declaration(found, found.name())
    if not isinstance(found, AllocCursor | ArgCursor):
        raise ArgumentTypeError(
            f"expected a buffer's name, its allocation or a store to it, not {type(found).__name__}"
        )
    return found


def scratch_of(p: Procedure, stage: Stage) -> AllocCursor:
    buffer = buffer_of(p, stage)
    if not isinstance(buffer, AllocCursor):
        raise SchedulingError(
            f"`{buffer.name()}` is an argument, so all of it must be computed and kept",
            at=buffer,
            hint="use `fuse` on its loops, or give the stage a buffer of its own with `stage_mem`",
        )
    return buffer


def stores_of(p: Procedure, stage: Stage) -> list[StmtCursor]:
    """The simple statements that write the stage's buffer, in the order of the text."""
    buffer, stmts = buffer_of(p, stage), list(statements(p.body()))
    # Copying a loop copies the buffers in it. A bare name stands for them all.
    copies = {symbol(s) for s in stmts if isinstance(s, AllocCursor) and s.name() == stage}
    simple = (s for s in stmts if not isinstance(s, ForCursor | IfCursor))
    stores = [s for s in simple if written(s) & {symbol(buffer), *copies}]
    if not stores:
        hint = "name a buffer that the proc computes"
        raise SchedulingError(f"nothing writes `{buffer.name()}`", at=buffer, hint=hint)
    return stores


def stage_loops(proc: Procedure, stage: Stage, name: str) -> list[ForCursor]:
    """Each loop of this name round a store to a buffer. A prologue or a tail has its own."""
    nests = [loops_round(store) for store in stores_of(proc, stage)]
    named = ([loop for loop in nest if loop.name() == name] for nest in nests)
    found = list(dict.fromkeys(loops[-1] for loops in named if loops))
    if not found:
        names = ", ".join(dict.fromkeys(f"`{loop.name()}`" for nest in nests for loop in nest))
        raise SchedulingError(
            f"no loop `{name}` lies round a store to `{buffer_of(proc, stage).name()}`",
            at=stores_of(proc, stage)[0],
            hint=f"its loops are {names}" if names else "it is written outside every loop",
        )
    return found


def loops_named(p: Procedure, loop: Loop) -> list[ForCursor]:
    """The loops that a cursor, a pattern or "stage.loop" stands for."""
    if isinstance(loop, str) and all(map(str.isidentifier, parts := loop.split("."))):
        if len(parts) == 2:
            return stage_loops(p, *parts)
    return [loop_at(p, loop)]


def loop_named(p: Procedure, loop: Loop) -> ForCursor:
    return deepest(loops_named(p, loop))


def deepest(loops: list[ForCursor]) -> ForCursor:
    """The first that holds the most loops: an update, rather than its start or its tail."""
    return max(loops, key=lambda loop: max(len(loops_round(s)) for s in statements(loop)))
