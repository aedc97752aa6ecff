"""Follow a cursor through the steps that lead to a later proc."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from ..ir import nodes as ir
from ..ir.errors import ArgumentTypeError, InvalidCursorError
from ..ir.history import Step, descent
from ..ir.traverse import label, operands, walk
from .cursors.arguments import ArgCursor
from .cursors.base import Cursor, CursorList
from .cursors.expressions import ExprCursor, Path, expr_cursor
from .cursors.statements import BlockCursor, GapCursor, StmtCursor, stmt_cursor
from .places import Place, covering, place_of

if TYPE_CHECKING:
    from ..procedure import Procedure


def forward(cursor: Cursor, target: Procedure) -> Any:
    if not isinstance(cursor, Cursor):
        raise ArgumentTypeError(f"expected a cursor, not {cursor!r}")
    source = cursor.proc()._root
    if source is target._root:
        return cursor
    chain = descent(source, target._root)
    if chain is None:
        raise InvalidCursorError(
            f"this cursor is into a `{source.name}` that `{target.name()}` was not scheduled from",
            at=cursor,
            hint="cursors go forward only: find it again in the proc that you are rewriting",
        )
    return _Forwarding(target, chain).cursor(cursor)


def _step(proc: ir.Proc) -> Step:
    assert proc.step is not None
    return proc.step


def _statement(proc: ir.Proc, id: int) -> ir.Stmt | None:
    return next((s for s in walk(proc.body) if s.id == id), None)


class _Forwarding:
    def __init__(self, target: Procedure, chain: Sequence[ir.Proc]) -> None:
        self._target, self._chain = target, chain

    def cursor(self, cursor: Cursor) -> Cursor:
        match cursor:
            case StmtCursor():
                return self._stmt(cursor)
            case GapCursor():
                return GapCursor(self._stmt(cursor.anchor()), cursor.type())
            case BlockCursor():
                return self._block(cursor)
            case ArgCursor():
                return self._arg(cursor)
            case ExprCursor():
                return self._expr(cursor)
        assert isinstance(cursor, CursorList)
        parent = cursor.parent()
        items = list(map(self.cursor, cursor))
        return type(cursor)(self._target, items, self.cursor(parent) if parent else parent)

    def _gone(self, cursor: Cursor, after: ir.Proc) -> NoReturn:
        step = _step(after)
        where = (
            f" at {os.path.basename(step.call_site[0])}:{step.call_site[1]}"
            if step.call_site
            else ""
        )
        raise InvalidCursorError(
            f"the code under this cursor was removed by `{step.primitive}`{where}",
            at=cursor,
            hint="find what took its place in the new proc",
        )

    def _blame(
        self, cursor: Cursor, ids: list[int], advance: Callable[[list[int], Step], list[int]]
    ) -> NoReturn:
        for proc in self._chain:
            ids = advance(ids, _step(proc))
            if not any(_statement(proc, id) for id in ids):
                break
        self._gone(cursor, proc)

    def _follow(
        self, cursor: Cursor, first: list[int], advance: Callable[[list[int], Step], list[int]]
    ) -> list[Place]:
        """Ids are stable, so only the last proc is searched, unless the statements are gone."""
        ids = first
        for proc in self._chain:
            ids = advance(ids, _step(proc))
        places = [place for id in ids if (place := place_of(self._target._root, id))]
        return places or self._blame(cursor, first, advance)

    def _stmt(self, cursor: StmtCursor) -> StmtCursor:
        return stmt_cursor(self._target, self._follow(cursor, [cursor._node.id], _redirected)[0])

    def _block(self, cursor: BlockCursor) -> BlockCursor:
        places = self._follow(cursor, [s.id for s in cursor._stmts], _spliced)
        return BlockCursor(self._target, *covering(places))

    def _arg(self, cursor: ArgCursor) -> ArgCursor:
        for proc in self._chain:
            kept = [param for param in proc.params if param.name is cursor._node.name]
            if not kept:
                self._gone(cursor, proc)
        return ArgCursor(self._target, kept[0])

    def _expr(self, cursor: ExprCursor) -> ExprCursor:
        old = cursor._owner
        new = self._arg(old) if isinstance(old, ArgCursor) else self._stmt(old)
        path: Path | None = cursor._path
        node: ir.Stmt | ir.Param = old._node
        for proc in self._chain:
            if node is new._node:
                break
            later: ir.Stmt | ir.Param | None
            if isinstance(node, ir.Param):
                later = next(param for param in proc.params if param.name is node.name)
            else:
                later = _statement(proc, _redirected([node.id], _step(proc))[0])
            assert later is not None and path is not None
            node, path = later, _path_after(node, later, path)
            if path is None:
                self._gone(cursor, proc)
        assert path is not None
        return expr_cursor(new, path)


def _redirected(ids: list[int], step: Step) -> list[int]:
    return [step.redirects.get(id, id) for id in ids] if step.redirects else ids


def _spliced(ids: list[int], step: Step) -> list[int]:
    for old, new in step.splices:
        if set(old).issubset(ids):
            ids = [id for id in ids if id not in old] + list(new)
    return _redirected(ids, step)


Holder = ir.Expr | ir.Stmt | ir.Param


def _parts(node: Holder) -> Sequence[ir.Expr]:
    return node.shape if isinstance(node, ir.Param) else operands(node)


def _is_like(old: Holder, new: Holder) -> bool:
    """Do the operands of the two correspond by position?"""
    if type(old) is not type(new) or len(_parts(old)) != len(_parts(new)):
        return False
    return not isinstance(old, ir.Binary | ir.Unary | ir.Intrinsic) or label(old) == label(new)  # type: ignore[arg-type]


def _position_of(wanted: ir.Expr, node: Holder) -> Path | None:
    """The shallowest place of this very expression."""
    level: list[tuple[Path, Holder]] = [((), node)]
    while level:
        level = [((*path, k), e) for path, at in level for k, e in enumerate(_parts(at))]
        for path, e in level:
            if e is wanted:
                return path
    return None


def _path_after(old: Holder, new: Holder, path: Path) -> Path | None:
    """An expression that was moved is followed; one that was rewritten keeps its position."""
    if old is new or not path:
        return path
    k, before, after = path[0], _parts(old), _parts(new)
    stays = _is_like(old, new)
    if not (stays and after[k] is before[k]):
        moved = _position_of(before[k], new)
        is_wrapped = stays and moved and moved[0] == k
        if moved and not is_wrapped and not (stays and after[moved[0]] is before[moved[0]]):
            return moved + path[1:]
    if stays and (rest := _path_after(before[k], after[k], path[1:])) is not None:
        return (k, *rest)
    target = before[k]
    for step in path[1:]:
        target = operands(target)[step]
    return _position_of(target, new)
