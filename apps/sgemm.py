"""SGEMM, `C += A @ B`: three loops, and a schedule that makes them as fast as a tuned BLAS.

The schedule is built from the inside out. Each function rewrites `gemm` or `gemv` for one level of
the machine, and `use` hands it a loop nest of the level above. docs/sgemm.md walks through it.
`loopwright compile apps/sgemm.py` writes the kernel for this host.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from loopwright import Procedure, proc
from loopwright.platforms import Machine, native
from loopwright.primitives import (
    call_eqv,
    commute_expr,
    cut_loop,
    divide_dim,
    divide_loop,
    eliminate_dead_code,
    expand_dim,
    fission,
    fuse,
    insert_noop_call,
    lift_alloc,
    lift_scope,
    parallelize_loop,
    rearrange_dim,
    remove_guard,
    rename,
    reorder_loops,
    replace,
    replace_all,
    rewrite_expr,
    set_memory,
    simplify,
    specialize,
    stage_mem,
    unroll_loop,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "tuned"]


@proc
def sgemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


algorithm = sgemm


# The same loops on parts of matrices, and on one column. Every subproc descends from one of these.
@proc
def gemm(M: size, N: size, K: size, A: [f32][M, K], B: [f32][K, N], C: [f32][M, N]):
    assert stride(A, 1) == 1 and stride(B, 1) == 1 and stride(C, 1) == 1
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


@proc
def gemv(M: size, K: size, A: [f32][M, K], x: [f32][K], y: [f32][M]):
    assert stride(A, 1) == 1 and stride(x, 0) == 1
    for i in seq(0, M):
        for k in seq(0, K):
            y[i] += A[i, k] * x[k]


class Tile(NamedTuple):
    """A part of C that is held in registers."""

    machine: Machine
    rows: int
    vectors: int

    @property
    def columns(self) -> int:
        return self.vectors * self.machine.lanes()


# Steps that every level takes


def use(p: Procedure, kernel: Procedure) -> Procedure:
    """Call `kernel` in place of the first nest over `i`. Its assertions are proved there."""
    plain = gemm if kernel.derives_from(gemm) else gemv
    return call_eqv(replace(p, p.find_loop("i"), plain), f"{plain.name()}(_)", kernel)


def use_cases(p: Procedure, cases: Mapping[str, Procedure], otherwise: Procedure) -> Procedure:
    """As `use`, with the kernel of the first condition that holds."""
    p = specialize(p, p.find_loop("i"), list(cases))
    for kernel in (*cases.values(), otherwise):
        p = use(p, kernel)
    return p


def block(p: Procedure, loop: str, size: int, outer: str) -> Procedure:
    """Run `loop` in blocks of at most `size`, counted by a new loop just outside the nest."""
    p = divide_loop(p, loop, size, [outer, loop], tail="min")
    for _ in range("ijk".index(loop)):
        p = lift_scope(p, p.find_loop(outer))
    return p


def unroll_all(p: Procedure, name: str) -> Procedure:
    for loop in p.find_loop(name, many=True):
        p = unroll_loop(p, loop)
    return p


def in_register(
    p: Procedure, machine: Machine, where: Any, window: str, name: str, accum: bool = False
) -> Procedure:
    p = stage_mem(p, where, window, name, accum=accum)
    return set_memory(p, p.find_all(f"{name}: _")[-1], machine.vector_memory)


def select_instructions(p: Procedure, machine: Machine) -> Procedure:
    """Make each loop over lanes one instruction. On a machine with none, the loops stay."""
    whole = "zero", "load", "store", "fma", "fma_pinned", "add_to_memory", "sum"
    masked = "masked_load", "masked_store", "masked_fma", "masked_add_to_memory"
    return replace_all(simplify(p), machine.instrs(*whole, *masked))


# Registers


def register_tile(tile: Tile, heights: Sequence[int], ragged: bool = False) -> Procedure:
    """A tile that stays in registers for all of K. If `ragged`, its last vector may be partial."""
    machine, lanes, width = tile.machine, tile.machine.lanes(), tile.columns
    p = gemm.add_assertion(f"{heights[0]} <= M <= {heights[-1]}")
    p = p.add_assertion(f"{width - lanes} < N <= {width}" if ragged else f"N == {width}")

    # With k outermost, each step adds an outer product: a row of B times each element of A.
    p = reorder_loops(reorder_loops(p, "j k"), "i k")
    p = commute_expr(p, [p.find("A[_] * B[_]")])

    # One loop over lanes for each vector of the row. Only the last can need a guard.
    p = divide_loop(p, "j", lanes, ["v", "lane"], perfect=not ragged)
    p = unroll_loop(rewrite_expr(p, p.find_loop("v").hi(), tile.vectors), "v")
    for guard in p.find_all("if _: _")[:-1] if ragged else ():
        p = eliminate_dead_code(p, guard)

    # The sums start from zero and meet C at the end, so that no step waits for C to arrive.
    k, i = p.find_loop("k"), p.find_loop("i")
    for v in reversed(range(tile.vectors)):
        columns = f"{v * lanes}:{(v + 1) * lanes}"
        p = in_register(p, machine, k, f"C[0:M, {columns}]", f"c{v}", accum=True)
        p = in_register(p, machine, i, f"B[k, {columns}]", f"b{v}")
    for _ in range(tile.vectors - 1):  # so that C is written row by row
        p = fuse(p, p.forward(k).next(), p.forward(k).next(2))
    if ragged:  # The spare lanes never reach C, so only loads and stores need a mask.
        p = remove_guard(p, p.forward(i).find("if _: _"))
    p = select_instructions(p, machine)

    # Registers cannot be indexed at run time, so each height gets its own unrolled copy.
    p = simplify(specialize(p, p.body(), [f"M == {rows}" for rows in heights]))
    p = eliminate_dead_code(p, f"if M == {heights[-1]}: _")
    return unroll_all(unroll_all(p, "i"), "i0")


def microkernel(tile: Tile, unroll: int = 1) -> Procedure:
    """The whole tile, where nearly all of the time goes."""
    p = register_tile(tile, [tile.rows])
    if unroll > 1:
        p = unroll_loop(divide_loop(p, "k", unroll, ["ko", "k"], tail="cut"), "k")
    return rename(simplify(p), f"tile_{tile.rows}x{tile.columns}" + "_unrolled" * (unroll > 1))


def edge_tile(tile: Tile) -> Procedure:
    """A tile that the bottom or the right of C cuts short. It does no more rows or vectors."""
    rows, columns = tile.rows, tile.columns
    cases = {f"N == {columns}": rename(register_tile(tile, range(1, rows)), "bottom_tile")}
    for vectors in range(1, tile.vectors + 1):
        narrow = tile._replace(vectors=vectors)
        kernel = register_tile(narrow, range(1, rows + 1), ragged=True)
        cases[f"N <= {narrow.columns}"] = rename(kernel, f"right_tile_{narrow.columns}")
    _, widest = cases.popitem()
    p = gemm.add_assertion(f"M <= {rows} and N <= {columns} and M + N < {rows + columns}")
    return rename(use_cases(p, cases, widest), "edge_tile")


def dot_products(machine: Machine, rows: int, vectors: int) -> Procedure:
    """Vectorize along K, for a C too narrow to fill a vector, in `rows * vectors` running sums."""
    lanes, step = machine.lanes(), vectors * machine.lanes()
    p = gemv.add_assertion(f"M == {rows}")
    p = rewrite_expr(p, p.find_loop("i").hi(), rows)
    p = divide_loop(p, "k", step, ["ko", "k"])
    p = divide_loop(reorder_loops(p, "ko k"), "k", lanes, ["v", "lane"], perfect=True)

    # Give each lane its own sum, and then move the walk along K outside all of them.
    ko = p.find_loop("ko")
    p = stage_mem(p, ko, "y[i]", "sums", accum=True)
    for extent, index in ((lanes, "lane"), (vectors, "v"), (rows, "i")):
        p = lift_alloc(expand_dim(p, "sums", extent, index), "sums")
    p = set_memory(p, "sums", machine.vector_memory)
    p = fission(fission(p, ko.before(), 3), ko.after(), 3)
    p = lift_scope(lift_scope(lift_scope(p, ko), ko), ko)
    products = p.forward(ko).find("for lane in _: _")
    p = in_register(in_register(p, machine, products, "A", "a"), machine, products, "x", "b")

    # Only the last step can be partial.
    p = cut_loop(p, ko, f"K / {step}")
    for guard in p.forward(ko).find("if _: _", many=True):
        p = eliminate_dead_code(p, guard)
    p = unroll_all(unroll_all(select_instructions(p, machine), "v"), "i")
    return rename(p, f"dots_{rows}")


# Caches


def tiled(tile: Tile) -> Procedure:
    """Strips of A outside panels of B: a strip stays in L1 while the panels stream past it."""
    return block(block(gemm, "i", tile.rows, "io"), "j", tile.columns, "jo")


def use_tiles(p: Procedure, tile: Tile, edge: Procedure, unroll: int = 1) -> Procedure:
    is_whole = f"{tile.rows} * (io + 1) <= M and {tile.columns} * (jo + 1) <= N"
    p = use_cases(p, {is_whole: microkernel(tile, unroll)}, edge)
    return p


def prefetch(p: Procedure, machine: Machine, loop: str, element: str, column: str) -> Procedure:
    if not machine.has("prefetch"):
        return p
    window = f"{element}, {column}:{column} + 1]"
    return insert_noop_call(
        p, p.find_loop(loop).body().before(), machine.instr("prefetch"), [window]
    )


def packed(tile: Tile, edge: Procedure, threads: int) -> Procedure:
    """First copy B into panels that are contiguous, aligned and in the order that they are read."""
    machine, width = tile.machine, tile.columns
    p = tiled(tile)
    p = stage_mem(p, "for io in _: _", f"B[0:K, 0:(N + {width - 1}) / {width} * {width}]", "panels")
    p = rearrange_dim(divide_dim(p, "panels", 1, width), "panels", [1, 0, 2])
    p = simplify(divide_loop(p, "i1", width, ["panel", "j"], perfect=True))
    p = use_tiles(p, tile, edge, unroll=4)

    # Copy by vectors. Only the last panel can be partial.
    p = divide_loop(p, "j", machine.lanes(), ["v", "lane"], perfect=True)
    p = in_register(p, machine, "for lane in _: _", "B", "b")
    panel = p.find_loop("panel")
    p = cut_loop(p, panel, f"N / {width}")
    for guard in p.forward(panel).find("if _: _", many=True):
        p = eliminate_dead_code(p, guard)
    p = select_instructions(p, machine)

    # A few rows at a time, since the panels may all fall in the same sets of the cache.
    p = divide_loop(fission(p, panel.after()), "i0", 8, ["ko", "i0"], tail="min")
    p = reorder_loops(p, "i0 panel")

    # While one tile is computed, fetch its part of C and a piece of the next strip of A.
    line = machine.cache_line_bytes // 4
    for row in range(tile.rows):
        for column in range(0, width, line):
            p = prefetch(
                p,
                machine,
                "jo",
                f"A[{tile.rows} * io + {tile.rows + row}",
                f"{width} * jo + {column}",
            )
        for column in (*range(0, width, line), width - 1):
            p = prefetch(
                p, machine, "jo", f"C[{tile.rows} * io + {row}", f"{width} * jo + {column}"
            )
    if threads > 1:
        p = parallelize_loop(parallelize_loop(p, "ko"), "io")
    return rename(p, "gemm_packed")


def blocked(kernel: Procedure, name: str, depth: int, width: int | None = None) -> Procedure:
    """Run `kernel` on one `depth` by `width` block of B at a time."""
    p = block(gemm, "k", depth, "kb")
    return rename(use(block(p, "j", width, "jb") if width else p, kernel), name)


# Shapes that a tile does not suit


def one_row(tile: Tile, rest: Procedure) -> Procedure:
    """One row has too few sums to hide an FMA's latency, unless its tile is much wider."""
    wide = Tile(tile.machine, rows=1, vectors=8)
    p = gemm.add_assertion("M == 1")
    p = divide_loop(p, "j", wide.columns, ["jo", "j"], tail="cut_and_guard")
    jo = p.find_loop("jo")
    p = lift_scope(lift_scope(fission(p, jo.after()), jo), "if _: _")
    p = use(use(p, microkernel(wide)), rest)
    return rename(p, "gemm_row")


