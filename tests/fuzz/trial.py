"""Apply one step, and put its result to every check."""

import random
import traceback
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from loopwright import (
    LoopwrightError,
    MemGenError,
    RaceError,
    SchedulingError,
    TypeCheckError,
)
from loopwright._compiler.analysis.precision import resolve_precisions
from loopwright._compiler.backend.checks import check_proc
from loopwright._compiler.backend.library import emit_library
from loopwright._compiler.ir.base import fresh_id
from loopwright._compiler.ir.history import Trust
from loopwright._compiler.ir.traverse import call_order

from . import meaning, structure
from .faults import Case, Fault, primitive_of
from .library import NAMES, program

# These may regroup float sums and products.
_REGROUPING = {
    *("reorder_loops", "lift_scope", "reorder_stmts", "fission", "autofission", "fuse"),
    *("stage_mem", "merge_writes", "split_write", "left_reassociate_expr"),
    *("lift_reduce_constant", "call_eqv", "use_fma", "spread_reduction"),
    "sum_in_closed_form",
}
# What these leave undecided may be refused at emission.
_DEFERRING = {
    "precisions": {
        "set_precision",
        "replace",
        "replace_all",
        "replace_once",
        "call_eqv",
        "insert_noop_call",
    },
    "layouts": {
        *("set_window", "set_memory", "stage_mem", "autolift_alloc", "call_eqv"),
        *("replace", "replace_all", "replace_once", "call_site_mem_aware_replace"),
    },
    "races": {"parallelize_loop", "bind_loop", "call_eqv"},
}


@contextmanager
def no_stray_exception():
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        detail = "".join(traceback.format_exception(error, limit=-4))
        raise Fault(f"{type(error).__name__} escaped from {where.name}", detail) from None


class State:
    """A proc that has passed the checks, with inputs and its outcomes on them."""

    def __init__(self, case, p):
        self.case, self.p, self.text = case, p, str(p)
        # Under a name of its own, so that it can share a C file.
        self.kernel = replace(p.node(), name=f"kernel{fresh_id()}", instr=None)
        self.inputs, self.outcomes = [], []
        self.is_emittable = False
        self.has_rounded = False

    def may_defer(self, what):
        return not _DEFERRING[what].isdisjoint(map(primitive_of, self.case.steps))

    def run(self, inputs):
        self.inputs, self.outcomes = inputs, [meaning.run(self.kernel, given) for given in inputs]

    def check_unchanged(self):
        if str(self.p) != self.text:
            raise Fault("a step changed the proc that it was given")


def start(text):
    """The first state; None if the program is refused, or has no meaning on any input."""
    with no_stray_exception():
        try:
            state = State(Case(text), program(text))
            resolve_precisions(state.kernel)
        except LoopwrightError:
            return None
        structure.reparsed(state.p, state.text)
        if not _check_emission(state, is_new=True):
            return None
        state.run(meaning.inputs_for(random.Random(state.text), state.kernel))
        return state if any(state.outcomes) else None


def apply(state, step):
    """The proc that a step makes; None if it is refused."""
    with no_stray_exception():
        try:
            result = eval(step, {**NAMES, "p": state.p})
        except LoopwrightError as error:
            str(error)
            if isinstance(error, SchedulingError) and not error.primitive:
                raise Fault("a refusal names no primitive", error.message) from None
            return None
        return result[0] if isinstance(result, tuple) else result


def check(before, step, q, sample=list):
    """The state after a step. It has no inputs if nothing more can be checked of it."""
    with no_stray_exception():
        after = State(before.case.then(step), q)
        before.check_unchanged()
        structure.check_unique(q)
        structure.check_forwarding(before.p, q, step, sample)
        record = q.node().step
        if record.trust is Trust.UNSAFE:
            if q.derives_from(before.p) or not q.unsafe_steps():
                raise Fault("an unchecked step is not reported")
            return after
        try:
            structure.check_types(resolve_precisions(after.kernel))
        except TypeCheckError as error:
            if primitive_of(step) not in _DEFERRING["precisions"]:
                raise Fault("the precisions no longer agree", error.message) from None
            return after
        try:
            _compare(before, after, step)
        except TypeCheckError:
            # The interpreter refuses a window for a tensor, as emission then must.
            if _check_emission(after):
                raise
            after.run([])
        twin = structure.reparsed(q, after.text).node()
        _require_same(after, twin, "the text reads back with another meaning")
        if _check_emission(after) and " par(" in after.text:
            if backwards := meaning.with_par_loops_reversed(after.kernel):
                _require_same(after, backwards, "the order of a `par` loop matters")
        return after


