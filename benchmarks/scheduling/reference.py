"""Compile the C that a schedule gave, run it, and compare the result with numpy's."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def _random(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(np.float32) for shape in shapes]


def gemm_cases():
    for m, n, k in [(1, 1, 1), *((rows, 37, 530) for rows in range(12, 18))]:
        a, b, c = _random((m, k), (k, n), (m, n))
        yield (m, n, k), (a, b, c), c + a.astype(float) @ b


def conv_cases():
    n, h, w, ci, co = sizes = 2, 3, 10, 6, 32
    arrays = _random((n, h + 2, w + 2, ci), (3, 3, ci, co), co, co, (n, h, w, co))
    image, weights, bias, gain, _ = arrays
    taps = [image[:, y : y + h, x : x + w] @ weights[y, x] for y, x in np.ndindex(3, 3)]
    yield sizes, arrays, (bias + sum(taps)) * gain


def stencil_cases():
    for h, w in [(1, 1), (7, 45)]:
        scale, image, _ = arrays = _random(1, (h + 2, w + 2), (h, w))
        taps = [image[y : y + h, x : x + w] for y, x in np.ndindex(3, 3)]
        yield (h, w), arrays, sum(taps) * scale**2


# Each case is the sizes, the arrays, and what the last array should then hold.
CASES = {"gemm": gemm_cases, "conv": conv_cases, "stencil": stencil_cases}


def matches_numpy(kernel, function_name, c_code, takes_context):
    """The host must have AVX2 and FMA. Exo's functions take a context pointer first."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        source.write_text(c_code)
        flags = ["-O1", "-w", "-mavx2", "-mfma", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(str(library))[function_name]
    context = [None] if takes_context else []
    for sizes, arrays, expected in CASES[kernel]():
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        function(*context, *map(ctypes.c_int64, sizes), *pointers)
        if not np.allclose(arrays[-1], expected, rtol=1e-4, atol=1e-3):
            return False
    return True
