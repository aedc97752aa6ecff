"""Cursors to a proc's arguments."""

from __future__ import annotations

import builtins
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from ...ir import nodes as ir
from ...ir.base import Node
from ...ir.display import Listing
from ...ir.errors import CursorKindError
from ...ir.memory import Memory
from ...ir.nodes import ScalarType
from ...ir.printer import describe
from .base import Cursor, CursorList
from .expressions import ExprListCursor, shape_of
from .marking import marked_part

if TYPE_CHECKING:
    from ...procedure import Procedure


class ArgCursor(Cursor):
    """One parameter of a proc."""

    __slots__ = ("_node",)

    def __init__(self, proc: Procedure, node: ir.Param) -> None:
        self._proc, self._node = proc, node

    def node(self) -> ir.Param:
        """The read-only IR: see `loopwright.ir`."""
        return self._node

    def name(self) -> str:
        """Of the parameter."""
        return self._node.name.name

    def type(self) -> ScalarType:
        """Of the value, or of an element."""
        return self._node.type

    def mem(self) -> builtins.type[Memory]:
        """The memory that holds it. A size or an index raises `CursorKindError`."""
        if self._node.type.is_indexable():
            raise CursorKindError(f"`{self.name()}` is a value, and has no memory", at=self)
        return self._node.mem

    def is_tensor(self) -> bool:
        """True of windows too."""
        return bool(self._node.shape)

    def shape(self) -> ExprListCursor:
        """The extents. A scalar raises `CursorKindError`."""
        return shape_of(self)

    def _operands(self) -> Sequence[ir.Expr]:
        return self._node.shape

    def _key(self) -> Hashable:
        return self._node.name

    def _blamed(self) -> Sequence[Node]:
        return [self._node]

    def __str__(self) -> str:
        return describe(self._node)

    def _listing(self) -> Listing:
        return Listing.of(marked_part(self._proc._root, self._node, self.name()))


class ArgListCursor(CursorList[ArgCursor]):
    """A proc's parameters: a sequence of `ArgCursor`s."""

    __slots__ = ()
