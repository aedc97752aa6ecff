"""The WMMA API, on tiles of 16 by 16 by 16."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright import Procedure
from loopwright.gpu import Group, Traits

from .._definitions import loops
from ._fragments import (
    AnyWmmaA,
    AnyWmmaB,
    WmmaA,
    WmmaAColumnMajor,
    WmmaB,
    WmmaBColumnMajor,
    WmmaC,
)
from ._memories import GlobalOrShared
from ._mma import LAYOUTS, product_body
from ._spec import OLDEST, choice, define

_ARCHITECTURES = {"f16": OLDEST, "bf16": "sm_80"}
_MEMORIES = {
    ("a", "row"): WmmaA,
    ("a", "col"): WmmaAColumnMajor,
    ("b", "row"): WmmaB,
    ("b", "col"): WmmaBColumnMajor,
    ("c", "row"): WmmaC,
    ("c", "col"): WmmaC,
}
_ROW_ALIGNMENT = 32
_ACCUMULATOR = "[f32][16, 16] @ WmmaC"


def wmma(type: str = "f16") -> Procedure:
    """`c[i, j] += f32(a[i, k]) * f32(b[k, j])`, whichever way A and B were stored."""
    type = choice("type", str(type), _ARCHITECTURES)
    return define(
        f"wmma_{type}",
        [
            f"c: {_ACCUMULATOR}",
            f"a: [{type}][16, 16] @ AnyWmmaA",
            f"b: [{type}][16, 16] @ AnyWmmaB",
        ],
        product_body(16, 16, 16, type, "f32"),
        "wmma::mma_sync({c_data}, {a_data}, {b_data}, {c_data});",
        Traits(group=Group.Warp),
        memories=[WmmaC, AnyWmmaA, AnyWmmaB],
        architecture=_ARCHITECTURES[type],
    )


def wmma_fill(*, zero: bool = True) -> Procedure:
    """`dst[i, j] = 0.0` in an accumulator, or else `dst[i, j] = value`."""
    return define(
        "wmma_zero" if zero else "wmma_fill",
        [f"dst: {_ACCUMULATOR}", *([] if zero else ["value: f32"])],
        loops(f"dst[i, j] = {'0.0' if zero else 'value'}", i=16, j=16),
        f"wmma::fill_fragment({{dst_data}}, {'0.0f' if zero else '*{value}'});",
        Traits(group=Group.Warp),
        memories=[WmmaC],
    )


def wmma_load(role: str, type: str = "f16", layout: str = "row") -> Procedure:
    """`dst[i, j] = src[i, j]`, or `dst[j, i] = src[i, j]` for the layout "col"."""
    memory = _MEMORIES[choice("role", role, "abc"), choice("layout", layout, LAYOUTS)]
    type = choice("type", str(type), _ARCHITECTURES)
    element, order = ("f32", f", wmma::mem_{layout}_major") if role == "c" else (type, "")
    return define(
        f"wmma_load_{role}_{element}_{layout}",
        [
            f"dst: [{element}][16, 16] @ {memory.name()}",
            f"src: [{element}][16, 16] @ GlobalOrShared",
        ],
        loops(f"dst[{'i, j' if layout == 'row' else 'j, i'}] = src[i, j]", i=16, j=16),
        f"wmma::load_matrix_sync({{dst_data}}, &{{src_data}}, (unsigned){{src_stride:0}}{order});",
        Traits(group=Group.Warp, alignment={"src": _ROW_ALIGNMENT}),
        asserts=["stride(src, 1) == 1"],
        memories=[memory, GlobalOrShared],
        architecture=_ARCHITECTURES.get(element, OLDEST),
    )


def wmma_store(layout: str = "row") -> Procedure:
    """`dst[i, j] = src[i, j]` from an accumulator, or `src[j, i]` for the layout "col"."""
    order = f"wmma::mem_{choice('layout', layout, LAYOUTS)}_major"
    return define(
        f"wmma_store_{layout}",
        ["dst: [f32][16, 16] @ GlobalOrShared", f"src: {_ACCUMULATOR}"],
        loops(f"dst[i, j] = src[{'i, j' if layout == 'row' else 'j, i'}]", i=16, j=16),
        f"wmma::store_matrix_sync(&{{dst_data}}, {{src_data}}, "
        f"(unsigned){{dst_stride:0}}, {order});",
        Traits(group=Group.Warp, alignment={"dst": _ROW_ALIGNMENT}),
        asserts=["stride(dst, 1) == 1"],
        memories=[WmmaC, GlobalOrShared],
    )


def every() -> Iterator[Procedure]:
    yield from (wmma_fill(), wmma_fill(zero=False), *map(wmma_store, LAYOUTS))
    for type in _ARCHITECTURES:
        yield wmma(type)
        yield from (wmma_load(role, type, layout) for role, layout in _MEMORIES)
