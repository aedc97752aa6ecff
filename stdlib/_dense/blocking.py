"""The ways to cover a product with kernels, each for the shapes and the cache that it suits."""

from __future__ import annotations

from loopwright import Procedure
from loopwright.primitives import (
    commute_expr,
    divide_loop,
    fission,
    lift_scope,
    rename,
    reorder_loops,
    simplify,
)

from .kernels import dot_products, edge_tile, long_tile, whole_tile
from .packing import STREAMS, insert_prefetch, pack
from .plain import block, cached, gemm, gemv, row_major, use
from .tile import Blocks, Edges, Tile


def _by_strips(p: Procedure, tile: Tile) -> Procedure:
    """Tiles, row by row: a strip of A stays in L1 while B streams past it."""
    return block(block(p, "i", tile.rows, "io"), "j", tile.columns, "jo")


def _use_tiles(
    p: Procedure, tile: Tile, edges: Edges, whole: Procedure, rows: str = "M"
) -> Procedure:
    is_whole = f"{tile.rows} * (io + 1) <= {rows} and {tile.columns} * (jo + 1) <= N"
    return use(p, row_major(tile.type), edge_tile(tile, edges), {is_whole: whole})


@cached
def in_place(tile: Tile, edges: Edges) -> Procedure:
    """With nothing copied."""
    p = _by_strips(row_major(tile.type), tile)
    return rename(_use_tiles(p, tile, edges, whole_tile(tile)), "gemm_in_place")


@cached
def _with_panels(tile: Tile) -> Procedure:
    p = row_major(tile.type)
    return pack(p, p.body(), "B[0:K, 0:N]", tile.columns, name="panels", machine=tile.machine)


@cached
def _strips_on_panels(tile: Tile) -> Procedure:
    return simplify(_by_strips(_with_panels(tile), tile))


@cached
def shallow_block(tile: Tile, edges: Edges) -> Procedure:
    """For a block of B that fits in L2, with too few rows to fetch C meanwhile."""
    p = _use_tiles(_strips_on_panels(tile), tile, edges, whole_tile(tile))
    return rename(p, "gemm_shallow_block")


@cached
def b_in_l2(tile: Tile, edges: Edges) -> Procedure:
    """For a block of B that fits in L2. A is read where it lies."""
    p = _use_tiles(_strips_on_panels(tile), tile, edges, long_tile(tile))
    # Each tile asks for a piece of the next strip of A, whose rows are too short to predict.
    for row in range(tile.rows, 2 * tile.rows):
        for column in range(0, tile.columns, tile.line):
            ahead = f"A[{tile.rows} * io + {row}, min({tile.columns} * jo + {column}, K)]"
            p = insert_prefetch(p, "jo", ahead, tile.machine)
    return rename(p, "gemm_b_in_l2")


@cached
def a_in_l2(tile: Tile, edges: Edges) -> Procedure:
    """For a wide block of B, in L3. Each panel meets a block of A that is copied into L2."""
    height = Blocks.of(tile).height
    p = block(block(_with_panels(tile), "i", height, "ib"), "j", tile.columns, "jo")
    p, rows = block(p, "i", tile.rows, "io"), f"min({height}, M - {height} * ib)"
    window = f"A[{height} * ib:{height} * ib + {rows}, 0:K]"
    p = pack(p, p.find_loop("jo"), window, name="strips", machine=tile.machine)
    return rename(_use_tiles(p, tile, edges, long_tile(tile), rows), "gemm_a_in_l2")


@cached
def one_row(tile: Tile, edges: Edges) -> Procedure:
    """One row has too few sums to hide an FMA's latency, unless its tile is much wider."""
    plain, wide = row_major(tile.type), tile._replace(rows=1, vectors=tile.chains)
    p = block(plain.add_assertion("M == 1"), "k", STREAMS, "kb")
    p = divide_loop(p, "j", wide.columns, ["jo", "j"], tail="cut_and_guard")
    jo = p.find_loop("jo")
    p = lift_scope(lift_scope(fission(p, jo.after()), jo), "if _: _")
    p = use(use(p, plain, whole_tile(wide)), plain, in_place(tile, edges))
    return rename(p, "gemm_one_row")


@cached
def by_dots(tile: Tile) -> Procedure:
    """`y += A @ x`, several rows at a time."""
    plain, rows = gemv(tile.type), tile.chains
    each_row = divide_loop(plain, "i", 1, ["io", "i"], perfect=True)
    each_row = use(each_row, plain, dot_products(tile._replace(rows=1, vectors=rows // 2)))
    many = dot_products(tile._replace(rows=rows, vectors=1))
    p = block(plain, "i", rows, "io")
    p = use(p, plain, rename(each_row, "dots_by_row"), {f"{rows} * (io + 1) <= M": many})
    return rename(p, "gemv_by_dots")


def _by_columns(p: Procedure, tile: Tile) -> Procedure:
    p = reorder_loops(block(p, "i", tile.chains, "ib"), "i j")
    return use(p, gemv(tile.type), by_dots(tile))


@cached
def one_column(tile: Tile) -> Procedure:
    """Dot products with the only column of B, as it lies."""
    p = reorder_loops(row_major(tile.type).add_assertion("stride(B, 0) == 1"), "i j")
    return rename(use(p, gemv(tile.type), by_dots(tile)), "gemm_one_column")


@cached
def few_columns(tile: Tile) -> Procedure:
    """Dot products with each column of a transposed copy of B."""
    p = row_major(tile.type)
    p = pack(p, p.body(), "B[0:K, 0:N]", dim=0, name="columns", machine=tile.machine)
    return rename(_by_columns(p, tile), "gemm_transposed")


@cached
def few_rows_by_transposed(tile: Tile) -> Procedure:
    """Dot products of each row of A with the rows of a B that is stored transposed."""
    p = gemm(tile.type, False, True)
    p = block(commute_expr(p, "A[_] * B[_]"), "j", tile.chains, "jb")
    return rename(use(p, gemv(tile.type), by_dots(tile), at="j"), "gemm_by_dots")
