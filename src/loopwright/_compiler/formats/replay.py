"""`p.schedule_source()`: a Python module that makes the proc again, one primitive a line."""

from __future__ import annotations

import importlib
import inspect
import math
import numbers
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..ir import nodes as ir
from ..ir.history import ProcHandle, Step, ancestry
from ..ir.printer import INDENT
from ..ir.traverse import callees
from ..rewrite.cursors.base import Cursor, CursorList
from ..rewrite.cursors.statements import stmt_cursor
from ..rewrite.kinds import Call, coerce
from ..rewrite.new_exprs import FormattedExprStr
from ..rewrite.places import places_in
from .cursor_text import cursor_text, quoted
from .definitions import Namespace, bracketed, can_define, definition
from .shipped import Named, handle, home_of, kind_of, unwrapped

_PRIMITIVES = "loopwright.primitives"
ALGORITHM, RESULT = "algorithm", "p"


def _passed(value: object) -> Iterator[ir.Proc]:
    if isinstance(value, ProcHandle):
        yield value._root
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _passed(item)


def _extracted(root: ir.Proc) -> ir.Proc | None:
    """The second result of the step that made `root`, if it has one."""
    if not root.step or root.step.primitive != "extract_subproc":
        return None
    before = callees(root.step.parent)
    return next(callee for callee in callees(root) if callee not in before)


class _Plan:
    """Every proc that the script needs, and how often."""

    def __init__(self, root: ir.Proc) -> None:
        self.uses = Counter([root])
        self.makers: dict[ir.Proc, ir.Proc] = {}  # for what `extract_subproc` gives second
        pending = [root]
        while pending:
            proc = pending.pop()
            if proc.step and (extracted := _extracted(proc)):
                self.makers[extracted] = proc
            for needed in self._needs(proc):
                pending += [needed] * (needed not in self.uses)
                self.uses[needed] += 1

    @staticmethod
    def _needs(proc: ir.Proc) -> list[ir.Proc]:
        if not proc.step:
            return callees(proc)
        return [proc.step.parent, *_passed([value for _, value in proc.step.arguments])]


