"""AVX2 and AVX-512, as machines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from loopwright import Procedure

from ..machine import Machine
from ._table import SPECS, instruction
from ._vectors import Avx2Vector, Avx512Vector, Vector


class _ByRole(Mapping[tuple[str, str], Procedure]):
    def __init__(self, kind: type[Vector]) -> None:
        self._names = {
            (spec.role, spec.vector.type): spec.name
            for spec in SPECS.values()
            if spec.role and isinstance(spec.vector, kind)
        }

    def __getitem__(self, key: tuple[str, str]) -> Procedure:
        return instruction(self._names[key])

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _machine(kind: type[Vector], registers: int, l2_bytes: int) -> Machine:
    return Machine(
        name=kind.isa,
        features=kind.features,
        flags=tuple(f"-m{feature}" for feature in kind.features),
        vector_memory=kind.memory,
        vector_bytes=kind.bits // 8,
        registers=registers,
        l2_bytes=l2_bytes,
        instructions=_ByRole(kind),
    )


AVX2_MACHINE = _machine(Avx2Vector, registers=16, l2_bytes=512 * 1024)
AVX512_MACHINE = _machine(Avx512Vector, registers=32, l2_bytes=1024 * 1024)
