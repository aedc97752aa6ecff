"""The ways to cover a product with kernels, each for the shapes and the cache that it suits."""

from __future__ import annotations

import math

from loopwright import Procedure
from loopwright.primitives import (
    autofission,
    commute_expr,
    divide_loop,
    rename,
    reorder_loops,
    simplify,
    stage_mem,
)

from .kernels import dot_products, edge_tile, long_sums, long_tile, short_rows, whole_tile
from .packing import STREAMS, insert_prefetch, pack
from .plain import block, cached, gemm, gemv, row_major, use
from .steps import branches
from .tile import Blocks, Edges, Tile

_SHORTEST_VECTOR_ROW = 8
_MANY_ROWS = 2048  # too many to be in L2 already


def _by_strips(p: Procedure, tile: Tile) -> Procedure:
    """Tiles, row by row: a strip of A stays in L1 while B streams past it."""
    return block(block(p, "i", tile.rows, "io"), "j", tile.columns, "jo")


def _is_whole(tile: Tile, rows: str = "M") -> str:
    return f"{tile.rows} * (io + 1) <= {rows} and {tile.columns} * (jo + 1) <= N"


def _use_tiles(p: Procedure, tile: Tile, edges: Edges, whole: Procedure) -> Procedure:
    return use(p, row_major(tile.type), edge_tile(tile, edges), {_is_whole(tile): whole})


@cached
def in_place(tile: Tile, edges: Edges) -> Procedure:
    """With nothing copied."""
    p = _by_strips(row_major(tile.type), tile)
    return rename(_use_tiles(p, tile, edges, whole_tile(tile)), "gemm_in_place")


@cached
def _with_panels(tile: Tile, b_transposed: bool) -> Procedure:
    p = gemm(tile.type, False, b_transposed)
    dim = 0 if b_transposed else 1
    return pack(p, p.body(), "B[:, :]", tile.columns, dim, "panels", tile.machine)


@cached
def _strips_on_panels(tile: Tile, b_transposed: bool) -> Procedure:
    return simplify(_by_strips(_with_panels(tile, b_transposed), tile))


@cached
def shallow_block(tile: Tile, edges: Edges, b_transposed: bool) -> Procedure:
    """For a block of B that fits in L2, with too few rows to fetch C meanwhile."""
    p = _use_tiles(_strips_on_panels(tile, b_transposed), tile, edges, whole_tile(tile))
    return rename(p, "gemm_shallow_block")


@cached
def b_in_l2(tile: Tile, edges: Edges, b_transposed: bool) -> Procedure:
    """For a block of B that fits in L2. A is read where it lies."""
    p = _use_tiles(_strips_on_panels(tile, b_transposed), tile, edges, long_tile(tile))
    # Each tile asks for a piece of the next strip of A, whose rows are too short to predict.
    for row in range(tile.rows, 2 * tile.rows):
        for column in range(0, tile.columns, tile.line):
            ahead = f"A[{tile.rows} * io + {row}, min({tile.columns} * jo + {column}, K)]"
            p = insert_prefetch(p, "jo", ahead, tile.machine)
    return rename(p, "gemm_b_in_l2")


