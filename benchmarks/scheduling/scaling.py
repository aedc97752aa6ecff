"""What a primitive costs, how that grows with the proc, and what a long history holds.

    python benchmarks/scheduling/scaling.py

Times are CPU time. Each measurement has a process of its own, so none warms another's caches.
"""

import functools
import multiprocessing
import resource
import runpy
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from loopwright import parse_proc
from loopwright.stdlib import scheduling as s

SCHEDULES = sorted(Path(__file__).with_name("schedules").glob("*.py"))
SHORT, LONG, REPEATS = 20, 200, 15
HISTORY = 10_000

NEST = """
    for i{k} in seq(0, n):
        for j{k} in seq(0, 16):
            t{k}: f32
            t{k} = x[i{k}, j{k}] * {k}.5
            y[i{k}, j{k}] += t{k}
            z[i{k}, j{k}] = t{k}"""

# Each takes a proc and the outer loop of one of its nests.
LOCAL_REWRITES = {
    "divide_loop": lambda p, c: s.divide_loop(p, c, 4, ["o", "i"], tail="cut"),
    "reorder_loops": s.reorder_loops,
    "unroll_loop": lambda p, c: s.unroll_loop(p, c.body()[0]),
    "reorder_stmts": lambda p, c: s.reorder_stmts(p, c.body()[0].body()[2:]),
    "lift_alloc": lambda p, c: s.lift_alloc(p, c.body()[0].body()[0]),
    "expand_dim": lambda p, c: s.expand_dim(p, c.body()[0].body()[0], 16, c.body()[0].name()),
    "bind_expr": lambda p, c: s.bind_expr(p, [c.body()[0].body()[1].rhs().lhs()], "v"),
    "stage_mem": lambda p, c: s.stage_mem(p, c.body(), f"y[{c.name()}, 0:16]", "row"),
    "cut_loop, by name": lambda p, c: s.cut_loop(p, c.name(), 1),
}


def nests(count):
    signature = "def nests(n: size, x: f32[n, 16], y: f32[n, 16], z: f32[n, 16]):"
    return parse_proc(signature + "".join(NEST.format(k=k) for k in range(count)))


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def time_steps(path):
    """The name and the milliseconds of every primitive and `replace_all` that a schedule calls."""
    steps = []

    def timed(name, op, *args, **kwargs):
        start = time.process_time()
        result = op(*args, **kwargs)
        steps.append((name, 1e3 * (time.process_time() - start)))
        return result

    for name in s.__all__:
        if s.is_atomic_scheduling_op(op := getattr(s, name)) or name in ("replace_all", "lift_if"):
            setattr(s, name, functools.partial(timed, name, op))
    runpy.run_path(str(path))["schedule"]()
    return steps


def report_primitives():
    by_name = defaultdict(list)
    print(f"{'ms a step':24}{'steps':>6}{'median':>9}{'max':>9}{'sum':>9}")

    def row(label, times):
        median = statistics.median(times)
        print(f"  {label:22}{len(times):6}{median:9.2f}{max(times):9.2f}{sum(times):9.1f}")

    for path in SCHEDULES:
        steps = in_new_process(time_steps, path)
        row(path.stem, [ms for _, ms in steps])
        for name, ms in steps:
            by_name[name].append(ms)
    row("all (target: 2 ms)", [ms for times in by_name.values() for ms in times])
    for name, times in sorted(by_name.items(), key=lambda item: -sum(item[1])):
        row(f"  {name}", times)


def time_local_rewrites(count):
    """Each rewrite is applied to one nest after another, as a schedule would, evenly spread."""
    original, medians = nests(count), {}
    for name, rewrite in LOCAL_REWRITES.items():
        p, times = original, []
        for k in range(REPEATS):
            loop = p.find_loop(f"i{k * count // REPEATS}")
            start = time.process_time()
            p = rewrite(p, loop)
            times.append(1e3 * (time.process_time() - start))
        medians[name] = statistics.median(times)
    return medians


def report_growth():
    short, long = (in_new_process(time_local_rewrites, count) for count in (SHORT, LONG))
    print(f"{'ms on a proc of':24}{f'{SHORT} nests':>10}{f'{LONG} nests':>11}  ratio (target: 10)")
    for name in LOCAL_REWRITES:
        print(f"  {name:22}{short[name]:10.2f}{long[name]:11.2f}{long[name] / short[name]:7.1f}")


def long_history():
    """Rounds of five steps that leave the proc about as it was."""
    p = original = nests(SHORT)
    start = time.process_time()
    for number in range(HISTORY // 5):
        loop = p.body()[number % SHORT]
        p = s.reorder_loops(p, loop)
        p = s.reorder_loops(p, p.forward(loop).parent())
        p = s.cut_loop(p, loop.body()[0], 8)
        first, second = p.forward(loop).body()
        p = s.join_loops(p, first, second)
        p = s.reorder_stmts(p, p.forward(first).body()[2:])
    seconds = time.process_time() - start
    assert p.derives_from(original) and p.forward(original.body()[0]) == p.body()[0]
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def report_history():
    seconds, megabytes = in_new_process(long_history)
    print(f"{HISTORY:,} steps on {SHORT} nests of 6 statements: {seconds:.1f} s")
    print(f"  peak memory of the process: {megabytes:.0f} MB (target: 500)")


if __name__ == "__main__":
    report_primitives()
    report_growth()
    report_history()
