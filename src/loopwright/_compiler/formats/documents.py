"""`dumps` and `loads`: the versioned text round a proc's entries, and files that hold it."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..ir import nodes as ir
from ..ir.errors import ArgumentTypeError, FormatError, LimitError
from ..ir.history import root_of
from ..ir.limits import MAX_EXPR_DEPTH, MAX_NESTING, make_room
from ..runtime.files import write_together
from .decoding import corrupt, fields
from .encoding import Json
from .entries import Reader, Writer, digest
from .shipped import handle

if TYPE_CHECKING:
    from ..procedure import Procedure

FORMAT = "loopwright.proc"
VERSION = 1
MAX_BYTES = 2**25
MAX_DEPTH = 2 * MAX_NESTING + MAX_EXPR_DEPTH + 64

# The lists that are written with an item on each line.
_BLOCKS = ("entries", "params", "asserts", "body", "then", "else")
_NOT_A_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def _laid_out(data: Json, indent: str) -> str:
    if not isinstance(data, dict) or not data.keys() & _BLOCKS:
        return json.dumps(data)
    parts = []
    for key, value in data.items():
        if key in _BLOCKS and value:
            items = ",\n".join(f"{indent} {_laid_out(item, indent + ' ')}" for item in value)
            parts.append(f'"{key}": [\n{items}\n{indent}]')
        else:
            parts.append(f'"{key}": {json.dumps(value)}')
    return "{" + ", ".join(parts) + "}"


def document(root: ir.Proc, by_name: Collection[ir.Proc] = ()) -> str:
    entries = Writer(by_name=by_name).write(root)
    data = {"format": FORMAT, "version": VERSION, "entries": entries, "sha256": digest(entries)}
    return _laid_out(data, "") + "\n"


def dumps(proc: Procedure) -> str:
    """The proc and its callees as JSON, without their history. See docs/formats.md."""
    text = document(root_of(proc, "dumps"))
    if len(text) > MAX_BYTES:
        raise LimitError(f"the JSON would have {len(text):,} bytes; the limit is {MAX_BYTES:,}")
    return text


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """Within the package, a `FormatError`'s message is the rest of a sentence."""
    try:
        yield
    except FormatError as error:
        error.message = f"{subject} {error.message}"
        error.args = (error.message,)
        raise


def _object(pairs: list[tuple[str, Json]]) -> Json:
    if len(dict(pairs)) != len(pairs):
        corrupt([key for key, _ in pairs], "keys that differ")
    return dict(pairs)


def _parsed(text: str | bytes) -> Json:
    if len(text) > MAX_BYTES:
        raise FormatError(f"is oversized: the limit is {MAX_BYTES:,} bytes")
    try:
        text = text if isinstance(text, str) else text.decode()
    except UnicodeDecodeError:
        raise FormatError("is corrupt: it is not UTF-8") from None
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_A_BRACKET.sub("", text))
    depths = [0, *itertools.accumulate(steps)]
    if max(depths) > MAX_DEPTH:
        raise FormatError(f"is oversized: the limit is {MAX_DEPTH} levels of nesting")
    make_room(max(depths))
    try:
        return json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_object)
    except FormatError:
        raise
    except ValueError as problem:
        is_cut = not text.strip() or (depths[-1] > 0 and _is_at_end(problem, text))
        raise FormatError(f"is {'truncated' if is_cut else 'corrupt'}: {problem}") from None


def _is_at_end(problem: ValueError, text: str) -> bool:
    return "\n" not in text[getattr(problem, "pos", 0) :].strip()


def _entries(text: str | bytes) -> Json:
    data = _parsed(text)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise FormatError(f'is not a stored proc: it lacks `"format": "{FORMAT}"`')
    if type(version := data.get("version")) is not int or version < 1:
        corrupt(version, "a version")
    if version > VERSION:
        message = f"is in a newer format, version {version}; this loopwright reads up to {VERSION}"
        raise FormatError(message, hint="upgrade it: pip install -U loopwright")
    fields(data, "a document", "format version entries", "sha256")
    if "sha256" in data and data["sha256"] != digest(data["entries"]):
        hint = 'if you edited it on purpose, remove its "sha256"'
        raise FormatError("is corrupt: its checksum is wrong", hint=hint)
    return data["entries"]


def _loaded(text: str | bytes, scope: object) -> Procedure:
    if not isinstance(scope, Mapping | list | tuple | None):
        raise ArgumentTypeError("`scope` is a mapping or a list of your own things, or None")
    things = scope.values() if isinstance(scope, Mapping) else scope or ()
    result: Procedure = handle(Reader(things).read(_entries(text)))
    return result


def loads(text: str | bytes, scope: Mapping[str, Any] | Iterable[Any] | None = None) -> Procedure:
    """The proc that `dumps` wrote, checked again. Nothing in the text is run.

    `scope` holds your own instructions, memories, externs and configs.
    """
    if not isinstance(text, str | bytes):
        hint = "`load` takes a path" if isinstance(text, os.PathLike) else None
        raise ArgumentTypeError(f"`loads` takes a string, not a {type(text).__name__}", hint=hint)
    with _blaming("the text"):
        return _loaded(text, scope)


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise ArgumentTypeError(f"expected a file's path, not {path!r}")
    return Path(path)


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror}") from None


def load(
    path: str | os.PathLike[str], scope: Mapping[str, Any] | Iterable[Any] | None = None
) -> Procedure:
    """`loads`, of a file."""
    with _blaming(str(_path(path))):
        return _loaded(_contents(_path(path)), scope)


def dump(proc: Procedure, path: str | os.PathLike[str]) -> None:
    """Write `dumps(proc)` whole or not at all. It replaces only a sound file of this format."""
    text, target = dumps(proc), _path(path)
    if target.is_file() and target.stat().st_size:
        try:
            with _blaming(str(target)):
                _entries(_contents(target))
        except FormatError as error:
            error.hint = "it was left as it is: move it away, or choose another path"
            raise
    write_together({target: text})


def pickled(root: ir.Proc) -> tuple[Any, ...]:
    objects: list[object] = []
    entries = json.dumps(Writer(objects).write(root))
    return unpickled, (VERSION, entries, objects)


def unpickled(version: int, entries: str, objects: list[object]) -> Procedure:
    """Pickles name this function, so it must stay where it is."""
    with _blaming("the pickle"):
        if version > VERSION:
            raise FormatError(f"is in a newer format, version {version}")
        result: Procedure = handle(Reader((), objects).read(_parsed(entries)))
    return result
