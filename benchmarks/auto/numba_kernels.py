"""The kernels as one writes them for Numba: fused loops, with fast-math so that sums vectorize."""

import numba
import numpy as np
from numpy import float32 as f32

jit = numba.njit(fastmath=True, cache=False)


@jit
def polynomial(a, b, c):
    return (a * b + c) * (a - c) + f32(2) * b


@jit
def gelu(x):
    return f32(0.5) * x * (f32(1) + np.tanh(f32(0.7978845608) * (x + f32(0.044715) * x * x * x)))


@jit
def bias_sigmoid(x, b):
    out = np.empty_like(x)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = f32(1) / (f32(1) + np.exp(-(x[i, j] + b[j])))
    return out


@jit
def sum_rows(x):
    out = np.empty(x.shape[0], f32)
    for i in range(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total
    return out


@jit
def sum_columns(x):
    out = np.zeros(x.shape[1], f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[j] += x[i, j]
    return out


@jit
def max_middle(x):
    out = x[:, 0].copy()
    for i in range(x.shape[0]):
        for k in range(1, x.shape[1]):
            for j in range(x.shape[2]):
                out[i, j] = max(out[i, j], x[i, k, j])
    return out


@jit
def distance(a, b):
    total = f32(0)
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


@jit
def softmax(x):
    out = np.empty_like(x)
    for i in range(x.shape[0]):
        top, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


@jit
def layernorm(x, gamma, beta):
    out, n = np.empty_like(x), x.shape[1]
    for i in range(x.shape[0]):
        mean = squares = f32(0)
        for j in range(n):
            mean += x[i, j]
        mean /= f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = f32(1) / np.sqrt(squares / f32(n) + f32(1e-5))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * gamma[j] + beta[j]
    return out


@jit
def laplacian(x):
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), f32)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            around = x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]
            out[i, j] = around - f32(4) * x[i + 1, j + 1]
    return out


@jit
def blur(x):
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), f32)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = f32(0)
            for r in range(3):
                for s in range(3):
                    total += x[i + r, j + s]
            out[i, j] = total * f32(1 / 9)
    return out


@jit
def padded(x, y):
    out = np.empty_like(y)
    out[0] = out[-1] = out[:, :2] = out[:, -2:] = 1
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i + 1, j + 2] = x[i, j] * y[i + 1, j + 2] + f32(1)
    return out


@jit
def transposed(x, y):
    out = np.empty_like(y)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            out[i, j] = x[j, i] + y[i, j]
    return out


@jit
def permuted(x, s):
    n, c, h, w = x.shape
    out = np.empty((n, h, w, c), f32)
    for b in range(n):
        for i in range(h):
            for j in range(w):
                for k in range(c):
                    out[b, i, j, k] = x[b, k, i, j] * s[k]
    return out


@jit
def matmul(a, b):
    return a @ b


@jit
def dense_relu(x, w, b):
    out = x @ w
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = max(out[i, j] + b[j], f32(0))
    return out


@jit
def batched_matmul(a, b):
    out = np.empty((a.shape[0], a.shape[1], b.shape[2]), f32)
    for k in range(len(a)):
        np.dot(a[k], b[k], out[k])
    return out
