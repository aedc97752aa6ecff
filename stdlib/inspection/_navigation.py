"""Find what encloses a cursor, what comes before it, and where two cursors meet."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    CursorKindError,
    CursorNavigationError,
    Procedure,
    SchedulingError,
)
from loopwright import cursors as c
from loopwright.cursors import Cursor
from loopwright.ir import Sym

from .._effects import symbol
from ._arguments import forwarded_as, of_kind
from ._traversal import inner_stmts


def lineage(cursor: Cursor) -> Iterator[Cursor]:
    """The cursor and its ancestors, outwards."""
    while cursor:
        yield cursor
        cursor = cursor.parent()


def _lineage_in(proc: Procedure, cursor: Cursor) -> list[Cursor]:
    return list(lineage(forwarded_as(proc, cursor, Cursor)))


def _enclosing(proc: Procedure, cursor: Cursor, kind: type[Cursor], n: int) -> Any:
    if not isinstance(n, int) or n < 0:
        raise ArgumentValueError(f"`n` counts scopes outwards, and cannot be {n!r}")
    cursor, *ancestors = _lineage_in(proc, cursor)
    found = [cursor, *(a for a in ancestors if isinstance(a, kind))]
    if n >= len(found):
        raise SchedulingError(
            f"this is inside {len(found) - 1} of kind {kind.__name__}, not {n}", at=cursor
        )
    return found[n]


def get_enclosing_scope(proc: Procedure, cursor: Cursor, scope_type: type[Cursor]) -> Any:
    """The nearest strict ancestor of this cursor class."""
    if not (isinstance(scope_type, type) and issubclass(scope_type, Cursor)):
        raise ArgumentTypeError(f"`scope_type` must be a cursor class, not {scope_type!r}")
    return _enclosing(proc, cursor, scope_type, 1)


def get_enclosing_loop(proc: Procedure, cursor: Cursor, n: int = 1) -> Any:
    """The n-th loop outwards."""
    return _enclosing(proc, cursor, c.ForCursor, n)


def get_enclosing_if(proc: Procedure, cursor: Cursor, n: int = 1) -> Any:
    """The n-th `if` outwards."""
    return _enclosing(proc, cursor, c.IfCursor, n)


def get_enclosing_stmt(proc: Procedure, cursor: Cursor, n: int = 1) -> Any:
    """The n-th statement outwards."""
    return _enclosing(proc, cursor, c.StmtCursor, n)


def get_enclosing_loop_by_name(proc: Procedure, cursor: Cursor, loop_iter: str) -> c.ForCursor:
    """The nearest loop over this name, which may be the cursor itself."""
    for loop in _lineage_in(proc, cursor):
        if isinstance(loop, c.ForCursor) and loop.name() == loop_iter:
            return loop
    raise CursorNavigationError(f"this is in no loop over `{loop_iter}`", at=cursor)


def get_my_stmt(proc: Procedure, cursor: Cursor) -> Any:
    """The cursor if it is a statement, else the nearest one that holds it."""
    cursor = forwarded_as(proc, cursor, Cursor)
    return cursor if isinstance(cursor, c.StmtCursor) else get_enclosing_stmt(proc, cursor)


def get_top_level_stmt(proc: Procedure, c: Cursor) -> Any:
    """The statement of the proc's own body that holds the cursor."""
    return _lineage_in(proc, c)[-1]


def get_parent(proc: Procedure, stmt: Cursor) -> Any:
    """The parent, which at the top level is the proc."""
    return forwarded_as(proc, stmt, Cursor).parent() or proc


def get_parents(proc: Procedure, stmt: Cursor, up_to: Cursor | None = None) -> Iterator[Cursor]:
    """The strict ancestors outwards, ending with `up_to` if it is one."""
    last = up_to and forwarded_as(proc, up_to, Cursor)
    for ancestor in _lineage_in(proc, stmt)[1:]:
        yield ancestor
        if ancestor == last:
            return


def get_depth(proc: Procedure, cursor: Cursor) -> int:
    """2 at the top level, since the proc counts as 1."""
    return len(_lineage_in(proc, cursor)) + 1


def get_lca(proc: Procedure, cursor1: Cursor, cursor2: Cursor) -> Any:
    """The innermost cursor that is, or holds, each of the two."""
    others = set(_lineage_in(proc, cursor2))
    for ancestor in _lineage_in(proc, cursor1):
        if ancestor in others:
            return ancestor
    raise CursorNavigationError("no statement holds both of these", at=(cursor1, cursor2))


