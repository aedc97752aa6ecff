"""Softmax and layernorm, against numpy in float64 and against guard pages."""

import functools

import numpy as np
import pytest

from apps import layernorm, softmax
from loopwright import build
from loopwright.platforms import MACHINES
from support.emulators import build_for
from support.fenced import Fenced

SHAPES = [(1, 1), (70, 1), (67, 3), (65, 10), (3, 15), (2, 16), (71, 37), (5, 67), (40, 1001)]


@functools.cache
def kernel(app, threads=2):
    p = app.schedule(threads)
    assert p.derives_from(app.algorithm)
    return build(p)


def expected(app, x, *weights):
    x = x.astype(np.float64)
    with np.errstate(invalid="ignore"):
        if app is softmax:
            e = np.exp(x - x.max(1, keepdims=True))
            return e / e.sum(1, keepdims=True)
        centred = x - x.mean(1, keepdims=True)
        return centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weights[0] + weights[1]


def check(app, run, x, at_end=True):
    def fenced(values):
        array = Fenced(4 * values.size).array(values.shape, np.float32, at_end)
        array[...] = values
        return array

    weights = np.random.default_rng(1).standard_normal((2 * (app is layernorm), x.shape[1]))
    *inputs, y = map(fenced, (x, *weights, x))
    run(*inputs, y)
    atol = 1e-37 if app is softmax else 3e-5
    np.testing.assert_allclose(y, expected(app, *inputs), rtol=3e-5, atol=atol)


def noise(shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("app", [softmax, layernorm], ids=["softmax", "layernorm"])
def test_shapes(app):
    for shape in [*SHAPES, (9001, 2), (333, 67), (2, 2048), (2, 2049), (1, 100_003)]:
        for at_end in (False, True):
            check(app, kernel(app), noise(shape), at_end)


@pytest.mark.parametrize("shape", [(70, 5), (70, 45), (9, 45)])
def test_softmax_of_large_and_infinite_entries(shape):
    for x in (noise(shape) * 30, noise(shape) + 1e4, noise(shape) * 1e30):
        x[::2, 0] = x[1, 1:] = x[2] = -np.inf
        x[3, -1], x[4, 0], x[5, -1] = np.inf, np.nan, np.nan
        check(softmax, kernel(softmax), x)


@pytest.mark.parametrize("shape", [(70, 13), (9, 771), (6, 50_001)])
@pytest.mark.parametrize("mean", [0, 1e4, 1e6])
def test_layernorm_when_the_mean_dwarfs_the_spread(shape, mean):
    x = noise(shape) + mean
    x[0, 0], x[1, 0], x[2] = 1e6 - mean, mean + 30, mean
    x[3, -1], x[4, 0] = np.nan, np.inf
    check(layernorm, kernel(layernorm), x)


def test_layernorm_of_very_long_rows():
    check(layernorm, kernel(layernorm), noise((1, 2_000_003)) + 1e6)
    check(layernorm, build(layernorm.algorithm), noise((1, 200_001)) + 1e6)


@pytest.mark.slow
@pytest.mark.parametrize("name", MACHINES)
def test_layernorm_on_every_machine(name):
    run = build_for(MACHINES[name], layernorm.schedule(machine=MACHINES[name]))
    for shape in SHAPES:
        check(layernorm, run, noise(shape) + 1e4)


@pytest.mark.slow
@pytest.mark.parametrize("app", [softmax, layernorm], ids=["softmax", "layernorm"])
def test_plain_c(app):
    for p in (app.algorithm, app.schedule(machine=MACHINES["portable"])):
        for shape in SHAPES:
            check(app, build(p), noise(shape))
