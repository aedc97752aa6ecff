"""What a call to a built kernel costs, and what importing and building cost in a new process.

Run it as `python benchmarks/call_overhead.py`.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import timeit
from unittest import mock

import numpy as np

from loopwright import build, parse_proc

ADD = """
def add(n: size, x: f32[n], y: f32[n], out: f32[n]):
    for i in seq(0, n):
        out[i] = x[i] + y[i]
"""
PROCESSES = 9


def microseconds(statement, names):
    timer = timeit.Timer(statement, globals=names)
    number, _ = timer.autorange()
    return 1e6 * statistics.median(timer.repeat(7, number)) / number


def milliseconds_in_new_process(statement, setup="", cache=None):
    """Without `cache`, each process starts with an empty one."""
    program = "\n".join(
        [
            f"from time import perf_counter as now\n{setup}",
            f"start = now()\n{statement}\nprint(now() - start)",
        ]
    )
    times = []
    for _ in range(PROCESSES):
        with tempfile.TemporaryDirectory() as empty:
            env = {**os.environ, "LOOPWRIGHT_CACHE_DIR": cache or empty}
            times.append(float(subprocess.check_output([sys.executable, "-c", program], env=env)))
    return 1e3 * statistics.median(times)


def report_calls():
    add = parse_proc(ADD)
    with mock.patch.object(sysconfig, "get_path", lambda name: os.devnull):
        without_headers = build(add)
    x, y, out = np.ones((3, 8), np.float32)
    names = {"fast": build(add), "slow": without_headers, "np": np, "x": x, "y": y, "out": out}
    for label, statement in [
        ("call, sizes given", "fast(8, x, y, out)"),
        ("call, sizes inferred", "fast(x, y, out)"),
        ("call, without Python's headers", "slow(x, y, out)"),
        ("numpy.add(x, y, out)", "np.add(x, y, out)"),
    ]:
        out[:] = 0
        print(f"{label:36}{microseconds(statement, names):8.2f} µs")
        assert (out == 2).all()


def report_start_up():
    ready = f"import numpy, loopwright as lw; p = lw.parse_proc({ADD!r})"
    another = f"{ready}; lw.build(lw.parse_proc('def first(): pass'))"
    with tempfile.TemporaryDirectory() as cache:
        for label, *measured in [
            ("import the compiler", "from loopwright import proc"),
            (
                "native()",
                "from loopwright.platforms import native; native()",
                "from loopwright import proc",
            ),
            ("first build, empty cache", "lw.build(p)", ready),
            ("later build, not cached", "lw.build(p)", another),
            ("first build, cached", "lw.build(p)", ready, cache),
        ]:
            print(f"{label:36}{milliseconds_in_new_process(*measured):8.0f} ms")


if __name__ == "__main__":
    report_calls()
    report_start_up()
