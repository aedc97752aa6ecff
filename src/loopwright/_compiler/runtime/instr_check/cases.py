"""Choose what to try an instruction on: control arguments, strides and data."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError
from ...ir.nodes import ScalarType
from ...ir.traverse import call_order, expr_syms, is_buffer, operands, subexprs, walk
from ..arithmetic import dtype_of
from ..evaluation import CONFIGS, ConfigState, Env, compile_expr
from ..sampling.views import span_of, view_of
from ..storage import View
from .harness import is_staged

MAX_CASES = 96
MAX_DRAWS = 20_000
MAX_ELEMENTS = 2**16
# Where a mask's count would wrap if a template narrowed it.
_FAR = [sign * (2**bits + k) for bits in (8, 16, 31, 32) for k in (0, 1) for sign in (1, -1)]
_DENSE_RANGE = 66


class Case(NamedTuple):
    controls: dict[Sym, int]
    shapes: dict[Sym, tuple[int, ...]]
    strides: dict[Sym, tuple[int, ...]]


def choose_cases(proc: ir.Proc, rng: random.Random) -> list[Case]:
    """Calls that satisfy the assertions: all the likely ones if they are few, else a sample."""
    controls = [p for p in proc.params if not is_buffer(p)]
    choices = [_candidates(p, proc) for p in controls]
    cases: dict[str, Case] = {}
    for values in _combinations(choices, rng):
        named = {p.name: value for p, value in zip(controls, values, strict=True)}
        for is_spread in (False, True):
            if case := _laid_out(proc, named, is_spread):
                cases[repr(case)] = case
        if len(cases) >= MAX_CASES:
            break
    if not cases:
        raise ArgumentValueError(
            f"found no small arguments that satisfy the assertions of `{proc.name}`",
            at=proc.preds or proc.span,
            hint="check a proc that sets it up and calls it",
        )
    return sorted(cases.values(), key=lambda case: sum(map(abs, case.controls.values())))


def _combinations(choices: Sequence[Sequence[int]], rng: random.Random) -> Iterator[Sequence[int]]:
    if math.prod(map(len, choices)) <= MAX_DRAWS:
        everything = list(itertools.product(*choices))
        yield from rng.sample(everything, len(everything))
    else:
        yield from ([rng.choice(values) for values in choices] for _ in range(MAX_DRAWS))


def _candidates(param: ir.Param, proc: ir.Proc) -> list[int]:
    if param.type.is_bool():
        return [False, True]
    stmts = list(walk(proc.body))
    # Large values of these would make the body slow.
    amounts = [e for p in proc.params for e in p.shape]
    amounts += [e for s in stmts if isinstance(s, ir.For | ir.Alloc | ir.Call) for e in operands(s)]
    exprs = [e for p in call_order([proc]) for s in walk(p.body) for e in operands(s)]
    literals = {
        int(e.value)
        for e in subexprs([*exprs, *amounts, *proc.preds])
        if isinstance(e, ir.Const) and e.type.is_indexable()
    }
    values = set(range(-2, min(max(literals | {16}) + 3, _DENSE_RANGE)))
    values |= {literal + k for literal in literals for k in (-1, 0, 1)}
    if param.name in expr_syms(*amounts):
        values = {value for value in values if abs(value) <= MAX_ELEMENTS}
    else:
        values = {value for value in values if abs(value) < 2**62}.union(_FAR)
    return sorted(value for value in values if value > 0 or param.type is not ScalarType.Size)


def _laid_out(proc: ir.Proc, controls: dict[Sym, int], is_spread: bool) -> Case | None:
    """Dense operands or, where the assertions allow, windows with gaps between their elements."""
    env: Env = {**controls, CONFIGS: ConfigState()}
    views: dict[Sym, View] = {}
    for p in filter(is_buffer, proc.params):
        view = view_of(proc, p, env, is_spread)
        env[p.name] = views[p.name] = View([], view.shape) if is_staged(p) else view
    if not all(compile_expr(pred)(env) for pred in proc.preds):
        return None
    if not all(map(_is_practical, views.values())):
        return None
    shapes = {name: view.shape for name, view in views.items()}
    return Case(controls, shapes, {name: view.strides for name, view in views.items()})


def _is_practical(view: View) -> bool:
    """Is it small, with no two elements in one place?"""
    span = span_of(view)
    return span is not None and span <= 16 * MAX_ELEMENTS and math.prod(view.shape) <= MAX_ELEMENTS


DATA_KINDS = ("short", "full", "edges")


def random_data(
    t: ScalarType,
    count: int,
    kind: str,
    within: tuple[float, float] | None,
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Values whose sums do not depend much on their order.

    "short" floats have so few bits that sums and products are exact; "full" ones use every bit,
    but are positive, so that sums do not cancel.
    """
    dtype = dtype_of(t)
    if not t.is_float():
        lo, hi = map(int, within or t.limits())
        if kind == "edges":
            edges = [lo, lo + 1, -1, 0, 1, t.bits - 1, t.bits, hi // 2, hi // 2 + 1, hi - 1, hi]
            return rng.choice(np.array([v for v in edges if lo <= v <= hi], dtype), count)
        if kind == "short" and not within:
            lo, hi = max(lo, -9), min(hi, 20)
        return rng.integers(lo, hi, count, dtype, endpoint=True)
    if within:
        values = rng.uniform(*within, count)
    elif kind == "edges":
        values = rng.choice([0.0, -0.0, 1.0, -1.0, 2.5, math.inf, -math.inf, math.nan], count)
    elif kind == "short":
        values = rng.integers(*((-3, 4) if t.bits == 16 else (-255, 256)), count) / 16
    else:
        values = rng.uniform(1, 2, count)
    with np.errstate(all="ignore"):
        return values.astype(dtype)
