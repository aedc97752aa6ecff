"""Narrow a guard to the statements that need it."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, IfCursor
from loopwright.primitives import fission, lift_alloc

from .._nests import without_guards


def without_idle_guards(p: Procedure, loop: ForCursor) -> Procedure:
    """For a loop whose body is one `if`."""
    guard = p.forward(loop).body()[0]
    if not isinstance(guard, IfCursor):
        return p
    for s in guard.body():
        p = lift_alloc(p, s) if isinstance(s, AllocCursor) else p
    for s in list(p.forward(guard).body())[:0:-1]:
        with contextlib.suppress(SchedulingError):
            p = fission(p, s.before())
    return without_guards(p, [s for s in p.forward(loop).body() if isinstance(s, IfCursor)][::-1])
