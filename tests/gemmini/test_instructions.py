"""Every instruction runs on the model, and does what its body does in the interpreter."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import build, interpret, ir, parse_proc
from loopwright.platforms import gemmini
from loopwright.platforms.gemmini._table import ROWS

EXO_NAMES = """
config_ld_i8 config_ld_i8_id1 config_ld_i8_id2 config_ld_i8_s2_id1 config_ld_acc_i32_vector
config_st_acc_i8 config_zero config_matmul ld_i8 ld_i8_v2 ld_i8_id1 ld_i8_id1_v2 ld_i8_id1_s2_v2
ld_i8_id2 ld_i8_id2_v2 ld_i8_id2_s2_v2 do_ld_i8 do_ld_i8_id1 do_ld_i8_id2 ld_i8_s2 do_ld_i8_s2_id1
ld_i8_prototype ld_i8_block ld_i8_block_id1 ld_i8_block_id1_v2 ld_i8_block_id1_s2_v2
ld_i8_block_id2 ld_i8_block_id2_v2 ld_i8_block_id2_s2_v2 do_ld_i8_block_id1 do_ld_i8_block_id2
zero_block_id2 ld_i8_vector do_ld_i8_vector zero_i8_vector zero_i8_vector_v2 do_zero_i8_vector
ld_acc_i8 ld_acc_i32 do_ld_acc_i32 ld_acc_i32_vector ld_acc_i32_vector_v2 do_ld_acc_i32_vector
zero_i8 zero_i8_v2 do_zero_i8 zero_acc_i32 zero_acc_i32_v2 do_zero_acc_i32 st_i8 st_acc_i32
st_acc_i8 st_acc_i8_v2 st_acc_i8_s2_v2 do_st_acc_i8 acc_scale clamp matmul_i8 matmul_i8_v2
do_matmul_i8 matmul_acc_i8 matmul_acc_i8_v2 do_matmul_acc_i8 lift_config set_prec_mem
old_fission_after old_lift_alloc ConfigLoad ConfigLoad_id1 ConfigLoad_id2 ConfigLoadAcc ConfigStore
ConfigMatmul GEMM_SCRATCH GEMM_ACCUM DRAM proc instr config relu select divide_loop split ForCursor
""".split()
UNTESTED_ALONE = ("config_", "fence", "ld_i8_prototype", "acc_scale", "clamp")
ACTING = [name for name in ROWS if not name.startswith(UNTESTED_ALONE)]

HARNESS = """
def harness(which: index, n: size, m: size, k: size, blocks: size, scale: f32, act: bool,
            host_i8: i8[34, 70], host_i32: i32[18, 21], rows: i8[4, 16, 16], sums: i32[16, 16]):
    assert n <= 16 and m <= 16 and k <= 16 and blocks <= 4
    scratch: i8[4, 16, 16] @ GEMM_SCRATCH
    weights: i8[16, 16] @ GEMM_SCRATCH
    accum: i32[16, 16] @ GEMM_ACCUM
    for b in seq(0, 4):
        ld_i8(16, 16, rows[b], scratch[b])
    ld_i8(16, 16, rows[3], weights)
    ld_acc_i32(16, 16, sums, accum)
{branches}
    for b in seq(0, 4):
        st_i8(16, 16, scratch[b], rows[b])
    st_acc_i32(16, 16, accum, sums)
"""


def configuration(name):
    """What a `do_` instruction is called after."""
    if not name.startswith("do_"):
        return "pass"
    unit = next((suffix for suffix in ("_s2_id1", "_id1", "_id2") if name.endswith(suffix)), "")
    for word, call in (
        ("matmul", "config_matmul()"),
        ("zero", "config_zero()"),
        ("st_acc", "config_st_acc_i8(scale, stride(host_i8, 0), act)"),
        ("i32_", "config_ld_acc_i32_vector(True)"),
    ):
        if word in name:
            return call
    return f"config_ld_i8{unit}(stride(host_i8, 0))"


def argument(arg, sizes):
    if not arg.is_tensor():
        return sizes.get(arg.name(), arg.name())
    extents = ["".join(sizes.get(c, c) for c in str(extent)) for extent in arg.shape()]
    if arg.mem() is gemmini.DRAM:
        buffer, start, rank = f"host_{arg.type()}", 1, 2
    elif arg.mem() is gemmini.GEMM_ACCUM:
        buffer, start, rank = "accum", 0, 2
    else:
        buffer, start, rank = ("weights", 0, 2) if arg.name() == "B" else ("scratch", 0, 3)
    points = ["2"] * (rank - len(extents))
    return f"{buffer}[{', '.join(points + [f'{start}:{start} + {n}' for n in extents])}]"


def branch(which, name):
    sizes = {"N": "n", "M": "m", "K": "k", **({"m": "blocks"} if "block" in name else {})}
    args = ", ".join(argument(arg, sizes) for arg in getattr(gemmini, name).args())
    return f"    if which == {which}:\n        {configuration(name)}\n        {name}({args})"


def scope():
    return {name: getattr(gemmini, name) for name in gemmini.__all__}


@pytest.fixture(scope="module")
def on_model():
    text = HARNESS.format(branches="\n".join(branch(*pair) for pair in enumerate(ACTING)))
    p = parse_proc(text, scope())
    return p, build(p, "gemmini-model")


@pytest.mark.parametrize("name", ACTING)
def test_an_instruction_does_what_its_body_says(name, on_model):
    p, kernel = on_model
    rng = np.random.default_rng(ACTING.index(name))
    for sizes, scale, act in (((16, 16, 16, 4), 0.5, False), ((5, 11, 3, 2), -0.0371, True)):
        arrays = [
            rng.integers(-128, 128, (34, 70), np.int8),
            rng.integers(-(2**31), 2**31, (18, 21), np.int32),
            rng.integers(-128, 128, (4, 16, 16), np.int8),
            rng.integers(-400, 400, (16, 16), np.int32),
        ]
        before, expected = ([a.copy() for a in arrays] for _ in range(2))
        interpret(p, ACTING.index(name), *sizes, scale, act, *expected)
        kernel(ACTING.index(name), *sizes, scale, act, *arrays)
        assert not all(map(np.array_equal, before, expected))
        for ours, theirs in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_star_import_brings_what_exo_has():
    assert set(EXO_NAMES) <= set(gemmini.__all__) & set(dir(gemmini))


def test_every_meaning_and_template(golden):
    golden("\n\n".join(str(getattr(gemmini, name)) for name in ROWS))


@pytest.mark.parametrize("name", [name for name in ROWS if name.endswith("_v2")])
def test_a_v2_is_its_plain_instruction_as_two_calls(name):
    split, plain = getattr(gemmini, name), name.removesuffix("_v2").removesuffix("_s2")
    configure, act = (s.callee.name for s in split.node().body if isinstance(s, ir.Call))
    assert configure.startswith("config_") and act == f"do_{plain}"
    assert not split.unsafe_steps()


def test_clamp_rounds_ties_to_even_and_saturates():
    values = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, -0.49999997, 126.5, 127.5, -128.5, 3e9])
    values = np.append(values, np.float32([np.inf, -np.inf, 0.50000006, -0.50000006]))
    compiled, out = build(gemmini.clamp), np.zeros((), np.int8)
    for value, expected in zip(values, np.clip(np.rint(values), -128, 127), strict=True):
        for run in (compiled, lambda *args: interpret(gemmini.clamp, *args)):
            out[...] = 99
            run(value, out)
            assert out == expected, value
