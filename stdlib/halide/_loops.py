"""Split, tile and order the loops of a stage."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ArgumentValueError, Procedure
from loopwright.cursors import ForCursor
from loopwright.primitives import simplify, unroll_loop

from .._index_text import constant_trips
from .._moving import loops_round, put_in_order
from .._nests import Loop, require_counts
from .._recorded import Divided, divide
from .._tiling import divides, from_zero
from ._edges import cut_edges
from ._stages import loop_named, loops_named


def split(
    proc: Procedure, loop: Loop, o_iter: str, i_iter: str, split_factor: int, tail: str = "min"
) -> Procedure:
    """Divide a loop into `o_iter` and `i_iter`. `tail` is as for `divide_loop`, or "perfect"."""
    for each in loops_named(proc, loop):
        proc, _ = _divided(proc, each, (o_iter, i_iter), split_factor, tail)
    return proc


def _divided(
    p: Procedure, loop: ForCursor, names: Sequence[str], factor: int, tail: str
) -> tuple[Procedure, Divided]:
    require_counts(split_factor=factor)
    if tail in ("min", "shift") and divides(p.forward(loop), factor):
        tail = "perfect"
    return divide(from_zero(p, loop), loop, factor, names, tail)


def tile(
    proc: Procedure,
    i_loop: Loop,
    j_loop: Loop,
    new_i_iters: Sequence[str],
    new_j_iters: Sequence[str],
    i_tile_size: int,
    j_tile_size: int,
    perfect: bool = True,
) -> Procedure:
    """Make two nested loops into four: over the tiles, and then within one.

    With `perfect=False` the tiles need not divide the loops, and the last ones are shorter.
    """
    tail = "perfect" if perfect else "min"
    rows, columns = loop_named(proc, i_loop), loop_named(proc, j_loop)
    if rows == columns or not rows.is_ancestor_of(columns):
        message = f"the loop over `{columns.name()}` must lie inside that over `{rows.name()}`"
        raise ArgumentValueError(message, at=(rows, columns), hint="pass the outer loop first")
    proc, i = _divided(proc, rows, new_i_iters, i_tile_size, tail)
    proc, j = _divided(proc, columns, new_j_iters, j_tile_size, tail)
    return put_in_order(proc, [i.outer_loop, j.outer_loop, i.inner_loop, j.inner_loop])


def reorder(proc: Procedure, *loops: Loop) -> Procedure:
    """Nest loops in this order, outermost first. Statements in the way get loops of their own."""
    if len(loops) < 2:
        raise ArgumentValueError("expected at least two loops", hint="name them outermost first")
    return put_in_order(proc, [loop_named(proc, loop) for loop in loops])


def unroll(proc: Procedure, loop: Loop) -> Procedure:
    """Unroll a loop in every whole tile. A partial tile gets a copy in which it stays a loop."""
    loops = loops_named(proc, loop)
    for each in loops:
        for outer in loops_round(each):
            proc = cut_edges(proc, outer, proc.forward(each).hi())
    whole = [each for each in loops if constant_trips(proc.forward(each)) is not None]
    # With none, the primitive says what is wrong.
    for each in whole or loops:
        proc = unroll_loop(proc, each)
    return simplify(proc)
