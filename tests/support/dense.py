"""What the tests of the dense kernels share."""

import dataclasses
import math

import numpy as np

from .fenced import Fenced


def with_small_caches(machine):
    """Every block's boundary then lies within reach of small arrays."""
    l2 = 2048 * max(32, machine.vector_bytes)
    return dataclasses.replace(machine, l1_bytes=6144, l2_bytes=l2, l3_bytes=3 * l2)


def fenced_integers(cases):
    """For each list of shapes, f32 arrays against guard pages. Any order sums them exactly."""
    cases, rng = list(cases), np.random.default_rng(0)
    most = max(math.prod(shape) for shapes in cases for shape in shapes)
    fences, values = [Fenced(4 * most) for _ in cases[0]], rng.integers(-8, 9, 2 * most)
    for count, shapes in enumerate(cases):
        pairs = zip(fences, shapes, strict=True)
        arrays = [fence.array(shape, np.float32, count % 4 > 0) for fence, shape in pairs]
        for x in arrays:
            x.ravel()[:] = values[rng.integers(most) :][: x.size]
        yield arrays
