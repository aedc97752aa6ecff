import itertools
import random

import numpy as np
import pytest

import loopwright as lw
from loopwright import interpret, parse_proc
from loopwright.stdlib.inspection import (
    IndexRange,
    bounds_inference,
    constant_bound,
    index_range_analysis,
    infer_range,
)
from loopwright.stdlib.scheduling import stage_mem


def random_index(rng, names, depth):
    if depth == 0:
        return rng.choice([*names, *names, str(rng.randint(-5, 5))])
    a, b = (random_index(rng, names, rng.randrange(depth)) for _ in range(2))
    k = rng.randint(1, 5)
    forms = [f"{a} + {b}", f"{a} - {b}", f"-{a}", f"{k - 3} * {a}", f"{a} / {k}", f"{a} % {k}"]
    return f"({rng.choice([*forms, f'min({a}, {b})', f'max({a}, {b})'])})"


def value(text, **variables):
    return eval(text.replace("/", "//"), {"inf": float("inf"), **variables})


def nest(index, lo="-3", hi="4"):
    p = parse_proc(f"""
def f(a: index, b: index):
    for once in seq(0, 1):
        for i in seq(-2, 3):
            for j in seq({lo}, {hi}):
                if {index} == a:
                    pass
""")
    return p.find("if _: _").cond().lhs(), p.find_loop("once")


def test_random_indices_stay_in_their_ranges():
    rng, bounded = random.Random(0), 0
    loops = [("-3", "4"), ("a", "a + 3"), ("i", "4"), ("b", "max(b, min(b + 4, a))")]
    for _ in range(250):
        text, (lo, hi) = random_index(rng, "abij", 4), rng.choice(loops)
        found = infer_range(*nest(text, lo, hi))
        bounded += found.get_size() is not None
        for a, b in [(-7, 2), (0, 0), (3, -4), (6, 5)]:
            first, stop = (value(end, a=a, b=b) for end in found.get_bounds())
            for i in range(-2, 3):
                for j in range(value(lo, a=a, b=b, i=i), value(hi, a=a, b=b)):
                    assert first <= value(text, a=a, b=b, i=i, j=j) < stop, (text, found)
    assert bounded > 150


def test_random_constant_bounds_hold():
    rng = random.Random(1)
    for _ in range(150):
        text = random_index(rng, "ab", 4)
        env = {"a": (-6, rng.randint(-6, 6)), "b": (rng.randint(-4, 4), 4)}
        lo, hi = constant_bound(nest(text)[0], env)
        points = itertools.product(*(range(lo, hi + 1) for lo, hi in env.values()))
        assert all(lo <= value(text, a=a, b=b) <= hi for a, b in points), text


@pytest.mark.parametrize(
    "text", ["4 * a - 2 * i + j", "(8 * a + j) / 4", "j % 9", "(i + 2) % 8", "min(i, j)", "-j / 2"]
)
def test_ranges_are_tight(text):
    values = [value(text, a=5, i=i, j=j) for i in range(-2, 3) for j in range(-3, 4)]
    bounds = [value(end, a=5) for end in infer_range(*nest(text)).get_bounds()]
    assert bounds == [min(values), max(values) + 1]


def test_bounds_by_name():
    index, _ = nest("4 * a + b % 3 - j")
    assert index_range_analysis(index, {"b": (0, 1), "j": (0, 3)}).get_bounds() == (
        "4 * a - 3",
        "4 * a + 2",
    )
    assert constant_bound(index, {"a": (0, None), "j": (None, 1)}) == (-1, None)
    assert constant_bound(index, {}) == (None, None) and constant_bound(3, {}) == (3, 3)


def test_a_tail_bound_by_min():
    found = infer_range(*nest("j", "a", "min(max(a, b), a + 4)"))
    assert (found.base, found.lo, found.hi, found.get_stride_of("a")) == ("a", 0, 3, 1)


