"""Find matrix products, and hand them to the kernels of a CPU."""

from __future__ import annotations

import contextlib
import math

from loopwright import LoopwrightError, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, ReadCursor, ReduceCursor, StmtCursor
from loopwright.platforms import Machine
from loopwright.primitives import divide_loop

from .._dense import pack, register_tile, schedule_matmul, tile_shape
from .._dense.products import Product, factors, is_product, layout, recognise
from .._dense.steps import type_name
from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import fresh, require_counts, scopes, variable, variables
from .._tiling import from_zero
from ._reading import at_each, is_sequential

_LEAST_WORK = 512  # products, below which plain loops are as quick
_LEAST_DOT = 16


def use_matmuls(proc: Procedure, machine: Machine, threads: int = 1, rows: int = 96) -> Procedure:
    """Give each matrix product, matrix-vector product and convolution a tuned kernel.

    A loop whose iterations each keep a row of results for a later step runs `rows` at a time.
    """
    require_counts(threads=threads, rows=rows)
    return at_each(proc, None, ReduceCursor, lambda p, s: _kernel(p, s, machine, threads, rows))


def product_at(s: StmtCursor) -> Product | None:
    """The loops of the product that a statement sums, if it is worth a kernel."""
    around = loops_round(s)
    if not (isinstance(s, ReduceCursor) and s.op() == "+" and is_product(s.rhs()) and around):
        return None
    try:
        product = recognise(s, around[0])
    except SchedulingError:
        return None
    trips = [constant_trips(loop) or math.inf for loop in product.loops()]
    if not all(map(is_sequential, around)) or math.prod(trips) < _LEAST_WORK:
        return None
    if product.i and product.j:
        return product
    # A matrix that had to be copied or computed first would cost as much as the product.
    loops = product.loops()
    matrices = [f for f in factors(s) if isinstance(f, ReadCursor) and layout(f, s, loops)]
    is_alone = len(product.k.body()) == 1 and len(_sums(s)) == 1
    return product if matrices and is_alone and trips[-1] >= _LEAST_DOT else None


def is_operand(s: StmtCursor) -> bool:
    """Would a buffer that this statement reads have to be made again for its kernel?"""
    return bool((product := product_at(s)) and product.i and product.j)


def _sums(total: ReduceCursor) -> list[ForCursor]:
    """The loops directly round a reduction that leave its target where it is."""
    found = []
    for scope in scopes(total):
        if not isinstance(scope, ForCursor) or len(scope.body()) > 1:
            break
        if variable(scope) not in variables(*(i.node() for i in total.idx())):
            found.append(scope)
    return found


def _kernel(
    p: Procedure, total: ReduceCursor, machine: Machine, threads: int, rows: int
) -> Procedure:
    product = product_at(total)
    if product is None:
        return p
    if product.i and product.j and len(_sums(total)) > 1:
        with contextlib.suppress(LoopwrightError):
            return _convolution(p, total, product.i, product.j, machine)
    if product.i and _keeps_rows(product.i) and (constant_trips(product.i) or math.inf) > rows:
        names = [fresh(p, "block", product.i), product.i.name()]
        p = divide_loop(from_zero(p, product.i), product.i, rows, names, tail="min")
    around = loops_round(p.forward(total))
    is_batched = any(constant_trips(loop) != 1 for loop in around[: -len(product.loops())])
    return schedule_matmul(p, around[0], machine, 1 if is_batched else threads)


def _keeps_rows(loop: ForCursor) -> bool:
    return any(isinstance(s, AllocCursor) and s.is_tensor() for s in loop.body())


def _convolution(
    p: Procedure, total: ReduceCursor, pixels: ForCursor, channels: ForCursor, machine: Machine
) -> Procedure:
    """With several sums, a tile stays in registers for all of them."""
    root, (_, width) = loops_round(total)[0], tile_shape(machine, type_name(total))
    for factor in factors(total):
        node = factor.node()
        if isinstance(node, ir.Read) and variable(channels) in variables(*node.idx):
            dims = [k for k, i in enumerate(node.idx) if variable(channels) in variables(i)]
            p = pack(p, root, node.name.name, width, dims[0], machine=machine)
    return register_tile(p, pixels, channels, machine)
