"""The shape and strides of an argument, at given sizes."""

from __future__ import annotations

from ...ir import nodes as ir
from ...ir.traverse import expr_syms, is_buffer
from ..arguments import stride_pins
from ..evaluation import Env, compile_expr
from ..storage import View, dense_strides


def view_of(proc: ir.Proc, p: ir.Param, env: Env, is_spread: bool = False) -> View:
    """Dense, or a window with gaps between its elements, but for strides that assertions fix."""
    shape = tuple(compile_expr(e)(env) for e in p.shape)
    strides = list(dense_strides(shape))
    if is_spread and p.is_window:
        strides = [3 * s for s in dense_strides(tuple(n + 1 for n in shape))]
    for stride, value in stride_pins(proc):
        # Of `stride(a, 0) == stride(b, 0)`, the later argument follows the earlier.
        if stride.name is p.name and _is_known_before(proc, p, value):
            strides[stride.dim] = compile_expr(value)(env)
    return View([], shape, tuple(strides))


def _is_known_before(proc: ir.Proc, p: ir.Param, e: ir.Expr) -> bool:
    later = filter(is_buffer, proc.params[proc.params.index(p) :])
    return expr_syms(e).isdisjoint(other.name for other in later)


def span_of(view: View) -> int | None:
    """How many elements of storage it covers; None if two of its own are in one place."""
    span = 1
    for stride, extent in sorted(zip(view.strides, view.shape, strict=True)):
        if extent < 1 or (extent > 1 and stride < span):
            return None
        span += stride * (extent - 1)
    return span
