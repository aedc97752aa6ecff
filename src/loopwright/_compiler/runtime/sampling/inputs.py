"""Random arguments for a call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...ir import nodes as ir
from ...ir.base import Sym, cached_on_node
from ...ir.nodes import BinaryOp, Function, ScalarType
from ...ir.traverse import call_order, is_buffer, operands, subexprs, walk
from ..arguments import address_of
from ..arithmetic import dtype_of
from ..evaluation import CONFIGS, ConfigState, Env, compile_expr
from ..storage import View
from .views import span_of, view_of

Ranges = Mapping[str, tuple[float, float]]

_PAGE, _STAGGER = 4096, 13 * 64
_PARTIAL = (Function.Sqrt, Function.Log, Function.Log2, Function.Pow, Function.Reciprocal)


def make_arguments(
    proc: ir.Proc,
    controls: Mapping[Sym, int],
    rng: np.random.Generator,
    ranges: Ranges,
    *,
    is_spread: bool = False,
) -> list[Any]:
    """With `is_spread`, windows have gaps between their elements if the assertions allow it."""
    env = (_views(proc, controls, True) if is_spread else None) or _views(proc, controls, False)
    assert env is not None
    arguments: list[Any] = []
    for position, p in enumerate(proc.params):
        if is_buffer(p):
            values = _data(proc, p, env[p.name].shape, rng, ranges.get(p.name.name))
            arguments.append(_array(p, env[p.name], values, position))
        else:
            arguments.append(controls[p.name])
    return arguments


def copy_of(p: ir.Param, argument: Any) -> Any:
    """The same values in new storage, laid out alike, with the parameter's type."""
    if not is_buffer(p):
        return argument
    strides = tuple(step // argument.itemsize for step in argument.strides)
    return _array(p, View([], argument.shape, strides), argument)


def _views(proc: ir.Proc, controls: Mapping[Sym, int], is_spread: bool) -> Env | None:
    env: Env = {**controls, CONFIGS: ConfigState()}
    for p in filter(is_buffer, proc.params):
        env[p.name] = view_of(proc, p, env, is_spread)
        if span_of(env[p.name]) is None:
            return None
    return env if all(compile_expr(pred)(env) for pred in proc.preds) else None


def _array(p: ir.Param, view: View, values: NDArray[Any], position: int = 0) -> NDArray[Any]:
    """At a chosen place in its page, so that timings do not depend on the allocator.

    A load waits for a recent store to the same place in any page, so arrays start far apart.
    """
    dtype, page = dtype_of(p.type), max(_PAGE, p.mem.alignment)
    start = position * _STAGGER // p.mem.alignment * p.mem.alignment
    storage = np.zeros((span_of(view) or 0) * dtype.itemsize + page, np.uint8)
    strides = [step * dtype.itemsize for step in view.strides]
    array = np.ndarray(view.shape, dtype, storage, (start - address_of(storage)) % page, strides)
    array[...] = values
    return array


def _data(
    proc: ir.Proc,
    p: ir.Param,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    within: tuple[float, float] | None,
) -> NDArray[Any]:
    if p.type.is_integer():
        lo, hi = map(int, within or _integer_range(p.type))
        return np.asarray(rng.integers(lo, hi, shape, dtype_of(p.type), endpoint=True))
    if within:
        return np.asarray(rng.uniform(*within, shape))
    # Few bits, so that sums and products are exact, and cancel alike in any order.
    steps = 8 if p.type.bits == 16 else 64
    magnitudes = rng.integers(1, steps, shape, np.int8, endpoint=True).astype(np.float32) / steps
    if _needs_positive(proc):
        return np.asarray(magnitudes + 0.5)
    return np.asarray(magnitudes * (2 * rng.integers(0, 2, shape, np.int8) - 1))


def _integer_range(t: ScalarType) -> tuple[int, int]:
    """Narrow integers are usually samples, and wide ones are often indices."""
    return t.limits() if t.bits <= 16 else (max(t.limits()[0], -4), 20)


@cached_on_node
def _needs_positive(proc: ir.Proc) -> bool:
    """Would negative data give NaNs, which hide differences, or a divisor near zero?"""
    exprs = subexprs(e for p in call_order([proc]) for s in walk(p.body) for e in operands(s))
    return any(map(_is_partial, exprs))


def _is_partial(e: ir.Expr) -> bool:
    match e:
        case ir.Intrinsic():
            return e.function in _PARTIAL
        case ir.ExternCall():
            return any(word in e.extern.name() for word in ("sqrt", "log", "pow"))
        case ir.Binary(BinaryOp.Div):
            return e.type.is_float() and not isinstance(e.rhs, ir.Const)
    return False
