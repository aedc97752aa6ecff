"""Inputs for a proc, and what the interpreter makes of them."""

from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import numpy as np

from loopwright import ArgumentValueError, InterpreterError, ir
from loopwright._compiler.analysis.effects import expr_reads
from loopwright._compiler.analysis.precision import resolve_precisions
from loopwright._compiler.ir import make
from loopwright._compiler.ir.operators import ON_INTEGERS
from loopwright._compiler.ir.traverse import is_buffer, rewrite_stmts, substitute
from loopwright._compiler.runtime import arithmetic, evaluation, execution
from loopwright._compiler.runtime.arguments import signature_of
from loopwright._compiler.runtime.interpreter import interpret_with_configs

from .faults import Fault
from .library import Cfg

FIELDS = [Cfg.symbol(name) for name, _ in Cfg.fields()]
_RUNS, _TRIES = 3, 30


class Input(NamedTuple):
    args: dict  # by the parameter's name
    configs: dict


class Outcome(NamedTuple):
    buffers: dict
    configs: dict


def _array(rng, param, shape, is_dense):
    # Small whole numbers keep float arithmetic exact, and make indices that are often in range.
    lo, hi = (-4, 9) if param.type.is_float() else (-1 if param.type.is_signed() else 0, 5)
    values = np.array(rng.choices(range(lo, hi + 1), k=int(np.prod(shape))))
    if param.type.is_float() and values.size and rng.random() < 0.05:
        values = values.astype(float)
        values[rng.randrange(values.size)] = rng.choice((np.nan, np.inf, -np.inf))
    return _laid_out(
        values.reshape(shape).astype(arithmetic.dtype_of(param.type)),
        gap=1 if is_dense or not param.is_window else rng.choice((1, 1, 2)),
    )


def _laid_out(values, gap):
    if gap == 1:
        return values.copy()
    spread = np.zeros((*values.shape, gap), values.dtype)[..., 0]
    spread[...] = values
    return spread


def copied(array):
    """With the same strides."""
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return array.copy("K")
    spread = np.empty(array.size * 2, array.dtype)
    spread = np.lib.stride_tricks.as_strided(spread, array.shape, array.strides)
    spread[...] = array
    return spread


def _input(rng, proc, size, is_dense):
    args, env = {}, {}
    for param in proc.params:
        if is_buffer(param):
            shape = tuple(evaluation.compile_expr(extent)(env) for extent in param.shape)
            args[param.name.name] = _array(rng, param, tuple(max(n, 0) for n in shape), is_dense)
        elif param.type.is_bool():
            args[param.name.name] = rng.random() < 0.5
        else:
            value = size if param.name.name == "n" else rng.randint(1, 3)
            is_size = param.type is ir.ScalarType.Size
            args[param.name.name] = env[param.name] = value if is_size else rng.randint(-2, 2)
    values = (float(rng.randint(0, 3)), rng.randint(0, 3), rng.random() < 0.5, rng.randint(0, 2))
    return Input(args, dict(zip(FIELDS, values, strict=True)))


def bound(proc, given):
    """The call, checked against the proc's shapes and assertions."""
    state = execution.config_state(given.configs)
    return signature_of(resolve_precisions(proc)).bind(list(given.args.values()), state)


def inputs_for(rng, proc, is_dense=False):
    """A few inputs, of different sizes where the assertions allow."""
    found = []
    sizes = [rng.choice((1, 1, 2)), rng.choice((2, 3)), rng.choice((4, 5))]
    for size in sizes + rng.choices(range(1, 7), k=_TRIES):
        given = _input(rng, proc, size, is_dense)
        try:
            if proc.preds:
                bound(proc, given)
        except ArgumentValueError:
            continue
        found.append(given)
        if len(found) == _RUNS:
            break
    return found


def run(proc, given):
    """The outcome; None if it depends on uninitialised memory, so that anything would do."""
    args = {n: copied(v) if isinstance(v, np.ndarray) else v for n, v in given.args.items()}
    try:
        configs = interpret_with_configs(proc, list(args.values()), given.configs)
    except InterpreterError as error:
        if "uninitialised" in error.message:
            return None
        raise Fault("the interpreter met a fault", f"{error.message}\n{shown(given)}") from None
    return Outcome({n: v for n, v in args.items() if isinstance(v, np.ndarray)}, configs)


def shown(given):
    values = {**given.args, **{field.name: value for field, value in given.configs.items()}}
    return ", ".join(f"{n}={v.tolist() if np.shape(v) else v}" for n, v in values.items())


def difference(want, got, free_configs=()):
    """Zeros of either sign are one number, and so are all NaNs."""
    if got is None:
        return "the result depends on uninitialised memory"
    for name, array in want.buffers.items():
        other = got.buffers[name]
        if array.tobytes() != other.tobytes() and not np.array_equal(array, other, equal_nan=True):
            return f"`{name}` is {other.tolist()}, not {array.tolist()}"
    for field in FIELDS:
        a, b = want.configs[field], got.configs[field]
        if a != b and (a == a or b == b) and field not in free_configs:
            return f"`{field}` is {b}, not {a}"
    return None


def with_par_loops_reversed(proc):
    """If the loops have no race, this means the same. None if there is no such loop."""

    def backwards(s):
        if not isinstance(s, ir.For) or s.kind is ir.LoopKind.Seq or expr_reads([s.lo, s.hi]):
            return s
        mirrored = make.sub(make.add(s.lo, s.hi), make.add(make.var(s.name), 1))
        return replace(s, body=substitute(s.body, {s.name: mirrored}))

    body = rewrite_stmts(proc.body, on_stmt=backwards)
    return None if body == proc.body else replace(proc, body=body)


_REGROUPED = {ir.BinaryOp.Add, ir.BinaryOp.Sub, ir.BinaryOp.Mul}


class _Rounded(Exception):
    pass


@contextmanager
def _refusing_to_round():
    def operation(op, type):
        compute = arithmetic.operation(op, type)

        def exactly(a, b):
            result = compute(a, b)
            if not np.isfinite([a, b, result]).all():
                raise _Rounded
            if ON_INTEGERS[op](Fraction(float(a)), Fraction(float(b))) != float(result):
                raise _Rounded
            return result

        return exactly if op in _REGROUPED and type.is_float() else compute

    with mock.patch.object(evaluation, "operation", operation):
        with mock.patch.object(execution, "operation", operation):
            yield


def _uncached(proc):
    def fresh(s):
        return replace(s, callee=_uncached(s.callee)) if isinstance(s, ir.Call) else s

    return replace(proc, body=rewrite_stmts(proc.body, on_stmt=fresh))


def rounds(proc, given):
    """Is some float sum or product inexact in this run, so that regrouping may show?"""
    try:
        with _refusing_to_round():
            run(_uncached(proc), given)
    except _Rounded:
        return True
    return False