def get_distance(proc: Procedure, cursor1: Cursor, cursor2: Cursor) -> int:
    """The steps from one up to their common ancestor, and down to the other."""
    top = get_depth(proc, get_lca(proc, cursor1, cursor2))
    return get_depth(proc, cursor1) + get_depth(proc, cursor2) - 2 * top


def match_parent(cursor1: Cursor, cursor2: Cursor) -> tuple[Any, Any]:
    """An ancestor of each, or the cursor itself, such that the two have one parent."""
    if of_kind(cursor1, Cursor).proc() != of_kind(cursor2, Cursor).proc():
        raise CursorKindError(
            "the two cursors are into different procs", hint="`forward` both to one proc"
        )
    by_parent = {ancestor.parent(): ancestor for ancestor in lineage(cursor2)}
    first = next(ancestor for ancestor in lineage(cursor1) if ancestor.parent() in by_parent)
    return first, by_parent[first.parent()]


def get_bounding_block(proc: Procedure, cursors: Iterable[Cursor]) -> c.BlockCursor:
    """The smallest block that holds them all."""
    here = [forwarded_as(proc, cursor, Cursor) for cursor in cursors]
    if not here:
        raise ArgumentValueError("a bounding block needs at least one cursor")
    blocks = [s if isinstance(s, c.StmtCursorPrototype) else get_my_stmt(proc, s) for s in here]
    return of_kind(functools.reduce(operator.or_, blocks, blocks[0]), c.BlockCursor)


def get_index_in_body(proc: Procedure, stmt: Cursor, from_top: bool = True) -> int:
    """The statement's place in its block: from 0 at the top, or from -1 at the end."""
    stmt = forwarded_as(proc, stmt, c.StmtCursor)
    return len(stmt.expand(None, 0)) - 1 if from_top else -len(stmt.expand(0, None))


def get_nth_inner_loop(proc: Procedure, loop: Cursor, n: int) -> c.ForCursor:
    """Of the loops directly in this one's body, number n from 0."""
    loop = forwarded_as(proc, loop, c.ForCursor)
    loops = [s for s in inner_stmts(loop) if isinstance(s, c.ForCursor)]
    if n not in range(len(loops)):
        raise SchedulingError(f"there is no inner loop {n!r} among {len(loops)}", at=loop)
    return loops[n]


def get_inner_loop(proc: Procedure, loop: Cursor) -> c.ForCursor:
    """The first loop directly in this one's body."""
    return get_nth_inner_loop(proc, loop, 0)


def loop_body_len(proc: Procedure, loop: Cursor) -> int:
    """The number of statements directly in the loop."""
    return len(forwarded_as(proc, loop, c.ForCursor).body())


def get_observed_stmts(stmt_cursor: Cursor) -> Iterator[c.StmtCursor]:
    """Backwards from a statement: its earlier siblings, its parent, the parent's, and so on."""
    stmt: Cursor = of_kind(stmt_cursor, c.StmtCursor)
    while isinstance(stmt, c.StmtCursor):
        stmt = stmt.prev() or stmt.parent()
        if isinstance(stmt, c.StmtCursor):
            yield stmt


Declaration = c.AllocCursor | c.WindowStmtCursor | c.ArgCursor


def visible(stmt: c.StmtCursor) -> Iterator[Declaration]:
    """The buffers and arguments in scope before a statement, latest first."""
    for earlier in get_observed_stmts(stmt):
        if isinstance(earlier, c.AllocCursor | c.WindowStmtCursor):
            yield earlier
    yield from stmt.proc().args()


def storage(stmt: c.StmtCursor, name: Sym) -> c.AllocCursor | c.ArgCursor | None:
    """Where a buffer that `stmt` uses is declared, seen through window statements."""
    for declaration in visible(stmt):
        if symbol(declaration) is name:
            if not isinstance(declaration, c.WindowStmtCursor):
                return declaration
            name = symbol(declaration.winexpr())
    return None


def get_declaration(proc: Procedure, ctxt: Cursor, name: str) -> c.AllocCursor | c.ArgCursor:
    """The allocation or argument that a name means there. For a window, that of its buffer."""
    ctxt = forwarded_as(proc, ctxt, Cursor)
    if isinstance(ctxt, c.BlockCursor | c.GapCursor):
        ctxt = ctxt[0] if isinstance(ctxt, c.BlockCursor) else ctxt.anchor()
    stmt = get_my_stmt(proc, ctxt)
    for declaration in visible(stmt):
        if declaration.name() == name and (found := storage(stmt, symbol(declaration))):
            return found
    raise SchedulingError(f"no buffer or argument `{name}` is in scope here", at=stmt)
