"""Cursors to statements, to blocks of them, and to the gaps between them."""

from __future__ import annotations

import builtins
import enum
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, overload

from ...ir import nodes as ir
from ...ir.base import Node
from ...ir.config import Config
from ...ir.errors import ArgumentTypeError, ArgumentValueError
from ...ir.history import descent
from ...ir.memory import Memory
from ...ir.nodes import ScalarType
from ...ir.operators import spelt
from ...ir.scope import declarations
from ...ir.spelling import REDUCERS
from ...ir.traverse import Block, operands
from ..places import Place, covering
from .base import (
    CURSOR_CLASSES,
    Cursor,
    InvalidCursor,
    ListCursorPrototype,
    checked_int,
    checked_position,
    checked_slice,
)
from .expressions import ExprCursor, ExprListCursor, expr_cursor, expr_list, shape_of
from .marking import marked_block, marked_gap, marked_stmt

if TYPE_CHECKING:
    from ...procedure import Procedure


def stmt_cursor(proc: Procedure, place: Place) -> StmtCursor:
    cursor: StmtCursor = CURSOR_CLASSES[type(place.stmt)](proc, place)
    return cursor


class GapType(enum.Enum):
    """Which side of its anchor a gap is on."""

    Before = enum.auto()
    After = enum.auto()


class StmtCursorPrototype(Cursor):
    """A statement, a block or a gap."""

    __slots__ = ("_place",)
    _place: Place  # of the statement, the block's first statement, or the gap's anchor

    def parent(self) -> Cursor:
        holder = self._place.parent
        return stmt_cursor(self._proc, holder) if holder else InvalidCursor()

    def _ends(self) -> list[Place]:
        return [self._place]

    def __or__(self, other: Cursor) -> BlockCursor:
        """The smallest block that holds both, in the later of their two procs."""
        if isinstance(other, ExprCursor):
            other = other._owner
        if not isinstance(other, StmtCursorPrototype):
            raise ArgumentTypeError(f"`|` joins statements and blocks, not {other!r}")
        proc = other._proc if descent(self._proc._root, other._proc._root) else self._proc
        ends = [*proc.forward(self)._ends(), *proc.forward(other)._ends()]
        return BlockCursor(proc, *covering(ends))


class StmtCursor(StmtCursorPrototype):
    """One statement. Each kind has a subclass."""

    __slots__ = ("_node",)

    def __init__(self, proc: Procedure, place: Place) -> None:
        self._proc, self._place, self._node = proc, place, place.stmt

    def node(self) -> ir.Stmt:
        """The read-only IR: see `loopwright.ir`."""
        return self._node

    def before(self) -> GapCursor:
        """The gap just before it."""
        return GapCursor(self, GapType.Before)

    def after(self) -> GapCursor:
        """The gap just after it."""
        return GapCursor(self, GapType.After)

    def prev(self, dist: int = 1) -> StmtCursor | InvalidCursor:
        """The statement `dist` earlier in its block, or an `InvalidCursor`."""
        return self.next(-checked_int(dist))

    def next(self, dist: int = 1) -> StmtCursor | InvalidCursor:
        """The statement `dist` later in its block, or an `InvalidCursor`."""
        position = self._place.position + checked_int(dist)
        if not 0 <= position < len(self._place.block):
            return InvalidCursor()
        return stmt_cursor(self._proc, self._place.sibling(position))

    def as_block(self) -> BlockCursor:
        """The block of this statement alone."""
        return BlockCursor(self._proc, self._place, 1)

    def expand(self, delta_lo: int | None = None, delta_hi: int | None = None) -> BlockCursor:
        """A block with this many statements before and after; `None` takes all that there are."""
        return self.as_block().expand(delta_lo, delta_hi)

    def is_ancestor_of(self, other: Cursor) -> bool:
        """True of itself too."""
        if not isinstance(other, Cursor):
            raise ArgumentTypeError(f"expected a cursor, not {other!r}")
        while other and other != self:
            other = other.parent()
        return bool(other)

    def _operands(self) -> Sequence[ir.Expr]:
        return operands(self._node)

    def _operand(self, k: int) -> ExprCursor:
        return expr_cursor(self, (k,))

    def _block(self, stmts: Block) -> BlockCursor:
        return BlockCursor(self._proc, Place(stmts, 0, self._place), len(stmts))

    def _key(self) -> Hashable:
        return self._node.id

    def _blamed(self) -> Sequence[Node]:
        return [self._node]

    def __str__(self) -> str:
        return marked_stmt(self._proc._root, self._node)


