"""The innermost kernels of a matrix product: tiles of C, and dot products."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ArgumentValueError, Procedure
from loopwright.cursors import AllocCursor
from loopwright.platforms import Machine
from loopwright.primitives import (
    bind_expr,
    divide_loop,
    expand_dim,
    fission,
    lift_alloc,
    lift_scope,
    rename,
    reorder_loops,
    rewrite_expr,
    set_memory,
    stage_mem,
    unroll_loop,
    use_fma,
)

from .._nests import expect
from .lanes import peel_partial, select_instructions, unroll_named
from .packing import insert_prefetch
from .plain import cached, gemm, gemv, row_major, use
from .registers import hold
from .tile import Edges, Tile, tile_for

TYPES = "f32", "f64"


def microkernel(
    machine: Machine | None = None,
    type: str = "f32",
    rows: int | None = None,
    vectors: int | None = None,
) -> Procedure:
    """`C += A @ B` on windows, for one tile of C that stays in registers for all of K.

    The tile has `rows` rows of `vectors` vectors. By default it fills the machine's registers.
    """
    if type not in TYPES:
        raise ArgumentValueError(
            f'`type` is "f32" or "f64", not {type!r}', hint="`register_tile` takes other types"
        )
    return whole_tile(tile_for(machine, type, rows, vectors))


def _tile(
    plain: Procedure, tile: Tile, name: str, heights: Sequence[int], partial: Sequence[int] = ()
) -> Procedure:
    p = plain.add_assertion(_among("M", heights))
    if partial:
        p = p.add_assertion(_reaches(tile, partial))
    else:
        p = p.add_assertion(f"N == {tile.columns}")
    return rename(hold(p, p.find_loop("i"), tile, heights, partial)[0], name)


def _among(size: str, values: Sequence[int]) -> str:
    if values[-1] - values[0] == len(values) - 1 > 1:
        return f"{values[0]} <= {size} <= {values[-1]}"
    return " or ".join(f"{size} == {value}" for value in values)


def _reaches(tile: Tile, vectors: Sequence[int]) -> str:
    return f"{(vectors[0] - 1) * tile.lanes} < N <= {vectors[-1] * tile.lanes}"


@cached
def whole_tile(tile: Tile, a_transposed: bool = False) -> Procedure:
    """Where nearly all of the time goes."""
    name = f"tile_{tile.rows}x{tile.columns}{'_packed' * a_transposed}"
    return _tile(gemm(tile.type, a_transposed, False), tile, name, [tile.rows])


@cached
def long_tile(tile: Tile, a_transposed: bool = False) -> Procedure:
    """Spend less on counting k, and fetch the tile's part of C meanwhile, a line at a time."""
    p = whole_tile(tile, True) if a_transposed else whole_tile(tile)
    if tile.is_plain:
        return p
    p = unroll_loop(divide_loop(p, "k", 4, ["ko", "k"], tail="cut"), "k")
    row, column = (
        f"min(ko % 8, {tile.rows - 1})",
        f"min({tile.line} * (ko / 8), {tile.columns - 1})",
    )
    p = insert_prefetch(p, "ko", f"C[{row}, {column}]", tile.machine)
    return rename(p, f"{p.name()}_long")


@cached
def edge_tile(tile: Tile, edges: Edges) -> Procedure:
    """A tile that the bottom or the right of C cuts short. It does no more rows or vectors."""
    plain = row_major(tile.type)
    if tile.is_plain:  # A compiler vectorizes a short loop as well as can be.
        return rename(reorder_loops(plain, "j k"), "edge_tile")
    cases = {}
    if edges.bottom:
        fits = f"N == {tile.columns} and ({_among('M', edges.bottom)})"
        cases[fits] = _tile(plain, tile, "bottom_tile", edges.bottom)
    if edges.right:
        fits = f"{_reaches(tile, edges.vectors)} and ({_among('M', edges.right)})"
        cases[fits] = _tile(plain, tile, "right_tile", edges.right, edges.vectors)
    return rename(use(plain, plain, plain, cases), "edge_tile") if cases else plain


@cached
def long_sums(tile: Tile) -> Procedure:
    """One row of up to a vector. Its sums are split along K, so that none waits for the last."""
    split = tile._replace(rows=tile.chains, vectors=1)
    p = row_major(tile.type).add_assertion(f"M == 1 and N <= {split.columns}")
    p = divide_loop(p, "k", split.rows, ["ko", "k"], tail="cut")
    ko, k = p.find_loop("ko"), p.find_loop("k")
    p = lift_scope(lift_scope(fission(p, ko.after()), k), k)
    return rename(hold(p, k, split, [split.rows], [1])[0], "long_sums")


@cached
def short_rows(tile: Tile, length: int) -> Procedure:
    """`y += A @ x` for a dense A whose rows are too short for a vector, so they go unrolled."""
    p = gemv(tile.type).add_assertion(f"K == {length} and stride(A, 0) == {length}")
    p = stage_mem(rewrite_expr(p, p.find_loop("k").hi(), length), "for k in _: _", "y[i]", "total")
    p = stage_mem(p, p.body(), f"x[0:{length}]", "weights")  # which y cannot alias
    p = use_fma(p, "total += _") if tile.has("fma") else p
    return rename(unroll_loop(p, "k"), f"rows_of_{length}")


@cached
def dot_products(tile: Tile) -> Procedure:
    """`y += A @ x` for a few rows, with vectors along K: each row has its own running sums."""
    rows, lanes, step = tile.rows, tile.lanes, tile.columns
    p = gemv(tile.type).add_assertion(f"M == {rows}")
    p = rewrite_expr(p, p.find_loop("i").hi(), rows)
    p = divide_loop(p, "k", step, ["ko", "k"])
    p = divide_loop(reorder_loops(p, "ko k"), "k", lanes, ["v", "lane"], perfect=True)

    # Give each lane its own sum, and then move the walk along K outside all of them.
    ko = p.find_loop("ko")
    p = stage_mem(p, ko, "y[i]", "sums", accum=True)
    for extent, index in ((lanes, "lane"), (tile.vectors, "v"), (rows, "i")):
        p = expand_dim(p, "sums", extent, index)
    p = set_memory(lift_alloc(p, "sums", 3), "sums", tile.machine.vector_memory)
    p = fission(fission(p, ko.before(), 3), ko.after(), 3)
    p = lift_scope(lift_scope(lift_scope(p, ko), ko), ko)

    product = p.find("sums[_] += _")
    for operand in () if tile.is_plain else ("A", "x"):
        p = bind_expr(p, [p.find(f"{operand}[_]")], f"{operand}_vector")
        register = expect(AllocCursor, p.forward(product).prev(2))
        p = lift_alloc(expand_dim(p, register, lanes, "lane"), register, 2)
        p = fission(set_memory(p, register, tile.machine.vector_memory), product.before(), 2)
    p = select_instructions(peel_partial(p, ko, f"K / {step}"), p.body(), "lane", tile)
    p = unroll_named(p, p.body(), "v", tile.vectors)
    return rename(unroll_named(p, p.body(), "i", rows), f"dots_{rows}")
