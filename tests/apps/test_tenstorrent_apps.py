from __future__ import annotations

import functools

import numpy as np
import pytest
from ml_dtypes import bfloat16

from apps import tenstorrent_add, tenstorrent_matmul
from loopwright import build
from loopwright.targets import emit_files
from support.installed import needs

APPS = {"add": tenstorrent_add, "matmul": tenstorrent_matmul}
slow, has_cxx = needs("c++")
rng = np.random.default_rng(0)


@functools.cache
def scheduled(name):
    return APPS[name].schedule()


@functools.cache
def on_model(name):
    return build(scheduled(name), "tenstorrent-model")


def random(*shape):
    return rng.standard_normal(shape).astype(bfloat16)


@pytest.mark.parametrize("name", ["add", pytest.param("matmul", marks=slow)])
def test_the_schedule(name, golden):
    p = scheduled(name)
    assert p.derives_from(APPS[name].algorithm) and not p.unsafe_steps()
    golden(p)
    for file, text in emit_files([p], "tenstorrent-model", "unused").items():
        golden(text, file.removeprefix(p.name()))


@slow
@has_cxx
@pytest.mark.parametrize("m, n", [(1, 1), (32, 256), (70, 300), (2100, 33)])
def test_add(m, n):
    a, b, c = random(m, n), random(m, n), random(m, n)
    on_model("add")(a, b, c)
    np.testing.assert_array_equal(c, a + b)
    counts = on_model("add").counts()
    assert counts.tiles_loaded == 2 * counts.tiles_stored == 2 * -(-m // 32) * -(-n // 32)


@slow
@has_cxx
@pytest.mark.parametrize(
    "m, n, k", [(1, 1, 1), (64, 64, 128), (97, 33, 161), (600, 530, 40), (1100, 70, 300)]
)
def test_matmul(m, n, k):
    a, b, c = random(m, k), random(k, n), np.full((m, n), np.nan, np.float32)
    on_model("matmul")(a, b, c)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), atol=1e-4)


@slow
@has_cxx
def test_matmul_loads_no_more_than_the_whole_chips_dst_allows():
    m, n, k = 1024, 1024, 256
    on_model("matmul")(random(m, k), random(k, n), np.zeros((m, n), np.float32))
    counts, sums = on_model("matmul").counts(), 64 * 4 * 32 * 32
    assert counts.elements_loaded == 2 * m * n * k / sums**0.5
    assert counts.elements_multicast == 7 * counts.elements_loaded
    assert counts.cores == 64 and counts.pushes == counts.pops
