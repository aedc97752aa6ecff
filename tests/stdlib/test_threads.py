from __future__ import annotations

import subprocess
import sys

import numpy as np
import pytest

from loopwright import *
from loopwright.errors import RaceError
from loopwright.stdlib import parallelize
from loopwright.stdlib.scheduling import *


@proc
def scale(m: size, n: size, x: f32[m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            x[i, j] = 2.0 * x[i, j]


@proc
def reverse_rows(b: size, m: size, n: size, x: f32[b, m, n]):
    row: f32[n]
    unrelated: f32
    for k in seq(0, b):
        for i in seq(0, m):
            for j in seq(0, n):
                row[j] = x[k, i, n - 1 - j]
            for j in seq(0, n):
                x[k, i, j] = row[j]


def check_scale(p, m, n):
    x = np.arange(m * n, dtype=np.float32).reshape(m, n)
    expected = 2 * x
    build(p)(x)
    np.testing.assert_array_equal(x, expected)


def test_a_team_has_the_size_asked_for(tmp_path):
    (tmp_path / "count.py").write_text(f"""\
import os, numpy as np
from loopwright import build, parse_proc
kernel, x = build(parse_proc('''{parallelize(scale, "i", 5)}''')), np.ones((9, 9), np.float32)
before = len(os.listdir("/proc/self/task"))
kernel(x)
print(len(os.listdir("/proc/self/task")) - before, x.min())
""")
    if sys.platform != "linux":
        pytest.skip("threads are counted in /proc")
    done = subprocess.run([sys.executable, tmp_path / "count.py"], capture_output=True, text=True)
    assert done.stdout.split() == ["4", "2.0"], done.stderr


def test_the_team_survives_rewrites_and_printing():
    p = divide_loop(parallelize(scale, "i", 3), "i", 4, ["io", "ii"])
    assert "for io in par(0, (m + 3) / 4, threads=3):" in str(p)
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()
    assert "threads" not in str(bind_loop(p, "io", "seq"))


def test_one_thread_changes_nothing():
    assert parallelize(scale, "i", 1, when="m > 4") == scale


def test_a_nest_is_shared_by_one_team():
    p = parallelize(scale, ["i", "j"], 3)
    assert p.c_code_str().count("#pragma omp") == 1
    assert "collapse(2) num_threads(3)" in p.c_code_str()
    check_scale(p, 1, 17)


def test_nested_loops_that_form_no_box_still_run():
    @proc
    def triangle(n: size, x: f32[n, n]):
        for i in par(0, n):
            for j in par(0, i):
                x[i, j] = 1.0

    x = np.zeros((7, 7), np.float32)
    build(triangle)(x)
    np.testing.assert_array_equal(x, np.tri(7, k=-1))


@pytest.mark.parametrize("loops", ["k", "i", ["k", "i"]])
def test_scratch_becomes_private(loops):
    p = parallelize(reverse_rows, loops, 4)
    x = np.random.default_rng(0).random((3, 50, 3000), np.float32)
    expected = x[..., ::-1].copy()
    build(p)(x)
    np.testing.assert_array_equal(x, expected)
    assert p.derives_from(reverse_rows)


def test_a_failed_allocation_in_a_team_is_reported():
    @proc
    def greedy(n: size, x: f32[2, 2]):
        for i in par(0, 2):
            for j in par(0, 2):
                t: f32[n, n]
                for k in seq(0, n):
                    t[k, n - 1 - k] = x[i, j]
                for k in seq(0, n):
                    x[i, j] += t[n - 1 - k, k]

    x = np.ones((2, 2), np.float32)
    with pytest.raises(LoopwrightError, match="memory|alloc"):
        build(greedy)(2**29, x)
    build(greedy)(3, x)
    np.testing.assert_array_equal(x, 4)


def test_small_problems_run_a_serial_copy():
    p, made = parallelize(scale, "i", 2, when="m > 1 and 2 * m * (n + 1) >= 100", rc=True)
    assert "if m > 1 and f64(2 * m) * f64(n + 1) >= 100" in str(p)
    assert (made.loop.node().threads, made.serial_loop.node().threads) == (2, None)
    assert p.derives_from(scale)
    check_scale(p, 2, 3)
    check_scale(p, 20, 30)


def test_a_race_is_refused_at_once():
    @proc
    def total(n: size, x: f32[n], out: f32):
        for i in seq(0, n):
            out += x[i]

    with pytest.raises(SchedulingError, match="(?s)race on `out`.*rfactor"):
        parallelize(total, "i")
    with pytest.raises(RaceError):
        build(parallelize_loop(total, "i"))


def test_a_race_in_the_inner_loop_of_a_nest_is_refused():
    @proc
    def prefix(m: size, n: size, x: f32[m, n]):
        for i in seq(0, m):
            for j in seq(1, n):
                x[i, j] += x[i, j - 1]

    with pytest.raises(SchedulingError, match="loop `j` race on `x`"):
        parallelize(prefix, ["i", "j"])


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("i", 0), "at least 1"),
        (("i", 2.0), "an integer"),
        (("i", 10**6), "at most"),
        ((["j", "i"], 2), "perfectly nested"),
        (("i", 2, "m >"), "m >"),
        (("i", 2, "x[0, 0] > f32(m)"), "comparisons of indices"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(LoopwrightError, match=cause):
        parallelize(scale, *arguments)


@pytest.mark.parametrize("loop", ["seq(0, n, threads=2)", "par(0, n, threads=n)", "par(0, n, t=1)"])
def test_bad_teams_in_source(loop):
    with pytest.raises(LoopwrightError, match="threads"):
        parse_proc(f"def f(n: size):\n    for i in {loop}:\n        pass")
