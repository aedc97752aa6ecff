"""Share a product among threads. Each runs the serial kernel on its own part of the output."""

from __future__ import annotations

from loopwright import Procedure
from loopwright.cursors import ForCursor
from loopwright.primitives import (
    add_loop,
    call_eqv,
    cut_loop,
    eliminate_dead_code,
    extend_loop,
    fuse,
    parallelize_loop,
    rename,
    reorder_loops,
    replace,
    shift_loop,
)

from .._nests import chain, expect
from .blocking import any_gemv
from .plain import block, cached, gemm, gemv, use
from .regimes import Request, Shapes, any_layout, over
from .tile import Blocks, Tile, multiple

# Equal parts need a call each, since `thread * part` is no index. More threads take fixed blocks.
MOST_PARTS = 8
# Work is counted in products. A thread with less is done before it has woken.
_LEAST_WORK = 2**17
_WORK_OF_AN_ELEMENT = 4


def in_parts(plain: Procedure, kernel: Procedure, loop: str, unit: int, parts: int) -> Procedure:
    """Cut a loop into nearly equal runs of whole units, one for each thread."""
    size = str(plain.find_loop(loop).hi())
    p = plain.add_assertion(f"{size} > {unit * (parts - 1)}")
    p = reorder_loops(p, "i j") if loop == "j" else p
    for part in range(1, parts):
        p = cut_loop(
            p, p.body()[-1], f"{part} * (({size} + {unit - 1}) / {unit}) / {parts} * {unit}"
        )
    for part in range(parts):
        p = shift_loop(p, p.body()[part], 0) if part else p
        p = reorder_loops(p, p.body()[part]) if loop == "j" else p
        p = replace(p, p.body()[part], plain)
    calls = list(p.body())
    for part, call in enumerate(calls):
        p = add_loop(p, call, "part", 1 if part else parts, guard=True)
        if part:
            own = expect(ForCursor, p.body()[1])
            p = extend_loop(shift_loop(p, own, part), own, 0, parts)
            p = eliminate_dead_code(p, chain(p.forward(own))[2])
            p = fuse(p, p.body()[0], own)
    for call in p.find_all(f"{plain.name()}(_)"):
        p = call_eqv(p, call, kernel)
    name = f"{plain.name()}_sharing_{'columns' if loop == 'j' else 'rows'}"
    return rename(parallelize_loop(p, p.body()[0], parts), name)


def in_shared_blocks(plain: Procedure, kernel: Procedure, threads: int, **sizes: int) -> Procedure:
    p = plain
    for loop, size in sizes.items():
        p = block(p, loop, size, f"{loop}b")
    for loop in sizes:
        p = parallelize_loop(p, f"{loop}b", threads)
    return rename(use(p, plain, kernel), f"{plain.name()}_sharing_blocks")


def _work(m: int, n: int, k: int) -> int:
    return m * n * k + _WORK_OF_AN_ELEMENT * (m * k + k * n + 2 * m * n)


def _or_parts(sizes: range, parts: int, unit: int) -> range:
    return range(max(1, sizes.start // parts - unit), sizes.stop)


@cached
def shared_gemm(request: Request, transposed: tuple[bool, bool], threads: int) -> Procedure:
    tile, shapes = request.tile, request.shapes
    parts = min(threads, MOST_PARTS)
    least = parts * _LEAST_WORK
    if threads == 1 or _work(*(sizes[-1] for sizes in shapes)) < least:
        return any_layout(request, *transposed)
    plain, (rows, columns) = gemm(tile.type, *transposed), (tile.rows, tile.columns)
    each = shapes._replace(
        M=_or_parts(shapes.M, threads, rows), N=_or_parts(shapes.N, threads, columns)
    )
    kernel = any_layout(request._replace(shapes=each), *transposed)

    elements = "f64(M) * f64(K) + f64(K) * f64(N) + 2.0 * f64(M) * f64(N)"
    cases = {
        f"f64(M) * f64(N) * f64(K) + {_WORK_OF_AN_ELEMENT}.0 * ({elements}) < {least}.0": kernel
    }
    if threads > parts:
        _, _, width, height, _ = Blocks.of(tile)
        width = multiple(width // 2, columns)
        count = f"f64((M + {height - 1}) / {height}) * f64((N + {width - 1}) / {width})"
        cases[f"{count} > {parts}.0"] = in_shared_blocks(plain, kernel, threads, i=height, j=width)
    # Threads that share rows all pack B. Those that share columns meet in each row's cache lines.
    tall, wide = Shapes(M=over(rows * (parts - 1))), Shapes(N=over(columns * (parts - 1)))
    if tall.meets(shapes):
        prefers = f"M >= N or M >= max(K, {4 * rows * parts}) or not ({wide.condition()})"
        cases[f"{tall.condition()} and ({prefers})"] = in_parts(plain, kernel, "i", rows, parts)
    if wide.meets(shapes):
        cases[wide.condition()] = in_parts(plain, kernel, "j", columns, parts)
    return rename(use(plain, plain, kernel, cases), "gemm_on_threads")


@cached
def shared_gemv(tile: Tile, lengths: range, threads: int) -> Procedure:
    plain, kernel, parts = gemv(tile.type), any_gemv(tile, lengths), min(threads, MOST_PARTS)
    if threads == 1:
        return kernel
    cases = {f"f64(M) * f64(K) < {parts * _LEAST_WORK / (1 + _WORK_OF_AN_ELEMENT)}": kernel}
    if threads > parts:
        cases[f"M > {parts * tile.chains}"] = in_shared_blocks(
            plain, kernel, threads, i=tile.chains
        )
    cases[f"M >= {parts}"] = in_parts(plain, kernel, "i", 1, parts)
    return rename(use(plain, plain, kernel, cases), "gemv_on_threads")
