"""`p.history`: the steps that made a proc, as users see them."""

from __future__ import annotations

import itertools
import linecache
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from ..ir.history import ProcHandle, Trust, ancestry
from ..ir.nodes import Proc
from ..ir.printer import describe
from .cursors.base import Cursor

if TYPE_CHECKING:
    from ..procedure import Procedure

_LONGEST_ARGUMENT = 60


@dataclass(frozen=True, repr=False)
class HistoryStep:
    """One rewrite.

    Attributes:
        primitive: its name.
        arguments: what it was given after the proc, by parameter name.
        before, after: the proc that it was given, and the one that it returned.
        filename, line: the user's code that was running; "" and 0 if there was none.
        operator: the library function that this code called, if not the primitive itself.
        is_unsafe: whether it rests on the user's word.
    """

    primitive: str
    arguments: Mapping[str, object]
    before: Procedure
    after: Procedure
    filename: str
    line: int
    operator: str | None
    is_unsafe: bool

    def source(self) -> str:
        """The text of the user's line, if it can still be read."""
        return linecache.getline(self.filename, self.line).strip()

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={_shown(value)}" for name, value in self.arguments.items())
        return f"{self.primitive}({given})"


class History(Sequence[HistoryStep]):
    """The steps that made a proc, oldest first. It prints with library calls folded."""

    def __init__(self, steps: Sequence[HistoryStep]) -> None:
        self._steps = steps

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, k: int) -> HistoryStep: ...
    @overload
    def __getitem__(self, k: slice) -> History: ...
    def __getitem__(self, k: int | slice) -> HistoryStep | History:
        return History(self._steps[k]) if isinstance(k, slice) else self._steps[k]

    def calls(self) -> Iterator[History]:
        """Each step that the user made alone, and each run that one line made through a library."""
        for _, run in itertools.groupby(
            self._steps, lambda s: (s.filename, s.line, s.operator or id(s))
        ):
            yield History(list(run))

    def __repr__(self) -> str:
        lines, number = [], 0
        for call in self.calls():
            first, count = call[0], len(call)
            steps = f"{count} step{'s' * (count > 1)}"
            what = f"{first.operator}: {steps}" if first.operator else repr(first)
            where = f"  # {first.filename}:{first.line}" if first.filename else ""
            lines.append(f"{number:>{len(str(len(self)))}}  {what}{where}")
            number += count
        return "\n".join(lines) or "no steps"


def history_of(proc: Proc, handle: type[Procedure]) -> History:
    steps = []
    for root in ancestry(proc):
        if step := root.step:
            steps.append(
                HistoryStep(
                    step.primitive,
                    dict(step.arguments),
                    handle(step.parent),
                    handle(root),
                    *(step.call_site or ("", 0)),
                    step.operator,
                    step.trust is Trust.UNSAFE,
                )
            )
    return History(steps[::-1])


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, ProcHandle):
        return value._root.name
    if isinstance(value, Cursor) and value._blamed():
        text = "; ".join(describe(node).removesuffix(":") for node in value._blamed())
        return f"<{text if len(text) <= _LONGEST_ARGUMENT else text[:_LONGEST_ARGUMENT] + '...'}>"
    return value.__name__ if isinstance(value, type) else repr(value)
