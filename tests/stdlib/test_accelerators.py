from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, SchedulingError, interpret, proc
from loopwright.memories import DRAM_STACK
from loopwright.stdlib.accelerators import *


@proc
def update(m: size, n: size, a: f32[m, n], x: f32[n], y: f32[m]):
    for i in seq(0, m):
        for k in seq(0, n):
            if k != i:
                y[i] += a[i, k] * x[k]


def tiled():
    p = divide_into_tiles(divide_into_tiles(update, "i", 2, 2), "k", 3)
    return order_loops(p, "k_tile i_tile i k")


@pytest.mark.parametrize("m, n", [(1, 1), (5, 10)])
def test_a_block_that_is_updated_in_place_beside_a_double_buffered_operand(m, n):
    p = tiled()
    guarded = p.find("if _: _")
    p = stage_tiles(p, guarded, "x", "strip", DRAM_STACK, over="k", out_of="i_tile")
    p = stage_tiles(p, p.find_loop("i").body(), "y", "sums", DRAM_STACK, over="i_tile i")
    p = double_buffer(p, "k_tile")
    assert [str(n) for n in p.find("strip: _").shape()] == ["2", "3"] and p.derives_from(update)
    a, x, y = (np.arange(np.prod(s), dtype=np.float32).reshape(s) for s in ((m, n), n, m))
    expected = y + (a * (1 - np.eye(m, n))) @ x
    interpret(p, a, x, y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    "error, message, step",
    [
        (
            SchedulingError,
            "no literal bound",
            lambda: stage_tiles(update, "y += _", "x", "t", DRAM_STACK, "k"),
        ),
        (
            SchedulingError,
            "not inside a loop over `j`",
            lambda: order_loops(update, "j", around="y += _"),
        ),
        (SchedulingError, "begins by loading tiles", lambda: double_buffer(update, "i")),
        (ArgumentValueError, "different loops", lambda: order_loops(update, "i i")),
        (ArgumentTypeError, "names of loops", lambda: order_loops(update, ["i", "k"])),
        (ArgumentValueError, "positive", lambda: divide_into_tiles(update, "i", 4, 0)),
    ],
)
def test_refusals(error, message, step):
    with pytest.raises(error, match=message):
        step()
