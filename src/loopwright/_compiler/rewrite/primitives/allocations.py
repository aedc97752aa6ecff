"""Move, drop and share allocations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from ...analysis import terms
from ...analysis.accesses import Access
from ...analysis.effects import touched
from ...analysis.flow import Flows, same_element
from ...analysis.precision import concrete
from ...analysis.terms import Formula
from ...frontend.typecheck import Checker
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.traverse import (
    blocks,
    expr_syms,
    operands,
    stmt_syms,
    substitute,
    walk,
    with_blocks,
)
from ..cursors.statements import AllocCursor, StmtCursor, stmt_cursor
from ..edit import Edit
from ..kinds import Allocation, Count, Flag, OptionalCount, one_of
from ..obligations import refuse_conflict, require, require_layout_unseen, require_no_escape
from ..places import Place
from ..primitive import primitive
from ..reindex import Use, refuse_whole, reindex, whole
from ..sites import context_at, following, lifetime, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure

Mode = Annotated[str, one_of("row", "col")]


def _crossed(cursor: AllocCursor, n_lifts: int) -> list[Place]:
    """The scopes that an allocation leaves, outermost first."""
    scopes = cursor._place.chain()[:-1]
    if n_lifts > len(scopes):
        message = f"`n_lifts` is {n_lifts}, but only {len(scopes)} loops or `if`s hold it"
        raise SchedulingError(
            message,
            at=cursor,
            hint=f"pass `n_lifts={len(scopes)}`"
            if scopes
            else "`reorder_stmts` moves it within its block",
        )
    return scopes[-n_lifts:]


def _lifted(cursor: AllocCursor, alloc: ir.Alloc, over: StmtCursor) -> Edit:
    if missing := expr_syms(*alloc.shape) - scope_at(over).keys():
        raise SchedulingError(
            f"the shape of `{alloc.name}` depends on `{min(missing, key=lambda sym: sym.age)}`",
            at=alloc,
            hint="give it a fixed extent first, with `resize_dim`",
        )
    return Edit.insert(over.before(), [alloc]).rechecking([alloc], deep=False)


@primitive
def lift_alloc(proc: Procedure, alloc_cursor: Allocation, n_lifts: Count = 1) -> Edit:
    """Move an allocation to just before the `n_lifts`-th loop or `if` round it."""
    over = stmt_cursor(proc, _crossed(alloc_cursor, n_lifts)[0])
    return _lifted(alloc_cursor, alloc_cursor._node, over) + Edit.delete(alloc_cursor)


def _influences(name: Sym, stmts: Sequence[ir.Stmt]) -> set[Sym]:
    """The variables that the contents of a buffer seem to depend on. Any answer is safe."""
    links: list[tuple[frozenset[Sym], set[Sym]]] = []
    for s in walk(stmts):
        if isinstance(s, ir.WindowStmt):
            links += [(frozenset([s.name]), set(stmt_syms(s))), (stmt_syms(s), {s.name})]
        else:
            links.append((touched(s).written, expr_syms(*operands(s))))
    found = {name}
    while more := {sym for written, used in links if written & found for sym in used} - found:
        found |= more
    return found


@primitive
def autolift_alloc(
    proc: Procedure,
    alloc_cursor: Allocation,
    n_lifts: Count = 1,
    mode: Mode = "row",
    size: OptionalCount = None,
    keep_dims: Flag = False,
) -> Edit:
    """As `lift_alloc`. With `keep_dims`, each loop that it leaves and that its contents depend on
    gives it a dimension: in front for "row", behind for "col"."""
    alloc, rest, scopes = (
        alloc_cursor._node,
        following(alloc_cursor),
        _crossed(alloc_cursor, n_lifts),
    )
    depends = (
        _influences(alloc.name, scopes[0].block[scopes[0].position :][:1]) if keep_dims else set()
    )
    loops = [p.stmt for p in scopes if isinstance(p.stmt, ir.For) and p.stmt.name in depends]
    idx: list[ir.Subscript] = [ir.Point(make.var(loop.name)) for loop in loops]
    extents: list[ir.Expr] = []
    for loop in loops:
        is_literal = make.literal(loop.hi) is not None
        extents.append(
            make.const(size) if size else loop.hi if is_literal else make.add(loop.hi, 1)
        )
        index = make.var(loop.name)
        in_range = make.all_of([make.le(0, index), make.lt(index, extents[-1])])
        message = f"`{loop.name}` may lie outside its new dimension"
        require(context_at(alloc_cursor), in_range, message, alloc, "pass a larger `size`")

    def rule(use: Use) -> tuple[Sym, list[ir.Subscript]]:
        if not alloc.shape:
            refuse_whole(use)
        old = whole(alloc.shape) if use.is_whole else use.idx
        return alloc.name, idx + old if mode == "row" else old + idx

    if loops:
        require_layout_unseen(context_at(alloc_cursor).after(alloc), rest, alloc.name)
        rest = reindex(rest, alloc.name, rule)
    shape = (*extents, *alloc.shape) if mode == "row" else (*alloc.shape, *extents)
    edit = _lifted(alloc_cursor, replace(alloc, shape=shape), stmt_cursor(proc, scopes[0]))
    edit += Edit.rewrite(alloc_cursor.expand(0, None), rest)
    return edit.rechecking(rest if loops else (), users_of={alloc.name})


@primitive
def sink_alloc(proc: Procedure, alloc_cursor: Allocation) -> Edit:
    """Move an allocation into the loop or `if` that comes directly after it."""
    alloc, rest = alloc_cursor._node, following(alloc_cursor)
    if not rest or not isinstance(scope := rest[0], ir.For | ir.If):
        hint = "bring it next to one with `reorder_stmts`"
        raise SchedulingError("a loop or an `if` must come directly after it", at=alloc, hint=hint)
    heading = with_blocks(scope, [() for _ in blocks(scope)])
    require_no_escape([alloc], [heading, *rest[1:]], "it can go only where all its uses are")
    if isinstance(scope, ir.For):
        flows = Flows(context_at(alloc_cursor).after(alloc), [scope], {alloc.name})
        refuse_conflict(
            flows.find(flows.writes, flows.reads, _across_iterations),
            f"`{{}}` carries a value from one iteration of `{scope.name}` to a later one",
            f"keep it outside `{scope.name}`",
        )
    sunk = replace(scope, body=(alloc, *scope.body))
    if isinstance(sunk, ir.If) and sunk.orelse:
        twin = ir.Alloc(alloc.name.copy(), alloc.type, alloc.shape, alloc.mem, alloc.span)
        sunk = replace(sunk, orelse=(twin, *substitute(sunk.orelse, {alloc.name: twin.name})))
    return Edit.rewrite(alloc_cursor.expand(0, 1), [sunk])


def _across_iterations(write: Access, read: Access) -> Formula:
    earlier = terms.lt(write.iterations[0].term, read.iterations[0].term)
    return terms.all_of([same_element(write, read), earlier])


@primitive
def delete_buffer(proc: Procedure, buf_cursor: Allocation) -> Edit:
    """Drop an allocation that nothing uses."""
    hint = "remove its uses first, with `inline_assign` or `eliminate_dead_code`"
    require_no_escape([buf_cursor._node], following(buf_cursor), hint)
    return Edit.delete(buf_cursor)


@primitive
def reuse_buffer(proc: Procedure, buf_cursor: Allocation, replace_cursor: Allocation) -> Edit:
    """Drop the second buffer and use the first instead. They must never hold values at once."""
    kept, dropped = buf_cursor._node, replace_cursor._node
    if kept.name not in scope_at(replace_cursor):
        message = f"`{kept.name}` is not in scope where `{dropped.name}` is allocated"
        raise SchedulingError(message, at=(kept, dropped), hint="move it up with `lift_alloc`")
    if concrete(kept.type) is not concrete(dropped.type) or len(kept.shape) != len(dropped.shape):
        raise SchedulingError(
            "the two buffers have different types",
            at=(kept, dropped),
            hint="match them with `set_precision`, `expand_dim` or `mult_dim`",
        )
    if kept.shape:
        same = make.all_of(map(make.eq, kept.shape, dropped.shape))
        hint = "match them with `resize_dim`"
        require(context_at(replace_cursor), same, "their shapes may differ", (kept, dropped), hint)

    def clobbers(write: Access, read: Access) -> Formula:
        return (
            terms.FALSE
            if write.base is read.base
            else terms.same_point(write.element, read.element)
        )

    flows = Flows(*lifetime(buf_cursor, kept.name), {kept.name, dropped.name})
    refuse_conflict(
        flows.find(flows.writes, flows.reads, clobbers),
        "`{}` is still needed after the other buffer is written",
        "finish with one before the other starts, using `reorder_stmts`",
    )
    rest = Checker(scope_at(replace_cursor)).block(
        substitute(following(replace_cursor), {dropped.name: kept.name})
    )
    return Edit.rewrite(replace_cursor.expand(0, None), rest).rechecking(rest, users_of={kept.name})
