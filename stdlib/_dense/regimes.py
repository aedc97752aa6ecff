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
    tile: Tile, kernel: Callable[[], Procedure], name: str, **sizes: int
) -> Callable[[], Procedure]:
    return lambda: in_blocks(row_major(tile.type), kernel(), name, **sizes)


def _for_slivers(tile: Tile) -> Iterator[Regime]:
    """Shapes that leave most of a tile idle."""
    depth, lanes, wide = Blocks.of(tile).depth, tile.lanes, tile.chains * tile.lanes
    by_rows = partial(blocking.by_rows, tile)
    # Too few sums to keep the FMA units busy.
    yield Regime(
        [
            Shapes(up_to(1), up_to(2 * lanes), over(wide)),
            Shapes(up_to(3), up_to(lanes), over(wide)),
        ],
        _in_blocks(tile, partial(blocking.by_vectors, tile), "gemm_long_sums", k=depth),
    )
    # Too few columns to fill a vector.
    yield Regime(
        [Shapes(over(2 * tile.rows), up_to(lanes // 2), over(lanes))],
        _in_blocks(tile, partial(blocking.few_columns, tile), "gemm_few_columns", k=8 * depth),
    )
    # So little is summed that only the order in which C is touched counts.
    yield Regime(
        [Shapes(N=over(wide - 1), K=up_to(2)), Shapes(M=up_to(1), K=up_to(2 * STREAMS))], by_rows
    )
    # Several short rows of B lie as close together as a few long ones.
    short = Shapes(up_to(1), up_to(2 * wide))
    yield Regime([short], _in_blocks(tile, by_rows, "gemm_short_row", k=2 * STREAMS))
    yield Regime([Shapes(M=up_to(1))], lambda: blocking.streaming(tile, by_rows(), "gemm_one_row"))


def _for_tiles(tile: Tile, edges: Edges) -> Iterator[Regime]:
    """The last suits all shapes."""
    side, depth, width, _, span = Blocks.of(tile)
    few = up_to(2 * tile.rows)

    def blocks(
        kernel: Callable[[Tile, Edges], Procedure], name: str, **sizes: int
    ) -> Callable[[], Procedure]:
        return _in_blocks(tile, partial(kernel, tile, edges), name, **sizes)

    # Packing gains nothing if B is one panel, a few rows, or small enough for L1,
    yield Regime(
        [
            Shapes(N=up_to(tile.columns)),
            Shapes(K=up_to(STREAMS)),
            Shapes(N=up_to(side), K=up_to(side)),
            # or if it is hardly used again.
            Shapes(up_to(4 * tile.rows), up_to(tile.chains * tile.lanes)),
            Shapes(few, up_to(2 * side), up_to(2 * side)),
            Shapes(M=few, K=up_to(3 * STREAMS)),
        ],
        blocks(blocking.in_place, "gemm_thin", k=depth * width // tile.columns),
    )
    yield Regime(
        [Shapes(M=up_to(tile.rows // 2 + 1)), Shapes(M=few, K=over(depth // 4))],
        lambda: blocking.streaming(tile, blocking.in_place(tile, edges), "gemm_few_rows"),
    )
    # A narrow block can be deep and a shallow one wide, so that A or C is read in long runs.
    yield Regime(
        [Shapes(N=up_to(width // 4))], blocks(blocking.b_in_l2, "gemm_narrow", k=4 * depth)
    )
    yield Regime(
        [Shapes(K=up_to(depth // 4))], blocks(blocking.shallow_block, "gemm_shallow", j=4 * width)
    )
    # To copy A pays only if it meets many panels.
    yield Regime(
        [Shapes(over(3 * width // 2), over(3 * width // 2), over(depth))],
        blocks(blocking.a_in_l2, "gemm_large", j=span, k=depth),
    )
    yield Regime([Shapes()], blocks(blocking.b_in_l2, "gemm_medium", k=depth, j=width))


def _choose(plain: Procedure, regimes: Iterable[Regime], shapes: Shapes, name: str) -> Procedure:
    """The first regime that suits a shape takes it. Only those that `shapes` reach are built."""
    cases = {}
    for suits, make in regimes:
        if reached := [each for each in suits if each.meets(shapes)]:
            cases[" or ".join(each.condition() for each in reached)] = make()
        if any(each.holds(shapes) for each in reached):
            break
    last = list(cases)[-1]
    has_no_limits = len(cases[last].node().preds) == len(plain.node().preds)
    otherwise = cases.pop(last) if has_no_limits else plain
    return rename(use(plain, plain, otherwise, cases), name) if cases else otherwise


@cached
def any_shape(request: Request) -> Procedure:
    tile, edges, shapes, slivers = request
    plain, regimes = row_major(tile.type), [*_for_slivers(tile)] if slivers else []
    kernel = _choose(plain, [*regimes, *_for_tiles(tile, edges)], shapes, "gemm_any_shape")
    if 1 not in shapes.N or not slivers:
        return kernel
    column = {"N == 1 and stride(B, 0) == 1": blocking.one_column(tile, shapes.K)}
    return rename(use(plain, plain, kernel, column), "matmul")


@cached
def any_layout(request: Request, a_transposed: bool, b_transposed: bool) -> Procedure:
    """An operand that is stored transposed is turned round, a block at a time."""
    if not (a_transposed or b_transposed):
        return any_shape(request)
    tile = request.tile
    plain, (_, depth, width, height, _) = (
        gemm(tile.type, a_transposed, b_transposed),
        Blocks.of(tile),
    )
    operand, loop, size = ("B", "j", 4 * width) if b_transposed else ("A", "i", 4 * height)
    inner = a_transposed and b_transposed, False

    def turned() -> Procedure:
        p = block(block(plain, loop, size, f"{loop}b"), "k", 2 * depth, "kb")
        p = pack(p, p.find_loop("i"), operand, dim=0, machine=tile.machine)
        kernel = any_layout(request, *inner)
        return rename(use(p, gemm(tile.type, *inner), kernel), f"gemm_turning_{operand}")

    regimes = [Regime([Shapes()], turned)]
    if not a_transposed:
        by_dots = Shapes(M=up_to(2 * tile.rows), K=over(tile.lanes))
        regimes.insert(0, Regime([by_dots], lambda: blocking.few_rows_by_transposed(tile)))
    return _choose(plain, regimes, request.shapes, "gemm_transposed_b")
