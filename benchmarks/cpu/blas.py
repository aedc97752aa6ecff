"""OpenBLAS, from numpy's wheel, and MKL.

They are called through `build`, so a call costs them what it costs an app; ctypes would add 2 µs.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from pathlib import Path

import numpy as np

from loopwright import build, instr, proc


@instr(
    "((void (*)(int, int, int, int64_t, int64_t, int64_t, float, const float *, int64_t, "
    "const float *, int64_t, float, float *, int64_t))(intptr_t)*{address})"
    "(101, 111, 111, {M}, {N}, {K}, 1.0f, {A}, {K}, {B}, {N}, 1.0f, {C}, {N});"
)
def cblas_sgemm(M: size, N: size, K: size, address: i64, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[i, k] * B[k, j]


@instr(
    "((void (*)(int, int, int64_t, int64_t, float, const float *, int64_t, "
    "const float *, int64_t, float, float *, int64_t))(intptr_t)*{address})"
    "(101, 111, {M}, {N}, 1.0f, {A}, {N}, {x}, 1, 1.0f, {y}, 1);"
)
def cblas_sgemv(M: size, N: size, address: i64, A: f32[M, N], x: f32[N], y: f32[M]):
    for i in seq(0, M):
        for j in seq(0, N):
            y[i] += A[i, j] * x[j]


@proc
def sgemm(M: size, N: size, K: size, address: i64, A: f32[M, K], B: f32[K, N], C: f32[M, N]):
    cblas_sgemm(M, N, K, address, A, B, C)


@proc
def sgemv(M: size, N: size, address: i64, A: f32[M, N], x: f32[N], y: f32[M]):
    cblas_sgemv(M, N, address, A, x, y)


# Where each library lies, and its name for a function with 64-bit sizes.
_LIBRARIES = {
    "OpenBLAS": (Path(np.__file__).parents[1], "numpy.libs/*openblas64*", "scipy_cblas_{}64_"),
    "MKL": (Path(sys.prefix), "lib/libmkl_rt.so*", "cblas_{}_64"),
}


@functools.cache
def routines(name: str) -> dict[str, functools.partial]:
    """The routine of this name from each library that is installed."""
    kernel, found = build({"sgemm": sgemm, "sgemv": sgemv}[name]), {}
    for library, (folder, pattern, symbol) in _LIBRARIES.items():
        for path in folder.glob(pattern):
            function = getattr(ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL), symbol.format(name))
            address = np.array(ctypes.cast(function, ctypes.c_void_p).value, np.int64)
            found[library] = functools.partial(kernel, address)
    return found
