"""Break the emitted text of the fast hgemm, and see the emulator catch it."""

import re

import numpy as np
import pytest

from apps import cuda_hgemm
from loopwright import KernelError
from loopwright.platforms import cuda
from loopwright.platforms.cuda import emulator
from support.installed import needs

pytestmark = needs("g++")

A, B = (np.random.default_rng(0).integers(-4, 5, s).astype("f2") for s in [(128, 256), (256, 128)])
EXPECTED = A.astype("f4") @ B.astype("f4")


@pytest.fixture(scope="module")
def multiply():
    p = cuda_hgemm.schedule()
    text = cuda.emit([p], "kernel.h").source

    def multiply(pattern, replacement):
        source, changes = re.subn(pattern, replacement, text)
        assert changes
        c = np.zeros_like(EXPECTED)
        emulator.build(p, source=source)(A, B, c)
        return c

    return multiply


def test_the_text_as_emitted_is_right(multiply):
    assert (multiply("hgemm", "hgemm") == EXPECTED).all()


def test_a_missing_barrier(multiply):
    with pytest.raises(KernelError, match="the barrier after one, is missing"):
        multiply(r"__syncthreads\(\);", "")


def test_a_missing_warp_barrier(multiply):
    with pytest.raises(KernelError, match="depends on the order of its threads"):
        multiply(r"__syncwarp\(\);", "")


@pytest.mark.parametrize("replacement", ["", r"\1 + 1\2"], ids=["missing", "too short"])
def test_a_missing_wait(multiply, replacement):
    with pytest.raises(
        KernelError, match=r"(?s)cp.async to it from line \d+ is in flight.*ldmatrix"
    ):
        multiply(r'(asm volatile\("cp.async.wait_group.*"n"\(\d+)(\).*)', replacement)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("{%4, %5, %6, %7}", "{%4, %6, %5, %7}"),
        (".x4.trans.", ".x4."),
        ("lw_lane() % 4 * 2", "(3 - lw_lane() % 4) * 2"),
    ],
    ids=["mma", "ldmatrix", "store"],
)
def test_a_wrong_lane_map(multiply, right, wrong):
    """It is legal CUDA, so it shows as it would on a GPU: in the result."""
    assert (multiply(re.escape(right), wrong) != EXPECTED).mean() > 0.9
