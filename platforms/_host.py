"""The machines that are built in, and which of them the host is."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from loopwright.errors import ArgumentValueError
from loopwright.memories import DRAM_STACK
from loopwright.targets import missing_features

from .machine import Machine
from .neon._table import MACHINE as _NEON
from .rvv._table import MACHINE as _RVV
from .sve._table import SVE_VLS
from .x86._table import AVX2_MACHINE, AVX512_MACHINE

# With no instructions a schedule leaves short loops over stack arrays, for the C compiler.
_PORTABLE = Machine(name="portable", vector_memory=DRAM_STACK, vector_bytes=16, registers=16)

_BEST_FIRST = (AVX512_MACHINE, AVX2_MACHINE, SVE_VLS(256).machine, _NEON, _RVV, _PORTABLE)
MACHINES: Mapping[str, Machine] = MappingProxyType({m.name: m for m in _BEST_FIRST})

_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")
_UNITS = {"K": 2**10, "M": 2**20}


def native() -> Machine:
    """The best of `MACHINES` that the host can run, with the host's cache sizes.

    LOOPWRIGHT_MACHINE names another. That one keeps its own cache sizes, so that a schedule
    gives the same code on every host.
    """
    name = os.environ.get("LOOPWRIGHT_MACHINE")
    if not name:
        return _detected()
    if name not in MACHINES:
        raise ArgumentValueError(
            f"LOOPWRIGHT_MACHINE is {name!r}, which is no machine",
            hint=f"the machines are {', '.join(MACHINES)}",
        )
    return MACHINES[name]


@functools.cache
def _detected() -> Machine:
    # With 128 bits, SVE is no wider than Neon.
    lengths = (n for n in range(256, 2049, 128) if not missing_features([f"sve-vector-bits={n}"]))
    candidates = [*(SVE_VLS(bits).machine for bits in lengths), *MACHINES.values()]
    best = next(m for m in candidates if not missing_features(m.features))
    found = _cache_sizes()
    return dataclasses.replace(
        best,
        l1_bytes=found.get("1", best.l1_bytes),
        l2_bytes=found.get("2", best.l2_bytes),
        l3_bytes=found.get("3", best.l3_bytes),
        cache_line_bytes=found.get("line", best.cache_line_bytes),
    )


def _cache_sizes() -> dict[str, int]:
    """By level, as far as Linux tells; containers and virtual machines may hide some."""
    found = {}
    for cache in sorted(_CACHES.glob("index*")):
        with contextlib.suppress(OSError, ValueError):
            kind, level, size = ((cache / f).read_text().strip() for f in ("type", "level", "size"))
            if kind != "Instruction":
                found[level] = int(size.rstrip("KM")) * _UNITS.get(size[-1], 1)
                found.setdefault("line", int((cache / "coherency_line_size").read_text()))
    return {key: size for key, size in found.items() if size > 0}
