"""A tiled argument is passed as its packed array."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..ir import make
from ..ir import nodes as ir
from ..ir.base import cached_on_node
from ..ir.tiling import tiling_of
from ..ir.traverse import rewrite_expr
from .arguments import signature_of
from .evaluation import compile_expr
from .sizes import is_multiple


@cached_on_node
def packed_signature(proc: ir.Proc) -> ir.Proc:
    """`proc` as its caller sees it."""
    tiled = {p.name: p for p in proc.params if tiling_of(p)}
    if not tiled:
        return proc

    def tile_count(extent: ir.Expr, step: int) -> ir.Expr:
        if step == 1:
            return extent
        is_whole = is_multiple(proc, extent, step)
        return make.div(extent if is_whole else make.add(extent, step - 1), step)

    def packed(p: ir.Param) -> ir.Param:
        if not (tiling := p.mem.tiling):
            return p
        shape = tuple(
            make.const(d.radix) if d.radix else tile_count(p.shape[d.axis], d.step)
            for d in tiling.digits(len(p.shape))
        )
        return replace(p, shape=shape, is_window=False)

    def logical_stride(e: ir.Expr) -> ir.Expr:
        if isinstance(e, ir.Stride) and e.name in tiled:
            return functools.reduce(make.mul, (make.const(1), *tiled[e.name].shape[e.dim + 1 :]))
        return e

    preds = tuple(rewrite_expr(pred, logical_stride) for pred in proc.preds)
    return replace(proc, params=tuple(map(packed, proc.params)), preds=preds, step=None)


def call_unpacked(proc: ir.Proc, args: Sequence[object], run: Callable[..., object]) -> None:
    """Call `run` on logical arrays, whether the tiled arguments are packed or not."""
    outer = packed_signature(proc)
    given = signature_of(outer).match(args) if outer is not proc else {}
    ranks = {p.name: len(p.shape) for p in proc.params}
    if not any(
        p.mem.tiling and isinstance(value, np.ndarray) and value.ndim > ranks[p.name]
        for p, value in given.items()
    ):
        run(*args)
        return
    values, arrays = signature_of(outer).bind(args)
    logical = {
        p.name: p.mem.tiling.unpack(arrays[p.name].data, [compile_expr(e)(values) for e in p.shape])
        for p in proc.params
        if p.mem.tiling
    }
    everything = {**values, **{name: array.data for name, array in arrays.items()}, **logical}
    run(*(everything[p.name] for p in proc.params))
    for p in proc.params:
        if p.mem.tiling and arrays[p.name].is_written:
            arrays[p.name].data[...] = p.mem.tiling.pack(logical[p.name])
