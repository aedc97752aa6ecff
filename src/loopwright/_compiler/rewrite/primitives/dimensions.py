"""Change the dimensions of an allocated buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.accesses import Access, accesses, precedes
from ...analysis.elimination import refutes
from ...analysis.flow import Flows
from ...analysis.terms import FALSE, Formula
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.operators import constant
from ..cursors.statements import AllocCursor
from ..edit import Edit
from ..kinds import Allocation, Count, Dimension, Dimensions, Flag, NewExpr
from ..obligations import refuse_conflict, require, require_layout_unseen
from ..primitive import primitive
from ..reindex import Use, permuted, points, refuse_whole, reindex, shifted
from ..sites import context_at, following

if TYPE_CHECKING:
    from ...procedure import Procedure


def _extent(alloc: ir.Alloc, dim: int) -> ir.Expr:
    if dim >= len(alloc.shape):
        message = f"`{alloc.name}` has {len(alloc.shape)} dimensions, so none is number {dim}"
        raise ArgumentValueError(message, at=alloc)
    return alloc.shape[dim]


def _literal_extent(alloc: ir.Alloc, dim: int) -> int:
    extent = constant(_extent(alloc, dim))
    if extent is None:
        hint = "give it a constant extent first, with `resize_dim` or `divide_dim`"
        raise SchedulingError(
            f"dimension {dim} of `{alloc.name}` is not constant", at=alloc, hint=hint
        )
    return extent


def _relaid(
    cursor: AllocCursor, shape: Sequence[ir.Expr], rule: Callable[[Use], Sequence[ir.Subscript]]
) -> Edit:
    """Give the buffer a new shape, and each use new subscripts."""
    alloc, rest = cursor._node, following(cursor)
    stmts = [
        replace(alloc, shape=tuple(shape)),
        *reindex(rest, alloc.name, lambda use: (alloc.name, rule(use))),
    ]
    require_layout_unseen(context_at(cursor).after(alloc), rest, alloc.name)
    return Edit.rewrite(cursor.expand(0, None), stmts)


def _rechecked(edit: Edit, cursor: AllocCursor) -> Edit:
    return edit.rechecking(cursor.expand(0, None)._stmts, users_of={cursor._node.name})


@primitive
def expand_dim(
    proc: Procedure, buf_cursor: Allocation, alloc_dim: NewExpr, indexing_expr: NewExpr
) -> Edit:
    """Give a buffer a new first dimension of extent `alloc_dim`, indexed by `indexing_expr`."""
    alloc = buf_cursor._node
    extent, index = alloc_dim.index(buf_cursor), indexing_expr.index(buf_cursor)
    in_range = make.all_of([make.le(0, index), make.lt(index, extent)])
    hint = "use the extent of the loop whose variable is the index"
    require(
        context_at(buf_cursor), in_range, "the index may lie outside the new dimension", alloc, hint
    )

    def rule(use: Use) -> tuple[Sym, list[ir.Subscript]]:
        refuse_whole(use)
        return alloc.name, [ir.Point(index), *use.idx]

    rest = reindex(following(buf_cursor), alloc.name, rule, lambda e: replace(e, dim=e.dim + 1))
    return Edit.rewrite(
        buf_cursor.expand(0, None), [replace(alloc, shape=(extent, *alloc.shape)), *rest]
    )


@primitive
def resize_dim(
    proc: Procedure,
    buf_cursor: Allocation,
    dim_idx: Dimension,
    size: NewExpr,
    offset: NewExpr,
    fold: Flag = False,
) -> Edit:
    """Keep only `size` elements of a dimension, from `offset` on; with `fold`, as a ring."""
    alloc, extent = buf_cursor._node, size.index(buf_cursor)
    _extent(alloc, dim_idx)
    start = offset.index(buf_cursor)
    if fold:
        _require_foldable(buf_cursor, dim_idx, extent)

    def moved(i: ir.Subscript) -> ir.Subscript:
        if not fold:
            return shifted(i, lambda e: make.sub(e, start))
        if isinstance(i, ir.Point):
            return ir.Point(make.mod(i.at, extent))
        lo = make.mod(i.lo, extent)
        return ir.Interval(lo, make.add(lo, make.sub(i.hi, i.lo)))

    def rule(use: Use) -> list[ir.Subscript]:
        refuse_whole(use)
        return [moved(i) if dim == dim_idx else i for dim, i in enumerate(use.idx)]

    shape = [extent if dim == dim_idx else e for dim, e in enumerate(alloc.shape)]
    return _rechecked(_relaid(buf_cursor, shape, rule), buf_cursor)


def _require_foldable(cursor: AllocCursor, dim: int, extent: ir.Expr) -> None:
    size, alloc = make.literal(extent), cursor._node
    if size is None or size < 1:
        raise SchedulingError(
            "a ring's size must be a positive literal",
            at=alloc,
            hint="pass a number, or fix the size first with `partial_eval`",
        )

    ctx, uses = context_at(cursor).after(alloc), following(cursor)
    flows = Flows(ctx, uses, {alloc.name})
    sources = [a for a in accesses(ctx, uses, {alloc.name}) if a.writes]

    def collide(write: Access, read: Access) -> Formula:
        gaps = [a - b for a, b in zip(write.element, read.element, strict=True)]
        in_one_slot = [terms.eq(gap % size if k == dim else gap, 0) for k, gap in enumerate(gaps)]
        wraps = terms.all_of([in_one_slot[dim], terms.ne(gaps[dim], 0)])
        if wraps is FALSE or not any(_may_lie_between(s, write, read, dim, wraps) for s in sources):
            return FALSE
        return terms.all_of([*in_one_slot, wraps])

    refuse_conflict(
        flows.find(flows.writes, flows.reads, collide),
        f"a ring of {size} would overwrite an element of `{{}}` that is still needed",
        "choose a larger size",
    )


def _may_lie_between(source: Access, write: Access, read: Access, dim: int, wraps: Formula) -> bool:
    """A quick test on one dimension, which spares most rings the search for a covering write."""
    three = source, write, read
    atoms = {atom for a in three for atom in a.element[dim].terms}
    facts = [f for a in three for f in a.ctx.facts if not atoms.isdisjoint(terms.atoms(f))]
    feeds = terms.eq(source.element[dim], read.element[dim])
    return not refutes([feeds, wraps, precedes(source, write), precedes(write, read), *facts])


@primitive
def rearrange_dim(proc: Procedure, buf_cursor: Allocation, permute_vector: Dimensions) -> Edit:
    """Permute a buffer's dimensions: the new dimension `k` is the old `permute_vector[k]`."""
    alloc = buf_cursor._node
    if sorted(permute_vector) != list(range(len(alloc.shape))):
        message = f"{permute_vector} is not a permutation of the {len(alloc.shape)} dimensions"
        raise ArgumentValueError(message, at=alloc)

    def rule(use: Use) -> list[ir.Subscript]:
        if use.is_argument:
            points(use)
        return permuted(use, permute_vector)

    return _rechecked(
        _relaid(buf_cursor, [alloc.shape[old] for old in permute_vector], rule), buf_cursor
    )


