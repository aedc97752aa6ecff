"""Which rewrites are legal at a cursor: each is tried, so each is proved."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, overload

from ...ir.display import Displayed, Listing
from ...ir.errors import ArgumentTypeError, LoopwrightError
from ..cursors.base import Cursor
from ..kinds import Subprocs, coerce

if TYPE_CHECKING:
    from ...procedure import Procedure


class Option(NamedTuple):
    """A primitive's name, a call in which `c` is the cursor and `p` its proc, and the result."""

    name: str
    code: str
    result: Procedure


class Options(Sequence[Option], Displayed):
    """The rewrites that were accepted. `"fuse" in options` asks by name.

    Attributes:
        refused: the error of each other call that was tried, by its code.
    """

    def __init__(self, accepted: Sequence[Option], refused: Mapping[str, LoopwrightError]) -> None:
        self._accepted, self.refused = accepted, refused

    def __len__(self) -> int:
        return len(self._accepted)

    @overload
    def __getitem__(self, k: int) -> Option: ...
    @overload
    def __getitem__(self, k: slice) -> Sequence[Option]: ...
    def __getitem__(self, k: int | slice) -> Option | Sequence[Option]:
        return self._accepted[k]

    def __contains__(self, item: object) -> bool:
        name = getattr(item, "__name__", item)
        return any(name in (option, option.name) for option in self)

    def __repr__(self) -> str:
        return "\n".join(option.code for option in self) or "# no rewrite applies here"

    def _listing(self) -> Listing:
        return Listing.of(repr(self))


def options(cursor: Cursor, instrs: Iterable[Procedure] = ()) -> Options:
    """The rewrites that are legal at a cursor, each as a call that you can paste.

    Names and factors in the calls are samples. `replace` is tried with each of `instrs`.
    """
    from .candidates import Candidates

    if not isinstance(cursor, Cursor):
        raise ArgumentTypeError(
            f"`options` takes a cursor, not {cursor!r}", hint='get one with `p.find_loop("i")`'
        )
    p = cursor.proc()
    callees = coerce(Subprocs, p, list(instrs) if isinstance(instrs, Iterable) else instrs)
    primitives = vars(importlib.import_module("loopwright.primitives"))
    calls: list[tuple[str, dict[str, Procedure]]] = [(code, {}) for code in Candidates(cursor)]
    calls += [(f"replace(p, c, {each.name()})", {each.name(): each}) for each in callees]
    accepted, refused = [], {}
    for code, names in calls:
        try:
            # Running the very text that is shown keeps the two from drifting apart.
            result = eval(code, primitives, {**names, "p": p, "c": cursor})
        except LoopwrightError as error:
            refused[code] = error
        else:
            accepted.append(Option(code.partition("(")[0], code, result))
    return Options(accepted, refused)
