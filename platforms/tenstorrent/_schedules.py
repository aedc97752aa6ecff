"""The last step of a schedule for Tenstorrent."""

from __future__ import annotations

from loopwright import ArgumentTypeError, Procedure
from loopwright.primitives import parallelize_loop, replace_all, set_memory, simplify

from ._instructions import instructions
from ._memories import TileDRAM


def to_cores(p: Procedure, grid: str = "") -> Procedure:
    """Lay the tensor arguments out in tiles, and replace each nest that fits by an instruction.

    The loops that are named in `grid`, as in `"i_block j_block"`, are shared among the cores.
    """
    if not isinstance(p, Procedure) or not isinstance(grid, str):
        raise ArgumentTypeError('`to_cores` takes a proc and the names of loops, as in "i j"')
    for arg in p.args():
        if arg.is_tensor() and len(arg.shape()) > 1:
            p = set_memory(p, arg, TileDRAM)
    for loop in grid.split():
        p = parallelize_loop(p, loop)
    return simplify(replace_all(p, instructions()))
