"""Passes that do less arithmetic."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import (
    FormattedExprStr,
    delete_buffer,
    inline_assign,
    remove_loop,
    rewrite_expr,
    simplify,
    simplify_data,
    stage_expr,
    stage_mem,
    sum_in_closed_form,
    surely,
    unroll_loop,
)

from .._branching import bound_loop_by_if
from .._cleanup import dce
from .._effects import mentioned, named_in, symbol, used, written
from .._hoisting import hoist_from_loop
from .._moving import later
from .._nests import Stmts, declaration, fresh, require_proc, statements, variable
from .._tiling import from_zero
from ..inspection import get_children
from ._reading import accesses, at_each, is_fixed, is_sequential, local_buffers, stores


def simplify_algebra(proc: Procedure) -> Procedure:
    """Shorten indices, conditions and data by identities that hold for every value."""
    require_proc(proc)
    return simplify(simplify_data(simplify(proc)))


def fold_constants(proc: Procedure) -> Procedure:
    """Evaluate what is made of literals, and carry the results through local scalars."""
    while True:
        start = proc = simplify_algebra(proc)
        proc = at_each(proc, None, AssignCursor, _propagated)
        if proc is start:
            return proc


def _propagated(p: Procedure, store: AssignCursor) -> Procedure:
    if len(store.idx()) or named_in([store.rhs().node()]):
        return p
    alloc = declaration(store, store.name())
    if not isinstance(alloc, AllocCursor) or symbol(alloc) in written(*later(store)):
        return p
    return delete_buffer(inline_assign(p, store), alloc)


def close_loops(proc: Procedure, block: Stmts | None = None) -> Procedure:
    """Drop each loop that runs once, repeats itself to no effect, or adds up a simple series."""
    return simplify(at_each(proc, block, ForCursor, _closed, inner_first=True))


def _closed(p: Procedure, loop: ForCursor) -> Procedure:
    if not is_sequential(loop):
        return p
    if surely(p, loop, FormattedExprStr("_ == _ + 1", loop.hi(), loop.lo())):
        p = from_zero(p, loop)
        return unroll_loop(rewrite_expr(p, p.forward(loop).hi(), 1), loop)
    only = loop.body()[0] if len(loop.body()) == 1 else None
    if isinstance(only, IfCursor) and not only.orelse() and len(only.body()) == 1:
        if _is_series(only.body()[0], loop):
            return sum_in_closed_form(bound_loop_by_if(p, loop), loop)
    if only and _is_series(only, loop):
        return sum_in_closed_form(p, loop)
    repeats = all(isinstance(s, AssignCursor | AllocCursor) for s in loop.body())
    return remove_loop(p, loop) if repeats and variable(loop) not in used(*loop.body()) else p


def _is_series(s: StmtCursor, loop: ForCursor) -> bool:
    if not isinstance(s, ReduceCursor) or written(s) & used(s):
        return False
    return all(is_fixed(access, variable(loop)) for access in accesses(s))


def hoist_invariants(proc: Procedure, block: Stmts | None = None) -> Procedure:
    """Move out of each loop the statements and the arithmetic that its iterations repeat."""
    return dce(at_each(proc, block, ForCursor, _hoisted, inner_first=True))


def _hoisted(p: Procedure, loop: ForCursor) -> Procedure:
    if not is_sequential(loop):
        return p
    p, (_, rest) = hoist_from_loop(p, loop, rc=True)
    if not isinstance(rest, ForCursor):
        return p
    varying = written(rest) | local_buffers(rest) | {variable(rest)}
    direct = (s for s in rest.body() if isinstance(s, AssignCursor | ReduceCursor))
    for e in [e for s in direct for e in _invariants(p, s.rhs(), varying)]:
        with contextlib.suppress(SchedulingError):  # The loop may be empty, and a read unsafe.
            p = stage_expr(p, [e], fresh(p, "fixed", rest), rest)
    return p


def _invariants(p: Procedure, e: ExprCursor, varying: set[ir.Sym]) -> Iterator[ExprCursor]:
    node = e.node()
    if not node.type.is_numeric() or isinstance(node, ir.Read | ir.Const):
        return
    names = named_in([node])
    if names and names.isdisjoint(varying):
        yield e
    elif not (isinstance(node, ir.Intrinsic) and node.function is ir.Function.Select):
        for part in get_children(p, e):
            yield from _invariants(p, part, varying) if isinstance(part, ExprCursor) else ()


def localize_reductions(proc: Procedure, block: Stmts | None = None) -> Procedure:
    """Keep in a scalar each element that a loop reduces into, and write it once afterwards."""
    return at_each(proc, block, ForCursor, _localized)


def _localized(p: Procedure, loop: ForCursor) -> Procedure:
    inside = {variable(s) for s in statements(loop) if isinstance(s, ForCursor)} | written(loop)
    inside |= local_buffers(loop)
    for s in stores(loop):
        if isinstance(s, ReduceCursor) and len(s.idx()) and is_sequential(loop):
            only_here = sum(written(s) <= mentioned(other) for other in stores(loop)) == 1
            if (
                only_here
                and not written(s) & used(loop)
                and inside.isdisjoint(named_in(i.node() for i in s.idx()))
            ):
                element = f"{s.name()}[{', '.join(map(str, s.idx()))}]"
                p = stage_mem(p, loop, element, fresh(p, f"{s.name()}_own", loop), accum=True)
    return p
