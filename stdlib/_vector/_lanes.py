"""Turn a loop over the lanes of one vector into instructions, a statement at a time."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import (
    bind_expr,
    commute_expr,
    fission,
    if_to_select,
    lift_scope,
    make_cast_explicit,
    remove_guard,
    reorder_stmts,
    set_memory,
    stage_expr,
    unfold_reduce,
)

from .._nests import expect, permute, privatize, statements, unused, variable
from ._operations import Operation, Planner, role_name
from ._shapes import (
    Path,
    accesses,
    concrete,
    declarations,
    expr_at,
    is_lazy,
    is_literal,
    operation,
    parts,
    source,
    unit_strides,
)
from ._unit import Role, Unit

Write = AssignCursor | ReduceCursor


class Guarded(NamedTuple):
    """A loop that keeps to the active lanes, and its role where they all are."""

    loop: ForCursor
    role: Role | None


class _StuckError(Exception):
    """The expression at this path cannot be computed ahead of its statement."""

    def __init__(self, path: Path, cause: SchedulingError) -> None:
        self.path, self.cause = path, cause


class Lowering:
    """Rewrites `p`. With `is_masked`, the body of each loop that it is given is one `if` that
    picks the active lanes. Arithmetic ignores that, and the loops that cannot are left in
    `guarded`, so that a whole vector and a partial one can share the work up to there.
    """

    def __init__(
        self,
        p: Procedure,
        unit: Unit,
        outer: ForCursor | None = None,
        is_masked: bool = False,
    ) -> None:
        self.p, self.guarded = p, list[Guarded]()
        self._unit, self._outer, self._is_masked = unit, outer, is_masked
        self._private: set[ir.Sym] = set()
        named = (s for s in (*p.node().params, *ir.walk(p.node().body)) if hasattr(s, "name"))
        self._names = {s.name.name for s in named}

    def lower(self, loop: ForCursor) -> None:
        first, *rest = self._body(loop)
        if isinstance(first, AllocCursor) and rest:
            self._privatize(first)
            self.lower(loop)
        elif rest:
            second = self._split_first(loop)
            self.lower(loop)
            self.lower(second)
        elif isinstance(first, IfCursor):
            self._branch(loop, first)
        elif isinstance(first, ForCursor):
            self._inner_loop(loop, first)
        elif isinstance(first, Write):
            self._write(loop, first)

    def _body(self, loop: ForCursor) -> BlockCursor:
        body = self.p.forward(loop).body()
        return expect(IfCursor, body[0]).body() if self._is_masked else body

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

    # One statement to a loop

    def _privatize(self, alloc: AllocCursor) -> None:
        node = alloc.node()
        assert isinstance(node, ir.Alloc)
        self._private.add(node.name)
        self.p = privatize(self.p, alloc, 1 + self._is_masked)
        self.p = permute(self.p, alloc, [*range(1, len(node.shape) + 1), 0])
        if not node.shape:
            self.p = set_memory(self.p, alloc, self._unit.home(node.type))

    def _split_first(self, loop: ForCursor) -> ForCursor:
        """Give the first statement the loop, and return a new one with the rest."""
        try:
            self.p = fission(self.p, self._body(loop)[0].after(), 1 + self._is_masked)
        except SchedulingError:
            if not self._untangle(loop):
                raise
        return expect(ForCursor, self.p.forward(loop).next())

    def _untangle(self, loop: ForCursor) -> bool:
        """A later statement may read an element that the first is yet to write, or write one that
        it is yet to read. Load the first kind ahead, and move the second kind up."""
        written = {s.name for s in accesses([self._body(loop)[0].node()]) if isinstance(s, ir.Stmt)}
        for s in [s for top in self._body(loop)[1:] for s in statements(top)]:
            for path, e in parts(s.node()):
                if isinstance(e, ir.Read) and e.name in written - self._private:
                    with contextlib.suppress(_StuckError):
                        self._compute(loop, s, {path: e}, e.type)
        for position in range(len(self._body(loop))):
            with contextlib.suppress(SchedulingError):
                p, moved = self.p, self._body(loop)[position]
                for _ in range(position):
                    p = reorder_stmts(p, p.forward(moved).expand(1, 0))
                self.p = fission(p, moved.after(), 1 + self._is_masked)
                return True
        return False

    def _branch(self, loop: ForCursor, branch: IfCursor) -> None:
        if not self._planner(loop).varies(branch.cond().node()) and self._unswitch(branch):
            branch = self.p.forward(branch)
            for side in [*branch.body(), *(branch.orelse() or ())]:
                self.lower(expect(ForCursor, side))
        elif self._flatten(branch):
            self.lower(loop)
        else:
            self._finish(loop, None, self._is_masked)

    def _inner_loop(self, loop: ForCursor, inner: ForCursor) -> None:
        if self._planner(loop).varies(*ir.operands(inner.node())):
            self._finish(loop, None, self._is_masked)
            return
        for _ in range(1 + self._is_masked):
            self.p = lift_scope(self.p, inner)
        self.lower(loop)

    def _unswitch(self, branch: IfCursor) -> bool:
        with contextlib.suppress(SchedulingError):
            p = lift_scope(self.p, branch)
            self.p = lift_scope(p, branch) if self._is_masked else p
            return True
        return False

    def _flatten(self, branch: IfCursor) -> bool:
        p = self.p
        with contextlib.suppress(SchedulingError):
            for inner in [s for s in statements(branch) if isinstance(s, IfCursor)][::-1]:
                try:
                    p = if_to_select(p, inner)
                except SchedulingError:  # Its body may change the condition.
                    if all(not isinstance(e, ir.Read) for _, e in parts(inner.node())):
                        raise
                    p = if_to_select(bind_expr(p, inner.cond(), self._name("taken")), inner)
            self.p = p
            return True
        return False

    # One operation to a loop

    def _write(self, loop: ForCursor, s: Write) -> None:
        planner, node = self._planner(loop), s.node()
        assert isinstance(node, ir.Assign | ir.Reduce)
        type = concrete(source(planner.declared, node.name)[0].type)
        if concrete(node.rhs.type) is not type or is_literal(node.rhs):
            self.p = make_cast_explicit(self.p, s)
        if isinstance(node, ir.Reduce) and self._is_update(planner, node, type):
            self.p = unfold_reduce(self.p, s)
        self._put_products_first(planner, s)

        node = self.p.forward(s).node()
        assert isinstance(node, ir.Assign | ir.Reduce)
        role, operands = self._final_step(planner, node, type)
        roots = {path: expr_at(self.p.forward(s), path).node() for path in operands}
        self._compute_guardedly(loop, s, roots, type)
        self._dealias(loop, s, list(roots), taken={node.name})
        is_guarded = self._is_masked
        if is_guarded and isinstance(node, ir.Assign):
            if node.name in self._private or planner.is_register(node):
                is_guarded = not self._unguard(loop)
        self._finish(loop, role, is_guarded)

    def _is_update(self, planner: Planner, s: ir.Reduce, type: ir.ScalarType) -> bool:
        """Is this better done as a load, an operation and a store?"""
        if planner.pattern(s) is None or type.is_bool() or not self._unit.holds(type):
            return False
        is_plain_sum = s.op is ir.ReduceOp.Add and operation(s.rhs) is not ir.BinaryOp.Mul
        adds = planner.pattern(s) == "" and self._unit.role("add_to_memory", type)
        return not (is_plain_sum and adds)

    def _put_products_first(self, planner: Planner, s: Write) -> None:
        """The fused instruction is spelt `x * y + z`."""

        def is_product(e: ir.Expr) -> bool:
            return operation(e) is ir.BinaryOp.Mul and planner.varies(e)

        s = self.p.forward(s)
        sums = [
            expr_at(s, path)
            for path, e in parts(s.node())
            if isinstance(e, ir.Binary) and e.op is ir.BinaryOp.Add and e.type.is_float()
            if is_product(e.rhs) and not is_product(e.lhs)
        ]
        self.p = commute_expr(self.p, sums) if sums else self.p

    def _final_step(
        self, planner: Planner, s: ir.Assign | ir.Reduce, type: ir.ScalarType
    ) -> tuple[Role | None, list[Path]]:
        """The role of the write itself, and where its operands are."""
        role, rhs, pattern = self._unit.role, (len(s.idx),), planner.pattern(s)
        if isinstance(s, ir.Reduce):
            is_sum = s.op is ir.ReduceOp.Add
            if not planner.is_register(s):
                return role("add_to_memory", type) if is_sum and pattern == "" else None, [rhs]
            if is_sum and operation(s.rhs) is ir.BinaryOp.Mul and planner.varies(s.rhs):
                if fma := role("fma", type):
                    return fma, [(*rhs, 0), (*rhs, 1)]
            return role("accumulate" + f"_{role_name(s.op)}" * (not is_sum), type), [rhs]
        if planner.is_register(s):
            is_load = isinstance(s.rhs, ir.Read) and planner.pattern(s.rhs) is not None
            return (role("copy_pinned", type) if is_load else None) or role("copy", type), [rhs]
        if isinstance(s.rhs, ir.Cast) and pattern == "" and s.rhs.arg.type.is_numeric():
            if not is_literal(s.rhs.arg) and (narrowing := role(f"store_{type}", s.rhs.arg.type)):
                return narrowing, [(*rhs, 0)]
        if pattern is None:
            return None, [rhs]
        if self._unit.streams and pattern == "" and s.name not in self._private:
            if not type.is_bool() and (stream := role("stream_store", type)):
                return stream, [rhs]
        return role(f"store{'_mask' * type.is_bool()}{pattern}", type), [rhs]

    def _unguard(self, loop: ForCursor) -> bool:
        with contextlib.suppress(SchedulingError):
            self.p = remove_guard(self.p, self.p.forward(loop).body()[0])
            return True
        return False

    def _compute_guardedly(
        self, loop: ForCursor, s: StmtCursor, roots: dict[Path, ir.Expr], type: ir.ScalarType
    ) -> None:
        """As `_compute`. A `select` whose condition keeps an access in bounds stays whole."""
        start, count, whole = self.p, len(self.guarded), set[Path]()
        lazy = [path for path, e in parts(start.forward(s).node()) if is_lazy(e)]
        while True:
            try:
                return self._compute(loop, s, roots, type, whole)
            except _StuckError as stuck:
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
                raise _StuckError(op.uses[0], error) from None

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
