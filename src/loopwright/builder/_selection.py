"""Turn the stores of vectors and tiles into the instructions that make them."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import replace

from .._compiler.ir import nodes as ir
from .._compiler.ir.errors import LimitError, SchedulingError
from .._compiler.ir.gpu import Space
from .._compiler.ir.make import literal
from .._compiler.ir.memory import Memory
from .._compiler.ir.scope import Decl, declarations
from .._compiler.ir.traverse import free_syms, is_buffer
from .._compiler.procedure import Procedure
from .._compiler.rewrite.cursors.statements import stmt_cursor
from .._compiler.rewrite.places import place_of
from .._compiler.rewrite.primitives.replacing import call_site_mem_aware_replace


def with_instructions(p: Procedure, nests: Sequence[ir.For], given: Sequence[ir.Proc]) -> Procedure:
    decls = declarations(p._root)
    for nest in nests:
        buffers = [decls[name] for name in free_syms([nest]) if name in decls]
        memories = {decl.mem for decl in buffers}
        candidates = [*given, *(instr for decl in buffers for instr in _fragment_transfers(decl))]
        p = _replaced(p, nest, [i for i in candidates if _has_memories_for(i, memories)])
    return p if p._root.step is None else Procedure(replace(p._root, step=None))


def _replaced(p: Procedure, nest: ir.For, candidates: Sequence[ir.Proc]) -> Procedure:
    # The nest is missing if an exception left its block.
    if candidates and (place := place_of(p._root, nest.id)):
        for instr in candidates:
            try:
                return call_site_mem_aware_replace(p, stmt_cursor(p, place), Procedure(instr))
            except LimitError:
                raise
            except SchedulingError:
                continue
    return p


def _has_memories_for(instr: ir.Proc, memories: set[type[Memory]]) -> bool:
    wanted = (param.mem for param in instr.params if is_buffer(param))
    return all(any(issubclass(mem, each) for mem in memories) for each in wanted)


def _fragment_transfers(decl: Decl) -> list[ir.Proc]:
    """Plain code cannot touch a fragment, so CUDA's instructions need not be asked for."""
    if decl.mem.space is not Space.Fragment:
        return []
    platform = importlib.import_module("loopwright.platforms.cuda._transfers")
    tile = tuple(map(literal, decl.shape[-2:]))
    return [p._root for p in platform.transfers(decl.mem, str(decl.type), tile)]
