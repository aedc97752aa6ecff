"""Passes that remove code which does nothing."""

from __future__ import annotations

import contextlib

from loopwright import InvalidCursorError, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    ForCursor,
    IfCursor,
    InvalidCursor,
    PassCursor,
    StmtCursor,
    WindowStmtCursor,
)
from loopwright.primitives import (
    FormattedExprStr,
    delete_buffer,
    delete_pass,
    delete_unread,
    eliminate_dead_code,
    inline_assign,
    simplify,
    surely,
)

from ._effects import mentioned, named_in, symbol, used, written
from ._moving import later
from ._nests import Stmts, declaration, statements
from ._scope import WHOLE, Scope
from ._unrolling import unroll_loops
from .inspection import are_exprs_equal, is_copy


def cleanup(proc: Procedure) -> Procedure:
    """Simplify, unroll loops of one trip, and drop dead code and `pass`."""
    proc = unroll_loops(simplify(proc), threshold=1)
    return simplify(delete_pass(dce(proc)))


def dce(proc: Procedure, block: Stmts | InvalidCursor = WHOLE) -> Procedure:
    """Drop branches and loops that never run, stores that nothing reads, and unused buffers."""
    scope = Scope(proc, block)
    while True:
        start = proc
        # Last first, so that a chain of dead values goes in one sweep.
        for s in reversed(scope.statements(proc)):
            with contextlib.suppress(SchedulingError, InvalidCursorError):
                proc = _without_dead(proc, proc.forward(s))
        if proc is start:
            return proc


def _without_dead(p: Procedure, s: StmtCursor) -> Procedure:
    """A refusal waits for the solver, so only steps that look sure to succeed are tried."""
    if isinstance(s, AllocCursor):
        return p if symbol(s) in mentioned(*later(s)) else delete_buffer(p, s)
    if isinstance(s, ForCursor | IfCursor):
        if all(isinstance(x, ForCursor | IfCursor | PassCursor) for x in statements(s)):
            return delete_unread(p, s)
        return eliminate_dead_code(p, s) if _is_decided(p, s) else p
    if isinstance(s, WindowStmtCursor):
        node = s.node()
        is_used = isinstance(node, ir.WindowStmt) and node.name in mentioned(*later(s))
        return p if is_used else delete_unread(p, s)
    return delete_unread(p, s) if _is_unread(s) or _is_overwritten(p, s) else p


def _is_decided(p: Procedure, s: ForCursor | IfCursor) -> bool:
    if isinstance(s, ForCursor):
        return surely(p, s, FormattedExprStr("_ <= _", s.hi(), s.lo()))
    return surely(p, s, s.cond()) or surely(p, s, FormattedExprStr("not _", s.cond()))


def _is_unread(store: StmtCursor) -> bool:
    """Does it write only local buffers, which nothing that can run after it reads?"""
    targets = written(store)
    return bool(targets) and all(_is_last_use(store, name) for name in targets)


def _is_last_use(store: StmtCursor, name: ir.Sym) -> bool:
    alloc = declaration(store, name.name)
    if not isinstance(alloc, AllocCursor) or symbol(alloc) is not name:
        return False
    rest = later(alloc)
    start = next(k for k, s in enumerate(rest) if s.is_ancestor_of(store))
    # A window that was made earlier is another name for it.
    aliases = [s for s in rest[:start] if isinstance(s, WindowStmtCursor)]
    others = [s for s in ir.walk(s.node() for s in rest[start:]) if s is not store.node()]
    return name not in used(*aliases) | named_in(e for s in others for e in ir.operands(s))


def _is_overwritten(p: Procedure, store: StmtCursor) -> bool:
    """Is the next use of a local buffer, in this block, an assignment to the same element?"""
    if not isinstance(store, AssignCursor):
        return False
    names = written(store)
    after = next((s for s in later(store) if names & mentioned(s)), None)
    if not isinstance(after, AssignCursor) or names & used(after):
        return False
    is_local = isinstance(declaration(store, store.name()), AllocCursor)
    return is_local and (not len(store.idx()) or are_exprs_equal(p, store.idx(), after.idx()))


def inline_copies(proc: Procedure, block: Stmts | InvalidCursor = WHOLE) -> Procedure:
    """Drop each `a = b` within one memory whose readers can read `b` instead."""
    for s in Scope(proc, block).statements(proc):
        if isinstance(s, AssignCursor) and is_copy(proc, s):
            with contextlib.suppress(SchedulingError):
                target = declaration(s, s.name())
                proc = inline_assign(proc, s)
                proc = delete_buffer(proc, target)
    return proc