def test_arithmetic_and_union():
    a = infer_range(*nest("2 * a + i"))
    assert (1 - 3 * a).get_bounds() == ("-6 * a - 5", "-6 * a + 8")
    assert (a | a + 10).get_size() == 15 and (a // 2).get_bounds() == ("a - 1", "a + 2")
    assert a | 0 == IndexRange.create_unbounded()
    assert IndexRange.create_int(-7) % 4 | 3 == IndexRange.create_constant_range(1, 3)


row_sum = parse_proc("""
def row_sum(n: size, out: [f32][n], v: [f32][2 * n]):
    for k in seq(0, n):
        out[k] += v[2 * k]
""")
P = parse_proc("""
def f(x: f32[40, 40], y: f32[40, 40], picks: ui8[4], table: f32[256]):
    tile = x[2:38, 3:40]
    for i in seq(1, 2):
        for j in seq(-1, 3):
            column = y[4 * i + 1:4 * i + 9, j + 5]
            row_sum(3, column[2:5], tile[i + j, 4:10])
        y[4 * i, 20] = x[i, 7] + table[picks[i]]
""")
LOOP = P.find_loop("i")


def touched(name):
    """The elements that one run writes of y, or reads of x, found by running it."""

    def run(x):
        y = np.zeros((40, 40), np.float32)
        interpret(P, x, y, np.zeros(4, np.uint8), np.zeros(256, np.float32))
        return y

    if name == "y":
        return np.argwhere(run(np.ones((40, 40), np.float32)))
    probes = np.eye(1600, dtype=np.float32).reshape(40, 40, 40, 40)
    return np.array([at for at in np.ndindex(9, 14) if run(probes[at]).any()])


@pytest.mark.parametrize("name, include", [("y", ["W"]), ("x", ["R"])])
def test_bounds_see_through_windows_and_calls(name, include):
    elements = touched(name)
    for dim in (0, 1):
        bounds = [
            value(end, i=1) for end in bounds_inference(LOOP, name, dim, include).get_bounds()
        ]
        assert bounds == [elements[:, dim].min(), elements[:, dim].max() + 1]


def test_a_reduction_reads_and_data_is_bounded_by_its_type():
    assert bounds_inference(LOOP, "y", 1, ["R"]).get_bounds() == ("4", "8")
    assert bounds_inference(LOOP, "table", 0, ["R"]).get_bounds() == ("0", "256")


def test_bounds_make_a_window_that_stage_mem_accepts():
    window = ", ".join(":".join(bounds_inference(LOOP, "y", dim).get_bounds()) for dim in (0, 1))
    p = parse_proc(str(P).replace("column[2:5]", "y[4 * i + 3:4 * i + 6, j + 5]"))
    assert "staged: f32[" in str(stage_mem(p, p.find_loop("i").body()[1], f"y[{window}]", "staged"))


@pytest.mark.parametrize(
    "query, error",
    [
        (lambda: bounds_inference(LOOP, "x", 0), lw.SchedulingError),
        (lambda: bounds_inference(LOOP, "z", 0), lw.SchedulingError),
        (lambda: bounds_inference(LOOP, "y", 2), lw.ArgumentValueError),
        (lambda: bounds_inference(LOOP, "y", 0, ["X"]), lw.ArgumentValueError),
        (lambda: infer_range(P.find("table[_]"), LOOP), lw.ArgumentTypeError),
        (lambda: infer_range(P.find("j + 5"), P.body()[0]), lw.CursorNavigationError),
        (lambda: constant_bound(P.find("j + 5"), {"j": 3}), lw.ArgumentTypeError),
        (lambda: IndexRange(0, 3) // 0, lw.ArgumentValueError),
        (lambda: infer_range(*nest("a / 2")).get_stride_of("a"), lw.ArgumentValueError),
    ],
)
def test_refusals(query, error):
    with pytest.raises(error):
        query()
