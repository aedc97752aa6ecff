"""Which buffers some statements touch, and whether Gemmini or the host does."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from loopwright import ir

from ._instructions import is_queued


class Access(NamedTuple):
    buffer: ir.Sym
    writes: bool
    by_gemmini: bool


def uses_gemmini(block: Sequence[ir.Stmt]) -> bool:
    return any(_reaches_gemmini(s.callee) for s in ir.walk(block) if isinstance(s, ir.Call))


@functools.lru_cache(maxsize=1024)
def _reaches_gemmini(proc: ir.Proc) -> bool:
    return is_queued(proc) if proc.instr else uses_gemmini(proc.body)


def window_bases(block: Sequence[ir.Stmt]) -> dict[ir.Sym, ir.Sym]:
    bases: dict[ir.Sym, ir.Sym] = {}
    for s in ir.walk(block):
        if isinstance(s, ir.WindowStmt) and isinstance(s.window, ir.Window | ir.Read):
            bases[s.name] = bases.get(s.window.name, s.window.name)
    return bases


def accesses(block: Sequence[ir.Stmt], bases: Mapping[ir.Sym, ir.Sym]) -> set[Access]:
    """To whole buffers. A call to a plain proc is the host's, since it waits for its own work."""
    found = (access for s in ir.walk(block) for access in _own_accesses(s))
    return {a._replace(buffer=bases.get(a.buffer, a.buffer)) for a in found}


def _own_accesses(s: ir.Stmt) -> Iterator[Access]:
    passed = []
    if isinstance(s, ir.Assign | ir.Reduce):
        yield Access(s.name, True, False)
    elif isinstance(s, ir.WindowStmt):
        passed.append(s.window)
    elif isinstance(s, ir.Call):
        for param, arg in zip(s.callee.params, s.args, strict=True):
            if isinstance(arg, ir.Read | ir.Window):
                passed.append(arg)
                writes = param.name in _written(s.callee)
                yield Access(arg.name, writes, bool(param.shape) and is_queued(s.callee))
    for e in ir.subexprs(ir.operands(s)):
        if isinstance(e, ir.Read) and e not in passed:
            yield Access(e.name, False, False)


@functools.lru_cache(maxsize=1024)
def _written(proc: ir.Proc) -> frozenset[ir.Sym]:
    return frozenset(a.buffer for a in accesses(proc.body, window_bases(proc.body)) if a.writes)


def last_uses(block: Sequence[ir.Stmt]) -> dict[ir.Alloc, int]:
    """For each allocation of the block, the position of the statement after which it is freed."""
    bases = window_bases(block)
    allocs: dict[ir.Sym, ir.Alloc] = {}
    ends = {}
    for position, s in enumerate(block):
        if isinstance(s, ir.Alloc):
            allocs[s.name], ends[s] = s, position
        elif allocs:
            touched = {a.buffer for a in accesses([s], bases)}
            ends.update((allocs[name], position) for name in touched & allocs.keys())
    return ends