@cached
def a_in_l2(tile: Tile, edges: Edges, b_transposed: bool) -> Procedure:
    """For a wide block of B, in L3. Each panel meets a block of A that is copied into L2."""
    _, depth, _, height, _ = Blocks.of(tile)
    p = block(block(_with_panels(tile, b_transposed), "i", height, "ib"), "j", tile.columns, "jo")
    p = simplify(block(p, "i", tile.rows, "io"))

    # Whole tiles read strips of A in the order of their use. The few others read A where it lies.
    whole, is_whole = p.find_loop("jo"), _is_whole(tile, f"min({height}, M - {height} * ib)")
    p, (_, others) = branches(p, p.find_loop("i"), [is_whole, "True"])
    p = autofission(p, others.before(), 3)
    window = f"A[{height} * ib:{height} * (ib + 1), 0:K]"
    p = pack(p, whole, window, tile.rows, dim=0, name="strips", machine=tile.machine)
    p = use(p, gemm(tile.type, True, False), long_tile(tile, True))
    p = use(p, row_major(tile.type), edge_tile(tile, edges))

    # Each tile asks for a piece of the next panel.
    piece = math.ceil(depth / (height // tile.rows))
    for offset in range(0, piece * tile.columns, tile.line):
        row, column = divmod(offset, tile.columns)
        p = insert_prefetch(
            p, "io", f"panels[jo + 1, {piece} * io + {row}, {column}]", tile.machine
        )
    return rename(p, "gemm_a_in_l2")


@cached
def by_vectors(tile: Tile) -> Procedure:
    """For few rows and columns, and a long K."""
    plain = row_major(tile.type)
    p = divide_loop(plain, "i", 1, ["io", "i"], perfect=True)
    return rename(use(block(p, "j", tile.lanes, "jo"), plain, long_sums(tile)), "gemm_by_vectors")


@cached
def by_rows(tile: Tile) -> Procedure:
    """One row at a time. Its tile is much wider, to have enough sums to hide an FMA's latency."""
    plain, wide = row_major(tile.type), tile._replace(rows=1, vectors=tile.chains)
    edge = edge_tile(wide, Edges((), (1,), tuple(range(1, wide.vectors + 1))))
    p = use(_by_strips(plain, wide), plain, edge, {_is_whole(wide): whole_tile(wide)})
    return rename(p, "gemm_by_rows")


def streaming(tile: Tile, kernel: Procedure, name: str) -> Procedure:
    """One pass over B, a few rows at a time, for a C of few rows.

    C is then updated so often that it needs a copy: threads would fight over its cache lines.
    """
    plain = row_major(tile.type)
    p = block(block(plain, "j", 8 * Blocks.of(tile).depth, "jb"), "k", STREAMS, "kb")
    return rename(use(stage_mem(p, "for kb in _: _", "C", "sums", accum=True), plain, kernel), name)


def _in_groups(tile: Tile, group: Procedure, rows: int, rest: Procedure) -> Procedure:
    plain = gemv(tile.type)
    p = use(block(plain, "i", rows, "io"), plain, rest, {f"{rows} * (io + 1) <= M": group})
    return rename(p, f"dots_by_{rows}")


@cached
def by_dots(tile: Tile) -> Procedure:
    """`y += A @ x`, several rows at a time."""
    plain, chains = gemv(tile.type), tile.chains
    single = divide_loop(plain, "i", 1, ["io", "i"], perfect=True)
    single = use(single, plain, dot_products(tile._replace(rows=1, vectors=chains // 2)))
    single = rename(single, "dots_by_1")
    short = dot_products(tile._replace(rows=chains, vectors=1))
    long = dot_products(tile._replace(rows=chains // 2, vectors=2))
    cases = {
        # Long rows may all fall in the same sets of L1, together with x.
        f"K >= {32 * tile.lanes}": _in_groups(tile, long, chains // 2, single),
        f"M >= {_MANY_ROWS} and K >= {4 * tile.lanes}": _in_groups(
            tile, _fetching_ahead(short, tile), chains, single
        ),
    }
    return rename(use(plain, plain, _in_groups(tile, short, chains, single), cases), "gemv_by_dots")


def _fetching_ahead(group: Procedure, tile: Tile) -> Procedure:
    """Short rows side by side look like no stream, so ask for later ones, as if A were dense."""
    step = tile.chains * tile.lanes
    for offset in range(0, step, tile.line):
        group = insert_prefetch(
            group, "ko", f"A[{2 * tile.chains}, {step} * ko + {offset}]", tile.machine
        )
    return rename(group, f"{group.name()}_ahead")


@cached
def any_gemv(tile: Tile, lengths: range) -> Procedure:
    plain, short = gemv(tile.type), [n for n in range(1, _SHORTEST_VECTOR_ROW) if n in lengths]
    cases = {f"K == {n} and stride(A, 0) == {n}": short_rows(tile, n) for n in short}
    return (
        rename(use(plain, plain, by_dots(tile), cases), "gemv_any_shape")
        if short
        else by_dots(tile)
    )


def _by_columns(p: Procedure, tile: Tile) -> Procedure:
    p = reorder_loops(block(p, "i", tile.chains, "ib"), "i j")
    return use(p, gemv(tile.type), by_dots(tile))


@cached
def one_column(tile: Tile, depths: range) -> Procedure:
    """Dot products with the only column of B, as it lies."""
    p = reorder_loops(row_major(tile.type).add_assertion("stride(B, 0) == 1"), "i j")
    return rename(use(p, gemv(tile.type), any_gemv(tile, depths)), "gemm_one_column")


@cached
def few_columns(tile: Tile) -> Procedure:
    """Dot products with each column of a transposed copy of B."""
    p = row_major(tile.type)
    p = pack(p, p.body(), "B[0:K, 0:N]", dim=0, name="columns", machine=tile.machine)
    return rename(_by_columns(p, tile), "gemm_transposed")


@cached
def few_columns_of_transposed(tile: Tile) -> Procedure:
    return rename(_by_columns(gemm(tile.type, False, True), tile), "gemm_by_columns")


@cached
def few_rows_by_transposed(tile: Tile) -> Procedure:
    """Dot products of each row of A with the rows of a B that is stored transposed."""
    p = gemm(tile.type, False, True)
    p = block(commute_expr(p, "A[_] * B[_]"), "j", tile.chains, "jb")
    return rename(use(p, gemv(tile.type), by_dots(tile), at="j"), "gemm_by_dots")
