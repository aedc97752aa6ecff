"""SGEMM, `C += A @ B`: three loops, and a schedule that makes them as fast as a tuned BLAS.

The schedule is built from the inside out. Each function rewrites `gemm` or `gemv` for one level of
the machine, and `use` hands it a loop nest of the level above. docs/sgemm.md walks through it.
`loopwright compile apps/sgemm.py` writes the kernel for this host.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, no_type_check

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure, proc
from loopwright.cursors import ForCursor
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
tuned: Procedure  # made on demand, by `__getattr__`

# How many rows of B can be read side by side, however they collide in an 8-way cache.
STREAMS = 8


@proc
@no_type_check
def sgemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


algorithm = sgemm


# The same loops on parts of matrices, and on one column. Every subproc descends from one of these.
@proc
@no_type_check
def gemm(M: size, N: size, K: size, A: [f32][M, K], B: [f32][K, N], C: [f32][M, N]):
    assert stride(A, 1) == 1 and stride(B, 1) == 1 and stride(C, 1) == 1
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


@proc
@no_type_check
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


class Blocks(NamedTuple):
    """Extents that suit the caches."""

    side: int  # of a square B that about fills L1
    depth: int  # along K, so that a strip of A takes a fifth of L1
    width: int  # of a block of B that takes half of L2
    height: int  # of a block of A that takes a third of L2
    span: int  # of a block of B that stays in L3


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


def peel_partial(p: Procedure, loop: ForCursor, whole: str) -> Procedure:
    """Cut a loop after its `whole` iterations, which then need no guards."""
    p = cut_loop(p, loop, whole)
    for guard in p.forward(loop).find("if _: _", many=True):
        p = eliminate_dead_code(p, guard)
    return p


def load(p: Procedure, machine: Machine, loop: ForCursor, window: str, name: str) -> Procedure:
    """Read one vector into a register before `loop`. In plain C, the compiler does that better."""
    if not machine.has("load"):
        return p
    return set_memory(stage_mem(p, loop, window, name), name, machine.vector_memory)


def prefetch(p: Procedure, machine: Machine, loop: str, name: str, i: str, j: str) -> Procedure:
    """Ask for `name[i, j]` in each iteration. It is not accessed, so it may be out of bounds."""
    if not machine.has("prefetch"):
        return p
    start = p.find_loop(loop).body().before()
    return insert_noop_call(p, start, machine.instr("prefetch"), [f"{name}[{i}, {j}:{j} + 1]"])


def select_instructions(p: Procedure, machine: Machine) -> Procedure:
    """Make each loop over lanes one instruction. On a machine with none, the loops stay."""
    whole = "zero", "load", "store", "fma", "fma_pinned", "fma_broadcast", "add_to_memory", "sum"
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
        p = stage_mem(p, k, f"C[0:M, {columns}]", f"c{v}", accum=True)
        p = set_memory(p, f"c{v}", machine.vector_memory)
        p = load(p, machine, i, f"B[k, {columns}]", f"b{v}")
    for _ in range(tile.vectors - 1):  # so that C is written row by row
        p = fuse(p, p.forward(k).next(), p.forward(k).next(2))
    if ragged:  # The spare lanes never reach C, so only loads and stores need a mask.
        p = remove_guard(p, p.forward(i).find("if _: _"))
    p = select_instructions(p, machine)

    # Registers cannot be indexed at run time, so each height gets its own unrolled copy.
    p = simplify(specialize(p, p.body(), [f"M == {rows}" for rows in heights]))
    p = eliminate_dead_code(p, f"if M == {heights[-1]}: _")
    return unroll_all(unroll_all(p, "i"), "i0")


def microkernel(tile: Tile) -> Procedure:
    """The whole tile, where nearly all of the time goes."""
    return rename(register_tile(tile, [tile.rows]), f"tile_{tile.rows}x{tile.columns}")


def for_long_sums(kernel: Procedure, tile: Tile) -> Procedure:
    """Spend less on counting k, and fetch the tile's part of C meanwhile, a line at a time."""
    if not tile.machine.has("prefetch"):
        return kernel
    p = simplify(unroll_loop(divide_loop(kernel, "k", 4, ["ko", "k"], tail="cut"), "k"))
    row = f"min(ko % 8, {tile.rows - 1})"
    column = f"min({tile.machine.cache_line_bytes // 4} * (ko / 8), {tile.columns - 1})"
    return rename(prefetch(p, tile.machine, "ko", "C", row, column), f"{kernel.name()}_long")


