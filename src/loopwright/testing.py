"""Test schedules and instructions by running them."""

from __future__ import annotations

import numbers
import random
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._compiler.analysis.precision import resolve_precisions
from ._compiler.ir.base import Sym
from ._compiler.ir.errors import ArgumentTypeError, ArgumentValueError, NotEquivalentError
from ._compiler.ir.history import ProcHandle, root_of
from ._compiler.ir.memory import Memory
from ._compiler.ir.nodes import Proc, ScalarType
from ._compiler.ir.tracebacks import trim_tracebacks
from ._compiler.ir.traverse import is_buffer
from ._compiler.runtime.instr_check.errors import InstrMismatchError

__all__ = [
    "InstrMismatchError",
    "NotEquivalentError",
    "SampleOperand",
    "assert_equivalent",
    "check_instr",
    "draw_sizes",
    "fit_sizes",
    "make_inputs",
    "sample_calls",
]

_Ranges = Mapping[str, tuple[float, float]]


def assert_equivalent(
    p: ProcHandle,
    q: ProcHandle,
    *,
    sizes: Mapping[str, int] | None = None,
    trials: int = 16,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    ranges: _Ranges | None = None,
    target: str | None = None,
) -> None:
    """Run both procs on the same random inputs; raise `NotEquivalentError` if they differ.

    The sizes satisfy the assertions of both, and fall on each side of the factors by which
    their loops are divided. Each proc is compiled if the host can run it, and else interpreted.

    Args:
        p, q: the reference, and the proc to test.
        sizes: control arguments to fix, by their names in `p`. `q` need not take these.
        trials: how many calls to compare.
        seed: chooses the sizes and the data.
        rtol: the relative tolerance of floats. The default suits the narrowest type in use.
        atol: the absolute tolerance. The default is `rtol` times the array's median magnitude.
        ranges: for arrays by name, the least and greatest values to try.
        target: the target of `build` that runs `q`, or "interpreter" to compile neither.
    """
    from ._compiler.runtime.sampling.comparison import Options, compare

    proc = _resolved(p, "assert_equivalent")
    root_of(q, "assert_equivalent")
    if not all(isinstance(x, numbers.Real | None) for x in (rtol, atol)):
        raise ArgumentTypeError("`rtol` and `atol` are numbers")
    trials, seed = _natural("trials", trials, 1), _natural("seed", seed, 0)
    options = Options(trials, seed, rtol, atol, _checked_ranges([proc], ranges), target)
    compare(p, q, _controls(proc, sizes), options)


def draw_sizes(
    p: ProcHandle,
    sizes: Mapping[str, int] | None = None,
    *,
    count: int = 16,
    seed: int = 0,
    work: float = 1e5,
) -> list[dict[str, int]]:
    """Up to `count` different sets of control arguments that satisfy the proc's assertions.

    Each agrees with `sizes`, and makes a call run at most about `work` statements, unless the
    assertions demand more. The smallest comes first.
    """
    from ._compiler.runtime.sampling.sizes import Space

    proc, rng = _resolved(p, "draw_sizes"), random.Random(_natural("seed", seed, 0))
    drawn = Space(proc, _controls(proc, sizes)).drawn(_natural("count", count, 1), rng, work)
    return [{name.name: n for name, n in values.items()} for values in drawn]


def fit_sizes(
    p: ProcHandle, sizes: Mapping[str, int] | None = None, *, work: float = 1e5
) -> dict[str, int]:
    """All the control arguments: `sizes`, and for the rest values that satisfy the assertions.

    These lie near the largest power of two at which a call runs at most `work` statements.
    """
    from ._compiler.runtime.sampling.sizes import Space

    proc = _resolved(p, "fit_sizes")
    return {name.name: n for name, n in Space(proc, _controls(proc, sizes)).largest(work).items()}


