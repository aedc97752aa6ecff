"""Make a kernel of each nest: a tiled product, a block a row, or a thread an element."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial

from loopwright import DRAM, LoopwrightError, Procedure, SchedulingError
from loopwright.cursors import AllocCursor, ForCursor, ReduceCursor, StmtCursor
from loopwright.platforms.cuda import Global
from loopwright.primitives import (
    add_loop,
    bind_loop,
    divide_loop,
    eliminate_dead_code,
    expand_dim,
    lift_alloc,
    mult_loops,
    parallelize_loop,
    set_memory,
    simplify,
)

from .._index_text import constant_trips
from .._moving import loops_round
from .._nests import fresh, literal, nest, scopes, statements, variable, variables
from .._tiling import from_zero
from ..gpu import coarsen, insert_barriers, reduce_over_block, tile_to_grid, to_global
from ..halide import rfactor
from ..passes._fusion import fuse_neighbours, inline_producers
from ..passes._gpu_matmuls import on_plain_cores, on_tensor_cores
from ..passes._jamming import unroll_short_loops
from ..passes._reading import accesses, at_each, carried_sums, is_contiguous, is_innermost, stores
from .prepare import is_on_gpu, prepared, run_stages

Kernel = Callable[[Procedure, ForCursor], Procedure]

_THREADS = 256
_TILES = [_THREADS], [8, 32], [1, 8, 32]  # of threads, by the number of loops
_SHORT_ROW, _LEAST_ROLLED = 32, 5
_FEW_ROWS = 64  # which would leave most of a GPU idle if each had one thread
_PART = 16 * _THREADS  # iterations of a flat reduction that one block takes
_MOST_PRIVATE = 64  # elements of a buffer that a thread may keep in registers


def for_gpu(p: Procedure, has_tensor_cores: bool) -> Procedure:
    """The first that passes the GPU's proofs, of ever plainer schedules. The last is `p`."""
    if p.is_instr() or is_on_gpu(p):
        return p
    # Arithmetic is cheaper there than memory is, so more is computed again.
    plain = run_stages(p, [prepared, partial(inline_producers, recompute=32), _fused])
    products = [on_tensor_cores] * has_tensor_cores + [on_plain_cores]
    best: list[Kernel] = [partial(_product, ways=products), _by_rows, _by_elements, _in_parts]
    for kernels in (best, [_by_elements], []):
        with contextlib.suppress(LoopwrightError):
            q = insert_barriers(simplify(_launched(to_global(plain), list(plain.body()), kernels)))
            q.c_code_str()  # Emission runs every proof.
            return q
    return p


def _fused(p: Procedure) -> Procedure:
    """Short loops would stand between a buffer and its uses. A block shares one sum at a time."""
    if any(isinstance(s, AllocCursor) and s.is_tensor() for s in p.body()):
        p = unroll_short_loops(p, _LEAST_ROLLED)
    return fuse_neighbours(p, keeps_sums_apart=True)


def _launched(p: Procedure, stmts: Sequence[StmtCursor], kernels: Sequence[Kernel]) -> Procedure:
    for s in stmts:
        s = p.forward(s)
        if isinstance(s, AllocCursor):
            p = set_memory(p, s, Global) if s.mem() is DRAM else p
        else:
            p = _as_kernel(p, s, kernels)
    return p


def _as_kernel(p: Procedure, s: StmtCursor, kernels: Sequence[Kernel]) -> Procedure:
    if isinstance(s, ForCursor) and kernels:
        for kernel in kernels:
            with contextlib.suppress(LoopwrightError):
                return kernel(from_zero(p, s), s)
        if any(isinstance(inner, ForCursor) and _parallel(p, inner) for inner in s.body()):
            return _launched(p, list(s.body()), kernels)  # The host runs the steps in turn.
    p = _in_one_block(p, s)
    if kernels:
        p = at_each(p, p.forward(s), ForCursor, _if_innermost)
    return p


def _in_one_block(p: Procedure, s: StmtCursor) -> Procedure:
    p = add_loop(p, s, fresh(p, "once", s), 1, guard=True)
    guard, once = scopes(p.forward(s))[:2]
    return bind_loop(eliminate_dead_code(p, guard), once, "blocks")


def _parallel(p: Procedure, root: ForCursor) -> list[ForCursor]:
    """The loops of a nest, from the outside in, for as long as they form a box with no race."""
    found: list[ForCursor] = []
    for loop in nest(p.forward(root)):
        is_ragged = variables(loop.lo().node(), loop.hi().node()) & set(map(variable, found))
        if is_ragged or carried_sums(loop) or (found and loop.parent() != found[-1]):
            break
        try:
            parallelize_loop(p, loop, check=True)
        except SchedulingError:
            break
        found.append(loop)
    return found


