"""Print the proc's loops and branches, with the calls of one kernel only."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ir
from loopwright.targets import Facts

from .._source import Lines
from ._calls import Calls
from ._expressions import Expressions, Identifiers
from ._multicast import is_sender
from ._sharing import Line

Setup = tuple[str, ...]


class BlockPrinter:
    def __init__(self, calls: Calls, names: Identifiers) -> None:
        self._calls, self._names, self._is_in_sender = calls, names, False

    def _setups(self, block: Sequence[ir.Stmt]) -> set[Setup]:
        texts = (self._calls.texts.get(s) for s in ir.walk(block))
        return {text.setup for text in texts if text and text.setup}

    def only_setup(self, block: Sequence[ir.Stmt]) -> Setup | None:
        setups = self._setups(block)
        return setups.pop() if len(setups) == 1 else None

    def print(self, block: Sequence[ir.Stmt], facts: Facts, held: Setup | None) -> Lines:
        """`held` is the setup that is known to be in force."""
        lines = Lines()
        for s in block:
            if self._setups([s]) and (needed := self.only_setup([s])) != held:
                lines.add(*(needed or ()))
                held = needed
            lines.add(*self._calls.before.get(s, ()))
            lines.add(*self._statement(s, facts, held))
            lines.add(*self._calls.after.get(s, ()))
            facts = facts.after(s)
        return lines

    def _statement(self, s: ir.Stmt, facts: Facts, held: Setup | None) -> Sequence[str]:
        if not self._is_in_sender and (line := self._only_line(s)):
            self._is_in_sender = True
            loads = self._statement(s, facts, held)
            self._is_in_sender = False
            return branches([(is_sender(line), loads)])
        exprs = Expressions(self._names, facts)
        if isinstance(s, ir.For) and (body := self.print(s.body, facts.in_loop(s), held)):
            name, lo, hi = self._names[s.name], exprs.text(s.lo), exprs.text(s.hi)
            return braced(f"for (int32_t {name} = {lo}; {name} < {hi}; {name}++)", body)
        if isinstance(s, ir.If):
            body = self.print(s.body, facts.in_branch(s, True), held)
            orelse = self.print(s.orelse, facts.in_branch(s, False), held)
            return branches([(exprs.text(s.cond), body), ("", orelse)]) if body or orelse else ()
        return self._calls.texts[s].lines if s in self._calls.texts else ()

    def _only_line(self, s: ir.Stmt) -> Line | None:
        """The line for whose multicasts the statement loads, if it does nothing else."""
        calls, inner = self._calls, list(ir.walk([s]))
        lines = {calls.shared.get(each) for each in inner if each in calls.texts}
        waits = any(each in calls.before or each in calls.after for each in inner if each is not s)
        return lines.pop() if len(lines) == 1 and not waits else None


def braced(heading: str, body: Sequence[str]) -> list[str]:
    inner = Lines(1)
    inner.add(*body)
    return [f"{heading} {{", *inner, "}"]


def branches(cases: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """A chain of conditions and bodies. A last condition may be empty, for `else`."""
    (condition, body), *rest = cases
    lines = braced(f"if ({condition})", body)
    for condition, body in rest:
        if body:
            lines[-1:] = braced(f"}} else if ({condition})" if condition else "} else", body)
    return lines
