"""`vectorize` in Exo's form, where the caller lists the instructions."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from loopwright import ArgumentTypeError, Memory, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    CallCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.errors import MemoryError
from loopwright.primitives import (
    call_site_mem_aware_replace,
    eliminate_dead_code,
    remove_guard,
    set_memory,
    simplify,
    stage_expr,
)

from .._nests import Stmts, chain, expect, require_proc, statements, stmt_at
from .._recorded import divide_loop_
from ..inspection import get_unique_names
from ._loops import cut_last_vector, from_zero
from ._reductions import reductions_in, spread
from ._scalars import Rule, dealias, stage_compute
from ._shapes import concrete, declarations, source
from ._singles import fission_into_singles, parallelize_allocs


class VectorLoop(NamedTuple):
    loop: ForCursor


def check_call_site(proc: Procedure, call_cursor: Stmts) -> Procedure:
    """Return `proc` if each buffer in a call has its parameter's memory and precision."""
    call = expect(CallCursor, stmt_at(proc, call_cursor))
    node, declared = call.node(), declarations(call)
    assert isinstance(node, ir.Call)
    for param, arg in zip(node.callee.params, node.args, strict=True):
        if isinstance(arg, ir.Read | ir.Window) and (param.shape or param.type.is_numeric()):
            given, _ = source(declared, arg.name)
            if not issubclass(given.mem, param.mem) or concrete(given.type) != concrete(param.type):
                raise MemoryError(
                    f"`{node.callee.name}` takes {param.type} @ {param.mem.name()}, "
                    f"but `{arg.name}` is {given.type} @ {given.mem.name()}",
                    at=call,
                    hint="use `set_memory` and `set_precision`",
                )
    return proc


def checked_replace(
    proc: Procedure, stmt: Stmts, subproc: Procedure, quiet: bool = False
) -> Procedure:
    """`replace` from a statement on, where the buffers' memories and precisions fit the callee."""
    return call_site_mem_aware_replace(proc, stmt_at(proc, stmt).expand(0, None), subproc, quiet)


def replace_all_stmts(proc: Procedure, instructions: Sequence[Procedure] | Procedure) -> Procedure:
    """`checked_replace` at each statement, outer first, with the first instruction that fits."""
    require_proc(proc)
    instructions = procs(instructions)
    alive = {s.id for s in ir.walk(proc.node().body)}
    for s in list(statements(proc.body())):
        if s.node().id in alive and (replaced := _first_fit(proc, s, instructions)):
            proc, alive = replaced, {s.id for s in ir.walk(replaced.node().body)}
    return proc


def procs(instructions: Sequence[Procedure] | Procedure) -> Sequence[Procedure]:
    given: list[Any] = (
        list(instructions) if isinstance(instructions, list | tuple) else [instructions]
    )
    if not all(isinstance(each, Procedure) for each in given):
        raise ArgumentTypeError(f"expected a list of instructions, not {instructions!r}")
    return given


def _first_fit(p: Procedure, s: StmtCursor, instructions: Sequence[Procedure]) -> Procedure | None:
    outline = _outline(s.node())
    for instruction in instructions:
        if _outline(instruction.node().body[0]) == outline:
            with contextlib.suppress(SchedulingError):
                return checked_replace(p, s, instruction)
    return None


def _outline(s: ir.Stmt) -> list[type]:
    """Statements that differ in this cannot match, which spares most attempts."""
    return [type(inner) for inner in ir.walk([s])]


def vectorize_with(
    p: Procedure,
    loop: ForCursor,
    width: int,
    precision: Any,
    memory: type[Memory],
    instructions: Sequence[Procedure],
    rules: Sequence[Rule],
    tail: str,
) -> tuple[Procedure, VectorLoop]:
    kept = {s.id for s in ir.walk(p.node().body)} - {s.id for s in ir.walk([loop.node()])}
    cut = "guard" if tail.endswith("predicate") else tail
    p, (outer, lanes, rest) = divide_loop_(from_zero(p, loop), loop, width, cut, rc=True)
    kept |= {rest.node().id} if isinstance(rest, ForCursor) else set()
    for update in reductions_in(lanes):
        with contextlib.suppress(SchedulingError):
            p, _ = spread(p, update, outer, lanes, memory)
    p = _staged(p, lanes, precision, memory, rules)
    p = fission_into_singles(parallelize_allocs(p, lanes), lanes)
    if tail == "cut_and_predicate":
        p, _ = cut_last_vector(p, outer, width)
        for s in list(p.forward(outer).body()):
            p = eliminate_dead_code(p, s.body()[0]) if isinstance(s, ForCursor) else p
    for s in list(statements(p.body())):
        if isinstance(s, ForCursor) and s.node().id not in kept and s.name() == lanes.name():
            p = _implemented(p, s, instructions)
    return simplify(p), VectorLoop(outer)


def _staged(
    p: Procedure, lanes: ForCursor, precision: Any, memory: type[Memory], rules: Sequence[Rule]
) -> Procedure:
    for s in list(statements(p.forward(lanes).body())):
        if isinstance(s, AllocCursor) and not s.is_tensor():
            p = set_memory(p, s, memory)
    p = stage_compute(p, lanes, precision, memory, rules)
    for s in list(statements(p.forward(lanes).body())):
        is_fused = isinstance(s, AssignCursor) and any(
            isinstance(operand, list) for rule in rules for operand in rule(p, s.rhs()) or ()
        )
        p = dealias(p, s) if isinstance(s, AssignCursor | ReduceCursor) and not is_fused else p
    return p


def _implemented(p: Procedure, loop: ForCursor, instructions: Sequence[Procedure]) -> Procedure:
    """Where nothing fits, try without a guard that no one needs, and with a literal in a scalar."""
    trial = p
    for loosen in (None, _unguarded, _with_literal_bound):
        with contextlib.suppress(SchedulingError):
            trial = loosen(trial, trial.forward(loop)) if loosen else trial
            if replaced := _first_fit(trial, trial.forward(loop), instructions):
                return replaced
    return p


def _unguarded(p: Procedure, loop: ForCursor) -> Procedure:
    return remove_guard(p, loop.body()[0]) if isinstance(loop.body()[0], IfCursor) else p


def _with_literal_bound(p: Procedure, loop: ForCursor) -> Procedure:
    s = chain(loop)[-1]
    if isinstance(s, AssignCursor) and isinstance(s.rhs().node(), ir.Const):
        return stage_expr(p, s.rhs(), next(get_unique_names(p)), loop)
    return p
