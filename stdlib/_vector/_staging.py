"""Compute the operands of a statement into vectors, an operation at a time."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AssignCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    StmtCursor,
)
from loopwright.primitives import (
    stage_expr,
)

from .._nests import expect, unused, variable
from ._operations import Operation, Planner
from ._shapes import (
    Path,
    declarations,
    expr_at,
    is_lazy,
    parts,
    unit_strides,
)
from ._unit import Role, Unit


class Guarded(NamedTuple):
    """A loop that keeps to the active lanes, and its role where they all are."""

    loop: ForCursor
    role: Role | None


class StuckError(Exception):
    """The expression at this path cannot be computed ahead of its statement."""

    def __init__(self, path: Path, cause: SchedulingError) -> None:
        self.path, self.cause = path, cause


class Stager:
    """Rewrites `p`. With `is_masked`, the body of each loop that it is given is one `if` that
    picks the active lanes. Arithmetic ignores that, and the loops that cannot are left in
    `guarded`, so that a whole vector and a partial one can share the work up to there.
    """

    def __init__(self, p: Procedure, unit: Unit, outer: ForCursor | None, is_masked: bool) -> None:
        self.p, self.guarded = p, list[Guarded]()
        self._unit, self._outer, self._is_masked = unit, outer, is_masked
        self._private: set[ir.Sym] = set()
        named = (getattr(s, "name", None) for s in (*p.node().params, *ir.walk(p.node().body)))
        self._names = {name.name for name in named if name}

    def _active(self, loop: ForCursor) -> ExprCursor | None:
        return expect(IfCursor, self.p.forward(loop).body()[0]).cond() if self._is_masked else None

    def _planner(self, loop: ForCursor) -> Planner:
        loop = self.p.forward(loop)
        return Planner(self._unit, variable(loop), declarations(loop), unit_strides(loop))

    def _name(self, stem: str) -> str:
        self._names.add(name := unused(stem, self._names))
        return name

    def _finish(self, loop: ForCursor, role: Role | None, is_guarded: bool) -> None:
        if is_guarded:
            self.guarded.append(Guarded(loop, role))
        else:
            self.p = self._unit.implement(self.p, loop, role)

    def _compute_guardedly(
        self, loop: ForCursor, s: StmtCursor, roots: dict[Path, ir.Expr], type: ir.ScalarType
    ) -> None:
        """As `_compute`. A `select` whose condition keeps an access in bounds stays whole."""
        start, count, whole = self.p, len(self.guarded), set[Path]()
        lazy = [path for path, e in parts(start.forward(s).node()) if is_lazy(e)]
        while True:
            try:
                return self._compute(loop, s, roots, type, whole)
            except StuckError as stuck:
                around = [x for x in lazy if x not in whole and stuck.path[: len(x)] == x]
                if not around:
                    raise stuck.cause from None
                whole.add(around[-1])
                self.p, self.guarded = start, self.guarded[:count]

    def _compute(
        self,
        loop: ForCursor,
        s: StmtCursor,
        roots: dict[Path, ir.Expr],
        type: ir.ScalarType,
        whole: set[Path] | None = None,
    ) -> None:
        """Put a vector in the place of each of these expressions of a statement."""
        planner = dataclasses.replace(self._planner(loop), whole=whole or ())
        for op in planner.operations(roots, type):
            try:
                if not (op.is_invariant and self._broadcast(loop, s, op)):
                    self._dealias_operands(loop, s, op)
                    is_guarded = self._is_masked and (op.touches_memory or op.is_invariant)
                    fill = self._stage(loop, s, op.uses, op.type, loop, is_guarded)
                    self._finish(fill, op.role, is_guarded)
            except SchedulingError as error:
                raise StuckError(op.uses[0], error) from None

    def _stage(
        self,
        loop: ForCursor,
        s: StmtCursor,
        uses: list[Path],
        type: ir.ScalarType,
        before: ForCursor,
        is_guarded: bool = False,
    ) -> ForCursor:
        """Compute an expression for every lane, in a new loop."""
        s = self.p.forward(s)
        cursors = [expr_at(s, path) for path in uses]
        e = cursors[0].node()
        stem = e.name.name.removesuffix("_v") + "_v" if isinstance(e, ir.Read) else "v"
        name = self._name("mask" if type.is_bool() else stem)
        where, memory = self._active(loop) if is_guarded else None, self._unit.memory(type)
        self.p = stage_expr(self.p, cursors, name, before, loop, where, memory)
        return expect(ForCursor, self.p.forward(before).prev())

    def _broadcast(self, loop: ForCursor, s: StmtCursor, op: Operation) -> bool:
        """Fill a vector with one value, outside the loop over the vectors if that is possible."""
        for before in filter(None, (self._outer, loop)):
            with contextlib.suppress(SchedulingError):
                fill = self._stage(loop, s, op.uses, op.type, before)
                self.p = broadcast(self.p, fill, self._unit, self._name("value"))
                return True
        return False

    def _dealias_operands(self, loop: ForCursor, s: StmtCursor, op: Operation) -> None:
        if op.role:
            self._dealias(loop, s, op.operands, set(), op.uses)

    def _dealias(
        self,
        loop: ForCursor,
        s: StmtCursor,
        operands: list[Path] | tuple[Path, ...],
        taken: set[ir.Sym],
        uses: list[Path] | None = None,
    ) -> None:
        """Copy each operand whose buffer an earlier one has. The C compiler drops the copy."""
        for inner in operands:
            paths = [use + inner for use in uses or [()]]
            e = expr_at(self.p.forward(s), paths[0]).node()
            if isinstance(e, ir.Read) and e.name in taken:
                fill = self._stage(loop, s, paths, e.type, loop)
                self._finish(
                    fill, None if e.type.is_bool() else self._unit.role("copy", e.type), False
                )
            elif isinstance(e, ir.Read):
                taken.add(e.name)


def broadcast(p: Procedure, loop: ForCursor, unit: Unit, scalar_name: str) -> Procedure:
    """Implement a loop that gives every lane of a vector one value."""
    write = expect(AssignCursor, p.forward(loop).body()[0])
    e, type = write.rhs().node(), write.type()
    if type.is_bool() or not unit.holds(type):
        return unit.implement(p, loop, None)
    if isinstance(e, ir.Const) and repr(float(e.value)) == "0.0" and unit.role("zero", type):
        return unit.implement(p, loop, unit.role("zero", type))
    if isinstance(e, ir.Read) and e.idx:
        return unit.implement(p, loop, unit.role("broadcast", type))
    if not isinstance(e, ir.Read):
        p = stage_expr(p, write.rhs(), scalar_name, loop)
    return unit.implement(p, loop, unit.role("broadcast_scalar", type))
