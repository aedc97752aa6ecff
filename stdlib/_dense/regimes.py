"""Choose among the ways to cover a product, by its shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from loopwright import Procedure
from loopwright.primitives import rename

from . import blocking
from .packing import STREAMS, pack
from .plain import block, cached, gemm, in_blocks, row_major, use
from .steps import ANY_COUNT
from .tile import Blocks, Edges, Tile


class Shapes(NamedTuple):
    """The values that each size of `C[M, N] += A[M, K] @ B[K, N]` may have."""

    M: range = ANY_COUNT
    N: range = ANY_COUNT
    K: range = ANY_COUNT

    def meets(self, other: Shapes) -> bool:
        return all(a.start < b.stop and b.start < a.stop for a, b in zip(self, other, strict=True))

    def holds(self, other: Shapes) -> bool:
        pairs = zip(self, other, strict=True)
        return all(a.start <= b.start and b.stop <= a.stop for a, b in pairs)

    def condition(self) -> str:
        tests = []
        for name, values in zip(self._fields, self, strict=True):
            tests += [f"{name} >= {values.start}"] if values.start > 1 else []
            tests += [f"{name} <= {values[-1]}"] if values.stop < ANY_COUNT.stop else []
        return " and ".join(tests) or "True"


def up_to(n: int) -> range:
    return range(1, n + 1)


def over(n: int) -> range:
    return range(n + 1, ANY_COUNT.stop)


class Request(NamedTuple):
    """What the kernels for a product must cover well. They are right for every shape."""

    tile: Tile
    edges: Edges
    shapes: Shapes
    slivers: bool  # whether to tune for one row or column too, which takes twice as long


class Regime(NamedTuple):
    suits: list[Shapes]
    make: Callable[[], Procedure]


def _in_blocks(
    plain: Procedure, kernel: Callable[[], Procedure], name: str, **sizes: int
) -> Callable[[], Procedure]:
    return lambda: in_blocks(plain, kernel(), name, **sizes)


def _for_slivers(tile: Tile) -> Iterator[Regime]:
    """Shapes that leave most of a tile idle."""
    depth, lanes, wide = Blocks.of(tile).depth, tile.lanes, tile.chains * tile.lanes
    plain, by_rows = row_major(tile.type), partial(blocking.by_rows, tile)
    # Too few sums to keep the FMA units busy.
    yield Regime(
        [
            Shapes(up_to(1), up_to(2 * lanes), over(wide)),
            Shapes(up_to(3), up_to(lanes), over(wide)),
        ],
        _in_blocks(plain, partial(blocking.by_vectors, tile), "gemm_long_sums", k=depth),
    )
    # Too few columns to fill a vector.
    yield Regime(
        [Shapes(over(2 * tile.rows), up_to(lanes // 2), over(lanes))],
        _in_blocks(plain, partial(blocking.few_columns, tile), "gemm_few_columns", k=8 * depth),
    )
    # So little is summed that only the order in which C is touched counts.
    yield Regime(
        [Shapes(N=over(wide - 1), K=up_to(2)), Shapes(M=up_to(1), K=up_to(2 * STREAMS))], by_rows
    )
    # Several short rows of B lie as close together as a few long ones.
    short = Shapes(up_to(1), up_to(2 * wide))
    yield Regime([short], _in_blocks(plain, by_rows, "gemm_short_row", k=2 * STREAMS))
    yield Regime([Shapes(M=up_to(1))], lambda: blocking.streaming(tile, by_rows(), "gemm_one_row"))


def _for_transposed_slivers(tile: Tile) -> Iterator[Regime]:
    """The rows of both operands lie along K, so dot products need no copy."""
    long = over(tile.lanes)
    yield Regime(
        [Shapes(M=up_to(tile.chains), K=long)], partial(blocking.few_rows_by_transposed, tile)
    )
    yield Regime(
        [Shapes(N=up_to(tile.lanes // 2), K=long)],
        partial(blocking.few_columns_of_transposed, tile),
    )


def _in_place(tile: Tile, edges: Edges) -> Iterator[Regime]:
    """Shapes for which packing gains nothing."""
    side, depth, width, _, _ = Blocks.of(tile)
    few, kernel = up_to(2 * tile.rows), partial(blocking.in_place, tile, edges)
    yield Regime(
        [
            # B is one panel, a few rows, or small enough for L1,
            Shapes(N=up_to(tile.columns)),
            Shapes(K=up_to(STREAMS)),
            Shapes(N=up_to(side), K=up_to(side)),
            # or it is hardly used again.
            Shapes(up_to(4 * tile.rows), up_to(tile.chains * tile.lanes)),
            Shapes(few, up_to(2 * side), up_to(2 * side)),
            Shapes(M=few, K=up_to(3 * STREAMS)),
        ],
        _in_blocks(row_major(tile.type), kernel, "gemm_thin", k=depth * width // tile.columns),
    )
    yield Regime(
        [Shapes(M=up_to(tile.rows // 2 + 1)), Shapes(M=few, K=over(depth // 4))],
        lambda: blocking.streaming(tile, kernel(), "gemm_few_rows"),
    )


def _packed(tile: Tile, edges: Edges, b_transposed: bool) -> Iterator[Regime]:
    """The last suits all shapes."""
    _, depth, width, _, span = Blocks.of(tile)
    blocks = partial(_in_blocks, gemm(tile.type, False, b_transposed))
    medium, shallow, large = (
        partial(kernel, tile, edges, b_transposed)
        for kernel in (blocking.b_in_l2, blocking.shallow_block, blocking.a_in_l2)
    )
    # A narrow block can be deep and a shallow one wide, so that A or C is read in long runs.
    yield Regime([Shapes(N=up_to(width // 4))], blocks(medium, "gemm_narrow", k=4 * depth))
    yield Regime([Shapes(K=up_to(depth // 4))], blocks(shallow, "gemm_shallow", j=4 * width))
    # To copy A pays only if it meets many panels.
    many = Shapes(over(3 * width // 2), over(15 * width // 4), over(depth))
    yield Regime([many], blocks(large, "gemm_large", j=span, k=depth))
    yield Regime([Shapes()], blocks(medium, "gemm_medium", k=depth, j=width))


def _choose(plain: Procedure, regimes: Iterable[Regime], shapes: Shapes) -> Procedure:
    """The first regime that suits a shape takes it. Only those that `shapes` reach are built."""
    cases = {}
    for suits, make in regimes:
        if reached := [each for each in suits if each.meets(shapes)]:
            cases[" or ".join(each.condition() for each in reached)] = make()
        if any(each.holds(shapes) for each in reached):
            break
    _, otherwise = cases.popitem()
    return rename(use(plain, plain, otherwise, cases), "gemm_any_shape") if cases else otherwise


@cached
def any_layout(request: Request, a_transposed: bool, b_transposed: bool) -> Procedure:
    tile, edges, shapes, slivers = request
    plain = gemm(tile.type, a_transposed, b_transposed)
    if a_transposed:
        # It is turned a block at a time, in rows whose length is no power of two.
        _, depth, _, height, _ = Blocks.of(tile)
        p = block(block(plain, "i", 4 * height, "ib"), "k", 2 * depth - tile.line, "kb")
        p = pack(p, p.find_loop("i"), "A", dim=0, machine=tile.machine)
        kernel = any_layout(request, False, b_transposed)
        return rename(use(p, gemm(tile.type, False, b_transposed), kernel), "gemm_turning_a")

    regimes = [*(_for_transposed_slivers if b_transposed else _for_slivers)(tile)] * slivers
    regimes += [] if b_transposed else _in_place(tile, edges)
    kernel = _choose(plain, [*regimes, *_packed(tile, edges, b_transposed)], shapes)
    if b_transposed or not slivers or 1 not in shapes.N:
        return kernel
    column = {"N == 1 and stride(B, 0) == 1": blocking.one_column(tile, shapes.K)}
    return rename(use(plain, plain, kernel, column), "matmul")
