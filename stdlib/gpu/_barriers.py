"""Put barriers where the race proof asks for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from loopwright import ArgumentTypeError, Procedure, ir
from loopwright.cursors import CallCursor, Cursor, ForCursor, GapCursor
from loopwright.gpu import Group, find_race
from loopwright.platforms.cuda import barrier, warp_barrier
from loopwright.primitives import insert_noop_call

from .._nests import require_proc, scopes, statements

Placement = tuple[GapCursor, Procedure]


def insert_barriers(p: Procedure, barriers: Mapping[Group, Procedure] | None = None) -> Procedure:
    """Add barriers until no race is left, and keep only those without which one would return.

    `barriers` names the instruction for each group. A race that no barrier mends, such as one
    between blocks, raises its `RaceError`.
    """
    require_proc(p)
    if barriers is None:
        barriers = {Group.Block: barrier, Group.Warp: warp_barrier}
    if not isinstance(barriers, Mapping):
        raise ArgumentTypeError(f"`barriers` maps each Group to an instruction, not {barriers!r}")
    inside = list(statements(p.body()))
    for s in inside:
        if (
            isinstance(s, ForCursor)
            and _is_over_blocks(s)
            and not any(map(_is_over_blocks, scopes(s)))
        ):
            p = _mend(p, s, barriers)
    has_callees = any(isinstance(s, CallCursor) and not s.subproc().is_instr() for s in inside)
    return _mend(p, None, barriers) if has_callees else p


def _is_over_blocks(s: Cursor) -> bool:
    node = s.node() if isinstance(s, ForCursor) else None
    return isinstance(node, ir.For) and node.kind is ir.LoopKind.Blocks


def _mend(p: Procedure, kernel: ForCursor | None, barriers: Mapping[Group, Procedure]) -> Procedure:
    """One kernel at a time, so that the others are not proved again after each barrier."""
    placed: list[Placement] = []
    mended = p
    while race := find_race(mended, kernel):
        if race.gap is None or race.group not in barriers:
            raise race.error
        placed.append((_gap_in(p, race.gap), barriers[race.group]))
        mended = _with(p, placed)
    # A later barrier may do the job of an earlier one. The last was needed with all the others.
    for placement in placed[:-1]:
        others = [other for other in placed if other is not placement]
        if not find_race(trial := _with(p, others), kernel):
            placed, mended = others, trial
    return mended


def _with(p: Procedure, placed: Sequence[Placement]) -> Procedure:
    for gap, instr in placed:
        p = insert_noop_call(p, gap, instr, [])
    return p


def _gap_in(p: Procedure, gap: GapCursor) -> GapCursor:
    """The same gap in `p`, which lacks only the barriers that were added."""
    own = {s.node().id: s for s in statements(p.body())}
    anchor = gap.anchor()
    earlier = list(anchor.expand(None, 0))[: -1 if gap == anchor.before() else None]
    kept = [own[s.node().id] for s in earlier if s.node().id in own]
    if kept:
        return kept[-1].after()
    return next(own[s.node().id] for s in anchor.expand() if s.node().id in own).before()
