"""`inline_buffer`: put a buffer's definition for each read of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.accesses import accesses
from ...analysis.dependence import find_conflict
from ...analysis.effects import expr_reads
from ...analysis.examples import access_example
from ...analysis.flow import Flows
from ...analysis.spelled import Spelled
from ...analysis.terms import Lin
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.traverse import (
    expr_syms,
    free_syms,
    is_buffer,
    operands,
    rewrite_stmts,
    stmt_syms,
    substitute_expr,
    walk,
    with_exprs,
    with_operands,
)
from ..conversions import converted, pinned
from ..cursors.statements import AllocCursor
from ..edit import Edit
from ..kinds import Allocation
from ..obligations import refuse_conflict
from ..primitive import primitive
from ..sites import context_at, following, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure

_INSTEAD = "`compute_at` in `stdlib.halide` moves any definition to its uses"


@primitive
def inline_buffer(proc: Procedure, alloc_cursor: Allocation) -> Edit:
    """Drop a buffer that one assignment fills, and compute each element where it is read.

    Safe when an element's index tells which iteration wrote it, and the inputs hold still.
    """
    alloc, rest = alloc_cursor._node, following(alloc_cursor)
    definition = _definition(alloc_cursor)
    start = next(k for k, s in enumerate(rest) if definition in walk([s]))
    # What is declared before the definition's nest is in scope at every read that follows it.
    visible = scope_at(alloc_cursor.expand(0, None)[1 + start]).keys() - {alloc.name}
    loops = {s.name for s in walk([rest[start]]) if isinstance(s, ir.For)}
    if hidden := expr_syms(definition.rhs, *definition.idx) - visible - loops:
        message = f"the definition uses `{min(hidden, key=lambda sym: sym.age)}`"
        raise SchedulingError(message, at=definition, hint=f"inline that first; {_INSTEAD}")
    axes = _axes(definition, loops)
    value = pinned(converted(definition.rhs, alloc.type), alloc.type)

    def visit(e: ir.Expr) -> ir.Expr:
        e = with_operands(e, list(map(visit, operands(e))))
        if not (isinstance(e, ir.Read) and e.name is alloc.name):
            return e
        return substitute_expr(
            value, {v: _solved(definition, axis, v, e) for v, axis in axes.items()}
        )

    def inlined(s: ir.Stmt) -> ir.Stmt:
        if s is definition:
            return ir.Pass(s.span)
        params = s.callee.params if isinstance(s, ir.Call) else ()
        passed = {k for k, param in enumerate(params) if is_buffer(param)}
        return with_exprs(s, [e if k in passed else visit(e) for k, e in enumerate(operands(s))])

    new = rewrite_stmts(rest, on_stmt=inlined, where=lambda s: alloc.name in stmt_syms(s))
    if alloc.name in free_syms(new):
        message = f"`{alloc.name}` is passed to a call, windowed, or asked for its strides"
        raise SchedulingError(message, at=alloc, hint="use `inline` or `inline_window` first")
    return Edit.rewrite(alloc_cursor.expand(0, None), new).rechecking(new)


def _definition(cursor: AllocCursor) -> ir.Assign:
    """The one write, which comes before each read, and whose inputs hold still until then."""
    alloc, rest = cursor._node, following(cursor)
    ctx = context_at(cursor).after(alloc)
    flows = Flows(ctx, rest, {alloc.name})
    s = flows.writes[0].stmt if len(flows.writes) == 1 else None
    if not isinstance(s, ir.Assign) or s.name is not alloc.name:
        message = f"`{alloc.name}` must be written by one assignment and nothing else"
        raise SchedulingError(message, at=alloc, hint=_INSTEAD)
    for read in flows.reads:
        if model := flows.find_uninitialised(read):
            raise SchedulingError(
                f"an element of `{alloc.name}` may be read before it is defined",
                at=read.stmt,
                example=access_example(read, model),
                hint="define every element that is read",
            )
    users = {a.stmt for a in (*flows.writes, *flows.reads)}
    first, *later = (k for k, each in enumerate(rest) if not users.isdisjoint(walk([each])))
    if s not in walk([rest[first]]):
        message = f"a read of `{alloc.name}` comes before its definition"
        raise SchedulingError(message, at=rest[first], hint="use `eliminate_dead_code` on it")
    ctx, live = ctx.after(*rest[:first]), rest[first : max([first, *later]) + 1]
    inputs = [a for a in accesses(ctx, live) if a.stmt is s and a.reads]
    changes = accesses(ctx, live, {a.base for a in inputs})
    refuse_conflict(
        find_conflict([a for a in changes if a.writes], inputs),
        "`{}`, which the definition reads, is written before its last use ends",
        "give that write a buffer of its own, with `stage_mem`",
    )
    return s


def _axes(definition: ir.Assign, loops: set[Sym]) -> dict[Sym, int]:
    """For each loop that the value depends on, a subscript that is its variable plus a constant."""
    axes = {}
    for axis, i in enumerate(definition.idx):
        own = expr_syms(i) & loops
        if len(own) == 1 and not expr_reads([i]):
            variable = own.pop()
            offset = Spelled().index(i) - Lin.of(variable)
            if not terms.depends_on(offset, [variable]):
                axes[variable] = axis
    if unknown := (expr_syms(definition.rhs) & loops) - axes.keys():
        message = f"no subscript tells the value of `{min(unknown, key=lambda sym: sym.age)}`"
        raise SchedulingError(message, at=definition, hint=f"inline before tiling; {_INSTEAD}")
    return axes


def _solved(definition: ir.Assign, axis: int, variable: Sym, read: ir.Read) -> ir.Expr:
    spelled = Spelled()
    offset = spelled.index(definition.idx[axis]) - Lin.of(variable)
    return (
        read.idx[axis] if offset == terms.ZERO else make.sub(read.idx[axis], spelled.expr(offset))
    )
