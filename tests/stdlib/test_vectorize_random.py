"""Random loops are vectorized, built, run against guard pages, and held to the interpreter."""

import random

import numpy as np
import pytest

from loopwright import SchedulingError, interpret, parse_proc
from loopwright.platforms import MACHINES, native
from loopwright.stdlib import vectorize
from support.emulators import VECTOR_MACHINES, build_for
from support.fenced import Fenced
from support.random_loops import ARGS, ARRAYS, PARAMS, RandomLoop, arguments

OPTIONS = [{}] * 4 + [{"unroll": 2}, {"tail": "predicate"}, {"tail": "cut"}, {"stream": True}]


def vectorized(seeds, machine):
    for seed in seeds:
        rng = random.Random(seed)
        loop = RandomLoop(rng, f"loop{seed}")
        try:
            q = vectorize(loop.proc, "i", machine, **rng.choice(OPTIONS))
        except SchedulingError:
            assert loop.may_depend, loop.text
        else:
            assert q.derives_from(loop.proc)
            yield loop, q


def check(seeds, machine, sizes):
    """One build holds all the loops, and its first argument picks one."""
    cases = list(vectorized(seeds, machine))
    calls = (f" if case == {k}:\n  {q.name()}({ARGS})\n" for k, (_, q) in enumerate(cases))
    scope = {q.name(): q for _, q in cases}
    run = build_for(
        machine, parse_proc(f"def all(case: index, {PARAMS}):\n{''.join(calls)}", scope)
    )
    fences = [Fenced(4096) for _ in range(len(ARRAYS) + 1)]
    for k, (loop, q) in enumerate(cases):
        for trial, n in enumerate(sizes):
            free, at_end = iter(fences), trial % 3 != 2
            got = arguments(k + trial, n, lambda *a: next(free).array(*a, at_end))  # noqa: B023
            expected = arguments(k + trial, n)
            run(k, *got)
            interpret(loop.proc, *expected)
            for ours, theirs in zip(got, expected, strict=True):
                assert np.array_equal(ours, theirs), f"n = {n}\n{loop.text}\n{q}"


def test_on_the_host():
    check(range(10, 20), native(), (1, 7, 8, 17, 43))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*VECTOR_MACHINES, "portable"])
def test_on_every_machine(name):
    start = 100 * (1 + list(MACHINES).index(name))
    check(range(start, start + 8), MACHINES[name], (3, 21, 83))
