"""`auto_schedule`. See docs/auto-schedule.md."""

from __future__ import annotations

import dataclasses
from typing import Any

from loopwright import ArgumentTypeError, Procedure
from loopwright.platforms import Machine

from .._machines import cpu_named
from .._nests import require_proc
from .._threads import require_threads

__all__ = ["auto_schedule"]

_GPUS = "cuda", "vulkan"


def auto_schedule(
    proc: Procedure, machine: Machine | str | None = None, threads: int = 1, **options: Any
) -> Procedure:
    """A fast schedule of `proc`, chosen with no measuring. At worst it is a plainer one.

    `machine` is a CPU's `Machine` or name, by default the host; or "cuda" or "vulkan". The options
    are the choices that `autotune` searches.
    """
    from .cpu import Options, for_cpu  # The passes take a tenth of a second to import.

    require_proc(proc)
    require_threads(threads)
    known = [] if machine in _GPUS else [field.name for field in dataclasses.fields(Options)]
    if unknown := options.keys() - known:
        hint = f"the options are {', '.join(known)}" if known else "a GPU's schedule has none"
        raise ArgumentTypeError(f"`auto_schedule` has no option `{min(unknown)}`", hint=hint)
    if isinstance(machine, str) and machine in _GPUS:
        from .gpu import for_gpu

        return for_gpu(proc, has_tensor_cores=machine == "cuda")
    return for_cpu(proc, cpu_named(machine, others=_GPUS), threads, Options(**options))
