"""Cursors to expressions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, cast

from ...ir import nodes as ir
from ...ir.base import Node
from ...ir.config import Config
from ...ir.display import Listing
from ...ir.errors import ArgumentTypeError, CursorKindError
from ...ir.nodes import ScalarType
from ...ir.operators import spelt
from ...ir.printer import describe
from ...ir.traverse import operands
from .base import CURSOR_CLASSES, Cursor, CursorList
from .marking import marked_part

if TYPE_CHECKING:
    from .arguments import ArgCursor
    from .statements import AllocCursor, BlockCursor, StmtCursor

Path = tuple[int, ...]


def expr_cursor(owner: StmtCursor | ArgCursor, path: Path) -> ExprCursor:
    """`path` picks one of the owner's operands, then one of its operands, and so on."""
    e = owner._operands()[path[0]]
    for k in path[1:]:
        e = operands(e)[k]
    is_minus = isinstance(e, ir.Unary) and e.op is ir.UnaryOp.Neg
    cursor: ExprCursor = (UnaryMinusCursor if is_minus else CURSOR_CLASSES[type(e)])(owner, path, e)
    return cursor


def expr_list(
    parent: Cursor, owner: StmtCursor | ArgCursor, path: Path, count: int
) -> ExprListCursor:
    cursors = [expr_cursor(owner, (*path, k)) for k in range(count)]
    return ExprListCursor(parent._proc, cursors, parent)


def shape_of(buffer: AllocCursor | ArgCursor) -> ExprListCursor:
    if not buffer.is_tensor():
        raise CursorKindError(f"`{buffer.name()}` is a scalar, and has no shape", at=buffer)
    return expr_list(buffer, buffer, (), len(buffer._node.shape))


class ExprCursorPrototype(Cursor):
    """An expression or a list of them."""

    __slots__ = ()


class ExprCursor(ExprCursorPrototype):
    """One expression. Each kind has a subclass."""

    __slots__ = ("_owner", "_path", "_node")

    def __init__(self, owner: StmtCursor | ArgCursor, path: Path, node: ir.Expr) -> None:
        self._proc, self._owner, self._path, self._node = owner._proc, owner, path, node

    def node(self) -> ir.Expr:
        """The read-only IR: see `loopwright.ir`."""
        return self._node

    def type(self) -> ScalarType:
        """The element type, for a tensor or a window."""
        return self._node.type

    def parent(self) -> Cursor:
        return expr_cursor(self._owner, self._path[:-1]) if self._path[1:] else self._owner

    def __or__(self, other: Cursor) -> BlockCursor:
        """The smallest block that holds both."""
        if isinstance(self._owner.node(), ir.Param):
            raise ArgumentTypeError("an argument's extent is in no block", at=self)
        return cast("StmtCursor", self._owner) | other

    def _operand(self, k: int) -> ExprCursor:
        return expr_cursor(self._owner, (*self._path, k))

    def _operand_list(self) -> ExprListCursor:
        return expr_list(self, self._owner, self._path, len(operands(self._node)))

    def _key(self) -> Hashable:
        return self._owner._key(), self._path

    def _blamed(self) -> Sequence[Node]:
        return [self._node] if self._node.span else self._owner._blamed()

    def __str__(self) -> str:
        return describe(self._node)

    def _listing(self) -> Listing:
        return Listing.of(marked_part(self._proc._root, self._owner.node(), str(self)))


class ExprListCursor(CursorList[ExprCursor], ExprCursorPrototype):
    """Indices, extents or a call's arguments: a sequence of `ExprCursor`s."""

    __slots__ = ()


class ReadCursor(ExprCursor, of=[ir.Read, ir.Var]):
    """`name[idx]`, a scalar, or a control variable such as a size or a loop's."""

    __slots__ = ()
    _node: ir.Read | ir.Var

    def name(self) -> str:
        """Of the buffer or variable."""
        return self._node.name.name

    def idx(self) -> ExprListCursor:
        """The indices; none for a bare name."""
        return self._operand_list()


class WindowExprCursor(ExprCursor, of=[ir.Window]):
    """A view such as `x[i, 0:n]`."""

    __slots__ = ()
    _node: ir.Window

    def name(self) -> str:
        """Of the buffer or window that it is a view of."""
        return self._node.name.name

    def idx(self) -> list[Any]:
        """A cursor for each point, and a pair `(lo, hi)` of cursors for each slice."""
        ends = iter(self._operand_list())
        return [
            next(ends) if isinstance(i, ir.Point) else (next(ends), next(ends))
            for i in self._node.idx
        ]


class LiteralCursor(ExprCursor, of=[ir.Const]):
    """A number, `True` or `False`."""

    __slots__ = ()
    _node: ir.Const

    def value(self) -> Any:
        """As a Python `int`, `float` or `bool`."""
        return self._node.value


class UnaryOpCursor(ExprCursor, of=[ir.Unary]):
    """`-arg`, `~arg` or `not arg`"""

    __slots__ = ()
    _node: ir.Unary

    def op(self) -> str:
        """The operator, as it is written."""
        return spelt(self._node.op)

    def arg(self) -> ExprCursor:
        """The operand."""
        return self._operand(0)


class UnaryMinusCursor(UnaryOpCursor):
    """`-arg`"""

    __slots__ = ()


class BinaryOpCursor(ExprCursor, of=[ir.Binary]):
    """`lhs op rhs`: arithmetic, a comparison, `and` or `or`."""

    __slots__ = ()
    _node: ir.Binary

    def op(self) -> str:
        """The operator, as it is written."""
        return spelt(self._node.op)

    def lhs(self) -> ExprCursor:
        """The left operand."""
        return self._operand(0)

    def rhs(self) -> ExprCursor:
        """The right operand."""
        return self._operand(1)


class CastCursor(ExprCursor, of=[ir.Cast]):
    """A conversion to `type()`. Integer data that is used as an index stands under one."""

    __slots__ = ()

    def arg(self) -> ExprCursor:
        """What is converted."""
        return self._operand(0)


class BitcastCursor(ExprCursor, of=[ir.Bitcast]):
    """`bitcast(arg, type)`: the same bits, as another type."""

    __slots__ = ()

    def arg(self) -> ExprCursor:
        """What is reinterpreted."""
        return self._operand(0)


class ExternFunctionCursor(ExprCursor, of=[ir.ExternCall, ir.Intrinsic]):
    """A call of an extern, or of one of the language's own functions."""

    __slots__ = ()
    _node: ir.ExternCall | ir.Intrinsic

    def name(self) -> str:
        """Of the function."""
        e = self._node
        return e.extern.name() if isinstance(e, ir.ExternCall) else spelt(e.function)

    def args(self) -> ExprListCursor:
        """The operands."""
        return self._operand_list()


class ReadConfigCursor(ExprCursor, of=[ir.ReadConfig]):
    """`config.field`"""

    __slots__ = ()
    _node: ir.ReadConfig

    def config(self) -> Config:
        """The config that is read."""
        return self._node.config

    def field(self) -> str:
        """The name of the field that is read."""
        return self._node.field


class StrideExprCursor(ExprCursor, of=[ir.Stride]):
    """`stride(name, dim)`"""

    __slots__ = ()
    _node: ir.Stride

    def name(self) -> str:
        """Of the buffer or window."""
        return self._node.name.name

    def dim(self) -> int:
        """The dimension, from 0 for the outermost."""
        return self._node.dim