def make_inputs(
    p: ProcHandle,
    sizes: Mapping[str, int] | None = None,
    *,
    seed: int = 0,
    ranges: _Ranges | None = None,
) -> list[Any]:
    """Every argument of a call, as `build` and `interpret` take them, with random arrays.

    Sizes that are left out come from `fit_sizes`. Unless `ranges` has an array's name, its
    floats lie in [-1, 1], or in [0.5, 1.5] if the proc divides or takes roots or logarithms.
    """
    import numpy as np

    from ._compiler.runtime.packing import packed_signature
    from ._compiler.runtime.sampling.inputs import make_arguments

    proc, rng = _resolved(p, "make_inputs"), np.random.default_rng(_natural("seed", seed, 0))
    controls = _controls(proc, fit_sizes(p, sizes))
    return make_arguments(packed_signature(proc), controls, rng, _checked_ranges([proc], ranges))


def check_instr(
    *instrs: ProcHandle,
    seed: int = 0,
    ulps: float = 8,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    transfers: Mapping[type[Memory], tuple[ProcHandle, ProcHandle]] | None = None,
    trials: int | None = None,
) -> None:
    """Run each instruction's template against its body; raise `InstrMismatchError` on a difference.

    The inputs are random, with sizes and strides that satisfy the assertions. What the body
    leaves alone must keep its bits, and memory past what it touches lies against guard pages.
    A plain proc that calls instructions may be given too, for those that need configuring.
    Instructions for another CPU run under its emulator.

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
        trials: the most calls to try of each instruction, for a quick look at a large library.
    """
    from ._compiler.runtime.instr_check.check import Options, check_instrs

    procs = [_resolved(p) for p in instrs]
    if not procs:
        raise ArgumentTypeError("`check_instr` takes at least one instruction")
    if not isinstance(seed, int) or not isinstance(ulps, int | float):
        raise ArgumentTypeError("`seed` is an integer, and `ulps` a number")
    if trials is not None and (not isinstance(trials, int) or trials < 1):
        raise ArgumentValueError(f"`trials` must be a positive integer, not {trials!r}")
    if gpu := next((p for p in procs if p.instr and p.instr.traits), None):
        raise ArgumentValueError(
            f"`{gpu.name}` is a GPU's instruction",
            hint="test it with `loopwright.platforms.cuda.testing.check_instr`",
        )
    movers = {
        memory: (_resolved(load), _resolved(store))
        for memory, (load, store) in _pairs("transfers", transfers).items()
    }
    check_instrs(procs, Options(seed, ulps, _checked_ranges(procs, ranges), movers, trials))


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


def _resolved(p: object, caller: str = "check_instr") -> Proc:
    return resolve_precisions(root_of(p, caller))


def _natural(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise ArgumentTypeError(f"`{name}` must be an integer, not {value!r}")
    if int(value) < least:
        raise ArgumentValueError(f"`{name}` must be at least {least}, but is {value}")
    return int(value)


def _controls(proc: Proc, sizes: Mapping[str, int] | None) -> dict[Sym, int]:
    if not isinstance(sizes, Mapping | None):
        raise ArgumentTypeError('`sizes` is a dict, such as {"n": 8}')
    params = {p.name.name: p for p in proc.params if not is_buffer(p)}
    values: dict[Sym, int] = {}
    for name, value in (sizes or {}).items():
        if name not in params:
            raise ArgumentValueError(
                f"`{proc.name}` has no size named `{name}`",
                hint=f"its sizes are {', '.join(params)}" if params else "it has no sizes",
            )
        kind = params[name].type
        number = _natural(name, value, 1 if kind is ScalarType.Size else -(2**63))
        values[params[name].name] = bool(number) if kind.is_bool() else number
    return values


def _checked_ranges(procs: list[Proc], ranges: _Ranges | None) -> _Ranges:
    operands = {p.name.name for proc in procs for p in proc.params}
    for name, (lo, hi) in _pairs("ranges", ranges).items():
        if name not in operands or not lo <= hi:
            raise ArgumentValueError(f"`ranges` needs an operand and (least, greatest): {name!r}")
    return ranges or {}


def _pairs(name: str, table: Mapping[Any, Any] | None) -> Mapping[Any, Any]:
    table = {} if table is None else table
    if not isinstance(table, Mapping) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in table.values()
    ):
        raise ArgumentTypeError(f"`{name}` is a dict of pairs")
    return table


trim_tracebacks(globals())
