"""The model's checks and dataflows, reached by instructions that call the macros directly."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import BuildError, KernelError, build, instr, proc
from loopwright.platforms.gemmini import GEMM_SCRATCH, zero_i8

X, Y = "&{x_data}", "&{y_data}"
LOAD = f"gemmini_config_ld(16); gemmini_mvin({X}, 0); gemmini_mvin({X} + 256, 16);"
STORE = f"gemmini_config_st(64); gemmini_mvout({Y}, 0xa0000000);"
PRELOAD = "gemmini_extended_preload({}, 0x80000000, 16, 16, 16, 16);"
COMPUTE = "gemmini_extended_compute_{}({}, {}, 16, 16, 16, 16);"
NONE = "GARBAGE_ADDR"


def product(dataflow, transposes, *steps):
    return f"{LOAD} gemmini_extended_config_ex({dataflow}, 0, 0, 1, {transposes});" + "".join(
        PRELOAD.format(preloaded) + COMPUTE.format(*compute) for preloaded, *compute in steps
    )


RESULTS = {
    product("WS", "0, 0", (16, "preloaded", 0, 0)): lambda a, b: a @ b + a,
    product("WS", "1, 0", (16, "preloaded", 0, NONE)): lambda a, b: a.T @ b,
    product("WS", "0, 1", (16, "preloaded", 0, NONE), (NONE, "accumulated", 16, NONE)): (
        lambda a, b: b @ b.T
    ),
    product("OS", "0, 0", (0, "preloaded", 0, 16), (NONE, "accumulated", 16, 0)): (
        lambda a, b: a + a @ b + b @ a
    ),
}
FAULTS = {
    f"gemmini_config_ld(16); gemmini_mvin({X}, 16369);": "row 16384 is outside the scratchpad",
    "gemmini_mvin(NULL, 0x80000400);": "row 1039 is outside the accumulator",
    "gemmini_extended_mvin(NULL, 0, 16, 17);": "17 rows of 16",
    "gemmini_extended_mvin(NULL, 0x80000000, 17, 1);": "1 rows of 17",
    f"gemmini_extended_mvin2({X}, 0, 16, 2);": "load unit 1 has no stride",
    f"gemmini_config_ld(64); gemmini_mvin({X}, 0);": "runs out of it",
    f"gemmini_mvout({Y}, 0);": "before any `config_st`",
    f"gemmini_config_st(-16); gemmini_mvout({Y}, 0);": "32 unsigned bits",
    PRELOAD.format(0) + COMPUTE.format("preloaded", 0, NONE): "before any `config_ex`",
    product("WS", "0, 0") + COMPUTE.format("preloaded", 0, NONE): "no preload",
    product("WS", "1, 1", (16, "preloaded", 0, NONE)): "cannot transpose both",
}
UNFENCED = f"{LOAD} gemmini_config_st(16); gemmini_mvout({Y}, 0); ({Y})[255] = {{y_data}};"
PROGRAMS = [*(text + STORE for text in RESULTS), *FAULTS, UNFENCED]
CASES = "".join(f"\ncase {n}: {text} break;" for n, text in enumerate(PROGRAMS))


@pytest.fixture(scope="module")
def run():
    @instr(f"switch {{which}} {{{{{CASES}\n}}}}", '#include "gemmini.h"')
    def macros(which: index, x: [i8][2, 16, 16], y: [i32][16, 16]):
        y[0, 0] = x[0, 0, 0]

    @proc
    def raw(which: index, x: i8[2, 16, 16], y: i32[16, 16]):
        macros(which, x, y)

    kernel = build(raw, "gemmini-model")
    x = np.random.default_rng(0).integers(-128, 128, (2, 16, 16), np.int8)

    def run(text):
        y = np.zeros((16, 16), np.int32)
        kernel(PROGRAMS.index(text), x, y)
        return x.astype(np.int32), y

    return run


@pytest.mark.parametrize("number", range(len(RESULTS)))
def test_a_dataflow(number, run):
    text, expected = list(RESULTS.items())[number]
    x, y = run(text + STORE)
    np.testing.assert_array_equal(y, expected(*x))


@pytest.mark.parametrize("text", FAULTS, ids=FAULTS.values())
def test_a_fault_names_its_line(text, run):
    with pytest.raises(KernelError, match=FAULTS[text]) as fault:
        run(text)
    assert f"case {PROGRAMS.index(text)}:" in str(fault.value)


def test_a_store_is_not_seen_before_its_fence(run):
    _, y = run(UNFENCED)
    assert y[0, 0] != 0 and y[15, 15] == 0


@proc
def clear(n: size):
    rows: i8[n, 16] @ GEMM_SCRATCH
    zero_i8(1, 16, rows[0:1, :])


def test_the_cpus_target_points_to_the_model():
    with pytest.raises(BuildError) as caught:
        build(clear)
    assert caught.value.message.endswith("target='gemmini-model'")


def test_a_failed_allocation_names_the_memories():
    with pytest.raises(KernelError, match="may not fit in GEMM_SCRATCH"):
        build(clear, "gemmini-model")(16385)
