"""Blur and unsharp, against numpy in float64 and against guard pages."""

import dataclasses

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from apps import blur, unsharp
from loopwright import build
from loopwright.platforms import native
from support.emulators import build_for, machines
from support.fenced import Fenced

BORDERS = {blur: 2, unsharp: 6}
APPS = pytest.mark.parametrize("app", BORDERS, ids=["blur", "unsharp"])
# Each side of the vector's width, of the choice of schedule, of a tile, and of using threads.
SHAPES = [(1, 1), (3, 7), (4, 8), (37, 9), (6, 48), (5, 49), (2, 505), (7, 1019), (70, 512)]


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", "-O1")


def expected(app, x):
    weights = np.ones(3) / 3 if app is blur else np.array([1, 6, 15, 20, 15, 6, 1]) / 64
    with np.errstate(invalid="ignore"):
        smooth = x.astype(np.float64)
        for axis in 0, 1:
            smooth = (sliding_window_view(smooth, len(weights), axis) * weights).sum(-1)
        return smooth if app is blur else 2 * x[3:-3, 3:-3] - smooth


def check(app, kernel, shape, at_end=True):
    padded = tuple(n + BORDERS[app] for n in shape)
    x, y = (Fenced(4 * h * w).array((h, w), np.float32, at_end) for h, w in (padded, shape))
    x[...] = np.random.default_rng(0).standard_normal(padded)
    if min(shape) > 4:
        x[0, -1], x[-1, 0], x[5, 5] = np.nan, np.inf, -np.inf
    y[...] = 1e9
    kernel(x, y)
    np.testing.assert_allclose(y, expected(app, x), atol=3e-6, err_msg=str(shape))


def scheduled(app, machine):
    # With so small a cache, the largest shape takes the path that streams its result.
    p = app.schedule(2, dataclasses.replace(machine, l3_bytes=1 << 16))
    assert p.derives_from(app.algorithm)
    return p


@APPS
def test_every_path(app):
    kernel = build(scheduled(app, native()))
    for shape in [*SHAPES, *((35, w) for w in range(1, 7)), (9999, 7), (900, 40)]:
        for at_end in False, True:
            check(app, kernel, shape, at_end)


@pytest.mark.slow
@APPS
@pytest.mark.parametrize("machine", machines())
def test_every_machine(app, machine):
    kernel = build_for(machine, scheduled(app, machine))
    for shape in SHAPES:
        check(app, kernel, shape)