def _grid(p: Procedure, root: ForCursor) -> tuple[Procedure, list[ForCursor]]:
    """At most three parallel loops from zero, with any scratch of theirs in the device's memory."""
    loops = _parallel(p, root)
    if not loops:
        raise SchedulingError("its iterations depend on each other", at=root)
    for loop in loops:
        p = from_zero(p, loop)
    while len(loops) > 3 and constant_trips(p.forward(loops[1])):
        p = mult_loops(p, loops[0], loops[0].name())
        del loops[1]
    loops = [p.forward(loop) for loop in loops[-3:]]
    for alloc in statements(loops[-1]):
        if isinstance(alloc, AllocCursor) and alloc.is_tensor() and not _is_private(alloc):
            for loop in loops[::-1]:
                p = expand_dim(p, alloc, f"max(1, {loop.hi()})", loop.name())
            levels = len(scopes(alloc)) - len(scopes(loops[0]))
            p = set_memory(lift_alloc(p, alloc, levels), alloc, Global)
    return p, [p.forward(loop) for loop in loops]


def _is_private(alloc: AllocCursor) -> bool:
    extents = [literal(extent.node()) or math.inf for extent in alloc.shape()]
    return math.prod(extents) <= _MOST_PRIVATE


def _product(
    p: Procedure, root: ForCursor, ways: Sequence[Callable[[Procedure, ReduceCursor], Procedure]]
) -> Procedure:
    sums = [s for s in stores(p.forward(root)) if isinstance(s, ReduceCursor)]
    if len(sums) == 1 and len(_parallel(p, root)) == len(loops_round(sums[0])) - 1:
        for way in ways:
            with contextlib.suppress(LoopwrightError):
                return way(p, sums[0])
    raise SchedulingError("it is no matrix product", at=root)


def _by_rows(p: Procedure, root: ForCursor) -> Procedure:
    """A block shares each pass over a row, so that neighbouring threads read neighbours."""
    p, grid = _grid(p, root)
    inner = (s for s in statements(grid[-1].body()) if isinstance(s, ForCursor))
    passes = [s for s in inner if loops_round(s)[-1] == grid[-1]]
    if math.prod(constant_trips(loop) or math.inf for loop in grid) <= _FEW_ROWS:
        for each in passes:
            p = _flattened(p, each)
        is_worth_it = all(_is_long(p.forward(each)) for each in passes)
    else:
        is_worth_it = all(map(_suits_a_block, passes))
    if not passes or not is_worth_it:
        raise SchedulingError("it makes no passes over rows", at=root)
    p = tile_to_grid(p, grid[0], [1] * len(grid))
    for each in passes:
        p = _shared_by_a_block(p, each)
    return p


def _flattened(p: Procedure, root: ForCursor) -> Procedure:
    """One loop for a pass over a plane of literal shape, such as a batch norm makes."""
    for inner in nest(p.forward(root))[1:]:
        inner = p.forward(inner)
        if not constant_trips(inner) or carried_sums(inner) != carried_sums(p.forward(root)):
            break
        p = mult_loops(from_zero(from_zero(p, root), inner), root, root.name())
    return p


def _is_long(loop: ForCursor) -> bool:
    return (constant_trips(loop) or _SHORT_ROW) >= _SHORT_ROW


def _walks_a_row(loop: ForCursor) -> bool:
    return _is_long(loop) and any(is_contiguous(a, variable(loop)) for a in accesses(loop))


def _suits_a_block(loop: ForCursor) -> bool:
    """A sum round other loops is a convolution's, whose threads read neighbours as they are."""
    return _walks_a_row(loop) and (is_innermost(loop) or not carried_sums(loop))


def _shared_by_a_block(p: Procedure, loop: ForCursor) -> Procedure:
    p = from_zero(p, loop)
    if carried_sums(p.forward(loop)):
        return reduce_over_block(p, loop, _THREADS)
    parallelize_loop(p, loop, check=True)
    return coarsen(p, loop, _THREADS)


def _if_innermost(p: Procedure, loop: ForCursor) -> Procedure:
    return _shared_by_a_block(p, loop) if is_innermost(loop) and _walks_a_row(loop) else p


def _by_elements(p: Procedure, root: ForCursor) -> Procedure:
    p, grid = _grid(p, root)
    tile = _TILES[len(grid) - 1]
    p = tile_to_grid(p, grid[0], tile)
    within = nest(p.forward(grid[0]))[len(grid)]
    return coarsen(p, within, [size for size in tile if size > 1])


def _in_parts(p: Procedure, root: ForCursor) -> Procedure:
    """Blocks reduce their parts of a sum, and then one block reduces their results."""
    root = p.forward(root)
    sums = carried_sums(root)
    if len(sums) != 1 or (is_innermost(root) and (constant_trips(root) or math.inf) <= _PART):
        raise SchedulingError("it is no long reduction", at=root)
    if is_innermost(root):
        p = simplify(divide_loop(p, root, _PART, [fresh(p, "part", root), root.name()], tail="min"))
    p, (parts, start, work, merge) = rfactor(p, sums.pop(), root, rc=True)
    return _launched(p, [parts, start, work, merge], [_by_rows, _by_elements])
