"""Share each large nest among threads."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from loopwright import LoopwrightError, Procedure
from loopwright.cursors import CallCursor, ForCursor, IfCursor, StmtCursor
from loopwright.primitives import divide_loop, simplify

from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import fresh, nest, statements, variable, variables
from .._threads import parallelize
from .._tiling import from_zero
from ..halide import rfactor
from ..passes._reading import (
    accesses,
    at_each,
    carried_sums,
    is_innermost,
    is_sequential,
    operations,
)

_WORTH_A_TEAM = 2**17  # operations, loads and stores
_RUN, _ROWS = 2**13, 64  # iterations that a thread takes at once: of a flat loop, of an outer one
_IN_A_CALL = 2**12  # a guess at the work of a kernel


def share_nests(p: Procedure, threads: int, with_teams: Collection[Procedure]) -> Procedure:
    """`with_teams` are callees that will have teams of their own."""

    def has_team(s: StmtCursor) -> bool:
        if isinstance(s, CallCursor):
            callee = s.subproc()
            return callee in with_teams or any(map(has_team, statements(callee.body())))
        return isinstance(s, ForCursor) and not is_sequential(s)

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        is_taken = loops_round(loop) or any(map(has_team, statements(loop)))
        return p if is_taken else _shared(p, loop, threads)

    return at_each(p, None, ForCursor, step) if threads > 1 else p


def _shared(p: Procedure, loop: ForCursor, threads: int) -> Procedure:
    factor, sizes = max((_work(s) for s in statements(loop)), key=lambda w: (len(w[1]), w[0]))
    if not sizes and factor < _WORTH_A_TEAM:
        return p
    when = f"{' * '.join(sizes)} >= {_WORTH_A_TEAM // factor}" if sizes else None
    carried = carried_sums(loop)
    if not carried and not is_innermost(loop):
        # Few iterations would leave threads idle, so the loops inside are shared too.
        loops = [each for each in nest(loop) if not is_innermost(each)]
        few = (k for k, each in enumerate(loops) if (constant_trips(each) or 0) >= 8 * threads)
        for depth in range(next(few, len(loops) - 1) + 1, 0, -1):
            with contextlib.suppress(LoopwrightError):
                return parallelize(p, loops[:depth], threads, when)
        return p
    trips = constant_trips(loop)
    run = _RUN if is_innermost(loop) else _ROWS
    run = -(-trips // (64 * threads)) * 64 if trips and trips > run else run
    names = [fresh(p, "part", loop), loop.name()]
    p = simplify(divide_loop(from_zero(p, loop), loop, run, names, tail="min"))
    for name in sorted(carried):
        p = rfactor(p, name, loop)
    return parallelize(p, loop, threads, when)


def _work(s: StmtCursor) -> tuple[int, list[str]]:
    """A number and some sizes, whose product is about the work of a statement in all."""
    if isinstance(s, ForCursor | IfCursor):
        return 1, []
    around = loops_round(s)
    beside = [each for each in around[-1].body() if not isinstance(each, ForCursor)]
    factor = 1 + operations(*beside) + sum(bool(access.idx) for access in accesses(*beside))
    factor = _IN_A_CALL if isinstance(s, CallCursor) else factor
    sizes = []
    for loop in around:
        if trips := constant_trips(loop):
            factor *= trips
        elif variables(loop.lo().node(), loop.hi().node()).isdisjoint(map(variable, around)):
            sizes.append(f"({loop.hi()} - ({loop.lo()}))".replace(" - (0)", ""))
        else:
            factor *= _ROWS
    return factor, sizes
