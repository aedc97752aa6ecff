"""One schedule serves every CPU. The emulator puts each array against guard pages."""

import numpy as np
import pytest

from apps import sgemm, softmax, transpose
from support.emulators import build_for, machines

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("machine", machines())]


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", "-O1")


def kernel_of(app, machine, threads=1):
    p = app.schedule(threads, machine)
    assert p.derives_from(app.algorithm)
    kernel = build_for(machine, p)
    assert machine.vector_memory.global_() in kernel.source
    return kernel


def test_sgemm(machine):
    kernel, rng = kernel_of(sgemm, machine), np.random.default_rng(0)
    shapes = [(1, 1, 1), (1, 70, 9), (37, 1, 45), (40, 3, 70), (7, 67, 5), (29, 101, 33)]
    for m, n, k in [*shapes, (70, 75, 530)]:
        a, b, c = (rng.integers(-4, 5, s).astype(np.float32) for s in ((m, k), (k, n), (m, n)))
        expected = c + a @ b
        kernel(a, b, c)
        assert np.array_equal(c, expected), (m, n, k)


def test_softmax(machine):
    kernel, rng = kernel_of(softmax, machine, threads=2), np.random.default_rng(0)
    for m, n in [(1, 1), (3, 3), (19, 7), (2, 16), (5, 67), (20, 1001)]:
        x = rng.normal(1000, 30, (m, n)).astype(np.float32)
        x[:, 1::5] = -np.inf
        x[1:2, -1] = np.nan
        y = np.empty_like(x)
        kernel(x, y)
        powers = np.exp(x.astype(float) - x.max(1, keepdims=True))
        np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), 1e-5, 1e-37)


def test_transpose(machine):
    kernel = kernel_of(transpose, machine)
    for m, n in [(3, 50), (50, 3), (13, 41), (45, 39), (37, 128)]:
        x, y = np.arange(m * n, dtype=np.float32).reshape(m, n), np.zeros((n, m), np.float32)
        kernel(x, y)
        assert np.array_equal(y, x.T), (m, n)
