"""`recompute`, `delete_unread`, `inline_buffer` and `surely`."""

from __future__ import annotations

import pytest

from loopwright import ArgumentValueError, SchedulingError, parse_proc
from loopwright.primitives import delete_unread, inline_buffer, recompute, surely
from support.equivalence import assert_results_equal, body_lines, interpreted, refused, samples


def pipeline(producer, between="pass", consumer="y[j] = t[j] + t[j + 1]"):
    return parse_proc(
        "def f(n: size, x: f32[n + 1], y: f32[n]):\n"
        " t: f32[n + 1]\n"
        " s: f32\n"
        " s = 1.0\n"
        " for i in seq(0, n + 1):\n"
        f"  {producer}\n"
        f" {between}\n"
        " for j in seq(0, n):\n"
        f"  {consumer}"
    )


def again(p, lo="j", hi="j + 2"):
    site = p.find_loop("j").body()[0]
    return recompute(p, p.find_loop("i"), site, ["i"], ["k"], [lo], [hi])


def checked(p, q):
    for args, expected in samples(p)[:3]:
        assert_results_equal(interpreted(q, args), expected, q)
    return body_lines(q)


def test_a_range_is_clamped_to_the_loop_and_one_trip_needs_none():
    p = pipeline("t[i] = 2.0 * x[i]")
    assert "t[j] = 2.0 * x[j]" in checked(p, again(p, "j", "j + 1"))
    checked(p, again(p, "j - 2", "j + 5"))
    checked(p, again(p, "3", "j"))
    q = again(p)
    assert q.forward(p.find_loop("i")).name() == "k"
    assert "for i in seq(0, n + 1):" not in checked(p, delete_unread(q, "for i in _: _"))


@pytest.mark.parametrize(
    "p, cause",
    [
        (pipeline("t[i] = x[i]", between="x[0] = 0.0"), "`x` is written between"),
        (pipeline("t[i] = x[i]", between="t[0] = 0.0"), "`t` is written between"),
        (pipeline("t[i] = x[i]", consumer="y[j] = t[j]; x[j + 1] = 0.0"), "`x` is written"),
        (pipeline("t[i] = x[i]", between="w = x[0:1]; w[0] += 1.0"), "`x` is written"),
        (pipeline("s += x[i]; t[i] = s"), "again would change `s`"),
        (pipeline("s = x[i]; t[i] = s"), "left out writes an element of `s`"),
        (pipeline("t[i] = x[i]; t[0] = x[i]"), "left out writes an element of `t`"),
    ],
)
def test_recompute_refuses_what_would_store_other_values(p, cause):
    refused(SchedulingError, cause, again, p)


def test_recompute_keeps_the_scratch_that_it_reads_whole():
    p = pipeline("u: f32[2]\n  for r in seq(0, 2): u[r] = x[i]\n  t[i] = u[0] + u[1]")
    checked(p, again(p))
    first, site = p.find_loop("i"), p.find("y = _")
    refused(SchedulingError, "`u`", recompute, p, first, site, ["r"], ["r"], [0], [1])
    refused(SchedulingError, "come after", recompute, p, first, p.find("s = _"), [], [], [], [])
    refused(ArgumentValueError, "not a loop of", recompute, p, first, site, ["j"], ["k"], [0], [1])
    refused(ArgumentValueError, "each with", recompute, p, first, site, ["i"], [], [0], [1])


def test_delete_unread_keeps_what_is_read():
    p = pipeline("t[i] = x[i]")
    assert "s = 1.0" not in checked(p, delete_unread(p, "s = _"))
    refused(SchedulingError, "is read", delete_unread, again(p, "j", "j + 1"), "for i in _: _")
    refused(SchedulingError, "result", delete_unread, p, "y = _")
    carried = pipeline("t[i] = s; s = x[i]")
    refused(SchedulingError, "is read", delete_unread, carried, "s = x[_]")


def test_inline_buffer():
    p = pipeline("t[i] = s * x[n - i]")
    assert checked(p, inline_buffer(p, "t"))[-1] == "y[j] = s * x[n - j] + s * x[n - (j + 1)]"
    narrow = parse_proc(
        str(pipeline("t[i] = x[i] / 4.0"))
        .replace("t: f32", "t: i8")
        .replace("t[j] + t[j + 1]", "t[j]")
    )
    checked(narrow, inline_buffer(narrow, "t"))


@pytest.mark.parametrize(
    "p, cause",
    [
        (pipeline("t[i] = x[i]", between="x[0] = 0.0"), "`x`, which"),
        (pipeline("s = x[i]; t[i] = s"), "`s`, which"),
        (pipeline("t[i] = x[i]", between="t[0] = 0.0"), "one assignment"),
        (pipeline("u: f32; u = x[i]; t[i] = u"), "uses `u`"),
        (pipeline("t[n - i] = x[i]"), "no subscript tells"),
        (pipeline("if i > 0: t[i] = x[i]"), "before it is defined"),
        (pipeline("t[i] = x[i]", consumer="w = t[j:j + 1]; y[j] = w[0]"), "windowed"),
    ],
)
def test_inline_buffer_refuses(p, cause):
    refused(SchedulingError, cause, inline_buffer, p, "t")


def test_surely():
    p = pipeline("t[i] = x[i]")
    assert surely(p, "y = _", "0 <= j and j / 2 < n") and not surely(p, "y = _", "j + 1 < n")
