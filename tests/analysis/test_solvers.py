"""The quick test, the solver and brute force must agree."""

import itertools
import random

from loopwright._compiler.analysis import smt, solver, terms
from loopwright._compiler.analysis.elimination import refutes
from loopwright._compiler.analysis.terms import ForAll, Lin
from loopwright._compiler.ir.base import Sym

VARIABLES = [Sym(name) for name in "xyz"]
RANGE = range(-3, 4)
BOX = [terms.within(Lin.of(v), RANGE.start, RANGE.stop) for v in VARIABLES]
POINTS = list(itertools.product(RANGE, repeat=len(VARIABLES)))


def random_term(rng, depth=2):
    """A term, and the same thing as a Python function of a point."""
    if depth == 0 or rng.random() < 0.3:
        const, weights = (
            rng.randint(-4, 4),
            [rng.choice([0, 0, 1, -1, 2, 3, -4]) for _ in VARIABLES],
        )
        term = Lin(const, {v: w for v, w in zip(VARIABLES, weights, strict=True) if w})
        return term, lambda p: const + sum(w * x for w, x in zip(weights, p, strict=True))
    (a, f), (b, g), c = random_term(rng, depth - 1), random_term(rng, 0), rng.randint(2, 6)
    return rng.choice(
        [
            (a // c, lambda p: f(p) // c),
            (a % c, lambda p: f(p) % c),
            (a * c - b, lambda p: f(p) * c - g(p)),
            (terms.minimum(a, b), lambda p: min(f(p), g(p))),
            (terms.maximum(a, b), lambda p: max(f(p), g(p))),
        ]
    )


def random_formula(rng, depth=1):
    if depth and rng.random() < 0.3:
        (a, f), (b, g) = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
        return terms.any_of([a, terms.negate(b)]), lambda p: f(p) or not g(p)
    (a, f), (b, g) = random_term(rng), random_term(rng, 1)
    return rng.choice(
        [(terms.eq(a, b), lambda p: f(p) == g(p)), (terms.lt(a, b), lambda p: f(p) < g(p))]
    )


def test_elimination_and_the_solver_agree_with_enumeration():
    rng, impossible, refuted = random.Random(0), 0, 0
    for _ in range(150):
        formulas, tests = zip(*(random_formula(rng) for _ in range(rng.randint(2, 4))), strict=True)
        query = [*formulas, *BOX]
        is_possible = any(all(test(p) for test in tests) for p in POINTS)
        values = smt.solve(query, small=False)
        assert (values is not None) == is_possible
        assert solver.is_impossible(query) != is_possible
        if is_possible:
            assert all(test([values[v] for v in VARIABLES]) for test in tests)
            assert not refutes(query)
        else:
            impossible, refuted = impossible + 1, refuted + refutes(query)
    assert impossible > 25
    assert refuted > 0.8 * impossible


def test_quantified_queries_agree_with_enumeration():
    rng, answers = random.Random(1), set()
    for _ in range(30):
        formula, test = random_formula(rng)
        for_all_z = ForAll((VARIABLES[2],), terms.any_of([terms.negate(BOX[2]), formula]))
        expected = any(all(test((x, y, z)) for z in RANGE) for x in RANGE for y in RANGE)
        assert (smt.solve([for_all_z, *BOX[:2]], small=False) is not None) == expected
        answers.add(expected)
    assert answers == {True, False}
