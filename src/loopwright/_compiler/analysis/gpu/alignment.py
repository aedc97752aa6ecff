"""Each window that an instruction needs aligned is aligned, for all sizes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import DeviceError
from ...ir.gpu import traits_of
from ...ir.layout import Layout
from ...ir.printer import describe
from ...ir.tiling import Tiling
from .. import terms
from ..context import Context, View
from ..terms import ZERO, Lin
from .placement import Placement


def _multiple_of(ctx: Context, value: Lin, most: int) -> int:
    """The largest power of two up to `most` that surely divides the value."""
    known = math.gcd(most, value.const, *value.terms.values())
    while known < most and value.terms and ctx.proves(terms.eq(value % (2 * known), 0)):
        known *= 2
    return known


def _pitches(
    ctx: Context, view: View, layout: Layout | None, owners: Collection[int]
) -> list[list[Lin]]:
    """Each dimension's step, as factors."""
    buffer = view.buffer
    if layout:
        return [[Lin(pitch)] for pitch in layout.pitches]
    if buffer.is_strided:
        return [[ctx.stride(buffer.name, dim)] for dim in range(len(buffer.extents))]
    extents = [Lin(1) if dim in owners else n for dim, n in enumerate(buffer.extents)]
    return [[Lin(0)] if dim in owners else extents[dim + 1 :] for dim in range(len(extents))]


def _misalignment(ctx: Context, view: View, pitches: list[list[Lin]], unit: int) -> str | None:
    """Why some row of the window may not start at a multiple of `unit` elements."""
    offset = ZERO
    for axis, (start, factors) in enumerate(zip(view.origin, pitches, strict=True)):
        step = math.gcd(unit, math.prod(_multiple_of(ctx, factor, unit) for factor in factors))
        if axis in view.axes[:-1] and step < unit and view.extents[view.axes.index(axis)] != Lin(1):
            return f"its rows may not be a multiple of {unit} elements apart"
        if not any(factor.terms for factor in factors):
            offset += start * math.prod(factor.const for factor in factors)
        elif _multiple_of(ctx, start, unit // step) * step < unit:
            return f"a step in dimension {axis} may not be a multiple of {unit} elements"
    return (
        None
        if ctx.proves(terms.eq(offset % unit, 0))
        else f"it may not start at a multiple of {unit} elements"
    )


def _misalignment_in_tiles(ctx: Context, view: View, tiling: Tiling, unit: int) -> str | None:
    last = [digit for digit in tiling.digits(len(view.origin)) if digit.radix != 1][-1]
    is_row = last.axis == len(view.origin) - 1 and last.step == 1 and last.axis in view.axes[-1:]
    if is_row and (last.radix or 1) % unit == 0 and ctx.proves(terms.eq(view.origin[-1] % unit, 0)):
        return None
    return f"it may not start at a multiple of {unit} elements of a row of a tile"


def check_call(
    placement: Placement, ctx: Context, call: ir.Call, owners: Mapping[Sym, Collection[int]]
) -> Iterator[tuple[Sym, int]]:
    """Yields each buffer with the bytes to which its first element must then be aligned."""
    for param, arg in zip(call.callee.params, call.args, strict=True):
        size = traits_of(call.callee).alignment.get(param.name.name)
        if not size:
            continue
        view, unit = ctx.view_of(arg), max(1, size * 8 // param.type.bits)
        decl, shape = placement.decls[view.buffer.name], view.buffer.extents
        is_fixed = isinstance(decl.node, ir.Alloc) and not any(n.terms for n in shape)
        layout = decl.mem.layout([n.const for n in shape], decl.type.bits) if is_fixed else None
        reason = _misalignment(
            ctx, view, _pitches(ctx, view, layout, owners.get(decl.base, ())), unit
        )
        if layout and layout.permute and layout.run % unit:
            reason = f"{decl.mem.name()} keeps only {layout.run} elements together"
        if decl.mem.tiling:
            reason = _misalignment_in_tiles(ctx, view, decl.mem.tiling, unit)
        if reason:
            raise DeviceError(
                f"`{call.callee.name}` needs `{describe(arg)}` aligned to {size} bytes, "
                f"but {reason}",
                at=call,
                hint="assert that the sizes are multiples of that, or use a narrower instruction",
            )
        yield decl.base, size