class BlockCursor(StmtCursorPrototype, ListCursorPrototype[StmtCursor]):
    """One or more consecutive statements."""

    __slots__ = ("_length",)

    def __init__(self, proc: Procedure, first: Place, length: int) -> None:
        self._proc, self._place, self._length = proc, first, length

    @property
    def _stmts(self) -> Block:
        start = self._place.position
        return self._place.block[start : start + self._length]

    def _at(self, k: int) -> Place:
        return self._place.sibling(self._place.position + k)

    def _items(self) -> Sequence[StmtCursor]:
        return [stmt_cursor(self._proc, self._at(k)) for k in range(self._length)]

    def _ends(self) -> list[Place]:
        return [self._place, self._at(self._length - 1)]

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, k: int) -> StmtCursor: ...
    @overload
    def __getitem__(self, k: slice) -> BlockCursor: ...
    def __getitem__(self, k: int | slice) -> Cursor:
        if not isinstance(k, slice):
            return stmt_cursor(self._proc, self._at(checked_position(k, self._length)))
        chosen = range(self._length)[checked_slice(k)]
        return (
            BlockCursor(self._proc, self._at(chosen[0]), len(chosen)) if chosen else InvalidCursor()
        )

    def as_block(self) -> BlockCursor:
        """Itself, so that a statement and a block can be treated alike."""
        return self

    def expand(self, delta_lo: int | None = None, delta_hi: int | None = None) -> BlockCursor:
        """Take in this many statements before and after; `None` takes all that there are."""
        if any(delta is not None and checked_int(delta) < 0 for delta in (delta_lo, delta_hi)):
            raise ArgumentValueError("a block is expanded by counts that are not negative")
        start, size = self._place.position, len(self._place.block)
        stop = size if delta_hi is None else min(start + self._length + delta_hi, size)
        start = 0 if delta_lo is None else max(start - delta_lo, 0)
        return BlockCursor(self._proc, self._place.sibling(start), stop - start)

    def anchor(self) -> Cursor:
        """The loop or `if` that holds it, or an `InvalidCursor` at the top of the proc."""
        return self.parent()

    def before(self) -> GapCursor:
        """The gap before its first statement."""
        return self[0].before()

    def after(self) -> GapCursor:
        """The gap after its last statement."""
        return self[-1].after()

    def __str__(self) -> str:
        return marked_block(self._proc._root, self._stmts)


class GapCursor(StmtCursorPrototype):
    """The place just before or just after a statement. It moves with that statement."""

    __slots__ = ("_side",)

    def __init__(self, anchor: StmtCursor, side: GapType) -> None:
        self._proc, self._place, self._side = anchor._proc, anchor._place, side

    @property
    def _position(self) -> int:
        """How many statements of its block come before it."""
        return self._place.position + (self._side is GapType.After)

    def anchor(self) -> StmtCursor:
        """The statement that it moves with."""
        return stmt_cursor(self._proc, self._place)

    def type(self) -> GapType:
        """Whether it is before or after its anchor."""
        return self._side

    def _key(self) -> Hashable:
        return self._place.stmt.id, self._side

    def _blamed(self) -> Sequence[Node]:
        return [self._place.stmt]

    def __str__(self) -> str:
        return marked_gap(self._proc._root, self._place.stmt, self._side.name)


