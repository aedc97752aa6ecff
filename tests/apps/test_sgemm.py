import functools
import importlib.util
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from apps import sgemm
from loopwright import LoopwrightError, build, cli, compile_procs, interpret
from loopwright.platforms import MACHINES, native
from loopwright.stdlib._dense.tile import Blocks, tile_for
from support.c_programs import compile_c
from support.dense import fenced_integers, with_small_caches
from support.installed import require

ROOT = Path(__file__).parents[2]

SMALL = {"host": with_small_caches(native()), "portable": with_small_caches(MACHINES["portable"])}
NAMES = ["host", pytest.param("portable", marks=pytest.mark.slow)]


@functools.cache
def scheduled(name):
    return sgemm.schedule(3, SMALL[name])


@functools.cache
def built(name):
    return build(scheduled(name))


def around(*sizes):
    return sorted({n + step for n in sizes for step in (-1, 0, 1) if n + step > 0})


def shapes(machine):
    """Every edge of a tile, and each side of every block's end and of every change of regime."""
    tile = tile_for(machine, "f32")
    side, depth, width, height, span = Blocks.of(tile)
    lanes = tile.lanes
    yield from itertools.product(range(1, 15), range(1, 2 * tile.columns + 2), (1, 7, side + 1))
    yield from itertools.product((1, 3, 13), (1, 3, 9 * lanes + 1), range(1, 10 * lanes))
    yield from itertools.product((1, 5), range(1, 17 * lanes + 2), (2, 9 * lanes))
    ms = 1, 5, 12, 13, 25
    ns = 1, 2, *around(8 * lanes, side, 2 * side, width // 4, width), 4 * width + 9
    ks = 8, 9, *around(depth // 4, depth, side, 2 * side, 4 * depth, 8 * depth)
    yield from itertools.product(ms, ns, ks)
    yield 13, tile.columns, depth * width // tile.columns + 1
    # Three threads share the rows or the columns, and each has a large part.
    tall = (3 * width // 2 // height + 1) * height
    for m, n in zip(around(tall + 6), around(span * 4), strict=True):
        yield from ((m, n, m + 1), (3 * m, n, depth + 1))


def check(kernel, sizes):
    for a, b, c in fenced_integers(((m, k), (k, n), (m, n)) for m, n, k in sizes):
        expected = c + a @ b
        kernel(a, b, c)
        assert np.array_equal(c, expected), (a.shape, b.shape)


@pytest.mark.parametrize("name", NAMES)
def test_the_schedule_is_the_algorithm_for_every_size(name):
    p = scheduled(name)
    assert p.derives_from(sgemm.algorithm) and p.unsafe_steps() == []
    assert p.name() == sgemm.algorithm.name() == "sgemm"
    assert "assert" not in str(p)


@pytest.mark.parametrize("name", NAMES)
def test_every_edge_block_and_regime(name):
    check(built(name), shapes(SMALL[name]))


@pytest.mark.slow
def test_one_thread_with_clang(monkeypatch):
    monkeypatch.setenv("CC", require("clang"))
    kernel = build(sgemm.schedule(1, SMALL["host"]))
    assert "omp" not in re.findall(r"\w+", kernel.source)
    check(kernel, shapes(SMALL["host"]))


@pytest.mark.slow
def test_the_host_schedule_loaded_by_path():
    spec = importlib.util.spec_from_file_location("elsewhere", sgemm.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    kernel = build(module.schedule())
    sizes = 1, 3, 11, 50, 301
    check(kernel, [*itertools.product(sizes, repeat=3), (1100, 1030, 390), (20, 40, 2100)])
    a, b, c = np.random.default_rng(0).standard_normal((3, 333, 333), np.float32)
    expected = c + a.astype(np.float64) @ b
    kernel(a, b, c)
    np.testing.assert_allclose(c, expected, atol=1e-3)


def test_the_interpreter_finds_no_stray_or_uninitialised_access():
    some = (9, 1, 9), (13, 2, 9), (1, 70, 9), (1, 5, 70), (7, 19, 2), (2, 70, 9), (25, 41, 9)
    check(functools.partial(interpret, scheduled("host")), some)


def test_threads():
    assert "num_threads(3)" in built("host").source
    tall = [(3000, n, k) for n in (1, 3, 13, 40) for k in (5, 70)]
    check(built("host"), [*tall, (1, 700, 700), (7, 700, 100), (2, 2, 40000), (13, 33, 3000)])


@pytest.mark.parametrize("name", NAMES)
def test_nan_and_inf_reach_only_their_own_outputs(name):
    kernel, rng = built(name), np.random.default_rng(0)
    for m, n, k in itertools.product((1, 7, 17), (1, 3, 13, 43, 291), (2, 11, 77)):
        a, b, c = (rng.integers(-2, 3, s).astype(np.float32) for s in ((m, k), (k, n), (m, n)))
        for x, value in ((a, np.inf), (b, -np.inf), (c, np.nan)):
            x[-1, rng.choice([0, -1])] = value
        with np.errstate(invalid="ignore"):
            expected = c + (a[:, :, None] * b).sum(axis=1)
        kernel(a, b, c)
        np.testing.assert_array_equal(c, expected, err_msg=str((m, n, k)))


@pytest.mark.slow
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("name", SMALL)
def test_the_c_compiles_without_warnings(name, cc, tmp_path):
    compile_procs([scheduled(name)], tmp_path, "sgemm.c", "sgemm.h")
    flags = "-std=c11", "-O2", *SMALL[name].flags
    compile_c(tmp_path, *flags, "-c", "sgemm.c", compiler=require(cc))


@pytest.mark.slow
def test_the_command_writes_the_tuned_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_MACHINE", "avx2")
    assert cli.main(["compile", sgemm.__file__, "-o", str(tmp_path)]) == 0
    source = (tmp_path / "sgemm.c").read_text()
    assert "int sgemm(" in source and "tile_6x16(" in source


@pytest.mark.parametrize("arguments", [{"threads": 0}, {"threads": "2"}, {"machine": "avx2"}])
def test_bad_arguments(arguments):
    with pytest.raises(LoopwrightError, match=next(iter(arguments))):
        sgemm.schedule(**arguments)


@pytest.mark.slow
def test_the_demo(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "apps.demo"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert str(sgemm.algorithm) in result.stdout and "matches numpy" in result.stdout
    assert len(re.findall(r"\d GFLOP/s", result.stdout)) == 3
    assert "int sgemm(" in (tmp_path / "build" / "sgemm.c").read_text()
