"""The GPUs that code can be emitted for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from ._spec import choice

KIB = 1024


@dataclass(frozen=True)
class Architecture:
    """The limits of one compute capability.

    Attributes:
        name: as nvcc's `-arch` spells it.
        shared_bytes: the shared memory of one block, static and dynamic together.
        static_shared_bytes: how much of that may be static.
        threads: of one block.
        grid: the most blocks along x, y and z.
    """

    name: str
    shared_bytes: int
    static_shared_bytes: int = 48 * KIB
    threads: int = 1024
    grid: tuple[int, int, int] = (2**31 - 1, 65535, 65535)

    @property
    def capability(self) -> int:
        """80 for sm_80."""
        return int(self.name.removeprefix("sm_"))


_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
ARCHITECTURES: Mapping[str, Architecture] = MappingProxyType(
    {f"sm_{number}": Architecture(f"sm_{number}", kib * KIB) for number, kib in _SHARED_KIB.items()}
)
DEFAULT_ARCHITECTURE = "sm_80"


def architecture(name: str) -> Architecture:
    return ARCHITECTURES[choice("architecture", name, ARCHITECTURES)]
