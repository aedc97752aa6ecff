from __future__ import annotations

from dataclasses import replace

import pytest

from loopwright import *
from loopwright import stdlib
from loopwright.memories import AVX2
from loopwright.primitives import call_eqv, set_memory, set_precision


@proc
def prefix(n: size, x: f32[n + 1], y: f32[n]):
    for i in seq(0, n):
        x[i + 1] = x[i] + y[i]


@proc
def caller(x: f32[9], y: f32[8]):
    t: f32[8]
    for i in seq(0, 8):
        t[i] = y[i]
    prefix(8, x, t)


def test_a_sound_proc_is_returned():
    assert stdlib.verify(caller) is caller


def test_it_finds_what_a_faulty_rewrite_left_in_a_callee():
    root = prefix.node()
    (loop,) = root.body
    too_long = replace(root, body=(replace(loop, hi=root.params[1].shape[0]),))
    with pytest.raises(BoundsError):
        verify(call_eqv(caller, "prefix", Procedure(too_long).unsafe_assert_eq(prefix)))


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: parse_proc(str(prefix).replace("seq", "par")), RaceError),
        (lambda: set_precision(prefix, "y", "f64"), TypeCheckError),
        (lambda: set_memory(caller, "t", AVX2), TypeCheckError),
    ],
)
def test_it_runs_the_checks_of_emission(make, kind):
    p = make()
    with pytest.raises(kind):
        verify(p)
