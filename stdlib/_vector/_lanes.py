"""Turn a loop over the lanes of one vector into instructions, a statement at a time."""

from __future__ import annotations

import contextlib

from loopwright import SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BlockCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
)
from loopwright.primitives import (
    bind_expr,
    commute_expr,
    delete_unread,
    fission,
    if_to_select,
    lift_scope,
    make_cast_explicit,
    remove_guard,
    reorder_stmts,
    set_memory,
    unfold_reduce,
)

from .._accesses import accesses_in
from .._nests import else_of, expect, permute, privatize, statements
from ._operations import Planner
from ._shapes import concrete, expr_at, is_literal, operation, parts, source
from ._staging import Stager, StuckError

Write = AssignCursor | ReduceCursor


class Lowering(Stager):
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
        else:
            self.p = delete_unread(self.p, loop)

    def _body(self, loop: ForCursor) -> BlockCursor:
        body = self.p.forward(loop).body()
        return expect(IfCursor, body[0]).body() if self._is_masked else body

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
        written = {
            s.name for s in accesses_in([self._body(loop)[0].node()]) if isinstance(s, ir.Stmt)
        }
        for s in [s for top in self._body(loop)[1:] for s in statements(top)]:
            for path, e in parts(s.node()):
                if isinstance(e, ir.Read) and e.name in written - self._private:
                    with contextlib.suppress(StuckError):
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
            for side in [*branch.body(), *else_of(branch)]:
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

    def _write(self, loop: ForCursor, s: Write) -> None:
        planner, node = self._planner(loop), s.node()
        assert isinstance(node, ir.Assign | ir.Reduce)
        type = concrete(source(planner.declared, node.name)[0].type)
        if concrete(node.rhs.type) is not type or is_literal(node.rhs):
            self.p = make_cast_explicit(self.p, s)
        if isinstance(node, ir.Reduce) and planner.is_update(node, type):
            self.p = unfold_reduce(self.p, s)
        self._put_products_first(planner, s)

        node = self.p.forward(s).node()
        assert isinstance(node, ir.Assign | ir.Reduce)
        role, operands = planner.write(node, type, node.name in self._private)
        roots = {path: expr_at(self.p.forward(s), path).node() for path in operands}
        self._compute_guardedly(loop, s, roots, type)
        self._dealias(loop, s, list(roots), taken={node.name})
        is_guarded = self._is_masked
        if is_guarded and isinstance(node, ir.Assign):
            if node.name in self._private or planner.is_register(node):
                is_guarded = not self._unguard(loop)
        self._finish(loop, role, is_guarded)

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

    def _unguard(self, loop: ForCursor) -> bool:
        with contextlib.suppress(SchedulingError):
            self.p = remove_guard(self.p, self.p.forward(loop).body()[0])
            return True
        return False
