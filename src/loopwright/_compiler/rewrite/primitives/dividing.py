"""Divide one loop into two that nest, and the reverse."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.traverse import clone, expr_syms, substitute
from ..edit import Edit
from ..kinds import Count, Flag, Loop, LoopNest, Name, NewExpr, TwoNames, one_of
from ..obligations import require, require_idempotent, require_stable
from ..primitive import primitive
from ..sites import context_at

if TYPE_CHECKING:
    from ...procedure import Procedure

Tail = Annotated[str, one_of("guard", "cut", "cut_and_guard", "min", "shift")]


def _require_from_zero(loop: ir.For) -> None:
    if make.literal(loop.lo) != 0:
        raise SchedulingError(
            f"the loop over `{loop.name}` must start at 0",
            at=loop,
            hint=f'move it there first: `shift_loop(p, "{loop.name}", 0)`',
        )


@primitive
def divide_loop(
    proc: Procedure,
    loop_cursor: Loop,
    div_const: Count,
    new_iters: TwoNames,
    tail: Tail = "guard",
    perfect: Flag = False,
) -> Edit:
    """Make a loop into an outer loop over tiles of `div_const` and an inner one within a tile.

    `tail` says what becomes of a last, partial tile: "guard" puts the body under an `if`, "cut"
    adds a loop for it, "cut_and_guard" puts that loop under an `if`, "min" shortens the inner
    loop, and "shift" moves the tile back over the one before. With `perfect`, there is none.
    """
    loop, ctx, size = loop_cursor._node, context_at(loop_cursor), div_const
    _require_from_zero(loop)
    require_stable(ctx, [loop.hi], loop, [loop])
    outer, inner = map(Sym, new_iters)
    start = make.mul(size, make.var(outer))
    index = make.add(start, make.var(inner))
    body = substitute(loop.body, {loop.name: index})
    tiles, left_over = make.div(loop.hi, size), make.mod(loop.hi, size)
    length: ir.Expr = make.const(size)
    after: list[ir.Stmt] = []

    if perfect:
        hint = "assert that it does, or choose a `tail` instead of `perfect=True`"
        require(ctx, make.eq(left_over, 0), f"{size} may not divide the trip count", loop, hint)
        if (trips := make.literal(loop.hi)) is not None:
            tiles = make.const(trips // size)
    elif tail == "guard":
        tiles = make.div(make.add(loop.hi, size - 1), size)
        body = (ir.If(make.lt(index, loop.hi), body, (), loop.span),)
    elif tail == "min":
        tiles = make.div(make.add(loop.hi, size - 1), size)
        length = make.minimum(size, make.sub(loop.hi, start))
    elif tail == "shift":
        hint = 'assert that there is one, `specialize` on it, or use `tail="min"`'
        require(ctx, make.le(size, loop.hi), "there may be no whole tile", loop, hint)
        require_idempotent(ctx, [loop], depth=1)
        tiles = make.div(make.add(loop.hi, size - 1), size)
        start = make.minimum(start, make.sub(loop.hi, size))
        body = substitute(loop.body, {loop.name: make.add(start, make.var(inner))})
    else:
        hint = 'use `tail="guard"`, or clamp the bound with `max`'
        require(ctx, make.le(0, loop.hi), "the trip count may be negative", loop, hint)
        last = inner.copy()
        rest = clone(loop.body, {loop.name: make.add(make.var(last), make.mul(tiles, size))})
        after = [make.loop(last, left_over, rest, loop.span)]
        if tail == "cut_and_guard":
            after = [ir.If(make.gt(left_over, 0), tuple(after), (), loop.span)]

    nest = replace(loop, name=outer, hi=tiles, body=(make.loop(inner, length, body, loop.span),))
    return Edit.replace(loop_cursor, [nest, *after])


@primitive
def divide_with_recompute(
    proc: Procedure, loop_cursor: Loop, outer_hi: NewExpr, outer_stride: Count, new_iters: TwoNames
) -> Edit:
    """Divide a loop into `outer_hi` tiles that start `outer_stride` apart and overlap."""
    loop, ctx, tiles = loop_cursor._node, context_at(loop_cursor), outer_hi.index(loop_cursor)
    _require_from_zero(loop)
    require_stable(ctx, [loop.hi], loop, [loop])
    covered = make.mul(tiles, outer_stride)
    if isinstance(tiles, ir.Binary) and tiles.op is ir.BinaryOp.Div:
        if make.literal(tiles.rhs) == outer_stride:
            covered = make.sub(tiles.lhs, make.mod(tiles.lhs, outer_stride))
    require(
        ctx, make.le(covered, loop.hi), "the tiles may pass the loop's end", loop, "use fewer tiles"
    )
    require(ctx, make.gt(tiles, 0), "there may be no tile", loop, "assert that there is one")
    require_idempotent(ctx, [loop], depth=1)

    outer, inner = map(Sym, new_iters)
    index = make.add(make.mul(make.var(outer), outer_stride), make.var(inner))
    length = make.add(outer_stride, make.sub(loop.hi, covered))
    tile = make.loop(inner, length, substitute(loop.body, {loop.name: index}), loop.span)
    return Edit.replace(loop_cursor, [replace(loop, name=outer, hi=tiles, body=(tile,))])


@primitive
def mult_loops(proc: Procedure, nested_loops: LoopNest, new_iter_name: Name) -> Edit:
    """Make two nested loops into one. The inner trip count must be a literal."""
    outer = nested_loops._node
    inner = outer.body[0]
    assert isinstance(inner, ir.For)
    _require_from_zero(outer)
    _require_from_zero(inner)
    size = make.literal(inner.hi)
    if size is None or size < 1:
        hint = "`divide_loop` gives one" if expr_syms(inner.hi) else "`simplify` folds it to one"
        raise SchedulingError(
            "the inner trip count must be a positive literal", at=inner, hint=hint
        )
    name = Sym(new_iter_name)
    both = make.var(name)
    body = substitute(
        inner.body, {outer.name: make.div(both, size), inner.name: make.mod(both, size)}
    )
    return Edit.replace(
        nested_loops, [replace(outer, name=name, hi=make.mul(outer.hi, size), body=body)]
    )