class _WriteCursor(StmtCursor):
    __slots__ = ()
    _node: ir.Assign | ir.Reduce

    def name(self) -> str:
        """Of the buffer that is written."""
        return self._node.name.name

    def idx(self) -> ExprListCursor:
        """The indices of the element that is written; none for a scalar."""
        return expr_list(self, self, (), len(self._node.idx))

    def rhs(self) -> ExprCursor:
        """The value that is stored, or combined with the element."""
        return self._operand(len(self._node.idx))

    def type(self) -> ScalarType:
        """Of the buffer that is written."""
        return declarations(self._proc._root)[self._node.name].type


class AssignCursor(_WriteCursor, of=[ir.Assign]):
    """`name[idx] = rhs`"""

    __slots__ = ()
    _node: ir.Assign


class ReduceCursor(_WriteCursor, of=[ir.Reduce]):
    """`name[idx] += rhs`, or a reduction with another operator."""

    __slots__ = ()
    _node: ir.Reduce

    def op(self) -> str:
        """One of `+ * & | ^ max min`."""
        return spelt(REDUCERS[self._node.op])


class AssignConfigCursor(StmtCursor, of=[ir.WriteConfig]):
    """`config.field = rhs`"""

    __slots__ = ()
    _node: ir.WriteConfig

    def config(self) -> Config:
        """The config that is written."""
        return self._node.config

    def field(self) -> str:
        """The name of the field that is written."""
        return self._node.field

    def rhs(self) -> ExprCursor:
        """The value that is stored."""
        return self._operand(0)


class PassCursor(StmtCursor, of=[ir.Pass]):
    """`pass`"""

    __slots__ = ()


class IfCursor(StmtCursor, of=[ir.If]):
    """`if cond: body`, with or without an `else`."""

    __slots__ = ()
    _node: ir.If

    def cond(self) -> ExprCursor:
        """The condition."""
        return self._operand(0)

    def body(self) -> BlockCursor:
        """What runs if the condition holds."""
        return self._block(self._node.body)

    def orelse(self) -> BlockCursor | InvalidCursor:
        """The `else` branch, or an `InvalidCursor` if there is none."""
        return self._block(self._node.orelse) if self._node.orelse else InvalidCursor()


class ForCursor(StmtCursor, of=[ir.For]):
    """`for name in seq(lo, hi): body`, or a loop of another kind."""

    __slots__ = ()
    _node: ir.For

    def name(self) -> str:
        """Of the loop's variable."""
        return self._node.name.name

    def lo(self) -> ExprCursor:
        """The variable's first value."""
        return self._operand(0)

    def hi(self) -> ExprCursor:
        """One past the variable's last value."""
        return self._operand(1)

    def body(self) -> BlockCursor:
        """The statements of an iteration."""
        return self._block(self._node.body)


class AllocCursor(StmtCursor, of=[ir.Alloc]):
    """`name: type[shape] @ mem`"""

    __slots__ = ()
    _node: ir.Alloc

    def name(self) -> str:
        """Of the buffer."""
        return self._node.name.name

    def type(self) -> ScalarType:
        """Of an element."""
        return self._node.type

    def mem(self) -> builtins.type[Memory]:
        """The memory that holds the buffer."""
        return self._node.mem

    def is_tensor(self) -> bool:
        """False for a scalar."""
        return bool(self._node.shape)

    def shape(self) -> ExprListCursor:
        """The extents. A scalar raises `CursorKindError`."""
        return shape_of(self)


class CallCursor(StmtCursor, of=[ir.Call]):
    """`subproc(args)`, of a proc or an instruction."""

    __slots__ = ()
    _node: ir.Call

    def subproc(self) -> Procedure:
        """The callee."""
        return type(self._proc)(self._node.callee)

    def args(self) -> ExprListCursor:
        """What is passed, in the order of the callee's parameters."""
        return expr_list(self, self, (), len(self._node.args))


class WindowStmtCursor(StmtCursor, of=[ir.WindowStmt]):
    """`name = winexpr`, which names a view of a buffer."""

    __slots__ = ()
    _node: ir.WindowStmt

    def name(self) -> str:
        """Of the new window."""
        return self._node.name.name

    def winexpr(self) -> ExprCursor:
        """The part of a buffer that it stands for."""
        return self._operand(0)
