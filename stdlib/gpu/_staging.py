"""Copy tiles between global and shared memory, with all the threads of a block."""

from __future__ import annotations

from loopwright import ArgumentTypeError, ArgumentValueError, Memory, Procedure, SchedulingError
from loopwright.cursors import AllocCursor, BlockCursor, ForCursor, StmtCursor
from loopwright.platforms.cuda import Shared
from loopwright.primitives import (
    bind_loop,
    call_site_mem_aware_replace,
    mult_loops,
    resize_dim,
    set_memory,
    simplify,
    stage_mem,
)

from .._nests import (
    Loop,
    arrange,
    block_at,
    expect,
    lift_guards,
    literal,
    literal_shape,
    loop_at,
    nest,
    permute,
    require_counts,
    split,
    trips,
)


def _width(copy: Procedure) -> int:
    """How many elements an instruction copies."""
    args = copy.args() if isinstance(copy, Procedure) else ()
    shapes = [arg.shape() for arg in args if arg.is_tensor()]
    width = literal(shapes[0][0].node()) if list(map(len, shapes)) == [1, 1] else None
    if width is None:
        raise ArgumentTypeError(f"expected an instruction that copies one vector, not {copy!r}")
    return width


def cooperate(p: Procedure, loop: Loop, threads: int, copy: Procedure | None = None) -> Procedure:
    """Share a perfect nest among threads, consecutive iterations going to consecutive threads.

    With `copy`, an instruction that moves one vector, each takes a vector at a time. A guard must
    then hold for all of a vector or for none of it.
    """
    require_counts(threads=threads)
    loops = nest(loop_at(p, loop))
    p = arrange(p, loops)
    if copy is not None:
        p = _vectorized(p, loops[-1], copy)

    # From the inside out, whole loops go to threads for as long as they divide their number.
    steps, bound = [p.forward(each) for each in loops], list[ForCursor]()
    while steps and threads > 1 and threads % trips(steps[-1]) == 0:
        bound.insert(0, steps.pop())
        threads //= trips(bound[0])
    if steps and threads > 1:
        while len(steps) > 1 and trips(p.forward(steps[-1])) % threads:
            steps.pop()
            p = simplify(mult_loops(p, steps[-1], "element"))
        if trips(p.forward(steps[-1])) <= threads:
            bound.insert(0, steps.pop())
        else:
            p, steps[-1], thread = split(p, steps[-1], threads, "step")
            bound.insert(0, thread)
    for each in bound:
        p = bind_loop(p, each, "threads")
    return simplify(arrange(p, [*bound, *steps]))


def _vectorized(p: Procedure, loop: ForCursor, copy: Procedure) -> Procedure:
    width = _width(copy)
    if trips(loop) % width:
        message = f"a row of {trips(loop)} is not a whole number of vectors of {width}"
        raise SchedulingError(message, at=loop, hint="choose a narrower `copy`, or none")
    p, _, vector = split(p, loop, width, loop.name(), "lane")
    try:
        p = lift_guards(p, vector)
    except SchedulingError as error:
        raise SchedulingError(
            f"an edge may cut through a vector of {width}",
            at=loop,
            example=error.example,
            hint=f"assert that rows are a multiple of {width}, or leave out `copy`",
        ) from None
    return call_site_mem_aware_replace(p, vector, copy)


def stage_shared(
    p: Procedure,
    block: StmtCursor | BlockCursor | str,
    window: str,
    name: str,
    threads: int,
    copy: Procedure | None = None,
    memory: type[Memory] = Shared,
    transpose: bool = False,
    pad: int = 0,
) -> Procedure:
    """Make a block work on a copy of a window in shared memory, moved by all the threads.

    `window` is as for `stage_mem`. The part of a tile that overhangs its buffer is left out.

    Args:
        copy: a vector or asynchronous instruction for the load. A store goes by elements.
        transpose: reverse the tile's dimensions. The global side is still read along its rows.
        pad: unused elements after each row of the tile, to spread its columns over the banks.
    """
    if not isinstance(pad, int) or pad < 0:
        raise ArgumentValueError(f"`pad` is a number of elements, not {pad!r}")
    stmts = block_at(p, block)
    earlier, later = len(stmts.expand(None, 0)), len(stmts.expand(0, None))
    p = stage_mem(p, stmts, window, name)
    first, last = p.forward(stmts[0]), p.forward(stmts[-1])
    added = len(first.expand(None, 0)) + len(stmts) - 1 - earlier
    tile = expect(AllocCursor, first.prev(added))
    load = first.prev() if added > 1 else None
    store = last.next() if len(first.expand(0, None)) > later else None

    p = set_memory(simplify(p), tile, memory)
    shape = literal_shape(p.forward(tile))
    if transpose:
        p, shape = permute(p, tile, range(len(shape))[::-1]), shape[::-1]
    if pad:
        p = resize_dim(p, tile, len(shape) - 1, shape[-1] + pad, 0)
    if load:
        p = cooperate(p, expect(ForCursor, load), threads, copy)
    if store:
        p = cooperate(p, expect(ForCursor, store), threads)
    return p
