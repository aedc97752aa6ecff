"""What all cursors share."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeVar, overload

from ...ir.base import Node
from ...ir.display import Displayed, Listing
from ...ir.errors import ArgumentTypeError, ArgumentValueError, CursorIndexError, InvalidCursorError
from ...ir.tracebacks import trim_methods

if TYPE_CHECKING:
    from ...procedure import Procedure

# The cursor class for each class of node.
CURSOR_CLASSES: dict[type[Node], Any] = {}


@trim_methods
class Cursor(Displayed):
    """A part of a proc. Primitives forward a cursor from any proc that theirs was made from."""

    __slots__ = ("_proc",)
    _proc: Procedure

    def __init_subclass__(cls, of: Sequence[type[Node]] = ()) -> None:
        super().__init_subclass__()
        trim_methods(cls)
        CURSOR_CLASSES.update(dict.fromkeys(of, cls))

    def proc(self) -> Procedure:
        """The proc that it points into. `q.forward(cursor)` finds its place in a later one."""
        return self._proc

    def parent(self) -> Cursor:
        """What directly holds this; an `InvalidCursor` at the top level."""
        return InvalidCursor()

    def find(self, pattern: str, many: bool = False) -> Any:
        """As `Procedure.find`, within this cursor and including it."""
        return self.proc()._find(pattern, many, within=self)

    def _key(self) -> Hashable:
        """Which part of the proc this is."""
        raise NotImplementedError

    def _blamed(self) -> Sequence[Node]:
        """What an error about this cursor underlines."""
        return ()

    def _listing(self) -> Listing:
        return Listing.of(str(self) if self else repr(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Cursor) or type(other) is not type(self):
            return False
        return self._proc == other._proc and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((self._proc, self._key()))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        from ...ir.printer import describe

        return f"<{type(self).__name__} {'; '.join(map(describe, self._blamed()))}>"


class InvalidCursor(Cursor):
    """Where there is nothing: the parent of a top-level statement, or a missing `else`."""

    __slots__ = ()

    def proc(self) -> Procedure:
        raise InvalidCursorError("an InvalidCursor points at nothing")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InvalidCursor)

    def __hash__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return str(self.proc())

    def __repr__(self) -> str:
        return "InvalidCursor()"


C = TypeVar("C", bound=Cursor)


class ListCursorPrototype(Cursor, Generic[C]):
    """A run of statements, expressions or arguments."""

    __slots__ = ()

    def _items(self) -> Sequence[C]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[C]:
        return iter(self._items())

    def _key(self) -> Hashable:
        return tuple(item._key() for item in self)

    def _blamed(self) -> Sequence[Node]:
        return [node for item in self for node in item._blamed()]


class CursorList(ListCursorPrototype[C]):
    __slots__ = ("_cursors", "_parent")

    def __init__(self, proc: Procedure, cursors: Sequence[C], parent: Cursor) -> None:
        self._proc, self._cursors, self._parent = proc, cursors, parent

    def _items(self) -> Sequence[C]:
        return self._cursors

    def parent(self) -> Cursor:
        return self._parent

    @overload
    def __getitem__(self, k: int) -> C: ...
    @overload
    def __getitem__(self, k: slice) -> CursorList[C]: ...
    def __getitem__(self, k: int | slice) -> C | CursorList[C]:
        if isinstance(k, slice):
            return type(self)(self._proc, self._cursors[checked_slice(k)], self._parent)
        return self._cursors[checked_position(k, len(self))]


def checked_int(k: object) -> int:
    if not isinstance(k, SupportsIndex):
        raise ArgumentTypeError(f"a position or a distance is an int, not {k!r}")
    return k.__index__()


def checked_slice(k: slice) -> slice:
    if k.step is not None and checked_int(k.step) != 1:
        raise ArgumentValueError("a run of items is consecutive, so its slice has no step")
    return slice(*(end if end is None else checked_int(end) for end in (k.start, k.stop)))


def checked_position(k: int, length: int) -> int:
    k = checked_int(k)
    if not -length <= k < length:
        raise CursorIndexError(f"there is no item {k} among {length}")
    return k % length
