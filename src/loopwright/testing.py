"""Tests for libraries of instructions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ._compiler.analysis.precision import resolve_precisions
from ._compiler.ir.errors import ArgumentTypeError, ArgumentValueError
from ._compiler.ir.history import ProcHandle
from ._compiler.ir.memory import Memory
from ._compiler.ir.nodes import Proc
from ._compiler.runtime.instr_check.errors import InstrMismatchError
from ._compiler.runtime.interpreter import root_of

__all__ = ["InstrMismatchError", "SampleOperand", "check_instr", "sample_calls"]


def check_instr(
    *instrs: ProcHandle,
    seed: int = 0,
    ulps: float = 8,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    transfers: Mapping[type[Memory], tuple[ProcHandle, ProcHandle]] | None = None,
) -> None:
    """Run each instruction's template against its body; raise `InstrMismatchError` on a difference.

    The inputs are random, with sizes and strides that satisfy the assertions. What the body
    leaves alone must keep its bits, and memory past what it touches lies against guard pages.
    A plain proc that calls instructions may be given too, for those that need configuring.

    Args:
        instrs: the instructions, which share one compile.
        seed: chooses the inputs.
        ulps: how far a float result may be off, in units of the last place of the result or of
            1.0, whichever is larger. The error that an instruction declares is added.
        ranges: for operands by name, the least and greatest values to try. Other operands also
            get infinities, NaNs and both zeros.
        transfers: for a memory whose `window` is not a C object that holds the elements in
            order, the instructions `(load, store)` that copy into it and out of it. Each takes
            `dst, src`, after sizes for as many of their leading extents as it likes.
    """
    from ._compiler.runtime.instr_check.check import Options, check_instrs

    procs = [_resolved(p) for p in instrs]
    if not procs:
        raise ArgumentTypeError("`check_instr` takes at least one instruction")
    if not isinstance(seed, int) or not isinstance(ulps, int | float):
        raise ArgumentTypeError("`seed` is an integer, and `ulps` a number")
    if gpu := next((p for p in procs if p.instr and p.instr.traits), None):
        raise ArgumentValueError(
            f"`{gpu.name}` is a GPU's instruction",
            hint="test it with `loopwright.platforms.cuda.testing.check_instr`",
        )
    operands = {p.name.name for proc in procs for p in proc.params}
    for name, (lo, hi) in _pairs("ranges", ranges).items():
        if name not in operands or not lo <= hi:
            raise ArgumentValueError(f"`ranges` needs an operand and (least, greatest): {name!r}")
    movers = {
        memory: (_resolved(load), _resolved(store))
        for memory, (load, store) in _pairs("transfers", transfers).items()
    }
    check_instrs(procs, Options(seed, ulps, ranges or {}, movers))


class SampleOperand(NamedTuple):
    """One buffer of a sample call, as numpy arrays of its shape.

    `touched` and `written` are true for the elements that the body reads or writes, and writes.
    """

    before: Any
    after: Any
    touched: Any
    written: Any


def sample_calls(
    instr: ProcHandle, *, seed: int = 0, ranges: Mapping[str, tuple[float, float]] | None = None
) -> list[dict[str, int | SampleOperand]]:
    """Calls like those that `check_instr` tries, by parameter name, with what the body does.

    They are for a platform that has its own way to run a template.
    """
    import numpy as np

    from ._compiler.runtime.instr_check.trial import sample_runs

    proc, calls = _resolved(instr), []
    if not isinstance(seed, int):
        raise ArgumentTypeError("`seed` is an integer")
    for controls, operands in sample_runs(proc, seed, _pairs("ranges", ranges)):
        call: dict[str, int | SampleOperand] = {str(name): n for name, n in controls.items()}
        for name, operand in operands.items():
            flags = np.zeros((2, operand.before.size), bool)
            flags[0, list(operand.touched)] = flags[1, list(operand.written)] = True
            parts = (operand.before, operand.expected, *flags)
            call[str(name)] = SampleOperand(*(np.asarray(part[operand.offsets]) for part in parts))
        calls.append(call)
    return calls


def _resolved(p: object) -> Proc:
    return resolve_precisions(root_of(p, "check_instr"))


def _pairs(name: str, table: Mapping[Any, Any] | None) -> Mapping[Any, Any]:
    table = {} if table is None else table
    if not isinstance(table, Mapping) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in table.values()
    ):
        raise ArgumentTypeError(f"`{name}` is a dict of pairs")
    return table