def _require_same(state, other, kind):
    """On the largest input."""
    for given, want in list(zip(state.inputs, state.outcomes, strict=True))[-1:]:
        if want and (problem := meaning.difference(want, meaning.run(other, given))):
            raise Fault(kind, problem)


def _compare(before, after, step):
    name, record = primitive_of(step), after.p.node().step
    inputs, wanted = before.inputs, before.outcomes
    if name in ("partial_eval", "transpose", "add_assertion", "set_window", "set_precision"):
        is_dense = name == "set_window"
        after.run(meaning.inputs_for(random.Random(after.text), after.kernel, is_dense))
        if record.trust is Trust.PRECISION:
            return
        inputs = [_as_before(before, after, given) for given in after.inputs]
        wanted = [given and _as_after(after, meaning.run(before.kernel, given)) for given in inputs]
    else:
        after.run(inputs)
    if record.trust is Trust.PRECISION:
        return
    changed = _changed_configs(before.p, after.p)
    for old, new, want, got in zip(inputs, after.inputs, wanted, after.outcomes, strict=True):
        if want and (problem := meaning.difference(want, got, changed)):
            if name in _REGROUPING and got:
                if meaning.rounds(before.kernel, old) or meaning.rounds(after.kernel, new):
                    after.has_rounded = True
                    continue
            raise Fault("the result differs", f"{problem}\ngiven {meaning.shown(old)}")
    if name == "set_window":
        after.run(meaning.inputs_for(random.Random(after.text), after.kernel))


def _changed_configs(p, q):
    changed, proc = set(), q.node()
    while proc is not p.node():
        changed, proc = changed | proc.step.changed_configs, proc.step.parent
    return changed


def _transposed(after):
    record = after.p.node().step
    return dict(record.arguments)["arg_cursor"].node() if record.primitive == "transpose" else None


def _as_before(before, after, given):
    """The input that stands for `given` under the old signature; None if there is none."""
    record, args = after.p.node().step, dict(given.args)
    if record.primitive == "partial_eval":
        args |= dict(record.arguments)
    if param := _transposed(after):
        array = args[param.name.name].T
        if param.is_window and 1 in array.shape:
            return None  # the stride of an axis of one element is arbitrary
        args[param.name.name] = array if param.is_window else np.ascontiguousarray(array)
    return given._replace(args={arg.name(): args[arg.name()] for arg in before.p.args()})


def _as_after(after, outcome):
    if outcome and (param := _transposed(after)):
        outcome.buffers[param.name.name] = outcome.buffers[param.name.name].T
    return outcome


def _check_emission(state, is_new=False):
    """The gate before emission may refuse only what some step is allowed to leave to it."""
    procs = call_order([resolve_precisions(state.kernel)])
    try:
        for proc in procs:
            check_proc(proc)
        if "set_memory" in "".join(state.case.steps):
            emit_library([state.kernel], "kernel.h")  # a memory refuses only when it is asked
    except (TypeCheckError, MemGenError) as error:
        if not (is_new or state.may_defer("races" if isinstance(error, RaceError) else "layouts")):
            raise Fault("emission is refused", error.message) from None
        return False
    state.is_emittable = True
    return True


def replay(case):
    """The last state of a case; None if some part of it is refused. Raises its `Fault`."""
    state = start(case.program)
    for step in case.steps:
        q = state and state.inputs and apply(state, step)
        state = check(state, step, q) if q else None
    return state
