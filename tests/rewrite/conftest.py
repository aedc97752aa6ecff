import pytest

from support.equivalence import (
    CompiledBatch,
    assert_cursors_forward,
    assert_results_equal,
    interpreted,
    samples,
)


@pytest.fixture(scope="module")
def in_c():
    """A module's accepted rewrites are compiled together when it ends; a failure names its test."""
    batch = CompiledBatch()
    yield batch
    batch.run()


@pytest.fixture
def same(request, golden, in_c):
    """`same(p, *results)`, once a test: each computes what `p` does, and prints as its golden."""

    def check(p, *results, derives=True):
        cases = samples(p)
        largest = max(cases, key=lambda case: sum(a for a in case[0] if type(a) is int))
        for q in results:
            for args, expected in cases:
                assert_results_equal(interpreted(q, args), expected, q)
            assert q.derives_from(p) == derives
            assert_cursors_forward(p, q)
            in_c.add(request.node.name, q, *largest)
        golden("\n\n".join(map(str, results)))

    return check
