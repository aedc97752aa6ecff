"""The part of a proc that a pass works on, which it may replace or delete as it goes."""

from __future__ import annotations

from loopwright import InvalidCursorError, Procedure
from loopwright.cursors import InvalidCursor, StmtCursor

from ._nests import Stmts, block_at, require_proc, statements

# As a default, this stands for the whole proc.
WHOLE = InvalidCursor()


class Scope:
    def __init__(self, p: Procedure, block: Stmts | InvalidCursor) -> None:
        require_proc(p)
        self._block = None if isinstance(block, InvalidCursor) else block_at(p, block)

    def top(self, p: Procedure) -> list[StmtCursor]:
        """Its own statements, as they now stand."""
        try:
            return list(p.body() if self._block is None else p.forward(self._block))
        except InvalidCursorError:
            return []

    def statements(self, p: Procedure) -> list[StmtCursor]:
        """Those and all that they hold, in the order of the text."""
        return [s for root in self.top(p) for s in statements(root)]
