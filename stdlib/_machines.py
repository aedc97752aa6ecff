"""The `machine` argument of the automatic passes, the model and the tuner."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ArgumentTypeError, ArgumentValueError
from loopwright.platforms import MACHINES, Machine, native


def cpu_named(machine: Machine | str | None, others: Sequence[str] = ()) -> Machine:
    """`None` is the host. `others` are names that the caller has dealt with, for the hint."""
    if not isinstance(machine, Machine | str | None):
        raise ArgumentTypeError(f"`machine` is a Machine, a name or None, not {machine!r}")
    if not isinstance(machine, str):
        return machine or native()
    if machine not in MACHINES:
        hint = f"the machines are {', '.join((*MACHINES, *others))}"
        raise ArgumentValueError(f"there is no machine {machine!r} for this", hint=hint)
    return MACHINES[machine]
