"""What the page shows of each step, as JSON values.

A track is one proc's history. Its state 0 is the proc as written, and state k follows step k.
"""

from __future__ import annotations

import contextlib
import linecache
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ... import LoopwrightError, Procedure, compile_procs_to_strings
from ..._compiler.ir.base import memo_of
from ..._compiler.ir.nodes import Stmt
from ..._compiler.ir.printer import Printer, join_lines, proc_lines
from ..._compiler.ir.traverse import BINDERS, call_order, stmt_syms, walk
from ..._compiler.rewrite.steps import HistoryStep
from .._progress import Progress

# Emitting is slower than scheduling, and building slower still, so a long track gets a sample.
_EMITTED_STATEMENTS = 8_000
_TIMED_STATES = 48
_SECONDS = 0.05
_CONTEXT_LINES = 2

_Json = dict[str, Any]
_TextOf = Callable[[Procedure], str]


class Recorder:
    def __init__(self, progress: Progress, is_thorough: bool) -> None:
        self._progress, self._is_thorough = progress, is_thorough
        self._lines: dict[str, int] = {}
        self._sites: dict[tuple[str, int], int] = {}
        self._tracks: dict[Procedure, _Json] = {}

    def add(self, p: Procedure, sizes: Mapping[str, int] | None) -> None:
        """Record a proc, timed if there are `sizes`, and its callees that were scheduled."""
        self._tracks[p] = self._track(p, sizes, _EMITTED_STATEMENTS)
        callees = [Procedure(root) for root in call_order([p.node()])[-2::-1]]
        scheduled = [c for c in callees if c.node().step and not c.is_instr()]
        for callee in (c for c in scheduled if c not in self._tracks):
            self._tracks[callee] = self._track(callee, None, _EMITTED_STATEMENTS // len(scheduled))

    def data(self) -> _Json:
        sites = [_excerpt(*site) for site in self._sites]
        return {"lines": list(self._lines), "sites": sites, "tracks": list(self._tracks.values())}

    def _track(self, p: Procedure, sizes: Mapping[str, int] | None, statements: int) -> _Json:
        steps = p.history
        states = [*(step.before for step in steps), p]
        ends = [0]
        for call in steps.calls():
            ends.append(ends[-1] + len(call))
        size = sum(len(list(walk(root.body))) for root in call_order([p.node()]) if not root.instr)
        emitted = self._sample(ends, statements // size)
        span = states[0].node().span
        track = {
            "name": p.name(),
            "origin": self._site(span.filename, span.line) if span else None,
            "steps": list(map(self._step, steps)),
            "ends": ends,
            "proc": self._changes(states, range(len(states)), _printed, "printing"),
            "c": self._changes(states, emitted, _emitted, "emitting"),
        }
        if sizes is not None:
            track |= self._timed(p, states, self._sample(ends, _TIMED_STATES), sizes)
        return track

    def _sample(self, ends: Sequence[int], count: int) -> list[int]:
        """About `count` states: the ends of the user's calls first, and then those between."""
        if self._is_thorough or count > ends[-1]:
            return list(range(ends[-1] + 1))
        between = sorted(set(range(ends[-1])) - set(ends))
        return sorted({*_spread(ends, max(count, 2)), *_spread(between, count - len(ends))})

    def _step(self, step: HistoryStep) -> _Json:
        return {
            "primitive": step.primitive,
            "call": repr(step),
            "operator": step.operator,
            "site": self._site(step.filename, step.line),
            "unsafe": step.is_unsafe,
        }

    def _site(self, filename: str, line: int) -> int:
        return self._sites.setdefault((filename, line), len(self._sites))

    def _changes(
        self, states: Sequence[Procedure], chosen: Sequence[int], text_of: _TextOf, verb: str
    ) -> _Json:
        """For each chosen state, why it has no text, or how its lines differ from the last's."""
        changes: _Json = {}
        old: list[int] = []
        for done, k in enumerate(chosen):
            self._progress.text = f"{verb} {states[-1].name()}: {done} of {len(chosen)}"
            try:
                lines = text_of(states[k]).split("\n")
            except LoopwrightError as error:
                changes[str(k)] = error.message
                continue
            new = [self._lines.setdefault(line, len(self._lines)) for line in lines]
            head = _common_length(old, new)
            tail = _common_length(old[head:][::-1], new[head:][::-1])
            changes[str(k)], old = [head, tail, new[head : len(new) - tail]], new
        return changes

    def _timed(
        self,
        p: Procedure,
        states: Sequence[Procedure],
        chosen: Sequence[int],
        given: Mapping[str, int],
    ) -> _Json:
        from ...stdlib import benchmark

        self._progress.text = f"timing {p.name()}"
        last = benchmark(p, given, seconds=_SECONDS)
        sizes: dict[str, Any] = dict(last.sizes)
        for step in p.history:
            if step.primitive == "partial_eval":
                sizes |= step.arguments
        seconds = {}
        for done, k in enumerate(chosen):
            self._progress.text = f"timing {p.name()}: {done} of {len(chosen)}"
            own = {a.name(): sizes[a.name()] for a in states[k].args() if a.name() in sizes}
            # Half way through a schedule, registers may not yet be touched by instructions alone.
            with contextlib.suppress(LoopwrightError):
                seconds[str(k)] = benchmark(states[k], own, seconds=_SECONDS).seconds
        return {"seconds": seconds, "sizes": ", ".join(f"{n}={v}" for n, v in sizes.items())}


class _Remembering(Printer):
    """Most statements are the same objects from one state to the next."""

    def heading(self, s: Stmt) -> str:
        if isinstance(s, BINDERS):
            return super().heading(s)
        key, memo = (_Remembering, *map(self.name, stmt_syms(s))), memo_of(s)
        if key not in memo:
            memo[key] = super().heading(s)
        return str(memo[key])


def _printed(p: Procedure) -> str:
    return join_lines(proc_lines(p.node(), kind=_Remembering))


def _emitted(p: Procedure) -> str:
    return compile_procs_to_strings([p], f"{p.name()}.h")[0].rstrip()


def _spread(items: Sequence[int], count: int) -> Sequence[int]:
    """Evenly, from the first to the last."""
    if count >= len(items):
        return items
    return [items[k * (len(items) - 1) // max(count - 1, 1)] for k in range(count)]


def _common_length(a: Sequence[int], b: Sequence[int]) -> int:
    differences = (k for k, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


def _excerpt(filename: str, line: int) -> _Json:
    first = max(line - _CONTEXT_LINES, 1)
    lines = linecache.getlines(filename)[first - 1 : line + _CONTEXT_LINES]
    path = Path(filename)
    name = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path.name
    text = textwrap.dedent("".join(lines).expandtabs(4)).removesuffix("\n")
    return {"file": name, "line": line, "first": first, "text": text.split("\n")}
