"""What a schedule needs to know of a CPU."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from loopwright import Memory, Procedure
from loopwright.errors import ArgumentValueError

from ._vector.roles import FORMS

__all__ = ["ROLES", "Machine"]

# What an instruction in each role takes and does; docs/machines.md explains the operands.
ROLES: Mapping[str, str] = MappingProxyType(
    {role: form.description() for role, form in FORMS.items()}
)

_BYTES = {
    "f16": 2,
    "bf16": 2,
    "f32": 4,
    "f64": 8,
    **{f"{kind}{8 * size}": size for kind in ("i", "ui") for size in (1, 2, 4, 8)},
}


def _type_name(type: object) -> str:
    name = str(getattr(type, "name", type)).lower()
    if name != "r" and name not in _BYTES:
        raise ArgumentValueError(
            f"{type!r} is not a numeric type", hint=f"the types are {', '.join(_BYTES)}"
        )
    return "f32" if name == "r" else name


@dataclass(frozen=True, eq=False, kw_only=True)
class Machine:
    """A CPU's vectors, caches and instructions. `dataclasses.replace` makes a variant.

    Attributes:
        name: what LOOPWRIGHT_MACHINE calls it.
        features: the CPU features that its instructions need.
        flags: what a C compiler needs to accept them. `build` finds these by itself.
        vector_memory: where vectors live; the last extent of a buffer there is `lanes(type)`.
        mask_memory: where conditions live, as `bool[lanes(type)]`; None if it has no such roles.
        vector_bytes: the size of one vector.
        registers: how many vectors fit in registers.
        l1_bytes, l2_bytes, l3_bytes: the data caches that one core sees.
        cache_line_bytes: the size of a cache line.
        instructions: by `(role, type name)`; see `ROLES`.
    """

    name: str
    features: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    vector_memory: type[Memory]
    mask_memory: type[Memory] | None = None
    vector_bytes: int
    registers: int
    l1_bytes: int = 32 * 1024
    l2_bytes: int = 512 * 1024
    l3_bytes: int = 8 * 1024 * 1024
    cache_line_bytes: int = 64
    instructions: Mapping[tuple[str, str], Procedure] = field(
        default_factory=lambda: MappingProxyType({}), repr=False
    )

    def lanes(self, type: object = "f32") -> int:
        """How many elements of a type, such as "f32", one vector holds."""
        return self.vector_bytes // _BYTES[_type_name(type)]

    def has(self, role: str, type: object = "f32") -> bool:
        """Is there an instruction for this role and type?"""
        if role not in ROLES and all(role != known for known, _ in self.instructions):
            raise ArgumentValueError(
                f"there is no role {role!r}", hint=f"the roles are {', '.join(ROLES)}"
            )
        return (role, _type_name(type)) in self.instructions

    def instr(self, role: str, type: object = "f32") -> Procedure:
        """The instruction for this role and type, which must exist."""
        if not self.has(role, type):
            raise ArgumentValueError(
                f"the machine `{self.name}` has no `{role}` instruction for {_type_name(type)}",
                hint="ask `machine.has(role, type)` first, and leave the loop as it is if not",
            )
        return self.instructions[role, _type_name(type)]

    def instrs(self, *roles: str, type: object = "f32") -> list[Procedure]:
        """Those that exist for these roles, or for any role, as `replace_all` takes them."""
        chosen = roles or dict.fromkeys(role for role, _ in self.instructions)
        return [self.instr(role, type) for role in chosen if self.has(role, type)]
