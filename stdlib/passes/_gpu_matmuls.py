"""Find matrix products, and make each a GPU kernel with tiles in shared memory."""

from __future__ import annotations

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, AssignCursor, ForCursor, ReduceCursor, StmtCursor
from loopwright.platforms import cuda
from loopwright.primitives import divide_loop, merge_writes, set_memory, stage_mem, surely, use_fma

from .._dense.products import factors
from .._dense.steps import element
from .._moving import loops_round
from .._nests import declaration, expect, fresh, nest
from ..gpu import (
    coarsen,
    drop_guards,
    hoist_loop,
    insert_barriers,
    stage_shared,
    tensorize,
    tile_to_grid,
)
from ._matmuls import product_at
from ._reading import at_each

_TILE, _DEPTH = 64, 16
_SIDE = 16  # threads along each side of a tile, without tensor cores
_WARPS = 2, 2


def use_tensor_cores(proc: Procedure) -> Procedure:
    """Make a CUDA kernel of each product of f16 or bf16 matrices whose sum is a multiple of 16."""

    def step(p: Procedure, total: ReduceCursor) -> Procedure:
        return insert_barriers(on_tensor_cores(p, total))

    return at_each(proc, None, ReduceCursor, step)


def on_tensor_cores(p: Procedure, total: ReduceCursor) -> Procedure:
    k = _sum_loop(total)
    types = {str(read.type) for read in _operands(total)}
    if types not in ({"f16"}, {"bf16"}) or not surely(p, k, f"({k.hi()}) % {_DEPTH} == 0"):
        raise SchedulingError("tensor cores do not take this product", at=total)
    p, sums = _in_block_tiles(p, total)
    p = divide_loop(hoist_loop(p, k, _rows(p, total)), k, _DEPTH, _names(p, k), perfect=True)
    p = _with_shared_operands(p, total, p.forward(k).body()[0], 32 * _WARPS[0] * _WARPS[1])
    return tensorize(p, sums, cuda.mma("m16n8k16", types.pop()), warps=_WARPS)


def on_plain_cores(p: Procedure, total: ReduceCursor) -> Procedure:
    k = _sum_loop(total)
    p, sums = _in_block_tiles(p, total)
    p = coarsen(set_memory(p, sums, cuda.Registers), _rows(p, total), (_SIDE, _SIDE))
    p = hoist_loop(p, k, loops_round(p.forward(k))[-2])
    p = divide_loop(p, k, _DEPTH, _names(p, k))
    p = hoist_loop(p, k, loops_round(p.forward(k))[-2])
    p = drop_guards(_with_shared_operands(p, total, p.forward(k).body()[0], _SIDE * _SIDE))
    return use_fma(p, total) if total.type().is_float() else p


def _sum_loop(total: ReduceCursor) -> ForCursor:
    """The last of a nest `i, j, k` with at most one loop over a batch round it."""
    product, around = product_at(total), loops_round(total)
    if not product or around[-3:] != [product.i, product.j, product.k] or len(around) > 4:
        raise SchedulingError("this is not a plain matrix product", at=total)
    nest(around[0], len(around) - 1)
    return product.k


def _operands(total: ReduceCursor) -> list[ir.Read]:
    inside = ir.subexprs(factor.node() for factor in factors(total))
    return [e for e in inside if isinstance(e, ir.Read) and e.idx]


def _rows(p: Procedure, total: ReduceCursor) -> ForCursor:
    """The loop over the rows of a block's tile."""
    return loops_round(p.forward(total))[-3]


def _names(p: Procedure, k: ForCursor) -> list[str]:
    return [fresh(p, f"{k.name()}_tile", k), k.name()]


def _in_block_tiles(p: Procedure, total: ReduceCursor) -> tuple[Procedure, AllocCursor]:
    *grid, k = loops_round(total)
    p = tile_to_grid(p, grid[0], [1, _TILE, _TILE][-len(grid) :])
    total, k = p.forward(total), p.forward(k)
    if not len(total.idx()):
        return p, expect(AllocCursor, declaration(total, total.name()))
    start, name = k.prev(), fresh(p, "sums", k)
    if isinstance(start, AssignCursor) and element(start) == element(total):
        p = stage_mem(p, start | k, element(total), name)
        if isinstance(p.forward(start).prev(), AssignCursor):  # It is loaded, only to be set.
            p = merge_writes(p, p.forward(start).expand(1, 0))
    else:
        p = stage_mem(p, k, element(total), name, accum=True)
    return p, expect(AllocCursor, declaration(p.forward(total), name))


def _with_shared_operands(
    p: Procedure, total: ReduceCursor, work: StmtCursor, threads: int
) -> Procedure:
    for name in dict.fromkeys(read.name.name for read in _operands(total)):
        p = stage_shared(p, work, name, fresh(p, f"{name}_tile", work), threads)
    return p
