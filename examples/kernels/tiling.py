"""A scheduling operator that both kernels import. A change here rebuilds them."""

from loopwright.platforms import native
from loopwright.stdlib import simplify, vectorize


def vectorized(p, loop):
    return simplify(vectorize(p, p.find_loop(loop), native()))
