"""Schedules for machines that compute on whole tiles. See docs/accelerator-schedules.md."""

from __future__ import annotations

import contextlib

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    Memory,
    Procedure,
    SchedulingError,
    ir,
)
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BlockCursor,
    ForCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.errors import trim_tracebacks as _trim_tracebacks
from loopwright.primitives import (
    autofission,
    divide_loop,
    eliminate_dead_code,
    expand_dim,
    fission,
    lift_alloc,
    set_memory,
    simplify,
    stage_mem,
    unroll_loop,
)
from loopwright.targets import writes

from ._moving import loops_round
from ._nests import (
    Loop,
    Stmts,
    arrange,
    block_at,
    expect,
    literal,
    loop_at,
    require_counts,
    require_proc,
    scopes,
    statements,
)
from ._overlap import hoist_loop, load_ahead

__all__ = [
    "divide_into_tiles",
    "double_buffer",
    "expand_to_tiles",
    "hoist_loop",
    "order_loops",
    "stage_tiles",
]


def divide_into_tiles(p: Procedure, loop: Loop, tile: int, block: int | None = None) -> Procedure:
    """Make a loop `i` into `i_tile` and `i`, or with `block` tiles at a time, `i_block` too.

    A last tile or block that may be partial has a shorter loop.
    """
    require_counts(tile=tile, block=1 if block is None else block)
    loop = loop_at(p, loop)
    name = loop.name()
    p = _divide(p, loop, tile, [f"{name}_tile", name])
    return p if block is None else _divide(p, loop, block, [f"{name}_block", f"{name}_tile"])


def _divide(p: Procedure, loop: ForCursor, size: int, names: list[str]) -> Procedure:
    try:
        return divide_loop(p, loop, size, names, perfect=True)
    except SchedulingError:
        return divide_loop(p, loop, size, names, tail="min")


def order_loops(p: Procedure, loops: str, *, around: Stmts | None = None) -> Procedure:
    """Put the perfectly nested loops that are named, as in `"i_tile j_tile i j"`, in that order.

    They are those round the statement `around`, or else the first of each name.
    """
    if around is None:
        return arrange(p, [loop_at(p, name) for name in _names(loops)])
    return arrange(p, _enclosing(block_at(p, around)[0], loops))


def expand_to_tiles(
    p: Procedure, buffer: AllocCursor | str, memory: type[Memory], over: str
) -> Procedure:
    """Give a scalar a dimension for each loop named in `over`, and move it to `memory`.

    It is lifted out of those loops. Each must have a literal bound, or the `min` of one.
    """
    require_proc(p)
    found = p.find_alloc_or_arg(buffer) if isinstance(buffer, str) else p.forward(buffer)
    alloc = expect(AllocCursor, found)
    loops = _enclosing(alloc, over)
    return _expand(p, alloc, memory, loops, _levels(alloc, loops))


def stage_tiles(
    p: Procedure,
    block: Stmts,
    buffer: str,
    name: str,
    memory: type[Memory],
    over: str,
    *,
    out_of: Loop | None = None,
) -> Procedure:
    """Make a block, which touches one element of `buffer`, use a copy in `memory` instead.

    The copy has a dimension for each loop named in `over`. It is loaded before, or stored after,
    the outermost of them or the loop `out_of`, by a nest of just those loops, in that order.
    """
    block = block_at(p, block)
    loops = _enclosing(block[0], over)
    outer = [] if out_of is None else _enclosing(block[0], _name_of(p, out_of))
    levels, last = _levels(block[0], loops + outer), block[-1]
    p = stage_mem(p, block, _element(block, buffer), name)
    before, after = p.forward(block[0]).prev(), p.forward(last).expand(0, None)
    load = None if isinstance(before, AllocCursor) else expect(StmtCursor, before)
    p = _expand(p, expect(AllocCursor, load.prev() if load else before), memory, loops, levels)
    if len(after) > len(last.expand(0, None)):
        p = _in_order(fission(p, after[1].before(), levels), after[1], over)
    return _in_order(autofission(p, load.after(), levels), load, over) if load else p


def double_buffer(p: Procedure, loop: Loop) -> Procedure:
    """Load each iteration's tiles before the work of the one before, into the other of two halves.

    The loop's body must begin with what `stage_tiles` leaves: tiles, each followed by its load.
    Those from the first that the body goes on to write are left alone.
    """
    loop, tiles = loop_at(p, loop), []
    for s in list(loop.body())[:-2:2]:
        alloc, work = s.node(), s.expand(0, None)[2:]
        if not isinstance(alloc, ir.Alloc) or any(alloc.name in writes(t.node()) for t in work):
            break
        tiles.append(expect(AllocCursor, s))
    if not tiles or literal(loop.lo().node()) != 0:
        raise SchedulingError(
            "expected a loop from 0 whose body begins by loading tiles",
            at=loop,
            hint="stage them with `stage_tiles`",
        )
    p, first, _ = load_ahead(p, loop, tiles, stages=2)
    with contextlib.suppress(SchedulingError):
        p = eliminate_dead_code(p, first.body()[0])
    return simplify(unroll_loop(p, first))


def _names(loops: str) -> list[str]:
    if not isinstance(loops, str):
        raise ArgumentTypeError(f'expected the names of loops, as in "i j", not {loops!r}')
    names = loops.split()
    if not names or len(set(names)) < len(names):
        raise ArgumentValueError(f"expected the names of different loops, not {loops!r}")
    return names


def _name_of(p: Procedure, loop: Loop) -> str:
    return loop if isinstance(loop, str) else loop_at(p, loop).name()


def _enclosing(s: StmtCursor, loops: str) -> list[ForCursor]:
    around = {loop.name(): loop for loop in loops_round(s)}
    for name in _names(loops):
        if name not in around:
            hint = f"the loops round it are: {' '.join(around) or 'none'}"
            raise SchedulingError(f"this is not inside a loop over `{name}`", at=s, hint=hint)
    return [around[name] for name in _names(loops)]


def _levels(s: StmtCursor, loops: list[ForCursor]) -> int:
    return 1 + max(map(scopes(s).index, loops))


def _most_trips(loop: ForCursor) -> int:
    hi = loop.hi().node()
    bounds = hi.args if isinstance(hi, ir.Intrinsic) and hi.function is ir.Function.Min else [hi]
    counts = [count for count in map(literal, bounds) if count is not None]
    if not counts:
        raise SchedulingError(
            f"the loop over `{loop.name()}` has no literal bound, so no tile can hold it",
            at=loop,
            hint="divide it first, with `divide_into_tiles`",
        )
    return min(counts)


def _expand(
    p: Procedure, alloc: AllocCursor, memory: type[Memory], loops: list[ForCursor], levels: int
) -> Procedure:
    for loop in reversed(loops):
        p = expand_dim(p, alloc, _most_trips(loop), loop.name())
    return set_memory(lift_alloc(p, alloc, levels), alloc, memory)


def _element(block: BlockCursor, buffer: str) -> str:
    for s in statements(block):
        if isinstance(s, AssignCursor | ReduceCursor) and s.name() == buffer:
            return f"{buffer}[{', '.join(map(str, s.idx()))}]"
    return str(block.find(f"{buffer}[_]"))


def _in_order(p: Procedure, copy: StmtCursor, loops: str) -> Procedure:
    return arrange(p, _enclosing(p.forward(copy), loops))


_trim_tracebacks(globals())
