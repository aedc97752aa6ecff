"""Blur and unsharp in Halide, under each schedule that wins on some shape.

They are compiled ahead of time for the host, with no checks, and called through ctypes: Halide's
Python bindings would add several microseconds to each call. The libraries are kept between runs.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import halide as hl
import numpy as np

_TARGET = hl.get_host_target()
_LANES = _TARGET.natural_vector_size(hl.Float(32))
_GUARD = hl.TailStrategy.GuardWithIf
x, y, xi, yi, xo, yo = (hl.Var(name) for name in ("x", "y", "xi", "yi", "xo", "yo"))


def _mean(f):
    return (f(0) + f(1) + f(2)) * hl.f32(1 / 3)


def _binomial(f):
    outer, next_in, inner, middle = (hl.f32(weight / 64) for weight in (1, 6, 15, 20))
    return (f(0) + f(6)) * outer + (f(1) + f(5)) * next_in + (f(2) + f(4)) * inner + f(3) * middle


def _pipeline(app: str, image, columns_first: bool):
    """The first stage, and the output."""
    first, out = hl.Func("first"), hl.Func("out")
    taps = _mean if app == "blur" else _binomial
    dx, dy = (0, 1) if columns_first else (1, 0)
    first[x, y] = taps(lambda k: image[x + dx * k, y + dy * k])
    smooth = taps(lambda k: first[x + dy * k, y + dx * k])
    out[x, y] = smooth if app == "blur" else 2 * image[x + 3, y + 3] - smooth
    return first, out


# Each schedule leaves `yo` as the loop that threads may share.


def _sliding(first, out):
    out.split(y, yo, yi, 64, _GUARD).vectorize(x, _LANES)
    first.store_at(out, yo).compute_at(out, yi).vectorize(x, _LANES)


def _tiled(first, out):
    out.tile(x, y, xo, yo, xi, yi, 256, 32).vectorize(xi, _LANES)
    first.compute_at(out, xo).vectorize(x, _LANES)


def _by_rows(first, out):
    out.split(y, yo, yi, 32, _GUARD).vectorize(x, _LANES)
    first.compute_at(out, yi).store_at(out, yo).vectorize(x, _LANES)


def _by_four_rows(first, out):
    out.split(y, yo, yi, 4).vectorize(x, _LANES)
    first.compute_at(out, yo).store_in(hl.MemoryType.Stack)
    first.vectorize(x, _LANES).reorder(y, x).unroll(y)


def _in_registers(first, out, lanes=_LANES):
    out.tile(x, y, xo, yo, xi, yi, lanes, 4).vectorize(xi).unroll(yi)
    first.compute_at(out, xo).vectorize(x).unroll(y)


def _down_columns(first, out, lanes=_LANES):
    """For narrow images: a window of vectors slides down each strip."""
    out.tile(x, y, xo, yo, xi, yi, lanes, 32).vectorize(xi)
    first.store_at(out, xo).compute_at(out, yi).vectorize(x)


def _inlined(first, out):
    out.split(y, yo, yi, 32, _GUARD).vectorize(x, _LANES, _GUARD)


class _Candidate(NamedTuple):
    schedule: Callable[[hl.Func, hl.Func], None]
    columns_first: bool
    least_shape: tuple[int, int]  # a last tile shifts inwards, so there must be a whole one


_HALF = _LANES // 2
_CANDIDATES = {
    "sliding": _Candidate(_sliding, False, (1, _LANES)),
    "tiled": _Candidate(_tiled, False, (32, 256)),
    "by rows": _Candidate(_by_rows, True, (1, _LANES)),
    "by four rows": _Candidate(_by_four_rows, True, (4, _LANES)),
    "in registers": _Candidate(_in_registers, False, (4, _LANES)),
    "in half registers": _Candidate(
        functools.partial(_in_registers, lanes=_HALF), False, (4, _HALF)
    ),
    "down columns": _Candidate(functools.partial(_down_columns, lanes=_HALF), False, (32, _HALF)),
    "inlined": _Candidate(_inlined, False, (1, 1)),
}


def _symbol(name: str, is_parallel: bool) -> str:
    return name.replace(" ", "_") + "_parallel" * is_parallel


def _compile(app: str, directory: Path) -> Path:
    features = (
        hl.TargetFeature.NoRuntime,
        hl.TargetFeature.NoAsserts,
        hl.TargetFeature.NoBoundsQuery,
    )
    target = functools.reduce(hl.Target.with_feature, features, _TARGET)
    hl.compile_standalone_runtime(str(directory / "runtime.o"), _TARGET)
    for name, candidate in _CANDIDATES.items():
        for is_parallel in False, True:
            image = hl.ImageParam(hl.Float(32), 2, "image")
            first, out = _pipeline(app, image, candidate.columns_first)
            candidate.schedule(first, out)
            if is_parallel:
                # Halide's pool takes a lock for each task, so a task is many rows.
                out.parallel(yo, 16 if candidate.least_shape[0] == 4 else 1, _GUARD)
            for buffer in image, out.output_buffer():
                buffer.dim(0).set_min(0).dim(1).set_min(0)
            symbol = _symbol(name, is_parallel)
            out.compile_to_object(str(directory / f"{symbol}.o"), [image], symbol, target)
    library = directory / "peers.so"
    link = [os.environ.get("CC", "cc"), "-shared", "-o", library, *directory.glob("*.o")]
    subprocess.run([*link, "-lpthread", "-ldl"], check=True)
    return library


@functools.cache
def _library(app: str) -> ctypes.CDLL:
    key = hashlib.sha256(f"{Path(__file__).read_text()}{hl.__file__}{_TARGET}".encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "loopwright"
    path = cache / f"halide-{app}-{key.hexdigest()[:16]}.so"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as directory:
            _compile(app, Path(directory)).rename(path)
    return ctypes.CDLL(str(path))


class _Buffer(ctypes.Structure):
    """`halide_buffer_t`."""

    _fields_ = [
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type", ctypes.c_uint8 * 4),  # the code for a float, its bits, and one lane
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),  # the start, extent, stride and flags of each
        ("padding", ctypes.c_void_p),
    ]


def _buffer(array: np.ndarray):
    rows, columns = array.shape
    dims = (ctypes.c_int32 * 8)(0, columns, 1, 0, 0, rows, columns, 0)
    return ctypes.byref(_Buffer(host=array.ctypes.data, type=(2, 32, 1, 0), dimensions=2, dim=dims))


def _calls(app: str, threads: int, image: np.ndarray, out: np.ndarray):
    calls = {}
    for name, candidate in _CANDIDATES.items():
        if all(np.greater_equal(out.shape, candidate.least_shape)):
            for is_parallel in {False, threads > 1}:
                function = getattr(_library(app), _symbol(name, is_parallel))
                function.restype = None
                label = f"Halide: {name}{', parallel' * is_parallel}"
                calls[label] = functools.partial(function, _buffer(image), _buffer(out))
    return calls


blur = functools.partial(_calls, "blur")
unsharp = functools.partial(_calls, "unsharp")
