"""Tiled buffers in plain C, as arguments and as allocations, at any shape."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import (
    DRAM,
    ArgumentValueError,
    LoopwrightError,
    MemGenError,
    build,
    instr,
    interpret,
    parse_proc,
    proc,
)
from loopwright.memories import Tiling
from loopwright.platforms.cuda import Global
from loopwright.primitives import stage_mem

TPU_16 = ((8, 128), (2, 1))
FACES = ((32, 32), (16, 16))


def numbered(shape, dtype):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@pytest.mark.parametrize(
    ("tiles", "offset"),
    [
        (
            TPU_16,
            lambda i, j: (i // 8 * 2 + j // 128) * 1024 + i % 8 // 2 * 256 + j % 128 * 2 + i % 2,
        ),
        (
            FACES,
            lambda i, j: (
                (i // 32 * 5 + j // 32) * 1024
                + (i % 32 // 16 * 2 + j % 32 // 16) * 256
                + i % 16 * 16
                + j % 16
            ),
        ),
    ],
)
def test_packing_follows_the_vendors_formulas(tiles, offset):
    x, tiling = numbered((37, 130), np.int32) + 1, Tiling(tiles)
    packed = tiling.pack(x)
    assert np.array_equal(packed.ravel()[offset(*np.indices(x.shape))], x)
    assert np.count_nonzero(packed) == x.size
    assert np.array_equal(tiling.unpack(packed, x.shape), x)


@pytest.mark.parametrize(
    ("kind", "dtype", "tiles", "others"),
    [
        ("f32", np.float32, ((8, 128),), ((2, 4, 3),)),
        ("f16", np.float16, TPU_16, FACES),
        ("i8", np.int8, ((8, 128), (4, 1)), ((512,), (128,), (4, 1))),
    ],
)
def test_c_addresses_what_pack_lays_out(kind, dtype, tiles, others):
    ours, theirs = DRAM.tiled(*tiles), DRAM.tiled(*others)
    p = parse_proc(f"""
    def flip(b: size, m: size, n: size, x: {kind}[b, m, n] @ ours, y: {kind}[b, n, m] @ theirs):
        t: {kind}[b, m + 1, n] @ theirs
        for k in seq(0, b):
            for i in seq(0, m):
                row = t[k, m - i, :]
                for j in seq(0, n):
                    row[j] = x[k, i, j]
            for j in seq(0, n):
                for i in seq(0, m):
                    y[k, j, i] = t[k, m - i, j]
    """)
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()
    kernel = build(p)
    for run, shape in [(kernel, (1, 1, 1)), (kernel, (3, 41, 261)), (None, (2, 3, 5))]:
        x = (numbered(shape, np.int32) % 101).astype(dtype)
        flipped = x.transpose(0, 2, 1)
        y = theirs.tiling.pack(np.zeros_like(flipped))
        (run or (lambda *args: interpret(p, *args)))(*shape, ours.tiling.pack(x), y)
        assert np.array_equal(y, theirs.tiling.pack(flipped))


@instr("memcpy(&{dst_data}, &{src_data}, 16);")
def copy4(dst: [f32][4], src: [f32][4]):
    assert stride(dst, 0) == 1 and stride(src, 0) == 1
    for k in seq(0, 4):
        dst[k] = src[k]


@proc
def copy_row(n: size, dst: [f32][4 * n], src: [f32][4 * n]):
    assert stride(dst, 0) == 1 and stride(src, 0) == 1
    for j in seq(0, n):
        copy4(dst[4 * j : 4 * j + 4], src[4 * j : 4 * j + 4])


def rows(memory, statement="copy_row(n / 4, y[i, :], x[i, :])"):
    return parse_proc(
        f"""
    def rows(m: size, n: size, x: f32[m, n] @ {memory}, y: f32[m, n]):
        assert n % 8 == 0
        for i in seq(0, m):
            {statement}
    """,
        globals(),
    )


def test_callees_and_instructions_take_windows_of_tiles():
    x, y = numbered((5, 24), np.float32), np.zeros((5, 24), np.float32)
    call = "if stride(x, 0) == 24: copy_row(n / 4, y[i, :], x[i, :])"
    build(rows("DRAM.tiled((2, 8))", call))(Tiling([(2, 8)]).pack(x), y)
    assert np.array_equal(x, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["DRAM.tiled((2, 6))"], "aligned runs of 6"),
        (["DRAM.tiled((2, 4))", "copy4(y[i, 0:4], x[i, 2:6])"], "aligned runs of 4"),
        (["DRAM.tiled((2, 8), (2, 1))"], "changes to 2"),
        (["DRAM.tiled((2, 2, 8))"], "Invalid tiling"),
    ],
)
def test_what_relies_on_row_major_order_is_refused(arguments, message):
    with pytest.raises(MemGenError, match=message):
        rows(*arguments).c_code_str()


def test_a_staged_copy_is_row_major():
    p = rows("DRAM.tiled((2, 8), (2, 1))")
    x, y = numbered((3, 16), np.float32), np.zeros((3, 16), np.float32)
    build(stage_mem(p, "copy_row(_)", "x[i, 0:n]", "row"))(
        3, 16, p.args()[2].mem().tiling.pack(x), y
    )
    assert np.array_equal(x, y)


def test_whole_tiles_give_the_sizes_and_need_no_division():
    tiles = DRAM.tiled((4, 8))

    @proc
    def double(m: size, n: size, x: f32[m, n] @ tiles):
        assert m % 4 == 0 and n % 8 == 0
        for io in seq(0, m / 4):
            for jo in seq(0, n / 8):
                for i in seq(0, 4):
                    for j in seq(0, 8):
                        x[4 * io + i, 8 * jo + j] *= 2.0

    plain, kernel = numbered((8, 24), np.float32), build(double)
    x = tiles.tiling.pack(plain)
    kernel(x)
    assert np.array_equal(tiles.tiling.unpack(x, plain.shape), 2 * plain)
    assert "32 * jo + 8 * i + j]" in kernel.source
    with pytest.raises(ArgumentValueError, match=r"(?s)4-dimensional.*tiling\.pack"):
        kernel(plain)
    with pytest.raises(ArgumentValueError, match="must have shape"):
        kernel(12, 24, x)


@pytest.mark.parametrize("tiles", [[], [()], [(0, 8)], [(2.0,)], (8, 128), "8", [(8,), (3,)], None])
def test_bad_tiles(tiles):
    with pytest.raises(LoopwrightError):
        Tiling(tiles)


def test_a_gpu_proc_takes_packed_tiles_on_the_host():
    text = """
    def copy(x: f32[4, 8] @ Global.tiled((2, 4)), y: f32[4, 8] @ Global):
        for b in blocks(0, 4):
            for t in threads(0, 8):
                y[b, t] = x[b, t]
    """
    x, y = numbered((4, 8), np.float32), np.zeros((4, 8), np.float32)
    build(parse_proc(text, {"Global": Global}), target="c")(Tiling([(2, 4)]).pack(x), y)
    assert np.array_equal(x, y)
