"""Keep the tests for partial tiles out of the code that runs most."""

from __future__ import annotations

import contextlib

from loopwright import Procedure, SchedulingError
from loopwright.cursors import (
    AllocCursor,
    BinaryOpCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    StmtCursor,
)
from loopwright.primitives import (
    cut_loop,
    delete_buffer,
    delete_pass,
    eliminate_dead_code,
    rewrite_expr,
    simplify,
    specialize,
)

from .._nests import Loop, block_at, expect, loop_at, require_proc, statements, without_guards


def drop_guards(p: Procedure) -> Procedure:
    """Remove each guard that only spares work on unused elements of local buffers.

    Partial tiles then take the same arithmetic as whole ones; loads and stores keep their guards.
    """
    require_proc(p)
    return without_guards(p, [s for s in statements(p.body()) if isinstance(s, IfCursor)])


def peel_loop(p: Procedure, loop: Loop, at: str | int) -> Procedure:
    """Cut a loop in two, and drop from each part the tests that its range decides.

    Cut at the last whole tile, the first part runs with no test for a partial one.
    """
    loop = loop_at(p, loop)
    p = cut_loop(p, loop, at)
    first = p.forward(loop)
    return _decide(p, first | expect(ForCursor, first.next()))


def split_edges(p: Procedure, block: StmtCursor | BlockCursor | str, whole: str) -> Procedure:
    """Give a block a copy for when `whole` holds, without the tests which that decides."""
    stmts = block_at(p, block)
    p = specialize(p, stmts, whole)
    return _decide(p, expect(IfCursor, p.forward(stmts)[0]).body())


def _tests(cond: ExprCursor) -> list[ExprCursor]:
    if isinstance(cond, BinaryOpCursor) and cond.op() == "and":
        return [*_tests(cond.lhs()), *_tests(cond.rhs())]
    return [cond]


def _decide(p: Procedure, block: BlockCursor) -> Procedure:
    for s in reversed(list(statements(block))):
        if isinstance(s, IfCursor):
            try:
                p = eliminate_dead_code(p, s)
            except SchedulingError:
                tests = _tests(s.cond())
                for test in tests if len(tests) > 1 else ():
                    with contextlib.suppress(SchedulingError):
                        p = rewrite_expr(p, test, "True")
    p = delete_pass(p)
    for s in statements(p.forward(block)):
        if isinstance(s, AllocCursor):
            with contextlib.suppress(SchedulingError):
                p = delete_buffer(p, s)
    return simplify(p)
