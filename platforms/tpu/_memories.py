"""A TPU's memories. In C each is ordinary memory, so a TPU's proc also runs on the CPU."""

from __future__ import annotations

import operator
from typing import NamedTuple

from loopwright import DRAM, ArgumentTypeError, ArgumentValueError

KIB, MIB = 2**10, 2**20
LANES, SUBLANES = 128, 8
DEFAULT_GENERATION = 4


class HBM(DRAM):
    """The device's main memory."""


class VMEM(DRAM):
    """A core's memory for vectors."""


class SMEM(DRAM):
    """A core's memory for scalars."""


class Capacity(NamedTuple):
    """In bytes, for one core."""

    vmem: int
    smem: int


# As Pallas lists them. Where a generation's chips differ, this is the least.
CAPACITIES = {
    2: Capacity(16 * MIB, 16 * KIB),
    3: Capacity(16 * MIB, 16 * KIB),
    4: Capacity(16 * MIB, MIB),
    5: Capacity(64 * MIB, MIB),
    6: Capacity(128 * MIB, MIB),
    7: Capacity(64 * MIB, MIB),
}


def integer(value: int, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{what} must be an integer, not {value!r}")
    return operator.index(value)


def capacity(generation: int) -> Capacity:
    if integer(generation, "the generation") not in CAPACITIES:
        raise ArgumentValueError(
            f"there is no TPU of generation {generation}",
            hint=f"the generations are {', '.join(map(str, CAPACITIES))}",
        )
    return CAPACITIES[generation]
