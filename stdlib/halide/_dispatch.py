"""Choose among several schedules of one proc by its sizes, as Halide's `specialize` does."""

from __future__ import annotations

from collections.abc import Mapping

from loopwright import ArgumentTypeError, Procedure
from loopwright.primitives import call_eqv, rename, replace

from .._dense.steps import branches
from .._nests import require_proc
from .._threads import size_condition


def dispatch(proc: Procedure, cases: Mapping[str, Procedure], otherwise: Procedure) -> Procedure:
    """Call the first of `cases` whose condition holds, or else `otherwise`.

    Each is a schedule of `proc`, and may assert what its condition and the earlier ones imply.
    """
    if not isinstance(cases, Mapping):
        raise ArgumentTypeError(f"`cases` maps conditions to schedules, and is not {cases!r}")
    schedules = [*cases.values(), otherwise]
    require_proc(proc)
    if not all(isinstance(each, Procedure) for each in schedules):
        raise ArgumentTypeError("each case must be a Procedure, scheduled from the first argument")
    body = proc.body()
    p, calls = branches(replace(proc, body, proc), body, [*map(size_condition, cases), "True"])
    for number, (call, each) in enumerate(zip(calls, schedules, strict=True)):
        name = each.name() if each.name() != proc.name() else f"{proc.name()}_case{number}"
        p = call_eqv(p, call[0], rename(each, name))
    return p
