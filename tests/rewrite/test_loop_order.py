"""Reordering, lifting, splitting and fusing loops and branches."""

from __future__ import annotations

import pytest

from loopwright import LoopwrightError, ParseFragmentError, SchedulingError, proc
from loopwright.primitives import (
    add_unsafe_guard,
    autofission,
    cut_loop,
    eliminate_dead_code,
    fission,
    fuse,
    lift_scope,
    reorder_loops,
    specialize,
)
from support.equivalence import body_lines, refused


@proc
def matvec(m: size, n: size, a: f32[m, n], x: f32[n], y: f32[m]):
    for i in seq(0, m):
        for j in seq(0, n):
            y[i] += a[i, j] * x[j]


@proc
def move(dst: [f32][1], src: f32):
    dst[0] = src


def stencil(di, dj):
    @proc
    def direct(n: size, a: f32[n + 2, n + 2]):
        for i in seq(1, n + 1):
            for j in seq(1, n + 1):
                a[i, j] = a[i + di, j + dj]

    @proc
    def by_window(n: size, a: f32[n + 2, n + 2]):
        for i in seq(1, n + 1):
            for j in seq(1, n + 1):
                row = a[i + di, :]
                a[i, j] = row[j + dj]

    @proc
    def by_call(n: size, a: f32[n + 2, n + 2]):
        for i in seq(1, n + 1):
            for j in seq(1, n + 1):
                t: f32
                t = a[i + di, j + dj]
                move(a[i, j : j + 1], t)

    return {"direct": direct, "window": by_window, "call": by_call}


def pipeline(offset):
    @proc
    def direct(n: size, a: f32[n + 2], b: f32[n + 2], s: f32):
        for i in seq(1, n + 1):
            a[i] = s
            b[i] = a[i + offset]

    @proc
    def by_window(n: size, a: f32[n + 2], b: f32[n + 2], s: f32):
        w = a[1 + offset :]
        for i in seq(1, n + 1):
            a[i] = s
            b[i] = w[i - 1]

    @proc
    def by_call(n: size, a: f32[n + 2], b: f32[n + 2], s: f32):
        for i in seq(1, n + 1):
            move(a[i : i + 1], s)
            b[i] = a[i + offset]

    return {"direct": direct, "window": by_window, "call": by_call}


ROUTES = pytest.mark.parametrize("route", ["direct", "window", "call"])


def test_reorder_loops(same):
    q = reorder_loops(matvec, "i j")
    assert str(q) == str(reorder_loops(matvec, "i")) == str(lift_scope(matvec, "j"))
    same(matvec, q)


@ROUTES
def test_reorder_loops_keeps_dependences(same, route):
    for di, dj in [(-1, 1), (1, -1)]:
        refused(SchedulingError, "`a`", reorder_loops, stencil(di, dj)[route], "i j")
        refused(SchedulingError, "`a`", lift_scope, stencil(di, dj)[route], "j")
    p = stencil(-1, -1)[route]
    same(p, reorder_loops(p, "i j"))


def test_reorder_loops_heeds_the_number(same):
    p = cut_loop(matvec, "i", 1)
    q = reorder_loops(p, "i j #1")
    assert [loop.name() for loop in q.body()] == ["i", "j"]
    same(p, q)


def test_only_reductions_with_one_operator_commute(same):
    @proc
    def p(a: f32[2, 2], s: f32):
        for i in seq(0, 2):
            for j in seq(0, 2):
                s = max(s, a[i, j])
        for k in seq(0, 2):
            for m in seq(0, 2):
                s += a[k, m]
                s *= 2.0

    refused(SchedulingError, "`s`", reorder_loops, p, "k")
    refused(SchedulingError, "`s`", fission, p, p.find("s += _").after())
    refused(ValueError, "one loop", reorder_loops, p, "j")
    same(p, reorder_loops(p, "i"))


@proc
def branches(n: size, b: bool, x: f32[n]):
    for i in seq(0, n):
        if b:
            x[i] = 1.0
        else:
            x[i] += 2.0
    if n > 4:
        for j in seq(0, n):
            x[j] += 1.0
    if n > 2:
        if n < 8:
            x[0] = 3.0
        else:
            x[1] = 4.0
    else:
        x[0] = 5.0


def test_lift_scope(same):
    same(branches, *(lift_scope(branches, at) for at in ("if b: _", "j", "if n < 8: _")))


def test_lift_scope_refusals():
    @proc
    def p(n: size, x: f32[n]):
        for i in seq(0, n):
            if i < 3:
                x[i] = 0.0
        if n > 1:
            for j in seq(0, n):
                if x[0] > 0.0:
                    x[0] = x[0] - 1.0
        else:
            pass  # noqa: PIE790
            for k in seq(0, n):
                x[k] = 1.0

    refused(SchedulingError, "depends on `i`", lift_scope, p, "if i < 3: _")
    refused(SchedulingError, "`else`", lift_scope, p, "j")
    refused(SchedulingError, "`x`", lift_scope, p, "if x[0] > 0.0: _")
    refused(SchedulingError, "only statement", lift_scope, p, "k")
    refused(SchedulingError, "top level", lift_scope, p, "i")
    refused(TypeError, "loop or", lift_scope, p, "pass")


