"""Each app's peers, in the quickest spellings that we know.

A function takes the thread count and the app's arrays, and gives calls by name; what follows a
colon in a name tells one library's spellings apart. A call returns its result, or None if it wrote
the app's output.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from functools import partial

import numpy as np

from . import blas
from .problems import BINOMIAL

Calls = dict[str, Callable[[], object]]


@functools.cache
def _torch(threads: int):
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return torch


@functools.cache
def _opencv(threads: int):
    import cv2

    cv2.setNumThreads(threads)
    return cv2


def sgemm(threads, a, b, c) -> Calls:
    calls = {name: partial(run, a, b, c) for name, run in blas.routines("sgemm").items()}
    return calls | {"OpenBLAS: matmul": partial(np.matmul, a, b, np.empty_like(c))}


def sgemv(threads, a, x, y) -> Calls:
    return {name: partial(run, a, x, y) for name, run in blas.routines("sgemv").items()}


def conv2d(threads, x, f, bias, y) -> Calls:
    torch = _torch(threads)
    x, bias = torch.from_numpy(x).permute(0, 3, 1, 2), torch.from_numpy(bias)
    f = torch.from_numpy(f).permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return {"PyTorch": lambda: torch.conv2d(x, f, bias).relu_().permute(0, 2, 3, 1)}


def attention(threads, q, k, v, o) -> Calls:
    torch = _torch(threads)
    # With a batch dimension before the heads, PyTorch takes its fused kernel.
    q, k, v = (torch.from_numpy(each)[None] for each in (q, k, v))
    return {"PyTorch": partial(torch.nn.functional.scaled_dot_product_attention, q, k, v)}


def softmax(threads, x, y) -> Calls:
    torch = _torch(threads)
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    return {
        "PyTorch": partial(torch.softmax, x, 1),
        "PyTorch: out=": partial(torch._softmax, x, 1, False, out=y),
    }


def layernorm(threads, x, gamma, beta, y) -> Calls:
    torch = _torch(threads)
    x, gamma, beta = map(torch.from_numpy, (x, gamma, beta))
    return {"PyTorch": partial(torch.layer_norm, x, gamma.shape, gamma, beta, 1e-5)}


def blur(threads, x, y) -> Calls:
    from . import halide_peers

    cv2, full, third = _opencv(threads), np.empty_like(x), np.full(3, 1 / 3, np.float32)
    return halide_peers.blur(threads, x, y) | {
        "OpenCV": lambda: cv2.blur(x, (3, 3), full)[1:-1, 1:-1],
        "OpenCV: separable": lambda: cv2.sepFilter2D(x, -1, third, third, full)[1:-1, 1:-1],
    }


def unsharp(threads, x, y) -> Calls:
    from . import halide_peers

    cv2, full, taps = _opencv(threads), np.empty_like(x), BINOMIAL.astype(np.float32)

    def opencv():
        cv2.sepFilter2D(x, -1, taps, taps, full)
        return cv2.addWeighted(x, 2, full, -1, 0, full)[3:-3, 3:-3]

    return halide_peers.unsharp(threads, x, y) | {"OpenCV": opencv}


def transpose(threads, x, y) -> Calls:
    torch, cv2 = _torch(threads), _opencv(threads)
    return {
        "PyTorch": partial(torch.from_numpy(y).copy_, torch.from_numpy(x).T),
        "OpenCV": partial(cv2.transpose, x, y),
    }
