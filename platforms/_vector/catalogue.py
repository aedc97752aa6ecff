"""The instructions of a platform module. Each is made when it is first used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from loopwright import Procedure
from loopwright.targets import feature_flags

from ..machine import Machine
from .forms import Form
from .registers import Registers
from .roles import FORMS
from .spelling import InstructionSet, Vector


class _Row(NamedTuple):
    vector: Vector
    form: Form
    features: tuple[str, ...] = ()


class Catalogue:
    """Every role on some instruction sets, as `{set}_{role}_{type}` unless it is given a name.

    Attributes:
        named: the names that were given, which are those that a module exports.
    """

    def __init__(self, *sets: InstructionSet) -> None:
        self.named: dict[str, _Row] = {}
        self._made: dict[str, Procedure] = {}
        self._sets = sets
        for isa in sets:
            for memory in (isa.memory, isa.masks):
                if issubclass(memory, Registers):
                    memory.serve(isa)
        self._roles = {
            isa: {
                (role, type): f"{isa.name}_{role}_{type}"
                for role, form in FORMS.items()
                for type in form.types
            }
            for isa in sets
        }

    def add(self, name: str, v: Vector, form: Form, features: tuple[str, ...] = ()) -> None:
        """An instruction that fills no role. `features` are those beyond its set's."""
        self.named[name] = _Row(v, form, features)

    def name(
        self, name: str, v: Vector, role: str, operands: str, features: tuple[str, ...] = ()
    ) -> None:
        """Give a role's instruction this name, and its operands these, in their order."""
        pairs = zip(operands.split(), FORMS[role].kinds(), strict=True)
        self.add(name, v, FORMS[role].renamed(" ".join(map("=".join, pairs))), features)
        self._roles[v.isa][role, v.type] = name

    def instruction(self, name: str) -> Procedure:
        """Always the same object for a name, even if two threads make it at once."""
        if name not in self._made:
            v, form, features = self.named.get(name) or self._unnamed(name)
            self._made.setdefault(name, Procedure.deferred(lambda: form.make(name, v, features)))
        return self._made[name]

    def attribute(self, module: str, name: str) -> Procedure:
        """For a module's `__getattr__`."""
        try:
            return self.instruction(name)
        except _Unknown:
            raise AttributeError(f"module {module!r} has no attribute {name!r}") from None

    def machine(self, isa: InstructionSet, **details: Any) -> Machine:
        return Machine(
            **{"name": isa.name, **details},
            features=isa.features,
            flags=tuple(feature_flags(isa.features)),
            vector_memory=isa.memory,
            mask_memory=isa.masks,
            vector_bytes=isa.bits // 8,
            instructions=_ByRole(self, self._roles[isa]),
        )

    def _unnamed(self, name: str) -> _Row:
        for isa in self._sets:
            role, _, type = name.removeprefix(f"{isa.name}_").rpartition("_")
            if self._roles[isa].get((role, type)) == name:
                return _Row(Vector(isa, type), FORMS[role])
        raise _Unknown(name)


class _Unknown(KeyError):
    pass


class _ByRole(Mapping[tuple[str, str], Procedure]):
    def __init__(self, catalogue: Catalogue, names: Mapping[tuple[str, str], str]) -> None:
        self._catalogue, self._names = catalogue, names

    def __getitem__(self, key: tuple[str, str]) -> Procedure:
        return self._catalogue.instruction(self._names[key])

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