@ROUTES
def test_fission_keeps_dependences(same, route):
    ahead, behind = pipeline(1)[route], pipeline(-1)[route]
    for op in (fission, autofission):
        refused(SchedulingError, "`a`", op, ahead, ahead.find("b[_] = _").before())
    same(behind, fission(behind, behind.find("b[_] = _").before()))


@ROUTES
def test_fuse_keeps_dependences(same, route):
    ahead, behind = (
        fission(p, p.find("b[_] = _").before(), unsafe_disable_checks=True)
        for p in (pipeline(1)[route], pipeline(-1)[route])
    )
    refused(SchedulingError, "`a`", fuse, ahead, "i #0", "i #1")
    same(behind, fuse(behind, "i #0", "i #1"))


@proc
def invariant(n: size, s: f32, a: f32[n, 2]):
    for i in seq(0, n):
        for j in seq(0, 2):
            s = 2.0
            a[i, j] += s


def test_fission_of_an_idempotent_first_part(same):
    gap = invariant.find("s = _").after()
    same(invariant, fission(invariant, gap), fission(invariant, gap, n_lifts=2))


def test_autofission_drops_needless_loops_and_extra_lifts(same):
    q = autofission(invariant, invariant.find("s = _").after(), n_lifts=5)
    assert body_lines(q)[0] == "s = 2.0"
    same(invariant, q)


def test_autofission_keeps_a_loop_that_matters(same):
    @proc
    def p(n: size, s: f32[2], a: f32[n]):
        for i in seq(0, n):
            s[0] = s[0] * 2.0
            a[i] = 0.0
        for j in seq(1, n):
            s[1] = 0.0
            a[j] += 1.0

    same(p, *(autofission(p, loop.body()[0].after()) for loop in p.body()))


def test_fission_refusals():
    @proc
    def p(x: f32[4]):
        for i in seq(0, 4):
            t: f32
            t = x[i]
            x[i] = t * t
        if x[0] > 0.0:
            x[0] = 0.0
            x[1] = 1.0

    loop, branch = p.body()
    for op in (fission, autofission):
        refused(SchedulingError, "`t`", op, p, loop.body()[1].after())
        refused(SchedulingError, "`x`", op, p, branch.body()[0].after())
    refused(ValueError, "between", fission, p, loop.body().before())
    refused(ValueError, "between", fission, p, loop.body().after())
    refused(SchedulingError, "n_lifts", fission, p, loop.body()[1].after(), 2)
    refused(TypeError, "gap", fission, p, "t = _")


def test_fuse(same):
    @proc
    def p(n: size, a: f32[n], b: f32[n]):
        for i in seq(0, n):
            a[i] = 1.0
        for j in seq(0, n + 0):
            b[j] += a[j]
        if n > 4:
            a[1] = 2.0
        if 4 < n:
            b[1] = a[1]
        else:
            b[0] = 0.0

    refused(TypeError, "two loops", fuse, p, "j", "if n > 4: _")
    refused(SchedulingError, "", fuse, p, "j", "i")
    refused(SchedulingError, "ranges", fuse, cut_loop(p, "j", 1), "i", "j")
    refused(
        SchedulingError,
        "conditions",
        fuse,
        add_unsafe_guard(p, "for j in _: _", "n > 3"),
        "if _: _",
        "if _: _ #1",
    )
    same(p, fuse(p, "i", "j"), fuse(p, "if _: _ #0", "if _: _ #1"))


def test_specialize(same):
    one = specialize(matvec, "for j in _: _", "n == 4")
    chain = specialize(matvec, matvec.body(), ["m < 2 or n < 2", "m == 4 and n >= 4"])
    assert len(chain.find_all("y[_] += _")) == 3
    same(matvec, one, chain)


def test_specialize_refusals():
    p = stencil(0, 1)["call"]
    refused(SchedulingError, "`t`", specialize, p, "t: _", "n == 4")
    refused(SchedulingError, "`row`", specialize, stencil(0, 1)["window"], "row = _", "n == 4")
    refused(ParseFragmentError, "j", specialize, p, "for j in _: _", "j == 4")
    refused(LoopwrightError, "bool", specialize, p, "for j in _: _", "n + 4")


@pytest.mark.parametrize("cond", ["b", "n > 2 and b", "x[0] > 0.0"])
def test_specialize_takes_only_comparisons_of_indices(cond):
    refused(SchedulingError, "", specialize, branches, branches.body(), cond)


def test_eliminate_dead_code(same):
    @proc
    def p(n: size, x: f32[n]):
        for i in seq(0, n):
            if i < n:
                x[i] += 1.0
            if i < 0:
                x[i] = 0.0
            else:
                x[i] += 2.0
            for j in seq(n, n):
                x[j] = 0.0

    refused(SchedulingError, "may run", eliminate_dead_code, p, "i")
    refused(SchedulingError, "either", eliminate_dead_code, branches, "if b: _")
    same(p, *(eliminate_dead_code(p, at) for at in ("if i < n: _", "if i < 0: _", "j")))


def test_eliminate_dead_code_sees_a_write_through_a_call():
    @proc
    def p(x: f32[1], s: f32):
        if x[0] > 0.0:
            move(x[0:1], s)
            if x[0] > 0.0:
                s = 1.0

    refused(SchedulingError, "either", eliminate_dead_code, p, "if _: _ #1")


def test_add_unsafe_guard_takes_the_first_statement(same):
    q = add_unsafe_guard(invariant, invariant.find_loop("j").body(), "i < n")
    same(invariant, q, derives=False)
