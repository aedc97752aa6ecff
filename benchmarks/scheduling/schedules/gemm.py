"""SGEMM for any size: packed panels of B, and AVX2 microkernels of one to six rows."""

from __future__ import annotations

from loopwright import proc
from loopwright.memories import AVX2, DRAM_STACK
from loopwright.platforms.x86 import (
    mm256_broadcast_ss,
    mm256_fmadd_ps,
    mm256_loadu_ps,
    mm256_storeu_ps,
)
from loopwright.stdlib.scheduling import *

ROWS, COLUMNS, DEPTH, LANES = 6, 16, 256, 8


@proc
def gemm(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


def plain_tile(rows):
    p = rename(gemm.partial_eval(M=rows, N=COLUMNS), f"tile_{rows}")
    for name in "ABC":
        p = set_window(p, name, True)
        p = p.add_assertion(f"stride({name}, 1) == 1")
    return p


def to_register(p, expr, name):
    p = bind_expr(p, expr, name)
    p = expand_dim(p, name, LANES, "ji")
    p = lift_alloc(p, name)
    p = set_memory(p, name, AVX2)
    return fission(p, p.find(f"{name}[_] = _").after())


def microkernel(tile):
    p = rename(tile, f"{tile.name()}_avx2")
    rows = p.find_loop("i").hi().value()
    p = reorder_loops(p, "j k")
    p = reorder_loops(p, "i k")
    p = stage_mem(p, "for k in _: _", f"C[0:{rows}, 0:{COLUMNS}]", "acc")
    p = simplify(p)
    p = divide_loop(p, "j", LANES, ["jo", "ji"], perfect=True)
    for _ in ("load", "store"):
        p = divide_loop(p, "i1", LANES, ["v", "lane"], perfect=True)
    p = simplify(divide_dim(p, "acc", 1, LANES))
    p = set_memory(p, "acc", AVX2)
    p = to_register(p, "A[_]", "a")
    p = to_register(p, "B[_]", "b")
    p = replace_all(p, [mm256_loadu_ps, mm256_storeu_ps, mm256_broadcast_ss, mm256_fmadd_ps])
    p = lift_alloc(p, "a")
    p = lift_alloc(p, "b")
    p = fission(p, p.find("mm256_broadcast_ss(_)").after())
    p = remove_loop(p, "jo")
    for loop in ("v", "v", "jo", "i0", "i0"):
        p = unroll_loop(p, loop)
    return simplify(p)


def block(p):
    """Make one nest for the whole panels of B, one for the last rows of B, one for its edge."""
    p = reorder_loops(p, "i j")
    p = divide_loop(p, "j", COLUMNS, ["jo", "ji"], tail="cut")
    p = divide_loop(p, "k", DEPTH, ["ko", "ki"], tail="cut_and_guard")
    p = fission(p, p.find_loop("ko").after(), n_lifts=2)
    p = reorder_loops(p, "i ko")
    p = reorder_loops(p, "ji ko")
    p = lift_if(p, "if _: _", n_lifts=2)
    p = reorder_loops(p, "ji i")
    p = reorder_loops(p, "ji i")
    columns = f"{COLUMNS} * jo:{COLUMNS} * jo + {COLUMNS}"
    p = stage_mem(p, "for i in _: _", f"B[{DEPTH} * ko:{DEPTH} * ko + {DEPTH}, {columns}]", "panel")
    p = simplify(p)
    p = set_memory(p, "panel", DRAM_STACK)
    for _ in ("whole panels", "last rows"):
        p = divide_loop(p, "i", ROWS, ["io", "ii"], tail="cut")
        edge = p.find_loop("io", many=True)[-1].next()
        p = specialize(p, edge, [f"M % {ROWS} == {rows}" for rows in range(1, ROWS)])
    return simplify(p)


def schedule():
    p = block(gemm)
    for rows in range(ROWS, 0, -1):
        tile = plain_tile(rows)
        fast = microkernel(tile)
        for _ in ("whole panels", "last rows"):
            p = replace(p, p.find(f"for ii in seq(0, {rows}): _"), tile)
            p = call_eqv(p, f"{tile.name()}(_)", fast)
    return simplify(p)
