"""Array programs, each in numpy's spelling and in PyTorch's. numba_kernels.py has them as loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Kernel(NamedTuple):
    shapes: list[tuple[int, ...]]
    numpy: Callable
    torch: Callable | None = None  # if its spelling differs


def gelu(x, tanh=np.tanh):
    return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layernorm(x, gamma, beta):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gamma + beta


def torch_layernorm(x, gamma, beta):
    import torch

    return torch.layer_norm(x, gamma.shape, gamma, beta)


def laplacian(x):
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


def blur(x):
    rows = (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) * (1 / 3)
    return (rows[:-2] + rows[1:-1] + rows[2:]) * (1 / 3)


def torch_padded(x, y):
    import torch

    return torch.nn.functional.pad(x, (2, 2, 1, 1)) * y + 1


KERNELS = {
    "polynomial": Kernel([(1 << 20,)] * 3, lambda a, b, c: (a * b + c) * (a - c) + 2 * b),
    "gelu": Kernel([(512, 2048)], gelu, lambda x: gelu(x, lambda t: t.tanh())),
    "bias_sigmoid": Kernel(
        [(1000, 1001), (1001,)],
        lambda x, b: 1 / (1 + np.exp(-(x + b))),
        lambda x, b: (x + b).sigmoid(),
    ),
    "sum_rows": Kernel([(1000, 1500)], lambda x: x.sum(1)),
    "sum_columns": Kernel([(1000, 1500)], lambda x: x.sum(0)),
    "max_middle": Kernel([(32, 200, 160)], lambda x: x.max(1), lambda x: x.amax(1)),
    "distance": Kernel([(1 << 20,)] * 2, lambda a, b: ((a - b) * (a - b)).sum()),
    "softmax": Kernel([(1024, 1000)], softmax, lambda x: x.softmax(-1)),
    "layernorm": Kernel([(1024, 768), (768,), (768,)], layernorm, torch_layernorm),
    "laplacian": Kernel([(1002, 1002)], laplacian),
    "blur": Kernel([(722, 1282)], blur),
    "padded": Kernel(
        [(998, 996), (1000, 1000)], lambda x, y: np.pad(x, ((1, 1), (2, 2))) * y + 1, torch_padded
    ),
    "transposed": Kernel([(1000, 800), (800, 1000)], lambda x, y: x.T + y),
    "permuted": Kernel(
        [(16, 64, 56, 24), (64,)],
        lambda x, s: (x.transpose(0, 2, 3, 1) * s).copy(),
        lambda x, s: (x.permute(0, 2, 3, 1) * s).contiguous(),
    ),
    "matmul": Kernel([(500, 384), (384, 600)], lambda a, b: a @ b),
    "dense_relu": Kernel(
        [(256, 512), (512, 512), (512,)],
        lambda x, w, b: np.maximum(x @ w + b, 0),
        lambda x, w, b: (x @ w + b).relu(),
    ),
    "batched_matmul": Kernel([(48, 96, 64), (48, 64, 80)], lambda a, b: a @ b),
}
