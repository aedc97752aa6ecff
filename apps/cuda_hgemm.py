"""HGEMM, `C = A @ B` with f16 operands and f32 sums, on tensor cores: three schedules of one nest.

`schedule_simple` shows each step on the primitives; `schedule_wmma` and `schedule` leave them to
the library. docs/gpu-schedules.md walks through them.
"""

from __future__ import annotations

from typing import no_type_check

from loopwright import Procedure, proc
from loopwright.platforms import cuda
from loopwright.primitives import (
    add_loop,
    bind_loop,
    divide_loop,
    merge_writes,
    replace_all,
    set_memory,
    simplify,
    stage_mem,
)
from loopwright.stdlib.gpu import (
    drop_guards,
    hoist_loop,
    insert_barriers,
    peel_loop,
    pipeline,
    prefetch_fragments,
    stage_shared,
    tensorize,
    tile_to_grid,
)

# `loopwright compile` exports the procs that are listed here, so `algorithm` is not.
__all__ = ["schedule", "schedule_simple", "schedule_wmma", "tuned"]


@proc
@no_type_check
def hgemm(M: size, N: size, K: size, A: f16[M, K], B: f16[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            C[i, j] = 0.0
            for k in seq(0, K):
                C[i, j] += f32(A[i, k]) * f32(B[k, j])


algorithm = hgemm


def schedule_simple() -> Procedure:
    """One warp for each 16 by 8 tile of C, straight from global memory. For multiples of 16."""
    p = algorithm.add_assertion("M % 16 == 0 and N % 16 == 0 and K % 16 == 0")
    p = tile_to_grid(p, "i", (16, 8))
    p = bind_loop(add_loop(p, p.find_loop("i"), "warp", 1), "warp", "warps")
    p = stage_mem(p, p.find_loop("k").expand(1, 0), "C", "c")
    p = merge_writes(p, "c = C[_]; c = 0.0")

    # Make the innermost nest a product of 16 by 8 by 8, on tiles of its own.
    p = divide_loop(p, "k", 8, ["k_step", "k"], perfect=True)
    p = hoist_loop(p, "k_step", out_of="i")
    product = p.find_loop("k_step").body()[0]
    p = stage_mem(stage_mem(p, product, "A", "a"), product, "B", "b")

    # Every nest is now what one instruction means.
    for name, memory in ("a", cuda.MmaA), ("b", cuda.MmaB), ("c", cuda.MmaC):
        p = set_memory(p, name, memory)
    shape = "m16n8k8"
    loads = [cuda.load_fragment(role, shape) for role in "ab"]
    instrs = [cuda.zero_fragment("c", shape), *loads, cuda.mma(shape), cuda.store_fragment(shape)]
    return simplify(replace_all(simplify(p), instrs))


def block_tiles(p: Procedure, tile: tuple[int, int], band: int | None = None) -> Procedure:
    """Give each block a tile of C, which it zeroes, sums over k and stores as a whole: `acc`."""
    p = tile_to_grid(p, "i", tile, band)
    p = stage_mem(p, p.find_loop("k").expand(1, 0), "C", "acc")
    p = merge_writes(p, "acc = C[_]; acc = 0.0")
    return hoist_loop(p, "k", out_of="i")


def schedule_wmma() -> Procedure:
    """Four warps for each 64 by 64 tile of C, by the WMMA API. For multiples of 16."""
    p = algorithm.add_assertion("M % 16 == 0 and N % 16 == 0 and K % 16 == 0")
    return tensorize(block_tiles(p, (64, 64)), "acc", cuda.wmma("f16"), warps=(2, 2))


def schedule(threads: int = 1, stages: int = 4) -> Procedure:
    """The fast one, for any M, and N and K that are multiples of 8.

    `threads` counts the host's, of which one launches the kernel.
    """
    p = algorithm.add_assertion("N % 8 == 0 and K % 8 == 0")
    p = block_tiles(p, (128, 128), band=8)
    p = divide_loop(p, "k", 32, ["k_tile", "k"])

    # 128 threads fill a ring of swizzled tiles, 16 bytes at a time, without waiting for them.
    work = p.find_loop("k")
    copy, memory = cuda.cp_async("f16"), cuda.DynamicSwizzledShared
    p = stage_shared(p, work, "A", "A_tile", 128, copy, memory)
    p = stage_shared(p, work, "B", "B_tile", 128, copy, memory)
    p = pipeline(drop_guards(p), "k_tile", stages)

    # While the tile to load is a whole one, nothing tests K and steps are of 16. The last few
    # tiles take steps of 8, as many as are left.
    main_loop = p.forward(work).parent()
    p = peel_loop(p, main_loop, f"max(K / 32 - {stages - 1}, 0)")
    products = [cuda.mma("m16n8k16"), cuda.mma("m16n8k8")]
    p = tensorize(p, "acc", products, warps=(2, 2), copy=cuda.vector_copy("f32"))
    return insert_barriers(prefetch_fragments(p, main_loop))


tuned = Procedure.deferred(schedule)  # on first use, so that importing this file is quick
