"""A document's entries: what a proc refers to, each before its first use, and then the proc."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..ir import nodes as ir
from ..ir.base import cached_on_node
from ..ir.config import Config
from ..ir.errors import ArgumentValueError, FormatError, LoopwrightError
from ..ir.history import ProcHandle
from ..ir.spelling import TYPES, is_name
from ..ir.traverse import call_order, operands, subexprs, walk
from ..runtime.verification import checked
from .decoding import Decoder, corrupt, each, fields, name_in, one_of
from .encoding import Encoder, Json, unique_label
from .shipped import Named, home_of, kind_of, name_of, shipped, untiled, unwrapped

_KINDS = ("proc", "memory", "extern", "config")


def digest(data: Json) -> str:
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


@cached_on_node
def _meaning(instr: ir.Proc) -> str:
    """What tells a user's instruction from another of its name. Its C is no part of that."""
    return digest(Encoder(name_of).proc(instr))[:16]


def used_by(proc: ir.Proc) -> Iterator[Named]:
    """The callees, memories, externs and configs that its own text names."""
    stmts = list(walk(proc.body))
    exprs = subexprs([*proc.preds, *(e for s in stmts for e in operands(s))])
    for node in (*proc.params, *stmts, *exprs):
        for field in ("callee", "mem", "extern", "config"):
            if hasattr(node, field):
                yield getattr(node, field)


class Writer:
    """With a list for `objects`, a user's own things go there, and the entries point into it."""

    def __init__(
        self, objects: list[object] | None = None, by_name: Collection[ir.Proc] = ()
    ) -> None:
        self._entries: list[Json] = []
        self._objects, self._by_name = objects, by_name
        self._labels: dict[Named, str] = {}
        self._taken: set[tuple[str, str]] = set()

    def write(self, root: ir.Proc) -> list[Json]:
        self._refer(root)
        return self._entries

    def _refer(self, thing: Named) -> str:
        if thing not in self._labels:
            kind, details = kind_of(thing), self._details(thing)
            assert kind
            name = (
                f"{details['base'].partition('#')[0]}_tiled"
                if "base" in details
                else name_of(thing)
            )
            if not is_name(name):
                raise ArgumentValueError(f"a {kind} that is named {name!r} cannot be stored")
            label = self._labels[thing] = unique_label(name, lambda x: (kind, x) in self._taken)
            self._taken.add((kind, label))
            self._entries.append({kind: label, **details})
        return self._labels[thing]

    def _details(self, thing: Named) -> Json:
        if isinstance(thing, type) and untiled(thing) is not thing:
            assert thing.tiling
            return {
                "base": self._refer(untiled(thing)),
                "tiles": list(map(list, thing.tiling.tiles)),
            }
        if home := home_of(thing):
            return {"from": home}
        if isinstance(thing, ir.Proc):
            if thing in self._by_name or (thing.instr and self._objects is None):
                return {"meaning": _meaning(thing)}
            details = ({"doc": thing.doc} if thing.doc else {}) | Encoder(self._refer).proc(thing)
            return details | self._object(thing.instr) if thing.instr else details
        if self._objects is not None:
            return self._object(thing)
        self._require_own_name(thing)
        return _config_details(thing) if isinstance(thing, Config) else {}

    def _object(self, thing: object) -> Json:
        assert self._objects is not None
        self._objects.append(thing)
        return {"object": len(self._objects) - 1}

    def _require_own_name(self, thing: Named) -> None:
        kind, name = kind_of(thing), name_of(thing)
        for other in self._labels:
            if (kind_of(other), name_of(other)) == (kind, name) and not home_of(other):
                message = f"a {kind} is stored by its name, but two are named `{name}`"
                raise ArgumentValueError(message, hint="rename one of them")


def _config_details(config: Config) -> Json:
    types = [[field, str(type)] for field, type in config.fields()]
    return {"fields": types, "readwrite": config.is_allow_rw()}


