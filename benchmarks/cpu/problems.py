"""For each app: the shapes to time, its inputs, and its answer in float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Shape = tuple[int, ...]


class Problem(NamedTuple):
    sizes: str
    arrays: Callable[..., list[Shape]]  # the shapes of its arguments; the last is the output
    answer: Callable[..., np.ndarray]  # from the inputs
    flops: Callable[..., int]
    target: float  # the least geometric mean against the fastest peer
    shapes: str
    accumulates: bool = False

    def default_shapes(self) -> list[Shape]:
        return [parse_shape(text) for text in self.shapes.split()]

    def random_arrays(self, shape: Shape) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        return [rng.standard_normal(each, np.float32) for each in self.arrays(*shape)]

    def bytes_moved(self, shape: Shape) -> int:
        """If each element is read or written once."""
        counts = [math.prod(each) for each in self.arrays(*shape)]
        return 4 * (sum(counts) + counts[-1] * self.accumulates)


def parse_shape(text: str) -> Shape:
    shape = tuple(map(int, text.split("x")))
    if min(shape) < 1:
        raise ValueError(text)
    return shape


def _softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def _layernorm(x, gamma, beta):
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gamma + beta


def _conv2d(x, f, bias):
    h, w = x.shape[1] - 2, x.shape[2] - 2
    taps = (x[:, r : r + h, s : s + w] @ f[r, s] for r in range(3) for s in range(3))
    return np.maximum(sum(taps) + bias, 0)


def _separable(x, weights):
    for axis in (0, 1):
        x = sliding_window_view(x, len(weights), axis) @ weights
    return x


BINOMIAL = np.array([1, 6, 15, 20, 15, 6, 1]) / 64

_ROWS = (
    "16x64 128x128 64x1000 512x768 1024x1024 2048x4096 333x1001 4097x67 20000x10 30000x3 "
    "8x50257 1x200000"
)
_IMAGES = "32x32 128x128 480x640 1080x1920 2160x3840 67x101 1001x1003 4000x7 3000x40 5x20000"

PROBLEMS = {
    "sgemm": Problem(
        "MxNxK",
        lambda m, n, k: [(m, k), (k, n), (m, n)],
        np.matmul,
        lambda m, n, k: 2 * m * n * k,
        1.0,
        "16x16x16 64x64x64 128x128x128 256x256x256 512x512x512 1024x1024x1024 2048x2048x2048 "
        "67x67x67 255x255x255 123x457x789 1001x1001x1001 1x1024x1024 1x40x4000 7x1024x1024 "
        "24x3000x3000 1024x1x1024 1024x7x1024 3000x24x3000 300x300x1 1024x1024x16",
        accumulates=True,
    ),
    "sgemv": Problem(
        "MxN",
        lambda m, n: [(m, n), (n,), (m,)],
        np.matmul,
        lambda m, n: 2 * m * n,
        0.95,
        "32x32 128x128 512x512 1024x1024 4096x4096 67x101 1001x1003 3x100000 50000x7 20000x40",
        accumulates=True,
    ),
    "conv2d": Problem(
        "NxHxWxCIxCO",
        lambda n, h, w, ci, co: [(n, h + 2, w + 2, ci), (3, 3, ci, co), (co,), (n, h, w, co)],
        _conv2d,
        lambda n, h, w, ci, co: 18 * n * h * w * ci * co,
        1.0,
        "1x8x8x16x16 1x56x56x64x64 4x28x28x128x128 8x14x14x256x256 4x7x7x512x512 "
        "5x80x100x128x128 1x224x224x3x32 1x64x64x32x3 2x37x41x19x23 1x1x500x48x40",
    ),
    "attention": Problem(
        "BxS",
        lambda b, s: [(b, s, 64)] * 4,
        lambda q, k, v: _softmax(q @ k.transpose(0, 2, 1) / 8) @ v,
        lambda b, s: 256 * b * s * s,
        1.0,
        "1x16 12x64 12x128 8x512 4x1024 1x4096 3x67 12x197 2x1001 256x7",
    ),
    "softmax": Problem(
        "MxN", lambda m, n: [(m, n)] * 2, _softmax, lambda m, n: 5 * m * n, 2.0, _ROWS
    ),
    "layernorm": Problem(
        "MxN",
        lambda m, n: [(m, n), (n,), (n,), (m, n)],
        _layernorm,
        lambda m, n: 8 * m * n,
        2.0,
        _ROWS,
    ),
    "blur": Problem(
        "HxW",
        lambda h, w: [(h + 2, w + 2), (h, w)],
        lambda x: _separable(x, np.ones(3) / 3),
        lambda h, w: 6 * h * w,
        1.0,
        _IMAGES,
    ),
    "unsharp": Problem(
        "HxW",
        lambda h, w: [(h + 6, w + 6), (h, w)],
        lambda x: 2 * x[3:-3, 3:-3] - _separable(x, BINOMIAL),
        lambda h, w: 22 * h * w,
        1.0,
        _IMAGES,
    ),
    "transpose": Problem(
        "MxN",
        lambda m, n: [(m, n), (n, m)],
        np.transpose,
        lambda m, n: 0,
        1.0,
        "32x32 128x128 512x512 1024x1024 4096x4096 67x101 1001x1003 3x100000 100000x3 20000x40",
    ),
}
