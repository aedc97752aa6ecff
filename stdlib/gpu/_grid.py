"""Share a loop nest among blocks and threads."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import ArgumentValueError, Memory, Procedure, ir
from loopwright.platforms.cuda import Global
from loopwright.primitives import (
    bind_loop,
    set_memory,
    simplify,
)

from .._nests import (
    Loop,
    arrange,
    loop_at,
    nest,
    require_counts,
    require_proc,
    split,
)


def to_global(p: Procedure, memory: type[Memory] = Global) -> Procedure:
    """Put the tensor arguments, and the scalar ones that are written, in the device's memory."""
    require_proc(p)
    writes = ir.Assign | ir.Reduce
    written = {s.name for s in ir.walk(p.node().body) if isinstance(s, writes)}
    for arg in p.args():
        if (arg.is_tensor() or arg.node().name in written) and not issubclass(arg.mem(), memory):
            p = set_memory(p, arg, memory)
    return p


def tile_to_grid(
    p: Procedure,
    loop: Loop,
    tile: Sequence[int],
    band: int | None = None,
    memory: type[Memory] = Global,
) -> Procedure:
    """Give each tile of a perfect nest to one block, and put the arguments in `memory`.

    A loop `i` becomes `i_block` and, within the tile, `i`; where the tile's size is 1 it is bound
    as it stands. With `band`, blocks of a two-dimensional grid start column by column within bands
    of that many rows, so that those which run at once share their inputs in the cache.
    """
    if not isinstance(tile, list | tuple):
        raise ArgumentValueError(f"`tile` takes a size for each loop, not {tile!r}")
    require_counts(tile=tile)
    if band is not None:
        require_counts(band=band)
    if len(tile) > 3 or (band and len(tile) != 2):
        raise ArgumentValueError("a grid has at most three dimensions, and two if it has bands")
    blocks, within = [], []
    for each, size in zip(nest(loop_at(p, loop), len(tile)), tile, strict=True):
        if size > 1:
            p, each, inner = split(p, each, size, f"{each.name()}_block")
            within.append(inner)
        blocks.append(each)
    p = arrange(p, [*blocks, *within])
    if band:
        p, bands, rows = split(p, blocks[0], band, "band")
        blocks = [bands, blocks[1], rows]
        p = arrange(p, blocks)
    for each in blocks:
        p = bind_loop(p, each, "blocks")
    return simplify(to_global(p, memory))


def coarsen(p: Procedure, loop: Loop, threads: int | Sequence[int], run: int = 1) -> Procedure:
    """Share a nest among fewer threads than it has iterations: `threads[d]` for its loop `d`.

    Threads take turns at `run` consecutive iterations, so neighbours touch neighbouring elements.
    A loop `i` becomes `i_thread`, and within all the thread loops `i_step` and, for a run, `i`.
    """
    counts = [threads] if isinstance(threads, int) else threads
    require_counts(threads=counts, run=run)
    outer, inner = [], []
    for each, count in zip(nest(loop_at(p, loop), len(counts)), counts, strict=True):
        name, runs = each.name().removesuffix("_thread"), []
        if run > 1:
            p, each, within = split(p, each, run, f"{name}_run")
            runs = [within]
        p, step, thread = split(p, each, count, f"{name}_step", f"{name}_thread")
        p = bind_loop(p, thread, "threads")
        outer.append(thread)
        inner += [step, *runs]
    return simplify(arrange(p, [*outer, *inner]))