class Reader:
    """Only a pickle has `objects`, so only a pickle can bring C with it."""

    def __init__(self, scope: Iterable[object], objects: Sequence[Any] = ()) -> None:
        self._scope, self._objects = list(scope), objects
        self._found: dict[str, dict[str, Any]] = {kind: {} for kind in _KINDS}
        self._callee_configs: list[Named] = []

    def read(self, entries: Json) -> ir.Proc:
        pending = each(entries, _with_kind, least=1)
        # An instruction of the user's brings the configs that it uses.
        for kind, entry in pending:
            if kind == "proc" and "meaning" in entry:
                called = call_order([self._own_instruction(entry)])
                self._callee_configs += [x for proc in called for x in used_by(proc)]
        for kind, entry in pending:
            if entry[kind] in self._found[kind]:
                corrupt(entry[kind], f"a label that no other {kind} has")
            thing = self._found[kind][entry[kind]] = self._entry(kind, entry)
        return thing if isinstance(thing, ir.Proc) else corrupt(entry, "a proc, as the last entry")

    def _find(self, kind: str, label: Json) -> Any:
        return one_of(label, self._found[kind], f"the label of an earlier {kind}")

    def _entry(self, kind: str, entry: Json) -> Any:
        name = name_in(entry[kind])
        if "from" in entry:
            home = fields(entry, "a reference", f"{kind} from")["from"]
            if kind_of(thing := is_name(home) and shipped(home, name)) != kind:
                message = f"needs the {kind} `{name}` of `{home}`, which this loopwright lacks"
                raise FormatError(message, hint="it may have been written by a newer version")
            return thing
        if "object" in entry and self._objects:
            thing = self._objects[entry.pop("object")]
            return self._defined(entry, thing) if kind == "proc" else thing
        if kind == "proc":
            return (
                self._own_instruction(entry) if "meaning" in entry else self._defined(entry, None)
            )
        if kind == "config":
            return self._config(name, entry)
        if kind == "memory" and "base" in entry:
            return self._tiled(fields(entry, "a tiled memory", "memory base tiles"))
        fields(entry, f"the name of a {kind}", kind)
        return self._supplied(kind, name)[0]

    def _in_scope(self, kind: str, name: str) -> list[Any]:
        things = (unwrapped(thing) for thing in self._scope if _kind(thing) == kind)
        return list(dict.fromkeys(thing for thing in things if name_of(thing) == name))

    def _supplied(self, kind: str, name: str) -> list[Any]:
        if not (found := self._in_scope(kind, name)):
            word = "instruction" if kind == "proc" else kind
            raise FormatError(
                f"needs the {word} `{name}`, which does not come with loopwright",
                hint=f'supply it, as in `scope={{"{name}": {name}}}`',
            )
        return found

    def _own_instruction(self, entry: Json) -> ir.Proc:
        name = name_in(fields(entry, "an instruction's name", "proc meaning")["proc"])
        for root in self._supplied("proc", name):
            if _meaning(root) == entry["meaning"]:
                found: ir.Proc = root
                return found
        raise FormatError(
            f"needs an instruction `{name}` with another body than the one in `scope`"
        )

    def _defined(self, entry: Json, instr: ir.Instr | None) -> ir.Proc:
        proc = replace(Decoder(self._find).proc(entry), instr=instr)
        try:
            return checked(proc)
        except LoopwrightError as error:
            message = f"holds a proc `{proc.name}` that fails its checks: {error.message}"
            raise FormatError(message, example=error.example) from error

    def _tiled(self, entry: Mapping[str, Json]) -> Any:
        try:
            return self._find("memory", entry["base"]).tiled(*each(entry["tiles"], lambda x: x))
        except FormatError:
            raise
        except LoopwrightError:
            corrupt(entry["tiles"], "tiles")

    def _config(self, name: str, entry: Json) -> Config:
        """A config is only names and types, so one that is not supplied is made anew."""
        fields(entry, "a config", "config fields readwrite")
        types = dict(each(entry["fields"], _config_field))
        if not isinstance(entry["readwrite"], bool) or len(types) != len(entry["fields"]):
            corrupt(entry, "a config")
        stored = Config(name, types.items(), entry["readwrite"])
        used = [x for x in self._callee_configs if isinstance(x, Config) and x.name() == name]
        config: Config = [*used, *self._in_scope("config", name), stored][0]
        if _config_details(config) != _config_details(stored):
            raise FormatError(f"needs a config `{name}` with other fields than the one in `scope`")
        return config


def _kind(thing: object) -> str | None:
    return "proc" if isinstance(thing, ProcHandle) else kind_of(thing)


def _with_kind(entry: Json) -> tuple[str, Json]:
    kinds = [kind for kind in _KINDS if kind in entry] if isinstance(entry, dict) else []
    if len(kinds) != 1:
        corrupt(entry, "an entry")
    name_in(entry[kinds[0]])
    return kinds[0], entry


def _config_field(data: Json) -> tuple[str, ir.ScalarType]:
    if not isinstance(data, list) or len(data) != 2 or not is_name(data[0]):
        corrupt(data, "a field's name and type")
    return data[0], one_of(data[1], TYPES, "a type")
