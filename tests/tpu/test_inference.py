"""Layout inference, for one array and for a whole proc."""

from __future__ import annotations

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from loopwright import DRAM, DeviceError, LoopwrightError, build, parse_proc, proc
from loopwright.memories import DRAM_STACK
from loopwright.platforms import tpu
from loopwright.platforms.tpu import HBM, SMEM, VMEM
from loopwright.primitives import set_memory

CASES = json.loads((Path(__file__).parent / "data" / "tpu_layouts.json").read_text())


def test_it_agrees_with_mosaic():
    for case in CASES:
        arguments = case["shape"], case["bits"], case["generation"], case["tiles"]
        if "error" in case:
            with pytest.raises(LoopwrightError, match=case["error"]):
                tpu.infer_layout(*arguments)
            continue
        layout = tpu.infer_layout(*arguments)
        assert list(layout.padded_shape) == case["padded_shape"], case
        assert str(layout) == case.get("layout", str(layout)), case


@pytest.mark.parametrize(
    "arguments",
    [([], 32, 4), ([0, 8], 32, 4), ([8.0], 32, 4), (8, 32, 4), ([8], 32, 1), ([8], "32", 4)],
)
def test_bad_arguments(arguments):
    with pytest.raises(LoopwrightError):
        tpu.infer_layout(*arguments)


def test_pack_checks_its_layout():
    x = np.zeros((3, 5), np.int8)
    for layout, message in [
        (tpu.infer_layout((3, 5), 4, 4), "inferred only"),
        (tpu.infer_layout((3, 5), 16, 4), "16 bits"),
        (tpu.infer_layout((5, 3), 8, 4), "shape"),
    ]:
        with pytest.raises(LoopwrightError, match=message):
            tpu.pack(x, layout)


@proc
def doubled(dst: [f32][40], src: [bf16][40]):
    t: f32[40]
    for j in seq(0, 40):
        t[j] = f32(src[j])
    for j in seq(0, 40):
        dst[j] = t[j] + t[j]


@proc
def mixed(
    m: size, s: f32, a: [bf16][m, 200] @ HBM, b: i8[3, 40], c: f32[m, 40] @ DRAM.tiled((2, 8))
):
    assert m % 8 == 0
    for i in seq(0, m):
        doubled(c[i, :], a[i, 110:150])
        if i < 3:
            t: i8[2, 40] @ SMEM
            for j in seq(0, 40):
                t[1, j] = b[i, j]
                c[i, j] += s * f32(t[1, j])


def test_every_buffer_gets_a_memory_and_tiles_and_the_result_is_the_same():
    q = tpu.infer_layouts(mixed, 4)
    assert q.derives_from(mixed)
    assert tpu.infer_layouts(q, 4).fingerprint() == q.fingerprint()
    report = tpu.layout_report(q, 4, {"m": 16})
    assert [(b.name, b.memory) for b in report.buffers] == [
        ("s", SMEM),
        ("a", HBM.tiled((8, 128), (2, 1))),
        ("b", VMEM.tiled((4, 128), (4, 1))),
        ("c", VMEM.tiled((2, 8))),
        ("t", VMEM.tiled((128,))),
        ("t", SMEM.tiled((4, 128), (4, 1))),
    ]
    assert "VMEM.tiled((128,))" in str(q.find("doubled(_)").subproc())
    assert (report["a"].bytes, report["a"].padding_bytes) == (16 * 256 * 2, 16 * 56 * 2)
    assert report.vmem_bytes == 512 + 16 * 40 * 4 + 512

    rng = np.random.default_rng(0)
    a = rng.integers(-9, 9, (16, 200)).astype(ml_dtypes.bfloat16)
    b = rng.integers(-9, 9, (3, 40), np.int8)
    c = tpu.pack(np.zeros((16, 40), np.float32), report["c"].layout)
    build(q)(3.0, tpu.pack(a, report["a"].layout), tpu.pack(b, report["b"].layout), c)
    expected = 2 * a[:, 110:150].astype(np.float32)
    expected[:3] += 3 * b
    assert np.array_equal(tpu.unpack(c, report["c"].layout), expected)


def declaring(buffer, assertion="n > 0"):
    text = f"def f(n: size, x: {buffer}):\n    assert {assertion}\n    pass"
    return parse_proc(text, globals())


@pytest.mark.parametrize(
    ("buffer", "assertion", "generation", "tiles"),
    [
        ("f32[n, n]", "n >= 5", 4, "(8,128)"),
        ("f32[n, n]", "3 <= n <= 4", 4, "(4,128)"),
        ("f32[n, n]", "n <= 2", 3, "(2,128)"),
        ("f32[8 * n, n]", "n > 0", 4, "(8,128)"),
        ("i8[n, n]", "n > 0", 3, "(8,128)(4,1)"),
        ("bf16[n]", "n % 1024 == 0", 5, "(1024)(128)(2,1)"),
    ],
)
def test_assertions_decide_the_tile(buffer, assertion, generation, tiles):
    q = tpu.infer_layouts(declaring(buffer, assertion), generation)
    assert str(q.args()[1].mem().tiling) == tiles


@pytest.mark.parametrize(
    ("buffer", "assertion", "message"),
    [
        ("f32[n, 8]", "n > 0", "`assert n >= 5`"),
        ("f32[n + 1]", "n > 200", r"`assert n \+ 1 >= 513`"),
        ("f64[8, 8]", "n > 0", "bitwidth"),
        ("f32[8] @ VMEM.tiled((8, 128))", "n > 0", "Invalid tiling"),
        ("f32[2049, 2048]", "n > 0", "bytes of VMEM"),
        ("f32[n, 1]", "n > 40000", "bytes of VMEM"),
    ],
)
def test_refusals_name_the_line(buffer, assertion, message):
    with pytest.raises(LoopwrightError, match=message) as caught:
        tpu.infer_layouts(declaring(buffer, assertion), 4)
    assert caught.value.spans[0].line == 1


@pytest.mark.parametrize("sizes", [{"m": 9}, {"n": 4}])
def test_sizes_that_do_not_suit(sizes):
    with pytest.raises(LoopwrightError, match="^the sizes .* do not suit"):
        tpu.layout_report(declaring("f32[n, n]", "n > 4"), 4, sizes)


def test_another_machines_memory_is_left_alone():
    p = set_memory(declaring("f32[8]"), "x", DRAM_STACK)
    assert tpu.infer_layouts(p, 4) == p
    with pytest.raises(DeviceError, match="no DRAM_STACK"):
        tpu.emit(p)


def test_only_buffers_that_are_in_scope_together_share_vmem():
    @proc
    def twice(x: f32[4096, 4096] @ HBM):
        for i in seq(0, 1):
            t: f32[1536, 2048]
        for i in seq(0, 1):
            u: f32[1536, 2048]

    assert tpu.layout_report(twice, 4).vmem_bytes == 12 * 2**20
    with pytest.raises(DeviceError, match="with `x`"):
        tpu.layout_report(declaring("f32[n, n]", "n > 4"), 4, {"n": 4096})