@primitive
def divide_dim(
    proc: Procedure, alloc_cursor: Allocation, dim_idx: Dimension, quotient: Count
) -> Edit:
    """Make a dimension of extent `N` into two, of `N / quotient` and `quotient`."""
    alloc = alloc_cursor._node
    extent = _extent(alloc, dim_idx)
    divides = make.eq(make.mod(extent, quotient), 0)
    hint = "round the extent up first, with `resize_dim`"
    require(context_at(alloc_cursor), divides, f"{quotient} may not divide the extent", alloc, hint)
    known = make.literal(extent)
    shape = list(alloc.shape)
    outer = make.div(extent, quotient) if known is None else make.const(known // quotient)
    shape[dim_idx : dim_idx + 1] = outer, make.const(quotient)

    def rule(use: Use) -> list[ir.Subscript]:
        idx = points(use)
        idx[dim_idx : dim_idx + 1] = (
            make.div(idx[dim_idx], quotient),
            make.mod(idx[dim_idx], quotient),
        )
        return list(map(ir.Point, idx))

    return _relaid(alloc_cursor, shape, rule)


@primitive
def mult_dim(
    proc: Procedure, alloc_cursor: Allocation, hi_dim_idx: Dimension, lo_dim_idx: Dimension
) -> Edit:
    """Make two dimensions into one, in the place of the first. The second must be constant."""
    alloc = alloc_cursor._node
    if hi_dim_idx == lo_dim_idx:
        raise ArgumentValueError("the two dimensions must differ", at=alloc)
    outer, size = _extent(alloc, hi_dim_idx), _literal_extent(alloc, lo_dim_idx)

    def merged(exprs: Sequence[ir.Expr], both: ir.Expr) -> list[ir.Expr]:
        return [
            both if dim == hi_dim_idx else e for dim, e in enumerate(exprs) if dim != lo_dim_idx
        ]

    def rule(use: Use) -> list[ir.Subscript]:
        idx = points(use)
        return list(
            map(ir.Point, merged(idx, make.add(make.mul(size, idx[hi_dim_idx]), idx[lo_dim_idx])))
        )

    return _relaid(alloc_cursor, merged(alloc.shape, make.mul(size, outer)), rule)


@primitive
def unroll_buffer(proc: Procedure, alloc_cursor: Allocation, dimension: Dimension) -> Edit:
    """Make a buffer `x_k` for each index `k` that is used in a dimension. All must be constants."""
    alloc, rest = alloc_cursor._node, following(alloc_cursor)
    extent = _literal_extent(alloc, dimension)
    names: dict[int, Sym] = {}

    def rule(use: Use) -> tuple[Sym, list[ir.Subscript]]:
        refuse_whole(use)
        i = use.idx[dimension]
        k = constant(i.at) if isinstance(i, ir.Point) else None
        if k is None or not 0 <= k < extent:
            message = f"dimension {dimension} must be indexed by a constant that is in range"
            raise SchedulingError(
                message, at=use.stmt, hint="`unroll_loop` the loops that index it"
            )
        name = names.setdefault(k, Sym(f"{alloc.name}_{k}"))
        return name, [other for dim, other in enumerate(use.idx) if dim != dimension]

    require_layout_unseen(context_at(alloc_cursor).after(alloc), rest, alloc.name)
    rest = reindex(rest, alloc.name, rule)
    shape = alloc.shape[:dimension] + alloc.shape[dimension + 1 :]
    allocs = [ir.Alloc(names[k], alloc.type, shape, alloc.mem, alloc.span) for k in sorted(names)]
    edit = Edit.rewrite(alloc_cursor.expand(0, None), [*allocs, *rest])
    return edit.rechecking([*allocs, *rest], users_of=set(names.values()))
