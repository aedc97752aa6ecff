import dataclasses

import numpy as np
import pytest

from apps import transpose
from loopwright import ArgumentValueError, SchedulingError, build, parse_proc
from loopwright.platforms import MACHINES, native
from loopwright.stdlib import schedule_transpose
from support.fenced import Fenced

SHAPES = [(m, n) for m in (1, 3, 7, 8, 13, 16, 23, 70) for n in (1, 3, 4, 7, 12, 39, 128)]
LARGE = [(3, 30001), (30001, 3), (12, 7001), (300, 301), (67, 256), (261, 384), (516, 131)]
CROWDED = [
    (255, 513),
    (37, 511),
    (257, 384),
    (45, 683),
    (101, 341),
    (67, 1026),
    (128, 128),
    (341, 128),
]


def with_tiny_caches(machine):
    """Small matrices then go the ways that large ones do."""
    return dataclasses.replace(machine, l2_bytes=2**14, l3_bytes=2**19)


@pytest.mark.parametrize(
    ("machine", "threads"),
    [(native(), 2), pytest.param(MACHINES["portable"], 9, marks=pytest.mark.slow)],
)
def test_the_app_against_guard_pages(machine, threads):
    p = transpose.schedule(threads, with_tiny_caches(machine))
    assert p.derives_from(transpose.algorithm)
    kernel, fences = build(p), (Fenced(2**22), Fenced(2**22))
    for m, n in [*SHAPES, *LARGE, *CROWDED, (700, 900), (516, 259)]:
        for at_end in (False, True):
            x, y = (
                f.array(s, np.float32, at_end)
                for f, s in zip(fences, [(m, n), (n, m)], strict=True)
            )
            x[:], y[:] = np.arange(m * n).reshape(m, n), -1
            kernel(x, y)
            assert np.array_equal(y, x.T), (m, n)


@pytest.mark.parametrize(("type", "dtype"), [("f64", np.float64), ("ui8", np.uint8)])
def test_a_permutation_of_more_dimensions(type, dtype):
    p = parse_proc(f"""
def to_channels_last(n: size, x: {type}[n, 21, 5, 19], y: {type}[n, 5, 19, 22]):
    for b in seq(0, n):
        for h in seq(0, 5):
            for w in seq(2, 19):
                for c in seq(0, 21):
                    y[b, h, w, c + 1] = x[b, c, h, w]
""")
    q = schedule_transpose(p, "b")
    x = np.random.default_rng(0).integers(1, 255, (2, 21, 5, 19)).astype(dtype)
    y, expected = np.zeros((2, 2, 5, 19, 22), dtype)
    expected[:, :, 2:, 1:] = x.transpose(0, 2, 3, 1)[:, :, 2:]
    build(q)(x, y)
    assert q.derives_from(p) and np.array_equal(y, expected)


@pytest.mark.parametrize(
    "body",
    ["y[i, j] = x[i, j]", "y[j, i] += x[i, j]", "y[j, i] = 2.0 * x[i, j]", "z[j, i] = x[i, j]"],
)
def test_what_is_no_transposing_copy_is_refused(body):
    p = parse_proc(f"""
def p(n: size, x: f32[n, n], y: f32[n, n], z: [f32][n, n]):
    for i in seq(0, n):
        for j in seq(0, n):
            {body}
""")
    with pytest.raises(SchedulingError, match="not a transposing copy"):
        schedule_transpose(p, "i")


def test_a_bad_count_of_threads():
    with pytest.raises(ArgumentValueError, match="at least 1"):
        transpose.schedule(threads=0)
