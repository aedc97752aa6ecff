"""Choose control arguments that satisfy a proc's assertions."""

from __future__ import annotations

import contextlib
import functools
import math
import random
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ...analysis import solver, terms
from ...analysis.context import Context
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, LimitError
from ...ir.nodes import ScalarType
from ...ir.operators import conjuncts
from ...ir.traverse import call_order, expr_syms, is_buffer, operands, subexprs, walk
from ..arguments import stride_pins
from ..evaluation import CONFIGS, Code, ConfigState, Env, compile_expr
from .views import span_of, view_of

Controls: TypeAlias = dict[Sym, int]

_NEARBY = 130
_MAX_TRIES = 1500
_LARGEST_LITERAL = 4096
_UNKNOWN_TRIPS = 16


class Space:
    """The control arguments of a proc, some of which are fixed."""

    def __init__(self, proc: ir.Proc, fixed: Mapping[Sym, int]) -> None:
        self.proc, self.fixed = proc, fixed
        self.controls = [p for p in proc.params if not is_buffer(p)]
        self.free = [p for p in self.controls if p.name not in fixed]
        self._asserted = sorted(_literals(proc.preds))
        # Each condition is tested as soon as the last value that it needs is chosen.
        self._depth = {p.name: k + 1 for k, p in enumerate(self.free)}
        self._due: list[list[Code]] = [[] for _ in range(len(self.free) + 1)]
        for p in filter(is_buffer, proc.params):
            pins = [value for stride, value in stride_pins(proc) if stride.name is p.name]
            self._depth[p.name] = self._depth_of(*p.shape, *pins)
            if p.name in expr_syms(*proc.preds):
                self._due[self._depth[p.name]].append(functools.partial(self._lay_out, p))
        for pred in conjuncts(proc.preds):
            self._due[self._depth_of(pred)].append(compile_expr(pred))

    def _depth_of(self, *exprs: ir.Expr) -> int:
        return max((self._depth.get(name, 0) for name in expr_syms(*exprs)), default=0)

    def nearest(self, wanted: Mapping[Sym, int]) -> Controls:
        """Values close to those wanted, at which the assertions hold."""
        found = self._search(wanted) or self._search(self._solved(wanted))
        if found is None:
            given = ", ".join(f"{name}={value}" for name, value in self.fixed.items())
            raise ArgumentValueError(
                f"found no arguments that satisfy the assertions of `{self.proc.name}`"
                + (f" with {given}" if given else ""),
                at=self.proc.preds or self.proc.span,
            )
        return {p.name: found[p.name] for p in self.controls}

    def _search(self, wanted: Mapping[Sym, int]) -> Env | None:
        env: Env = {**self.fixed, CONFIGS: ConfigState()}
        tries = iter(range(_MAX_TRIES))
        choices = [self._around(p, wanted[p.name]) for p in self.free]

        def extend(depth: int) -> bool:
            if not all(holds(env) for holds in self._due[depth]):
                return False
            if depth == len(self.free):
                return True
            for value, _ in zip(choices[depth], tries, strict=False):
                env[self.free[depth].name] = value
                if extend(depth + 1):
                    return True
            return False

        return env if extend(0) else None

    def _lay_out(self, p: ir.Param, env: Env) -> bool:
        env[p.name] = view_of(self.proc, p, env)
        return span_of(env[p.name]) is not None

    def _around(self, p: ir.Param, wanted: int) -> list[int]:
        if p.type.is_bool():
            return [bool(wanted % 2), not wanted % 2]
        values = {*range(wanted - _NEARBY, wanted + _NEARBY), *range(1, 18)}
        for literal in self._asserted:
            values |= {literal - 1, literal, literal + 1}
            for anchor in (wanted, *self._asserted):
                values |= {(anchor // literal + k) * literal for k in range(-2, 4)}
        allowed = (v for v in values if v > 0 or p.type is ScalarType.Index)
        return sorted(allowed, key=lambda value: (abs(value - wanted), -value))

    def _solved(self, wanted: Mapping[Sym, int]) -> Mapping[Sym, int]:
        """Ask the solver, within ever wider ranges round what is wanted."""
        facts = [*Context.of(self.proc).facts]
        facts += [terms.eq(terms.Lin.of(name), int(n)) for name, n in self.fixed.items()]
        for radius in (16, 256, 4096, 2**62):
            box = [
                terms.within(terms.Lin.of(p.name) - wanted[p.name], -radius, radius)
                for p in self.free
            ]
            with contextlib.suppress(LimitError):
                if model := solver.find_model([*facts, *box]):
                    return {p.name: model(terms.Lin.of(p.name)) for p in self.free}
        return wanted

    def largest(self, work: float) -> Controls:
        """Values near one power of two, at which the proc runs at most `work` statements."""
        best = self.nearest(self._all(1))
        for power in range(1, 23):
            values = self.nearest(self._all(2**power))
            if work_of(self.proc, values) > max(work, work_of(self.proc, best)):
                break
            best = values
        return best

    def _all(self, size: int) -> Controls:
        return {p.name: size if p.type is ScalarType.Size else 1 for p in self.free}

    def drawn(
        self, count: int, rng: random.Random, work: float, procs: Sequence[ir.Proc] = ()
    ) -> list[Controls]:
        """Varied values, least work first. They straddle the factors that `procs` mention."""
        stmts = (s for p in call_order([self.proc, *procs]) for s in walk(p.body))
        bounds = [e for s in stmts if isinstance(s, ir.For | ir.If) for e in operands(s)]
        factors = sorted(n for n in _literals([*bounds, *self.proc.preds]) if n <= _LARGEST_LITERAL)
        least = self.nearest(self._all(1))
        work, found = max(work, 4 * work_of(self.proc, least)), {tuple(least.values()): least}
        for _ in range(3 * count):
            if len(found) < count:
                values = self._affordable(self._wish(factors or [8], rng), rng, work)
                found[tuple(values.values())] = values
        return sorted(found.values(), key=lambda values: work_of(self.proc, values))

    def _wish(self, factors: Sequence[int], rng: random.Random) -> Controls:
        def one(p: ir.Param) -> int:
            factor = rng.choice([*factors, factors[-1], 2])
            if p.type is not ScalarType.Size:
                return rng.randint(-2, factor + 1)
            rest = rng.choice([0, 1, factor - 1, rng.randrange(factor)])
            return max(1, rng.choice([0, 1, 1, 2, 3]) * factor + rest)

        return {p.name: one(p) for p in self.free}

    def _affordable(self, wish: Controls, rng: random.Random, work: float) -> Controls:
        """Shrink values at random, so that some stay large."""
        while work_of(self.proc, values := self.nearest(wish)) > work:
            large = [name for name, value in wish.items() if value > 1]
            if not large:
                break
            name = rng.choice(large)
            wish[name] = rng.randint(1, wish[name] // 2)
        return values


def work_of(proc: ir.Proc, values: Mapping[Sym, int]) -> float:
    """Roughly how many statements a call runs, and how many elements its arguments have."""
    env = dict(values)
    elements = sum(math.prod(_value(e, env) for e in p.shape) for p in proc.params)
    return elements + _work(proc.body, env)


def _work(stmts: Sequence[ir.Stmt], env: Env) -> float:
    total = 0.0
    for s in stmts:
        match s:
            case ir.For():
                lo, hi = _value(s.lo, env, 0), _value(s.hi, env)
                total += max(hi - lo, 0) * _work(s.body, {**env, s.name: (lo + hi - 1) // 2})
            case ir.If():
                total += max(_work(s.body, env), _work(s.orelse, env))
            case ir.Call():
                pairs = zip(s.callee.params, s.args, strict=True)
                inner = {p.name: _value(e, env) for p, e in pairs if not is_buffer(p)}
                total += _work(s.callee.body, inner)
            case _:
                total += 1
    return total


def _value(e: ir.Expr, env: Env, unknown: int = _UNKNOWN_TRIPS) -> int:
    try:
        return int(compile_expr(e)(env))
    except KeyError:  # It reads data, a stride or a config.
        return unknown


def _literals(exprs: Sequence[ir.Expr]) -> set[int]:
    constants = (e for e in subexprs(exprs) if isinstance(e, ir.Const) and e.type.is_indexable())
    return {abs(int(e.value)) for e in constants} - {0, 1}
