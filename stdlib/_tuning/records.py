"""The store of trials: an SQLite file that tuners can share. docs/tuning.md has its format."""

from __future__ import annotations

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from loopwright.errors import FormatError

if TYPE_CHECKING:
    import sqlite3

_APPLICATION = 0x4C575452  # "LWTR"
_VERSION = 1
_MOST_BYTES = 2**28
_PATIENCE = 60.0  # seconds to wait for another tuner's write
_SCHEMA = """CREATE TABLE trials (
    proc TEXT NOT NULL, sizes TEXT NOT NULL, machine TEXT NOT NULL, schedule TEXT NOT NULL,
    params TEXT NOT NULL, candidate TEXT NOT NULL, outcome TEXT NOT NULL, seconds REAL,
    detail TEXT NOT NULL,
    PRIMARY KEY (proc, sizes, machine, schedule, params))"""


class Trial(NamedTuple):
    """What became of one choice of parameters.

    Attributes:
        outcome: "timed", "refused", "pruned", "wrong", "failed", "crashed" or "hung".
        seconds: the time of a call, if it was timed.
        detail: why it was not.
        candidate: the fingerprint of the scheduled proc, if there is one.
    """

    params: Mapping[str, Any]
    outcome: str
    seconds: float | None = None
    detail: str = ""
    candidate: str = ""


class Key(NamedTuple):
    proc: str
    sizes: str
    machine: str
    schedule: str


def canonical(values: Mapping[str, Any]) -> str:
    return json.dumps(values, sort_keys=True)


def default_path() -> Path:
    base = Path(os.environ.get("XDG_DATA_HOME", ""))
    home = base if base.is_absolute() else Path.home() / ".local" / "share"
    return Path(os.environ.get("LOOPWRIGHT_TUNING_STORE") or home / "loopwright" / "tuning.db")


class Store:
    """The trials of one search. Each is on disk when `add` returns."""

    def __init__(self, path: Path, key: Key) -> None:
        self._path, self._key = path, key
        with self._transaction() as db:
            application, version, pages, page_bytes = (
                db.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "page_count", "page_size")
            )
            length = path.stat().st_size
            if length == 0:
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute(f"PRAGMA user_version = {_VERSION}")
                db.execute(_SCHEMA)
            elif application != _APPLICATION:
                raise self._refusal("it is not a store of tuning records")
            elif version != _VERSION:
                hint = "upgrade loopwright, or choose another store"
                raise self._refusal(f"its format is version {version}, not {_VERSION}", hint)
            elif length < pages * page_bytes:
                raise self._refusal("it is truncated")
            elif db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self._refusal("it is corrupt")

    def trials(self) -> list[Trial]:
        query = (
            "SELECT params, outcome, seconds, detail, candidate FROM trials "
            "WHERE proc = ? AND sizes = ? AND machine = ? AND schedule = ? ORDER BY rowid"
        )
        with self._transaction() as db:
            rows = db.execute(query, self._key).fetchall()
        try:
            trials = [Trial(dict(json.loads(params)), *rest) for params, *rest in rows]
        except (TypeError, ValueError):
            raise self._refusal("a record's parameters are corrupt") from None
        for trial in trials:
            is_time = isinstance(trial.seconds, float) and 0 < trial.seconds < math.inf
            if is_time != (trial.outcome == "timed"):
                raise self._refusal("a record's time is corrupt")
        return trials

    def add(self, trial: Trial) -> None:
        row = canonical(trial.params), trial.candidate, trial.outcome, trial.seconds, trial.detail
        with self._transaction() as db:
            db.execute(f"REPLACE INTO trials VALUES ({', '.join('?' * 9)})", (*self._key, *row))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        import sqlite3

        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._path.exists() and self._path.stat().st_size > _MOST_BYTES:
                raise self._refusal(f"it is larger than {_MOST_BYTES >> 20} MiB")
            with contextlib.closing(sqlite3.connect(self._path, _PATIENCE)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                yield db
        except (sqlite3.Error, OSError) as error:
            raise self._refusal(str(error)) from None

    def _refusal(self, why: str, hint: str | None = None) -> FormatError:
        return FormatError(
            f"cannot use `{self._path}` for tuning records: {why}",
            hint=hint or "it is left as it was; move it away, or choose another store",
        )
