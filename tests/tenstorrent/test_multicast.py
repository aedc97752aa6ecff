"""Multicasts on the model, and its answer to handshakes with planted bugs."""

from __future__ import annotations

import numpy as np
import pytest

from loopwright import ArgumentValueError, KernelError
from loopwright.platforms.tenstorrent import emit, model
from support import tensix_procs
from support.installed import needs

pytestmark = needs("c++")
rng = np.random.default_rng(0)


def tiles(*shape):
    return rng.integers(-3, 4, (*shape, 32, 32)).astype(np.float32)


@pytest.mark.parametrize(
    "cores, team", [(64, None), (6, None), ((2, 5), None), (64, (1, 1)), ((7, 5), (3, 2))]
)
def test_any_grid_on_any_chip(cores, team):
    kernel = model.build(tensix_procs.ragged_sums(), cores=cores, team=team)
    for batch, m, n in [(1, 1, 3), (1, 2, 1), (3, 4, 2), (2, 8, 5), (1, 12, 17)]:
        rows, columns, out = tiles(batch, m), tiles(batch, n + 1), tiles(batch, m, n)
        expected = out.copy()
        for i in range(1, m):
            for k in range(2):
                expected[:, i] += rows[:, i - k, None] @ columns[:, k : k + n]
            for k in range(i % 3):
                expected[:, i] += rows[:, k, None] @ out[:, i]
        kernel(rows, columns, out)
        np.testing.assert_array_equal(out, expected)
        assert kernel.counts().tiles_stored == batch * (m - 1) * n
    assert bool(kernel.counts().tiles_multicast) == (team != (1, 1))


@pytest.mark.parametrize("n, senders, receivers", [(1, 1, 0), (8, 1, 7), (9, 2, 8), (160, 20, 140)])
def test_dram_and_multicast_are_counted_apart(n, senders, receivers):
    x, y = tiles(3), tiles(n, 3)
    kernel = model.build(tensix_procs.repeat())
    kernel(x, y)
    assert (y == x).all()
    counts = kernel.counts()
    assert counts.elements_loaded == senders * x.size
    assert counts.elements_multicast == counts.bytes_multicast // 4 == receivers * x.size


SEND = "noc_async_write_multicast(slots, on_all(slots), bytes, line.receivers, true);"
SIGNAL = "noc_semaphore_set_multicast(sent_at, on_all(sent_at), line.receivers);"
BUGS = {
    "the reader waits for 3 in semaphore `row ready`, which holds 0.*3 other cores are blocked": (
        "noc_semaphore_inc(", "if (0) noc_semaphore_inc("
    ),
    r"core \(1, 0\): deadlock: the reader waits for 1 in semaphore `row sent`": (
        SIGNAL, f"static int sent_so_far; if (++sent_so_far < 3) {SIGNAL}"
    ),
    "on the NoC has not reserved": ("noc_semaphore_wait(ready, line.receivers);", ""),
    "before their multicast has arrived": (SEND, f"{SIGNAL} {SEND}"),
    "before their multicast has left": ("noc_async_writes_flushed();", ""),
    "multicasts tiles of `t` before the barrier": ("noc_async_read_barrier();", ""),
    "to 4 cores, in a rectangle that has 3 others": ("bytes, line.receivers", "bytes, 4"),
    "where no core runs this program": ("get_noc_addr(line.first_x,", "get_noc_addr(0,"),
    "not whole slots that it has reserved": ("4096);", "8192);"),
    "where the host made none": ("get_semaphore(line.sent)", "get_semaphore(2)"),
    "no barrier for a copy": ("noc_async_write_barrier();", ""),
    "no barrier for an increment": ("noc_async_atomic_barrier();", ""),
}  # fmt: skip


@pytest.mark.parametrize("fault", BUGS, ids=lambda fault: fault[:40])
def test_a_planted_bug_is_reported(fault):
    (old, new), p = BUGS[fault], tensix_procs.repeat()
    assert old in emit(p).reader
    y = np.zeros((4, 3, 32, 32), np.float32)
    with pytest.raises(KernelError, match=fault):
        model.build(p, reader=emit(p).reader.replace(old, new))(tiles(3), y)
    assert not y.any()


@pytest.mark.parametrize(
    "options", [{"cores": 0}, {"cores": 1000}, {"cores": "8"}, {"cores": 4, "team": (4, 1)}]
)
def test_a_wrong_chip_is_refused(options):
    with pytest.raises(ArgumentValueError):
        model.build(tensix_procs.repeat(), **options)
