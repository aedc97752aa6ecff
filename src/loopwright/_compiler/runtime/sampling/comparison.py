"""Run two procs on the same random inputs, and compare what they leave."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...analysis.precision import resolve_precisions
from ...backend.library import needs_gpu
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, Counterexample, NotEquivalentError
from ...ir.history import ProcHandle, unsafe_steps
from ...ir.nodes import ScalarType
from ...ir.printer import describe
from ...ir.traverse import call_order, is_buffer, substitute_expr, walk
from ..build import build
from ..host import missing_features
from ..interpreter import interpret
from ..toolchain import native_features
from .inputs import Ranges, copy_of, make_arguments
from .sizes import Space

INTERPRETER = "interpreter"

_COMPILED_WORK, _INTERPRETED_WORK = 2e7, 3e4
# What regrouping a long sum may cost, and one unit in the last place.
_TOLERANCES = {ScalarType.BF16: 5e-2, ScalarType.F16: 1e-2, ScalarType.F32: 5e-5}
_FINEST_TOLERANCE = 1e-11
_ULPS = {ScalarType.BF16: 2**-7, ScalarType.F16: 2**-10, ScalarType.F32: 2**-23}


class Options(NamedTuple):
    trials: int
    seed: int
    rtol: float | None
    atol: float | None
    ranges: Ranges
    target: str | None


def compare(p: ProcHandle, q: ProcHandle, fixed: Mapping[Sym, int], options: Options) -> None:
    ours, theirs = resolve_precisions(p._root), resolve_precisions(q._root)
    places = _places(ours, theirs, fixed)
    targets = [_host_target(ours), options.target or _host_target(theirs)]
    if options.target == INTERPRETER:
        targets[0] = INTERPRETER
    run_p, run_q = map(_runner, (p, q), targets)
    work = _COMPILED_WORK if targets == ["c", "c"] else _INTERPRETED_WORK
    both, rng = _with_demands_of(ours, theirs, places), np.random.default_rng(options.seed)
    draws = Space(both, fixed).drawn(options.trials, random.Random(options.seed), work, [theirs])
    rtol = _tolerance(ours, theirs) if options.rtol is None else options.rtol
    for number in range(options.trials):
        controls = draws[number % len(draws)]
        expected = make_arguments(both, controls, rng, options.ranges, is_spread=number % 2 == 1)
        got = [copy_of(param, expected[k]) for param, k in zip(theirs.params, places, strict=True)]
        run_p(*expected)
        run_q(*got)
        for k, value in zip(places, got, strict=True):
            param = ours.params[k]
            if is_buffer(param) and (text := _mismatch(param, expected[k], value, rtol, options)):
                sizes = {name.name: n for name, n in controls.items()}
                unsafe = ", ".join(unsafe_steps(q._root))
                raise NotEquivalentError(
                    f"the two procs leave different values in `{param.name}`",
                    example=Counterexample(sizes, (), text),
                    hint=f"these steps were not proved: {unsafe}" if unsafe else None,
                )


def _places(p: ir.Proc, q: ir.Proc, fixed: Mapping[Sym, int]) -> list[int]:
    """Where each parameter of `q` stands among those of `p`. It may lack those that are fixed."""
    places = list(range(len(p.params)))
    if len(q.params) < len(places):
        kept = {param.name.name for param in q.params}
        places = [k for k, a in enumerate(p.params) if a.name not in fixed or a.name.name in kept]
    if [_kind(p.params[k]) for k in places] != list(map(_kind, q.params)):
        ours, theirs = (", ".join(map(describe, proc.params)) for proc in (p, q))
        raise ArgumentValueError(
            f"the procs take different arguments: ({ours}) and ({theirs})",
            hint="give in `sizes=` the values that `partial_eval` fixed",
        )
    return places


def _kind(p: ir.Param) -> tuple[bool, bool, int]:
    return is_buffer(p), p.type.is_bool(), len(p.shape)


def _with_demands_of(p: ir.Proc, q: ir.Proc, places: list[int]) -> ir.Proc:
    """`p`, taking only the calls that `q` takes too."""
    params, names = list(p.params), dict[Sym, Sym]()
    for other, k in zip(q.params, places, strict=True):
        names[other.name] = params[k].name
        params[k] = replace(params[k], is_window=params[k].is_window and other.is_window)
    preds = (*p.preds, *(substitute_expr(pred, names) for pred in q.preds))
    return replace(p, params=tuple(params), preds=preds)


def _host_target(proc: ir.Proc) -> str:
    procs = call_order([proc])
    memories = {s.mem for p in procs for s in walk(p.body) if isinstance(s, ir.Alloc)}
    features = {f for m in memories for f in m.features}
    features.update(f for p in procs if p.instr for f in p.instr.features)
    is_callable = not proc.instr and all(
        p.mem.addressable and not p.mem.tiling for p in proc.params
    )
    is_native = not needs_gpu(proc) and not missing_features(native_features(features))
    return "c" if is_callable and is_native else INTERPRETER


def _runner(p: ProcHandle, target: str) -> Callable[..., None]:
    return functools.partial(interpret, p) if target == INTERPRETER else build(p, target)


def _tolerance(*roots: ir.Proc) -> float:
    """For the narrowest float type in use, and the instructions that approximate."""
    procs = call_order(roots)
    types = {s.type for p in procs for s in walk(p.body) if isinstance(s, ir.Alloc)}
    types.update(param.type for p in procs for param in p.params)
    errors = [
        2 * p.instr.ulps * _ULPS.get(param.type, 0)
        for p in procs
        if p.instr and p.instr.ulps
        for param in p.params
    ]
    return max(_FINEST_TOLERANCE, *(_TOLERANCES.get(t, 0) for t in types), *errors)


def _mismatch(
    param: ir.Param, expected: NDArray[Any], got: NDArray[Any], rtol: float, options: Options
) -> str | None:
    if param.type.is_float():
        expected, got = expected.astype(np.float64), got.astype(np.float64)
        finite = np.abs(expected[np.isfinite(expected)])
        # An element that cancels to nearly zero keeps the error of its typical neighbour.
        typical = float(np.median(finite[finite > 0])) if finite.any() else 0.0
        atol = rtol * typical if options.atol is None else options.atol
        differs = ~np.isclose(got, expected, rtol, atol, equal_nan=True)
    else:
        differs = np.asarray(got != expected)
    if not differs.any():
        return None
    at = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
    return (
        f"{param.name}{list(at) or ''} is {expected[at]:.9g} after the first and {got[at]:.9g} "
        f"after the second; {differs.sum()} of {differs.size} elements differ"
    )
