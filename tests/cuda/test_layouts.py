"""Layouts, and the template fields that go through them, in plain C."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import (
    DRAM,
    Config,
    ExoType,
    MemGenError,
    ParseError,
    build,
    instr,
    parse_proc,
    proc,
)
from loopwright.memories import Layout


class Padded(DRAM):
    @classmethod
    def layout(cls, shape, bits):
        return Layout([shape[1] + 3, 1], shape[0] * (shape[1] + 3))


class Swizzled(DRAM):
    """Odd rows of 8 have their halves swapped."""

    @classmethod
    def global_(cls):
        return "static inline int64_t swap(int64_t at) { return at ^ (at / 8 % 2 * 4); }"

    @classmethod
    def layout(cls, shape, bits):
        return Layout([8, 1], shape[0] * 8, "swap({})".format, run=4, period=16)


class Overlapping(DRAM):
    @classmethod
    def layout(cls, shape, bits):
        return Layout([4, 1], 64)


@instr("for (int k = 0; k < 4; k++) {dst_data:k} = {src_data:k, 1 + 0 * k};")
def column(dst: [f32][4], src: [f32][4, 2]):
    for k in seq(0, 4):
        dst[k] = src[k, 1]


@instr("for (int k = 0; k < 4; k++) {dst_data:k} = (&{src_data})[k * {src_stride:0}];")
def strided(dst: [f32][4], src: [f32][4]):
    for k in seq(0, 4):
        dst[k] = src[k]


@instr("memcpy(&{dst_data}, &{src_data}, 16);")
def run(dst: [f32][4], src: [f32][4]):
    assert stride(dst, 0) == 1 and stride(src, 0) == 1
    for k in seq(0, 4):
        dst[k] = src[k]


@instr("memcpy(&{dst_data}, {src_int}, 0);")
def dense_rows(dst: [f32][4], src: [f32][4, 8]):
    assert stride(src, 0) == 8


@proc
def windowed(dst: [f32][4], src: [f32][4]):
    for k in seq(0, 4):
        dst[k] = src[k]


@proc
def whole(dst: [f32][4], src: f32[6, 8]):
    dst[0] = src[1, 0]


@instr("for (int k = 0; k < 4; k++) {dst_data:k} = (&{src_data})[k * {pitch}];")
def pitched(dst: [f32][4], src: [f32][4], pitch: stride):
    for k in seq(0, 4):
        dst[k] = src[k]


@proc
def told(dst: [f32][4], pitch: stride):
    if pitch == 8:
        dst[0] = 1.0


@proc
def asks(dst: [f32][4], src: [f32][4]):
    told(dst, stride(src, 0))


Rows = Config("Rows", [("pitch", ExoType.Stride)])


def staged(memory, *uses):
    lines = "".join(f"\n        {use}" for use in uses)
    text = f"""
    def f(x: f32[6, 8], y: f32[8, 4]):
        t: f32[6, 8] @ {memory}
        for i in seq(0, 3):
            for j in seq(0, 16):
                t[2 * i + j / 8, j % 8] = x[2 * i + j / 8, j % 8]{lines}
    """
    return parse_proc(text, globals())


X = np.arange(48, dtype=np.float32).reshape(6, 8)
EVERYWHERE = {
    "for k in seq(0, 4): y[0, k] = t[5 - k, 7 - k]": X[[5, 4, 3, 2], [7, 6, 5, 4]],
    "column(y[1, :], t[1:5, 3:5])": X[1:5, 4],
    "run(y[2, :], t[3, 4:8])": X[3, 4:8],
}
BY_STRIDES = {"strided(y[3, :], t[2:6, 1])": X[2:6, 1], "windowed(y[4, :], t[1:5, 6])": X[1:5, 6]}
BY_STRIDES["pitched(y[5, :], t[0:4, 2], stride(t, 0))"] = X[0:4, 2]


@pytest.mark.parametrize(
    ("memory", "uses", "shown"),
    [("Padded", EVERYWHERE | BY_STRIDES, "t[66]"), ("Swizzled", EVERYWHERE, "t[16 * i + swap(")],
)
def test_a_layout_changes_no_result(memory, uses, shown):
    kernel, y = build(staged(memory, *uses)), np.zeros((8, 4), np.float32)
    kernel(X, y)
    assert np.array_equal(y[: len(uses)], list(uses.values()))
    assert shown in kernel.source


@pytest.mark.parametrize("memory", ["Padded", "Swizzled", "DRAM.tiled((6, 2))"])
def test_a_kernel_sees_the_strides_that_its_proofs_did(memory):
    uses = [
        "if stride(t, 0) == 8: y[0, 0] = 1.0",
        "told(y[1, :], stride(t, 0))",
        "Rows.pitch = stride(t, 0)",
        "if Rows.pitch == 8: y[2, 0] = 1.0",
    ]
    y = np.zeros((8, 4), np.float32)
    build(staged(memory, *uses))(X, y)
    assert y[:3, 0].all()


@pytest.mark.parametrize(
    ("memory", "use", "message"),
    [
        ("Swizzled", "windowed(y[0, :], t[0, 0:4])", "has no strides"),
        ("Swizzled", "strided(y[0, :], t[0, 0:4])", "has no strides"),
        ("Swizzled", "run(y[0, :], t[1, 2:6])", "aligned runs of 4"),
        ("Swizzled", "whole(y[0, :], t)", "needs a dense tensor"),
        ("Padded", "whole(y[0, :], t)", "needs a dense tensor"),
        ("Padded", "dense_rows(y[0, :], t[0:4, :])", "changes to 11"),
        ("Padded", "asks(y[0, :], t[0:4, 0])", "looks at the strides"),
        ("Overlapping", "pass", "its own place"),
    ],
)
def test_what_relies_on_row_major_order_is_refused(memory, use, message):
    with pytest.raises(MemGenError, match=message):
        staged(memory, use).c_code_str()


@pytest.mark.parametrize(
    "field", ["{x_data:0}", "{x_data:0,}", "{x:0, 0}", "{x_stride}", "{x_stride:2}"]
)
def test_malformed_fields(field):
    with pytest.raises(ParseError, match="no element or stride"):

        @instr(field)
        def bad(x: [f32][2, 2]):
            pass
