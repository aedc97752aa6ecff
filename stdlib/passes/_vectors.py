"""Vectorize every innermost loop."""

from __future__ import annotations

import contextlib

from loopwright import LoopwrightError, Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    ArgCursor,
    AssignCursor,
    CallCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
)
from loopwright.memories import DRAM_STACK
from loopwright.platforms import Machine
from loopwright.primitives import surely

from .._accesses import slope
from .._index_text import constant_trips
from .._machines import cpu_named
from .._nests import (
    Stmts,
    declaration,
    expect,
    literal,
    require_counts,
    statements,
    variable,
    variables,
)
from .._recorded import specialize_
from .._vector import vectorize, vectorize_outer
from ._reading import (
    accesses,
    at_each,
    carried_sums,
    is_contiguous,
    is_costly,
    is_fixed,
    is_innermost,
    is_plain,
    reads_its_results,
    stores,
)

_LONG = 16  # trips, which fill a vector on any machine
_NEAR = 16  # elements between the lanes' data, which a few shuffles bring together
_KNOWN_TO_COMPILERS = {"Sqrt", "Min", "Max", "Fma", "Abs", "Reciprocal"}


def vectorize_loops(
    proc: Procedure,
    machine: Machine | str | None = None,
    block: Stmts | None = None,
    unroll: int | None = None,
    stream: bool | None = None,
) -> Procedure:
    """`vectorize` each innermost loop that can be, with these options, and leave the rest.

    One that a C compiler vectorizes better, such as one over interleaved data, is left to it.
    """
    require_counts(unroll=1 if unroll is None else unroll)
    machine = cpu_named(machine)
    short: list[ForCursor] = []

    def set_apart(p: Procedure, rows: ForCursor) -> Procedure:
        test = _short_rows_test(rows, machine)
        if test is None or surely(p, rows, f"not ({test})"):
            return p
        if not surely(p, rows, test):
            p, (branch,) = specialize_(p, rows, test, rc=True)
            rows = expect(ForCursor, branch.body()[0])
        short.append(rows)
        return p

    def step(p: Procedure, loop: ForCursor) -> Procedure:
        if not is_innermost(loop) or (constant_trips(loop) or 2) < 2 or not is_plain(loop):
            return p
        if any(p.forward(rows).is_ancestor_of(loop) for rows in short):
            return p
        if not _suits_a_compiler(loop):
            return on_vectors(p, loop)
        if _is_interleaved(loop):
            return p
        q = on_vectors(p, loop)
        return p if _lane_buffers(q) > _lane_buffers(p) else q

    def on_vectors(p: Procedure, loop: ForCursor) -> Procedure:
        streams = _outgrows_the_caches(loop, machine) if stream is None else stream
        streams = streams and all(map(_is_final, stores(loop)))
        options = {"unroll": unroll or _copies(loop), "stream": streams}
        if _can_repeat(loop) and not streams:  # A masked store is slow on some CPUs.
            with contextlib.suppress(LoopwrightError):
                return vectorize(p, loop, machine, tail="shift", **options)
        return vectorize(p, loop, machine, **options)

    p = at_each(at_each(proc, block, ForCursor, set_apart), block, ForCursor, step)
    while short:  # Last, since they make the most code.
        rows = short.pop()
        with contextlib.suppress(LoopwrightError):
            p = vectorize_outer(p, rows, machine, tail="cut")
            continue
        p = at_each(p, rows, ForCursor, step)
    return p


def _short_rows_test(rows: ForCursor, machine: Machine) -> str | None:
    """A sum over a short row would leave lanes idle, so then each lane takes a row of its own."""
    inside = list(statements(rows.body()))
    passes = [s for s in inside if isinstance(s, ForCursor)]
    lengths = {str(each.hi()) for each in passes}
    if len(lengths) != 1 or not all(map(is_innermost, passes)) or not machine.has("load"):
        return None
    if carried_sums(rows) or not any(map(carried_sums, passes)) or not is_plain(passes[0]):
        return None
    is_ragged = variable(rows) in variables(passes[0].hi().node())
    if is_ragged or any(isinstance(s, CallCursor) for s in inside):
        return None
    lanes = machine.lanes()
    return f"{lengths.pop()} < {2 * lanes} and {rows.hi()} - ({rows.lo()}) >= {4 * lanes}"


def _suits_a_compiler(loop: ForCursor) -> bool:
    """It may not regroup a sum of floats, take both sides of a branch, or call a library."""
    sums = carried_sums(loop)
    if any(s.name() in sums and s.rhs().node().type.is_float() for s in stores(loop)):
        return False
    for e in ir.subexprs(s.rhs().node() for s in stores(loop)):
        is_function = isinstance(e, ir.Intrinsic) and e.function.name not in _KNOWN_TO_COMPILERS
        if is_function or isinstance(e, ir.ExternCall):
            return False
    return not any(isinstance(s, IfCursor) for s in loop.body())


def _is_interleaved(loop: ForCursor) -> bool:
    """Does it step through records, such as pixels? Machines only read every second element."""
    name = variable(loop)
    for s in stores(loop):
        for access in accesses(s):
            if not is_fixed(access, name) and not is_contiguous(access, name):
                step, extents = 0, declaration(s, access.name.name).shape()
                for index, extent in zip(access.idx, extents, strict=True):
                    step = step * (literal(extent.node()) or _NEAR + 1) + (slope(index, name) or 0)
                is_even = isinstance(access, ir.Read) and slope(access.idx[-1], name) == step == 2
                if 1 < step <= _NEAR and not is_even:
                    return True
    return False


def _lane_buffers(p: Procedure) -> int:
    """What a machine has no instruction for runs lane by lane, on the stack."""
    return sum(isinstance(s, ir.Alloc) and s.mem is DRAM_STACK for s in ir.walk(p.node().body))


def _is_final(store: AssignCursor | ReduceCursor) -> bool:
    is_result = isinstance(declaration(store, store.name()), ArgCursor)
    return not len(store.idx()) or (is_result and not isinstance(store, ReduceCursor))


def _can_repeat(loop: ForCursor) -> bool:
    """May its last vector overlap the one before?"""
    only_assigns = all(isinstance(s, AssignCursor | AllocCursor) for s in loop.body())
    is_long = (constant_trips(loop) or _LONG) >= _LONG
    return only_assigns and is_long and not reads_its_results(loop)


def _outgrows_the_caches(loop: ForCursor, machine: Machine) -> bool:
    """Is it one long run of little arithmetic, whose result would be evicted before its use?"""
    arrays = {access.name for access in accesses(loop) if access.idx}
    size = (constant_trips(loop) or 0) * len(arrays) * machine.vector_bytes // machine.lanes()
    return size >= machine.l3_bytes and not _costly_operations(loop)


def _costly_operations(loop: ForCursor) -> int:
    return sum(map(is_costly, ir.subexprs(s.rhs().node() for s in stores(loop))))


def _copies(loop: ForCursor) -> int | None:
    """A long chain, such as a polynomial's, needs independent work beside it."""
    return 4 if _costly_operations(loop) == 1 else None
