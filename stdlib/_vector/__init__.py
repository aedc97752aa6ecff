"""`vectorize`, and the steps of which Exo's form of it is made."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError, Memory, Procedure, SchedulingError
from loopwright.cursors import ForCursor
from loopwright.platforms import Machine

from .._nests import Loop, loop_at, require_counts
from .._records import recording
from ._listed import (
    VectorLoop,
    check_call_site,
    checked_replace,
    procs,
    replace_all_stmts,
    vectorize_with,
)
from ._loops import Options, Vectorized, vectorize_for
from ._scalars import (
    Rule,
    abs_rule,
    bind_and_set_expr,
    dealias,
    dealiasing_pass,
    fma_rule,
    stage_compute,
    stage_expr_into_memory,
)
from ._singles import (
    batch_loop,
    fission_into_singles,
    interleave_loop,
    ordered_stage_expr,
    parallelize_all_reductions,
    parallelize_allocs,
    parallelize_and_lift_alloc,
    parallelize_reduction,
)

__all__ = [
    "abs_rule",
    "batch_loop",
    "bind_and_set_expr",
    "check_call_site",
    "checked_replace",
    "dealias",
    "dealiasing_pass",
    "fission_into_singles",
    "fma_rule",
    "interleave_loop",
    "ordered_stage_expr",
    "parallelize_all_reductions",
    "parallelize_allocs",
    "parallelize_and_lift_alloc",
    "parallelize_reduction",
    "replace_all_stmts",
    "stage_compute",
    "stage_expr_into_memory",
    "vectorize",
    "vectorize_outer",
    "vectorize_predicate_tail",
]

_TAILS = ("cut_and_predicate", "predicate", "cut", "cut_and_guard", "perfect", "guard", "shift")
_CONFLICT = re.compile(r"(would change|has been written to) `(\w+)`")
_DEPENDENCE_HINT = (
    "vectorize another loop, after `reorder_loops`, or split this statement off with `fission`; "
    "a reduction is spelt `s += e` or `s = max(s, e)`, and is not read within the loop"
)
_USAGE = (
    "call `vectorize(p, loop, machine)` with `native()` or one of `platforms.MACHINES`, "
    "or `vectorize(p, loop, vec_width, precision, mem_type, instructions)`"
)


@recording
def vectorize(
    proc: Procedure,
    loop: Loop,
    vec_width: Machine | int | None = None,
    precision: Any = None,
    mem_type: type[Memory] | None = None,
    instructions: Sequence[Procedure] = (),
    rules: Sequence[Rule] = (),
    tail: str = "cut_and_predicate",
    *,
    machine: Machine | None = None,
    unroll: int | None = None,
    stream: bool = False,
) -> tuple[Procedure, Vectorized | VectorLoop]:
    """Run an innermost loop on a machine's vectors: `vectorize(p, loop, machine)`.

    In Exo's form, a width, a precision, a memory and instructions stand for the machine.

    Args:
        tail: the last, partial vector is masked ("cut_and_predicate"), as are all ("predicate"),
            or it stays scalar ("cut", "cut_and_guard"), or there is none ("perfect"),
            or it moves back to overlap the one before ("shift"; a shorter loop stays scalar).
        unroll: how many vectors an iteration takes, each with its own accumulators. By default
            that is up to four in a reduction, and else one.
        stream: whether stores bypass the caches.
    """
    loop, tail = loop_at(proc, loop), _tail(tail, _TAILS)
    require_counts(**({} if unroll is None else {"unroll": unroll}))
    with _refusing("vectorize", loop):
        match (vec_width, machine), mem_type:
            case (Machine() as chosen, None) | (None, Machine() as chosen), None:
                if not (precision or instructions or rules):
                    return vectorize_for(proc, loop, chosen, Options(tail, unroll, bool(stream)))
            case (int(width), None), type() as memory if precision and not (unroll or stream):
                require_counts(vec_width=width)
                listed = procs(instructions)
                return vectorize_with(proc, loop, width, precision, memory, listed, rules, tail)
    raise ArgumentTypeError("expected a `Machine`, or else Exo's arguments", hint=_USAGE)


@recording
def vectorize_outer(
    proc: Procedure, loop: Loop, machine: Machine, tail: str = "cut_and_predicate"
) -> tuple[Procedure, Vectorized]:
    """As `vectorize`, for a loop that holds others: each lane runs those for its own iteration."""
    loop, options = loop_at(proc, loop), Options(_tail(tail, _TAILS), is_outer=True)
    if not isinstance(machine, Machine):
        raise ArgumentTypeError(f"expected a `Machine`, not {machine!r}", hint="try `native()`")
    with _refusing("vectorize_outer", loop):
        return vectorize_for(proc, loop, machine, options)


@recording
def vectorize_predicate_tail(
    proc: Procedure,
    loop: Loop,
    vec_width: int,
    precision: Any,
    mem_type: type[Memory],
    instructions: Sequence[Procedure] = (),
    rules: Sequence[Rule] = (),
    tail: str = "cut_and_predicate",
) -> tuple[Procedure, Vectorized | VectorLoop]:
    """`vectorize` in Exo's form, with a tail that is masked."""
    tail = _tail(tail, _TAILS[:2])
    return vectorize(proc, loop, vec_width, precision, mem_type, instructions, rules, tail, rc=True)


def _tail(tail: str, choices: Sequence[str]) -> str:
    if tail not in choices:
        raise ArgumentValueError(f"`tail` is one of {', '.join(choices)}, not {tail!r}")
    return "predicate" if tail == "guard" else tail


@contextlib.contextmanager
def _refusing(name: str, loop: ForCursor) -> Iterator[None]:
    try:
        yield
    except SchedulingError as error:
        if conflict := _CONFLICT.search(error.message):
            error.message = f"its iterations depend on one another through `{conflict[2]}`"
            error.hint = _DEPENDENCE_HINT
        error.message = f"`{loop.name()}` cannot run on vectors: {error.message}"
        error.primitive = name
        error.locate(loop)
        raise