def edge_tile(tile: Tile) -> Procedure:
    """A tile that the bottom or the right of C cuts short. It does no more rows or vectors."""
    if not tile.machine.has("masked_load"):  # A compiler vectorizes a short loop, but no guard.
        return rename(reorder_loops(gemm, "j k"), "edge_tile")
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
    p = load(load(p, machine, products, "A", "a"), machine, products, "x", "b")
    p = select_instructions(peel_partial(p, ko, f"K / {step}"), machine)
    return rename(unroll_all(unroll_all(p, "v"), "i"), f"dots_{rows}")


# Caches


def by_strips(tile: Tile) -> Procedure:
    """Tiles, row by row: a strip of A stays in L1 while B streams past it."""
    return block(block(gemm, "i", tile.rows, "io"), "j", tile.columns, "jo")


def use_tiles(
    p: Procedure, tile: Tile, whole: Procedure, edge: Procedure, rows: str = "M"
) -> Procedure:
    is_whole = f"{tile.rows} * (io + 1) <= {rows} and {tile.columns} * (jo + 1) <= N"
    return use_cases(p, {is_whole: whole}, edge)


def pack_b(p: Procedure, tile: Tile) -> Procedure:
    """First copy B into panels a tile wide: contiguous, aligned, and in the order of their use."""
    machine, width = tile.machine, tile.columns
    p = stage_mem(p, p.body(), f"B[0:K, 0:(N + {width - 1}) / {width} * {width}]", "panels")
    p = rearrange_dim(divide_dim(p, "panels", 1, width), "panels", [1, 0, 2])
    p = divide_loop(p, "i1", width, ["panel", "i1"], perfect=True)
    p = simplify(divide_loop(p, "i1", machine.lanes(), ["v", "lane"], perfect=True))
    panel = p.find_loop("panel")
    p = peel_partial(load(p, machine, p.find_loop("lane"), "B", "b"), panel, f"N / {width}")

    # A few rows of each panel at a time, since all panels may fall in the same sets of L1.
    p = divide_loop(fission(p, panel.after()), "i0", 8, ["ko", "i0"], tail="min")
    return select_instructions(reorder_loops(p, "i0 panel"), machine)


def b_in_l2(tile: Tile, whole: Procedure, edge: Procedure) -> Procedure:
    """For a block of B that fits in L2. A is read where it lies."""
    return use_tiles(pack_b(by_strips(tile), tile), tile, whole, edge)


