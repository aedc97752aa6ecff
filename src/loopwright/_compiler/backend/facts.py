"""What is known at the statement being emitted. Most need no proof, so it is found on demand."""

from __future__ import annotations

from collections.abc import Callable

from ..analysis.context import Context
from ..analysis.terms import ge, le, lt
from ..ir import nodes as ir


class Facts:
    def __init__(self, source: Context | Facts, step: Callable[[Context], Context] | None = None):
        self._source, self._step = source, step

    def then(self, step: Callable[[Context], Context]) -> Facts:
        return Facts(self, step)

    def after(self, s: ir.Stmt) -> Facts:
        return self.then(lambda context: context.after(s))

    def in_loop(self, loop: ir.For) -> Facts:
        return self.then(lambda context: context.enter_loop(loop))

    def in_branch(self, branch: ir.If, taken: bool) -> Facts:
        return self.then(lambda context: context.enter_branch(branch, taken))

    @property
    def context(self) -> Context:
        # A block can be long, so the chain is followed without recursion.
        pending, facts = [], self
        while isinstance(facts._source, Facts):
            pending.append(facts)
            facts = facts._source
        context = facts._source
        for facts in reversed(pending):
            assert facts._step
            facts._source = context = facts._step(context)
        return context

    def is_natural(self, e: ir.Expr) -> bool:
        context = self.context
        return context.surely(ge(context.index(e), 0))

    def starts_inside(self, window: ir.Expr, axis: int, check_sign: bool) -> bool:
        context = self.context
        view = context.view_of(window)
        start, extent = view.origin[axis], view.buffer.extents[axis]
        return context.surely(lt(start, extent)) and (
            not check_sign or context.surely(ge(start, 0))
        )

    def proves_between(self, e: ir.Expr, lo: int, hi: int) -> bool:
        context = self.context
        value = context.index(e)
        return context.proves(ge(value, lo)) and context.proves(le(value, hi))
