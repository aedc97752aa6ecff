"""The emitted kernels on the model, and the model's answer to kernels with planted bugs."""

from __future__ import annotations

import functools

import numpy as np
import pytest
from ml_dtypes import bfloat16

from loopwright import ArgumentValueError, KernelError, build
from loopwright.platforms.tenstorrent import emit, model
from support import tensix_procs
from support.installed import needs
from support.tensix_procs import by_hand

pytestmark = needs("c++")
rng = np.random.default_rng(0)


def random(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("cores", [1, 6])
def test_an_update_in_place_on_a_grid_of_three_loops(cores):
    a, b, c = random(2, 40, 70, dtype=bfloat16), random(70, 65, dtype=bfloat16), random(2, 40, 65)
    expected = np.maximum(c + a.astype(np.float64) @ b.astype(np.float64), 0)
    kernel = model.build(tensix_procs.batched_layer(), cores=cores)
    kernel(a, b, c)
    np.testing.assert_allclose(c, expected, atol=1e-4)
    assert kernel.counts().cores == cores


def test_a_schedule_from_the_primitives():
    a, b, c = random(64, 128), random(64, 128), random(64, 128)
    kernel = build(tensix_procs.from_primitives(), "tenstorrent-model")
    kernel(a, b, c)
    np.testing.assert_array_equal(c, a * b)
    with pytest.raises(ArgumentValueError, match="asserts"):
        kernel(*(random(64, 96) for _ in range(3)))


@pytest.mark.parametrize("shift, reverse", [(-3, False), (0, True)])
def test_two_stages_within_the_compute_kernel(shift, reverse):
    x, y = random(4, 32, 32), random(3, 32, 32)
    build(tensix_procs.two_stages(), "tenstorrent-model")(shift, reverse, x, y)
    for i in range(3):
        a = x[2 - i if reverse else (i + shift) % 2]
        np.testing.assert_allclose(y[i], a @ (np.exp(a) if i % 2 and not reverse else a), atol=1e-3)


@pytest.mark.parametrize("n", [1, 4])
def test_tiles_that_skip_the_compute_kernel(n):
    x, y = random(n, 32, 32), random(n, 32, 32)
    old_x, old_y = x.copy(), y.copy()
    build(tensix_procs.swap(), "tenstorrent-model")(x, y)
    np.testing.assert_array_equal(x, [old_x[0], *old_y[1:]])
    np.testing.assert_array_equal(y, [old_y[0], *old_x[1:]])


@functools.cache
def squares():
    return by_hand(
        """
        for i in seq(0, n):
            a: f32[32, 32] @ CB
            b: f32[32, 32] @ CB
            read(a, x[i])
            read(b, x[i])
            d: f32[32, 32] @ Dst
            zero(d)
            matmul(d, a, b)
            c: f32[32, 32] @ CB
            pack(c, d)
            write(y[i], c)
        """
    )


BUGS = {
    "deadlock: the reader waits for room for 1 tile in `a`, which holds 2 of 2; the compute "
    "kernel waits for 1 tile in `b`, which holds 0 of 2; the writer waits for 1 tile in `c`": (
        "reader", "cb_push_back(cb_b, 1);", "if (i < 0) cb_push_back(cb_b, 1);"
    ),
    "deadlock: the writer waits": ("writer", "i < n", "i <= n"),
    "`c` does not balance: 5 tiles were pushed and 4 popped": ("writer", "i < n", "i < n - 1"),
    "before the barrier for their reads": ("reader", "noc_async_read_barrier();", ""),
    "before the barrier for their writes": ("writer", "noc_async_write_barrier();", ""),
    "no slot of that format that it has reserved": ("reader", "cb_reserve_back(cb_a, 1);", ""),
    "moves page 5 of a tensor that has 5": ("reader", "page(i, ", "page(i + 1, "),
    "does not divide its 2": ("writer", "wait_front(cb_c, 1)", "wait_front(cb_c, 3)"),
    "which it has not waited for": ("compute", "cb_wait_front(cb_b, 1);", ""),
    "which it has not reserved": ("compute", "cb_reserve_back(cb_c, 1);", ""),
    "lacks the `matmul_init`": ("compute", "matmul_init(cb_a, cb_b);", ""),
    "without `SrcOrder::Reverse`": ("compute", "<SrcOrder::Reverse>", ""),
    "out of the order": ("compute", "tile_regs_commit();", ""),
    "tile 4 of Dst": ("compute", "0, 0, 0)", "0, 0, 4)"),
}  # fmt: skip


@pytest.mark.parametrize("fault", BUGS, ids=lambda fault: fault[:40])
def test_a_planted_bug_is_reported(fault):
    role, old, new = BUGS[fault]
    text = getattr(emit(squares()), role)
    assert old in text
    kernel = model.build(squares(), **{role: text.replace(old, new)})
    x, y = random(5, 32, 32), np.zeros((5, 32, 32), np.float32)
    with pytest.raises(KernelError, match=fault) as error:
        kernel(x, y)
    assert not y.any()
    assert "balance" in fault or f"by_hand_{role}.cpp:" in str(error.value)
