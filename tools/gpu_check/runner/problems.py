"""What each app computes, by numpy, and what it is timed against."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .device import Array

rng = np.random.default_rng(0)


class Sample(NamedTuple):
    """The last of the arrays is the result."""

    arrays: list[Array]
    expected: Array
    tolerance: Array | float

    def is_right(self) -> bool:
        return bool((np.abs(self.arrays[-1] - self.expected) <= self.tolerance).all())


def _normal(*shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def _product(a: Array, b: Array, c: Array, addend: Array | float) -> Sample:
    # Rounding grows at worst as the depth does, and tensor cores truncate their sums.
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    return Sample([a, b, c], wide_a @ wide_b + addend, 1e-5 * (len(b) + 8))


def _unwritten(*shape: int) -> Array:
    return np.full(shape, np.nan, np.float32)


def hgemm(m: int, n: int, k: int) -> Sample:
    a, b = _normal(m, k).astype(np.float16), _normal(k, n).astype(np.float16)
    return _product(a, b, _unwritten(m, n), 0)


def sgemm(m: int, n: int, k: int) -> Sample:
    c = _normal(m, n)
    return _product(_normal(m, k), _normal(k, n), c, c)


def softmax(m: int, n: int) -> Sample:
    x = 3 * _normal(m, n)
    powers = np.exp(x.astype(np.float64))
    expected = powers / powers.sum(axis=1, keepdims=True)
    return Sample([x, _unwritten(m, n)], expected, 1e-4 * expected)


def transpose(m: int, n: int) -> Sample:
    x = _normal(m, n)
    return Sample([x, _unwritten(n, m)], x.T, 0)


class Problem(NamedTuple):
    sample: Callable[..., Sample]
    sizes: list[tuple[int, ...]]  # to check at, after rounding up to what the app needs
    is_product: bool  # If not, it reads and writes each element once, as a copy does.


_PRODUCT_SIZES = [(1, 1, 1), (37, 70, 100), (130, 136, 200), (256, 128, 160)]
_ROW_SIZES: list[tuple[int, ...]] = [
    (1, 1),
    (67, 130),
    (128, 1024),
    (5, 3000),
    (3, 7000),
    (2, 70001),
]
PROBLEMS = {
    "hgemm": Problem(hgemm, [*_PRODUCT_SIZES], True),
    "sgemm": Problem(sgemm, [*_PRODUCT_SIZES], True),
    "softmax": Problem(softmax, _ROW_SIZES, False),
    "transpose": Problem(transpose, _ROW_SIZES, False),
}
