"""Schedules that are made of other schedules, and need no trust."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..ir import nodes as ir
from ..ir.errors import ArgumentTypeError, InvalidCursorError, LimitError, SchedulingError
from ..ir.printer import describe
from .cursors.base import Cursor
from .kinds import Block, Count, LoopOrIf, Name, NewExpr, Subprocs, coerce
from .new_exprs import Fragment
from .primitive import commit, refusing_as
from .primitives.nesting import lift_scope
from .primitives.replacing import replace_matches
from .primitives.staging import staged_window
from .sites import context_at

if TYPE_CHECKING:
    from ..procedure import Procedure

Schedule = Callable[..., "Procedure"]

MAX_REPEATS = 10_000


def repeat(sched: Schedule, n_times: int | None = None, verbose: bool = False) -> Schedule:
    """An operator that applies `sched` with the same arguments `n_times`, or else until it is
    refused or changes nothing."""
    if not callable(sched) or not isinstance(n_times, int | None):
        raise ArgumentTypeError("`repeat` takes a scheduling operator, and a count or None")

    def repeated(proc: Procedure, *args: Any, **kwargs: Any) -> Procedure:
        if n_times is not None:
            for _ in range(n_times):
                proc = sched(proc, *args, **kwargs)
            return proc
        for count in range(MAX_REPEATS):
            try:
                new = sched(proc, *args, **kwargs)
            except LimitError:
                raise
            except (SchedulingError, TypeError, ValueError, InvalidCursorError) as refusal:
                # A cursor that the first application used up has done its work.
                if isinstance(refusal, InvalidCursorError) and count == 0:
                    raise
                if verbose:
                    print(f"repeat ended with: {refusal}")
                return proc
            if _is_unchanged(proc._root, new._root):
                return proc
            proc = new
        raise LimitError(
            f"`repeat` was still going after {MAX_REPEATS:,} applications",
            hint="this step is never refused: pass `n_times`",
        )

    return repeated


def _is_unchanged(old: ir.Proc, new: ir.Proc) -> bool:
    if (old.name, old.body, old.preds) != (new.name, new.body, new.preds):
        return False
    return list(map(describe, old.params)) == list(map(describe, new.params))


def sched_seq(proc: Procedure, sched_list: Iterable[Schedule | Sequence[Any]]) -> Procedure:
    """Apply each item in turn: an operator, or a tuple of an operator and its arguments."""
    for item in sched_list:
        op, *args = item if isinstance(item, list | tuple) and item else [item]
        if not callable(op):
            raise ArgumentTypeError(
                f"expected an operator or a tuple that starts with one, not {item!r}"
            )
        proc = op(proc, *args)
    return proc


def loop_hack(
    sched: Schedule, find_func: Callable[[Procedure], Sequence[Cursor]], verbose: bool = False
) -> Schedule:
    """An operator that applies `sched` at each of `find_func(proc)`, searching anew each time."""

    def at_each(proc: Procedure, *args: Any, **kwargs: Any) -> Procedure:
        for k in range(len(find_func(proc))):
            cursor = find_func(proc)[k]
            if verbose:
                print(cursor)
            proc = sched(proc, cursor, *args, **kwargs)
        return proc

    return at_each


def _replace_each(
    name: str, proc: Procedure, subprocs: object, mem_aware: bool, once: bool
) -> Procedure:
    with refusing_as(name):
        for subproc in coerce(Subprocs, proc, subprocs):
            edit = replace_matches(proc, subproc._root, mem_aware, once)
            if edit.splices:
                proc = commit(proc, edit, name, {"subprocs": subproc, "mem_aware": mem_aware})
    return proc


def replace_all(
    proc: Procedure, subprocs: Procedure | Sequence[Procedure], mem_aware: bool = True
) -> Procedure:
    """For each subproc in order, `replace` at every place that fits, if any does."""
    return _replace_each("replace_all", proc, subprocs, mem_aware, once=False)


def replace_once(
    proc: Procedure, subprocs: Procedure | Sequence[Procedure], mem_aware: bool = True
) -> Procedure:
    """For each subproc in order, `replace` at the first place that fits, if there is one."""
    return _replace_each("replace_once", proc, subprocs, mem_aware, once=True)


def lift_if(proc: Procedure, cursor: Cursor | str, n_lifts: int = 1) -> Procedure:
    """Apply `lift_scope` to an `if` several times."""
    with refusing_as("lift_if"):
        scope, count = coerce(LoopOrIf, proc, cursor), coerce(Count, proc, n_lifts)
    for _ in range(count):
        proc = lift_scope(proc, scope)
    return proc


def infer_window(proc: Procedure, block: Cursor | str, buffer_name: str) -> str:
    """A window of a buffer that holds all that the block touches of it, such as "A[i, 0:n]"."""
    with refusing_as("infer_window"):
        cursor, text = coerce(Block, proc, block), coerce(Name, proc, buffer_name)
        name, idx = staged_window(cursor, Fragment.of(proc, text))
    return describe(ir.Window(name, tuple(idx), ir.ScalarType.R)) if idx else text


def surely(proc: Procedure, block: Cursor | str, condition: object) -> bool:
    """Does a quick proof show that the condition holds just before the block?

    False means only that it was not shown. This never waits for the solver, as a refusal does.
    """
    with refusing_as("surely"):
        cursor, claim = coerce(Block, proc, block), coerce(NewExpr, proc, condition)
        ctx = context_at(cursor)
        return ctx.surely(ctx.condition(claim.typed(cursor, ir.ScalarType.Bool)))