def by_columns(machine: Machine) -> tuple[Procedure, Procedure]:
    """Dot products with each column of B: as it lies if it is the only one, else transposed."""
    rows = 8
    each_row = simplify(divide_loop(gemv, "i", 1, ["io", "i"], perfect=True))
    each_row = rename(use(each_row, dot_products(machine, 1, 4)), "dots_by_row")
    cases = {f"{rows} * (io + 1) <= M": dot_products(machine, rows, 1)}

    p = reorder_loops(block(gemm, "i", rows, "io"), "i j")
    one = use_cases(p.add_assertion("stride(B, 0) == 1"), cases, each_row)
    p = stage_mem(p, "for io in _: _", "B[0:K, 0:N]", "columns")
    few = use_cases(simplify(rearrange_dim(p, "columns", [1, 0])), cases, each_row)
    return rename(one, "gemm_column"), rename(few, "gemm_transposed")


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    machine = machine or native()
    tile = Tile(machine, rows=6, vectors=(machine.registers - 1) // 7)
    edge = edge_tile(tile)
    in_place = rename(use_tiles(tiled(tile), tile, edge, 1), "gemm_in_place")
    packing = packed(tile, edge, threads)
    column, columns = by_columns(machine)
    row = one_row(tile, in_place)
    p = block(gemm.add_assertion("M == 1"), "k", 8, "kb")
    row = rename(use(p, row), "gemm_one_row")
    cases = {
        "N == 1": column,
        "N <= 4 and K >= 32": blocked(columns, "gemm_few_columns", 512),
        "K <= 8 or K <= 64 and N <= 64 or N <= 16": in_place,
        "M == 1": row,
        "M <= 12": blocked(in_place, "gemm_few_rows", 16, 0),
        "N <= 64": blocked(packing, "gemm_narrow", 1024),
    }
    large = blocked(packing, "gemm_large", 256, 256)
    return use_cases(algorithm, cases, large)


def __getattr__(name: str) -> Procedure:
    """`tuned` is scheduled when it is asked for, so that importing this file is quick."""
    if name != "tuned":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return schedule()
