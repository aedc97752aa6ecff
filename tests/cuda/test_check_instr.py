"""Every CUDA instruction against its body, under the emulator; and that the checker can tell."""

from __future__ import annotations

import functools

import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, instr, testing
from loopwright.gpu import Group, Traits
from loopwright.platforms import cuda
from loopwright.platforms.cuda import Global, MmaC, Registers
from loopwright.platforms.cuda.testing import check_instr
from loopwright.platforms.cuda.testing._check import run_checks
from loopwright.platforms.cuda.testing._shipped import shipped_checks, subjects
from loopwright.testing import InstrMismatchError
from support.installed import needs

pytestmark = needs("g++")

BATCHES = 6
every_subject = functools.cache(subjects)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_every_instruction_does_what_its_body_says(batch):
    assert len(every_subject()) > len(cuda.instructions())
    checks = list(shipped_checks(every_subject()[batch::BATCHES]))
    assert all(check.cases for check in checks)
    run_checks(checks, "cuda-emulator")


def test_the_error_that_an_instruction_declares_is_allowed():
    def rounding(ulps):
        @instr("*{y} = __half2float(__float2half(*{x}));", "#include <cuda_fp16.h>", ulps=ulps)
        def rounded(y: f32, x: f32):
            y = x

        return rounded

    check_instr(rounding(2**12))
    with pytest.raises(InstrMismatchError, match="gives `y`"):
        check_instr(rounding(2**8))


def masked_copy(template):
    @instr(template, traits=Traits())
    def masked(dst: [f32][4] @ Global, src: [f32][4] @ Global, n: index):
        for i in seq(0, 4):
            if i < n:
                dst[i] = src[i]

    return masked


LOOP = "for (int i = 0; i < 4; i++) "


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        (LOOP + "if (i < {n}) {dst_data:i} = {src_data:i};", None),
        (LOOP + "if (i < (int){n}) {dst_data:i} = {src_data:i};", "with n = -?[24][12]"),
        (LOOP + "if (i < {n}) (&{dst_data})[i] = {src_data:i};", "changes a gap beside"),
        (LOOP + "if (i < {n}) {dst_data:i} = {src_data:i} + 0.0f;", r"= 0.0, but .* gives -0.0"),
        (LOOP + "{dst_data:i} = i < {n} ? {src_data:i} : 0;", "fails .* out of bounds"),
        (
            LOOP + "{{ volatile float x = {src_data:i}; if (i < {n}) {dst_data:i} = x; }}",
            "reads 4 bytes out of bounds",
        ),
    ],
    ids=["right", "narrowed", "no stride", "loses a sign", "writes all", "reads all"],
)
def test_masks_and_strides_are_checked(template, complaint):
    if complaint is None:
        assert check_instr(masked_copy(template)) is None
        return
    with pytest.raises(InstrMismatchError, match=complaint):
        check_instr(masked_copy(template))


def test_a_wrong_lane_map_is_caught():
    template = LOOP + (
        "{dst_data}[i] = {src_data:threadIdx.x % 32 / 4 + i % 2 * 8, threadIdx.x % 4 * 2 + i / 2};"
    )

    @instr(template, traits=Traits(group=Group.Warp))
    def load(dst: [f32][16, 8] @ MmaC, src: [f32][16, 8] @ Global):
        for i in seq(0, 16):
            for j in seq(0, 8):
                dst[i, j] = src[i, j]

    with pytest.raises(InstrMismatchError, match=r"`load` gives `dst\[0, 1\]`"):
        check_instr(load)


def test_a_wrong_shuffle_is_caught():
    traits = Traits(group=Group.Warp, lane_operands=("dst", "src"))

    @instr("{dst_data} = __shfl_down_sync(~0u, {src_data}, 1);", traits=traits)
    def rotate(dst: [i32][32] @ Registers, src: [i32][32] @ Registers):
        for lane in seq(0, 32):
            dst[lane] = src[(lane + 1) % 32]

    with pytest.raises(InstrMismatchError, match=r"gives `dst\[31\]`"):
        check_instr(rotate)


def test_bad_input():
    @instr("", traits=Traits())
    def any_size(n: size, x: [f32][n] @ Global):
        pass

    with pytest.raises(ArgumentTypeError, match="one or more instructions"):
        check_instr("mma")
    with pytest.raises(ArgumentValueError, match="not a known target"):
        check_instr(cuda.mma(), target="c")
    with pytest.raises(ArgumentValueError, match="needs a literal shape"):
        check_instr(any_size)
    with pytest.raises(ArgumentValueError, match="cuda.testing.check_instr"):
        testing.check_instr(cuda.mma())