def fetch_next_strip(p: Procedure, tile: Tile) -> Procedure:
    """Each tile asks for a piece of the next strip of A, whose rows are too short to predict."""
    for row in range(tile.rows, 2 * tile.rows):
        for column in range(0, tile.columns, tile.machine.cache_line_bytes // 4):
            ahead = f"{tile.rows} * io + {row}", f"min({tile.columns} * jo + {column}, K)"
            p = prefetch(p, tile.machine, "jo", "A", *ahead)
    return p


def a_in_l2(tile: Tile, whole: Procedure, edge: Procedure, height: int) -> Procedure:
    """For a wide block of B, in L3. Each panel meets `height` rows of A, copied into L2."""
    p = block(block(block(gemm, "i", height, "ib"), "j", tile.columns, "jo"), "i", tile.rows, "io")
    p, rows = pack_b(p, tile), f"min({height}, M - {height} * ib)"
    p = stage_mem(p, p.find_loop("jo"), f"A[{height} * ib:{height} * ib + {rows}, 0:K]", "strips")
    return rename(use_tiles(simplify(p), tile, whole, edge, rows), "gemm_a_in_l2")


def in_blocks(kernel: Procedure, name: str, **sizes: int) -> Procedure:
    """Run `kernel` on one block at a time. `sizes` are by loop, outermost first."""
    p = gemm
    for loop, size in sizes.items():
        p = block(p, loop, size, f"{loop}b")
    return rename(use(p, kernel), name)


# Shapes that a tile does not suit


def one_row(wide: Tile, rest: Procedure) -> Procedure:
    """One row has too few sums to hide an FMA's latency, unless its tile is much wider."""
    p = block(gemm.add_assertion("M == 1"), "k", STREAMS, "kb")
    p = divide_loop(p, "j", wide.columns, ["jo", "j"], tail="cut_and_guard")
    jo = p.find_loop("jo")
    p = lift_scope(lift_scope(fission(p, jo.after()), jo), "if _: _")
    return rename(use(use(p, microkernel(wide)), rest), "gemm_one_row")


def by_columns(machine: Machine, sums: int) -> tuple[Procedure, Procedure]:
    """Dot products with each column of B: as it lies if it is the only one, else transposed."""
    each_row = simplify(divide_loop(gemv, "i", 1, ["io", "i"], perfect=True))
    each_row = rename(use(each_row, dot_products(machine, 1, sums // 2)), "dots_by_row")
    cases = {f"{sums} * (io + 1) <= M": dot_products(machine, sums, 1)}

    p = reorder_loops(block(gemm, "i", sums, "io"), "i j")
    one = use_cases(p.add_assertion("stride(B, 0) == 1"), cases, each_row)
    p = stage_mem(p, p.body(), "B[0:K, 0:N]", "columns")
    few = use_cases(simplify(rearrange_dim(p, "columns", [1, 0])), cases, each_row)
    return rename(one, "gemm_one_column"), rename(few, "gemm_transposed")


# The whole


def tile_for(machine: Machine) -> Tile:
    """The registers hold six rows of sums, a row of B, and one element of A."""
    if machine.has("fma"):
        return Tile(machine, rows=6, vectors=(machine.registers - 1) // 7)
    # A compiler unrolls a loop of a few lanes before it can vectorize it, so give it long ones.
    return Tile(dataclasses.replace(machine, vector_bytes=128), rows=2, vectors=1)


def blocks_for(tile: Tile) -> Blocks:
    def multiple(n: int, of: int) -> int:
        return max(1, n // of) * of

    machine = tile.machine
    l1, l2, l3 = (size // 4 for size in (machine.l1_bytes, machine.l2_bytes, machine.l3_bytes))
    depth = multiple(l1 // 32, 16)
    return Blocks(
        side=math.isqrt(l1) + tile.rows,
        depth=depth,
        width=multiple(l2 // 2 // depth, tile.columns),
        height=multiple(l2 * 3 // 10 // depth, tile.rows),
        span=multiple(min(l3 // 2, 8 * l2) // depth, tile.columns),
    )


def schedule(threads: int = 1, machine: Machine | None = None) -> Procedure:
    """`algorithm`, tuned for `machine` or else the host, and right for every size.

    With `threads` above 1, loops over rows are parallel. OMP_NUM_THREADS sizes the team.
    """
    if not isinstance(threads, int) or not isinstance(machine, Machine | None):
        raise ArgumentTypeError("`threads` is an integer, and `machine` a Machine or None")
    if threads < 1:
        raise ArgumentValueError(f"`threads` must be at least 1, not {threads}")
    tile = tile_for(machine or native())
    side, depth, width, height, span = blocks_for(tile)
    sums = 8 if tile.machine.has("fma") else 4  # enough to keep two FMA units busy
    row = Tile(tile.machine, rows=1, vectors=sums)

    short, edge = microkernel(tile), edge_tile(tile)
    long = for_long_sums(short, tile)
    in_place = rename(use_tiles(by_strips(tile), tile, short, edge), "gemm_in_place")
    shallow = rename(b_in_l2(tile, short, edge), "gemm_shallow_block")
    medium = rename(fetch_next_strip(b_in_l2(tile, long, edge), tile), "gemm_b_in_l2")
    large = a_in_l2(tile, long, edge, height)
    column, columns = by_columns(tile.machine, sums)
    thin = in_place
    if threads > 1:  # Threads share the packing of B, and then each takes its own rows of C.
        medium = parallelize_loop(parallelize_loop(medium, "ko"), "io")
        large = parallelize_loop(parallelize_loop(large, "ko"), "ib")
        column, columns, thin, shallow = (
            parallelize_loop(p, "io") for p in (column, columns, thin, shallow)
        )

    one_panel = depth * width // tile.columns  # as deep as fits where a block would
    cases = {
        "N == 1": column,
        f"N <= {tile.machine.lanes() // 2}": in_blocks(columns, "gemm_few_columns", k=8 * depth),
        f"M == 1 and N >= {row.columns}": one_row(row, in_place),
        # Packing gains nothing if B is one panel, a few rows, or small enough for L1,
        f"N <= {tile.columns} or K <= {STREAMS} or max(N, K) <= {side}": in_blocks(
            thin, "gemm_thin", k=one_panel
        ),
        # or if it is hardly used again.
        f"M <= {2 * tile.rows} and (N <= {row.columns} or max(N, K) <= {2 * side})": in_place,
        f"M <= {2 * tile.rows}": in_blocks(in_place, "gemm_few_rows", k=STREAMS),
        # A narrow block can be deep and a shallow one wide, so that A or C is read in long runs.
        f"N <= {width // 4}": in_blocks(medium, "gemm_narrow", k=4 * depth),
        f"K <= {depth // 4}": in_blocks(shallow, "gemm_shallow", j=4 * width),
        # To copy A pays only if it meets many panels.
        f"min(M, N) > {3 * width} and K > {depth}": in_blocks(large, "gemm_large", j=span, k=depth),
    }
    return use_cases(algorithm, cases, in_blocks(medium, "gemm_medium", k=depth, j=width))


def __getattr__(name: str) -> Procedure:
    """`tuned` is scheduled when it is asked for, so that importing this file is quick."""
    if name != "tuned":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return schedule()
