"""Share each large nest among threads."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from loopwright import LoopwrightError, Procedure
from loopwright.cursors import BlockCursor, CallCursor, ForCursor, IfCursor, StmtCursor
from loopwright.primitives import bind_loop, divide_loop, simplify, specialize

from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import expect, fresh, nest, statements, variable, variables
from .._threads import parallelize, size_condition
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
_IN_A_CALL, _IN_AN_INSTRUCTION = 2**12, 8  # guesses at their work


class Teams:
    """Two steps. Passes between them are quicker, since they see each nest once."""

    def __init__(self, threads: int, with_teams: Collection[Procedure]) -> None:
        """`with_teams` are callees that will have teams of their own."""
        self._threads, self._with_teams = threads, with_teams
        self._tests: list[tuple[BlockCursor, str]] = []

    def share_nests(self, p: Procedure) -> Procedure:
        return at_each(p, None, ForCursor, self._share) if self._threads > 1 else p

    def with_serial_copies(self, p: Procedure) -> Procedure:
        """For sizes that are not worth a fork."""
        for block, test in self._tests:
            with contextlib.suppress(LoopwrightError):
                q = specialize(p, block, size_condition(test))
                serial = expect(IfCursor, q.forward(block)[0]).orelse()
                assert isinstance(serial, BlockCursor)
                for s in statements(serial):
                    if isinstance(s, ForCursor) and not is_sequential(s):
                        q = bind_loop(q, s, "seq")
                p = q
        return p

    def _share(self, p: Procedure, loop: ForCursor) -> Procedure:
        if loops_round(loop) or any(map(self._has_team, statements(loop))):
            return p
        factor, sizes = max(map(_work, statements(loop)), key=lambda w: (len(w[1]), w[0]))
        if not sizes and factor < _WORTH_A_TEAM:
            return p
        q = _shared(p, loop, self._threads)
        if sizes and q is not p:
            test = f"{' * '.join(sizes)} >= {_WORTH_A_TEAM // factor}"
            self._tests.append((q.forward(loop).as_block(), test))
        return q

    def _has_team(self, s: StmtCursor) -> bool:
        if isinstance(s, CallCursor):
            callee = s.subproc()
            return callee in self._with_teams or any(map(self._has_team, statements(callee.body())))
        return isinstance(s, ForCursor) and not is_sequential(s)


def _shared(p: Procedure, loop: ForCursor, threads: int) -> Procedure:
    carried = carried_sums(loop)
    if not carried and not is_innermost(loop):
        # Few iterations would leave threads idle, so the loops inside are shared too.
        loops = [each for each in nest(loop) if not is_innermost(each)]
        few = (k for k, each in enumerate(loops) if (constant_trips(each) or 0) >= 8 * threads)
        for depth in range(next(few, len(loops) - 1) + 1, 0, -1):
            with contextlib.suppress(LoopwrightError):
                return parallelize(p, loops[:depth], threads)
        return p
    trips = constant_trips(loop)
    run = _RUN if is_innermost(loop) else _ROWS
    run = -(-trips // (64 * threads)) * 64 if trips and trips > run else run
    names = [fresh(p, "part", loop), loop.name()]
    p = simplify(divide_loop(from_zero(p, loop), loop, run, names, tail="min"))
    for name in sorted(carried):
        p = rfactor(p, name, loop)
    return parallelize(p, loop, threads)


def _work(s: StmtCursor) -> tuple[int, list[str]]:
    """A number and some sizes, whose product is about the work of a statement in all."""
    if isinstance(s, ForCursor | IfCursor):
        return 1, []
    around = loops_round(s)
    beside = [each for each in around[-1].body() if not isinstance(each, ForCursor)]
    factor = 1 + operations(*beside) + sum(bool(access.idx) for access in accesses(*beside))
    if isinstance(s, CallCursor):
        factor = _IN_AN_INSTRUCTION * len(beside) if s.subproc().is_instr() else _IN_A_CALL
    sizes = []
    for loop in around:
        if trips := constant_trips(loop):
            factor *= trips
        elif variables(loop.lo().node(), loop.hi().node()).isdisjoint(map(variable, around)):
            sizes.append(f"({loop.hi()} - ({loop.lo()}))".replace(" - (0)", ""))
        else:
            factor *= _ROWS
    return factor, sizes
