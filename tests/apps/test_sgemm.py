import dataclasses
import functools
import importlib.util
import itertools
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from apps import sgemm
from loopwright import LoopwrightError, build, cli, compile_procs, interpret
from loopwright.platforms import MACHINES
from loopwright.stdlib._dense.tile import Blocks, tile_for
from loopwright.targets import missing_features
from support.c_programs import compile_c, require
from support.emulators import build_for
from support.fenced import Fenced

ROOT = Path(__file__).parents[2]

# Small caches bring every block's boundary within reach of small matrices.
SMALL = {
    name: dataclasses.replace(MACHINES[name], l1_bytes=6144, l2_bytes=l2, l3_bytes=3 * l2)
    for name, l2 in {"avx512": 131072, "avx2": 65536, "portable": 65536}.items()
}


@functools.cache
def scheduled(name, threads=1):
    return sgemm.schedule(threads, SMALL[name])


def require_cpu(name):
    if missing := missing_features(MACHINES[name].features):
        pytest.skip(f"this CPU lacks {', '.join(missing)}")


def around(*sizes):
    return sorted({n + step for n in sizes for step in (-1, 0, 1) if n + step > 0})


def shapes(machine):
    """Every edge of a tile, and each side of every block's end and of every change of regime."""
    tile = tile_for(machine, "f32")
    side, depth, width, height, span = Blocks.of(tile)
    lanes = tile.lanes
    yield from itertools.product(range(1, 20), range(1, 2 * tile.columns + 2), (1, 7, side + 1))
    yield from itertools.product((1, 9, 13), (1, 3, 9 * lanes + 1), range(1, 9 * lanes))
    ms = 1, 5, 12, 13
    ns = 1, 2, *around(4 * lanes, 8 * lanes, side, 2 * side, width // 4, width), 4 * width + 9
    ks = 8, 9, *around(depth // 4, depth, side, 2 * side, 4 * depth, 8 * depth)
    yield from itertools.product(ms, ns, ks)
    yield 13, tile.columns, depth * width // tile.columns + 1
    tall = (3 * width // height + 1) * height
    for m, n in zip(
        (*around(3 * width), *around(tall)), (*around(span * 3), *around(span * 4)), strict=True
    ):
        yield from ((m, n, depth + 1), (n, m + 1, 2 * depth + 5))


def check(kernel, shapes):
    """Small integers make every order of summation exact. Guard pages catch stray accesses."""
    shapes, rng = list(shapes), np.random.default_rng(0)
    most = max(max(m * k, k * n, m * n) for m, n, k in shapes)
    fences, values = [Fenced(4 * most) for _ in range(3)], rng.integers(-8, 9, 2 * most)
    for count, (m, n, k) in enumerate(shapes):
        arrays = [
            fence.array(shape, np.float32, at_end=count % 4 > 0)
            for fence, shape in zip(fences, ((m, k), (k, n), (m, n)), strict=True)
        ]
        for x in arrays:
            x.ravel()[:] = values[rng.integers(most) :][: x.size]
        a, b, c = arrays
        expected = c + a @ b
        kernel(a, b, c)
        assert np.array_equal(c, expected), (m, n, k)


@pytest.mark.parametrize("name", SMALL)
def test_the_schedule_is_the_algorithm_for_every_size(name):
    p = scheduled(name)
    assert p.derives_from(sgemm.algorithm) and p.unsafe_steps() == []
    assert p.name() == sgemm.algorithm.name() == "sgemm"
    assert "assert" not in str(p)


@pytest.mark.parametrize("name", SMALL)
def test_every_edge_block_and_regime(name):
    require_cpu(name)
    check(build(scheduled(name)), shapes(SMALL[name]))


@pytest.mark.slow
def test_avx512_under_emulation(monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", "-O1")
    check(build_for(MACHINES["avx512"], scheduled("avx512")), shapes(SMALL["avx512"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["avx2", "portable"])
def test_with_clang(name, monkeypatch):
    require_cpu(name)
    monkeypatch.setenv("CC", require("clang"))
    check(build(scheduled(name)), shapes(SMALL[name]))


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
    some = (9, 1, 9), (9, 2, 9), (1, 70, 9), (7, 19, 2), (2, 70, 9), (13, 41, 9)
    check(functools.partial(interpret, scheduled("avx2")), some)


def test_threads():
    name = "portable" if missing_features(MACHINES["avx2"].features) else "avx2"
    p = scheduled(name, threads=4)
    assert p.derives_from(sgemm.algorithm) and p.unsafe_steps() == []
    kernel = build(p)
    assert "omp parallel for" in kernel.source
    assert "omp" not in re.findall(r"\w+", scheduled(name).c_code_str())
    tall = [(1000, n, k) for n in (1, 3, 13, 40, 300) for k in (5, 10, 70)]
    check(kernel, [*tall, (1, 1, 1), (801, 803, 60)])


@pytest.mark.parametrize("name", SMALL)
def test_nan_and_inf_reach_only_their_own_outputs(name):
    require_cpu(name)
    kernel, rng = build(scheduled(name)), np.random.default_rng(0)
    for m, n, k in itertools.product((1, 7, 17), (1, 3, 13, 43, 291), (3, 11, 57)):
        a, b, c = (rng.integers(-2, 3, s).astype(np.float32) for s in ((m, k), (k, n), (m, n)))
        for x, value in ((a, np.inf), (b, -np.inf), (c, np.nan)):
            x[-1, rng.choice([0, -1])] = value
        with np.errstate(invalid="ignore"):
            expected = c + (a[:, :, None] * b).sum(axis=1)
        kernel(a, b, c)
        np.testing.assert_array_equal(c, expected, err_msg=str((m, n, k)))


@pytest.mark.parametrize("cc", [None, pytest.param("clang", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SMALL)
def test_the_c_compiles_without_warnings(name, cc, tmp_path):
    if name != "portable" and platform.machine() != "x86_64":
        pytest.skip("needs a compiler for x86")
    compile_procs([scheduled(name)], tmp_path, "sgemm.c", "sgemm.h")
    assert ("immintrin" in (tmp_path / "sgemm.c").read_text()) == (name != "portable")
    flags = "-std=c11", "-O2", *MACHINES[name].flags
    compile_c(tmp_path, *flags, "-c", "sgemm.c", compiler=cc and require(cc))


def test_the_command_writes_the_tuned_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_MACHINE", "avx2")  # with its default caches, not the host's
    assert cli.main(["compile", sgemm.__file__, "-o", str(tmp_path)]) == 0
    source = (tmp_path / "sgemm.c").read_text()
    assert "int sgemm(" in source and "tile_6x16(" in source


@pytest.mark.parametrize("arguments", [{"threads": 0}, {"threads": "2"}, {"machine": "avx2"}])
def test_bad_arguments(arguments):
    with pytest.raises(LoopwrightError, match=next(iter(arguments))):
        sgemm.schedule(**arguments)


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