class _Section:
    """The statements of the module, or those of its `schedule`, whose `outer` is the module."""

    def __init__(self, plan: _Plan, names: Namespace, outer: _Section | None = None) -> None:
        self.lines: list[str] = []
        self.variables: dict[ir.Proc, str] = {}
        # Procs that are reached from the argument, so that `call_eqv` finds them related to it.
        self.paths: dict[ir.Proc, str] = {}
        self._plan, self._names, self._outer = plan, names, outer
        self._operator: str | None = None
        self._stepped: set[str] = set()  # the variables that a later step may take over

    def _refer(self, thing: Named) -> str:
        return self.proc(thing) if isinstance(thing, ir.Proc) else self._names.external(thing)

    def proc(self, root: ir.Proc, variable: str | None = None) -> str:
        """An expression for the proc, after the statements that make it, in `variable` if any."""
        chain: list[ir.Proc] = []
        for earlier in ancestry(root):
            if self._is_known(earlier, may_be_shipped=not chain or bool(earlier.instr)):
                break
            chain.append(earlier)
        for proc in reversed(chain):
            if proc.step:
                self._step(proc, proc.step, root.name, variable)
            elif proc in self._plan.makers:
                self.proc(self._plan.makers[proc])
            if proc not in self.variables:
                self._write(proc, variable)
        return self.variables[root]

    def _is_known(self, root: ir.Proc, may_be_shipped: bool) -> bool:
        if root not in self.variables:
            if may_be_shipped and (shipped := self._names.shipped(root)):
                self.variables[root] = shipped
            elif root in self.paths:
                self._assign(root, self.paths[root])
        return root in self.variables

    def _assign(self, root: ir.Proc, value: str, variable: str | None = None) -> None:
        self.variables[root] = variable or self._names.fresh(root.name)
        self.lines.append(f"{self.variables[root]} = {value}")

    def _write(self, root: ir.Proc, variable: str | None) -> None:
        # A callee must be the very proc that the steps here know.
        if self._outer and all(map(home_of, callees(root))):
            self.variables[root] = self._outer.proc(root)
        elif not can_define(root, self._names):
            self.variables[root] = self._names.external(root)
        else:
            self._assign(root, definition(root, self._names, self._refer), variable)

    def _step(self, root: ir.Proc, step: Step, stem: str, variable: str | None) -> None:
        given = self.variables[step.parent]
        callee, arguments = self._call(step, given)
        is_kept = self._plan.uses[root] > 1
        if variable:
            name = self._names.fresh(stem) if is_kept else variable
        elif given in self._stepped and self._plan.uses[step.parent] == 1:
            name = given
        else:
            self._stepped.add(name := self._names.fresh(stem))
        self.variables[root] = targets = name
        if extracted := _extracted(root):
            self.variables[extracted] = self._names.fresh(extracted.name)
            targets += f", {self.variables[extracted]}"
        if step.operator != self._operator and self._outer:
            self.lines += [""] * bool(self.lines) + [f"# {step.operator}"] * bool(step.operator)
            self._operator = step.operator
        self.lines.append(bracketed(f"{targets} = {callee}", arguments))

    def _call(self, step: Step, given: str) -> tuple[str, list[str]]:
        proc, values = handle(step.parent), dict(step.arguments)
        texts = {name: self._value(value, proc, given) for name, value in values.items()}
        if step.primitive == "call_eqv" and any("unsafe_assert_eq" in x for x in step.unsafe):
            call, other = values
            old = cursor_text(coerce(Call, proc, values[call]), given)
            self.lines.append(f"{old}.subproc().unsafe_assert_eq({texts[other]})")
        if function := getattr(importlib.import_module(_PRIMITIVES), step.primitive, None):
            callee, parts = self._names.imported(_PRIMITIVES, step.primitive), [given]
        else:
            function, callee, parts = getattr(proc, step.primitive), f"{given}.{step.primitive}", []
        parameters = inspect.signature(function).parameters
        for name, text in texts.items():
            default = parameters[name].default if name in parameters else ...
            if default is inspect.Parameter.empty:
                parts.append(text)
            elif values[name] is not default:
                parts.append(f"{name}={text}")
        return callee, parts

    def _value(self, value: Any, proc: Any, given: str) -> str:
        if isinstance(value, list | tuple | set | CursorList):
            return f"[{', '.join(self._value(item, proc, given) for item in value)}]"
        if isinstance(value, Cursor):
            return cursor_text(proc.forward(value), given)
        if isinstance(value, FormattedExprStr):
            parts = self._value([value._text, *value._holes], proc, given)[1:-1]
            return f"{self._names.imported(_PRIMITIVES, 'FormattedExprStr')}({parts})"
        if isinstance(value, ProcHandle) or kind_of(value):
            return self._refer(unwrapped(value))
        if isinstance(value, bool | None):
            return repr(value)
        if isinstance(value, numbers.Integral):
            return str(int(value))
        # Every primitive that takes a real number or a type also takes its text.
        return str(value) if type(value) is float and math.isfinite(value) else quoted(str(value))


def _paths(root: ir.Proc, path: str, found: dict[ir.Proc, str]) -> None:
    """How to reach what a proc calls, and what that was scheduled from."""
    for place in places_in(root.body, None):
        if isinstance(place.stmt, ir.Call) and (callee := place.stmt.callee) not in found:
            found[callee] = f"{cursor_text(stmt_cursor(handle(root), place), path)}.subproc()"
            for back, earlier in enumerate(ancestry(callee)):
                found.setdefault(earlier, f"{found[callee]}.history[-{back}].before")
            _paths(callee, found[callee], found)


def schedule_source(root: ir.Proc) -> str:
    *_, origin = ancestry(root)
    plan, names = _Plan(root), Namespace(ALGORITHM, RESULT, "schedule")
    plan.makers.pop(origin, None)
    module = _Section(plan, names)
    if (written := module.proc(origin, ALGORITHM)) != ALGORITHM:
        module.lines.append(f"{ALGORITHM} = {written}")
    body = _Section(plan, names, module)
    body.variables[origin] = ALGORITHM
    _paths(origin, ALGORITHM, body.paths)
    body.lines.append(f"return {body.proc(root, RESULT)}")
    parts = [
        "\n".join([*names.lines(), "", *module.lines]),
        f"def schedule({ALGORITHM}={ALGORITHM}):\n"
        + textwrap.indent("\n".join(body.lines), INDENT),
        f"{RESULT} = schedule()\n",
    ]
    return "\n\n\n".join(parts)
