"""What a GPU platform declares, and the proofs that GPU code must pass."""

from __future__ import annotations

from typing import NamedTuple

from ._compiler.analysis.gpu.proofs import first_hazard, hazard_in, prove
from ._compiler.analysis.precision import resolve_precisions
from ._compiler.ir.errors import RaceError
from ._compiler.ir.gpu import WARP_SIZE, Group, Space, Traits
from ._compiler.ir.history import root_of
from ._compiler.ir.tracebacks import trim_tracebacks
from ._compiler.procedure import Procedure
from ._compiler.rewrite.cursors.statements import ForCursor, GapCursor, stmt_cursor
from ._compiler.rewrite.places import place_of

__all__ = ["WARP_SIZE", "Group", "Race", "Space", "Traits", "check", "find_race"]


class Race(NamedTuple):
    """`gap` is where a barrier for `group` would mend it, if there is such a place in the proc."""

    error: RaceError
    gap: GapCursor | None
    group: Group


def check(proc: Procedure) -> None:
    """Run the proofs that emission runs, for all sizes. Raises `DeviceError` or `RaceError`."""
    prove(resolve_precisions(root_of(proc, "check")))


def find_race(proc: Procedure, kernel: ForCursor | None = None) -> Race | None:
    """The first race or use of data in flight, if there is one.

    Given a kernel's outermost loop, it looks in that kernel alone.
    """
    root = resolve_precisions(root_of(proc, "find_race"))
    hazard = hazard_in(root, proc.forward(kernel).node().id) if kernel else first_hazard(root)
    if hazard is None:
        return None
    place = hazard.before and place_of(proc._root, hazard.before.id)
    return Race(hazard.error, stmt_cursor(proc, place).before() if place else None, hazard.group)


trim_tracebacks(globals())
