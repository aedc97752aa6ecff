"""The path from Python to a launcher, which the targets "cuda" and "cuda-emulator" share."""

from __future__ import annotations

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    KernelError,
    build,
    interpret,
    proc,
)
from loopwright.platforms import cuda
from loopwright.platforms.cuda import Global, emulator
from loopwright.platforms.cuda.emulator import DeviceArray
from support.installed import needs

pytestmark = needs("g++")

copy4 = cuda.vector_copy("f32")


@proc
def scale(n: size, a: f32, x: f32[n, 4] @ Global, y: f32[n, 4] @ Global):
    assert n != 13
    for b in blocks(0, n):
        for t in threads(0, 1):
            row: f32[4]
            copy4(row, x[b, 0:4])
            for i in seq(0, 4):
                y[b, i] += a * row[i]


@proc
def mixed(
    n: size,
    shift: index,
    negate: bool,
    h: f16,
    x: [bf16][n, 3] @ Global,
    y: [f64][n, 3] @ Global,
    corner: f64 @ Global,
    calls: i32,
):
    calls += 1
    scratch: f64[n, 3] @ Global
    for b in blocks(0, n):
        for t in threads(0, 3):
            scratch[b, t] = f64(x[b, t]) * f64(h) + f64(shift)
    for b in blocks(0, n):
        for t in threads(0, 3):
            if negate:
                y[b, t] = -scratch[n - 1 - b, t]
    for b in blocks(0, 1):
        corner += y[0, 0]


@pytest.fixture(scope="module")
def kernel():
    return build(scale, "cuda-emulator")


@pytest.fixture(scope="module")
def mixed_kernel():
    return build(mixed, "cuda-emulator")


X = np.arange(24, dtype=np.float32).reshape(6, 4)


def interface(array, **changes):
    """Another library's view of a `DeviceArray`."""
    described = array.__cuda_array_interface__ | changes
    return SimpleNamespace(__cuda_array_interface__=described, owner=array)


class DLPacked:
    """numpy's own capsules, for memory on the emulated device."""

    def __init__(self, array, cut=(), *, is_old=False, device=2):
        described = SimpleNamespace(__array_interface__=array.__cuda_array_interface__, owner=array)
        self.view, self.is_old, self.device, self.streams = (
            np.asarray(described)[cut],
            is_old,
            device,
            [],
        )

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, stream, **options):
        if self.is_old and options:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        return self.view.__dlpack__(**options)


def test_numpy_arrays_are_copied_in_and_out(kernel):
    y, allocated = np.ones_like(X), emulator.allocated_bytes()
    kernel(6, 2.0, X, y)
    kernel(np.float32(3), X, y)
    assert (y == 1 + 5 * X).all()
    assert emulator.allocated_bytes() == allocated
    assert kernel.source == kernel.source_path.read_text() == cuda.emit([scale], "kernel.h").source


def test_a_numpy_array_needs_no_more_alignment_than_on_the_cpu(kernel):
    x, y = np.arange(25, dtype=np.float32)[1:].reshape(6, 4), np.zeros_like(X)
    kernel(1.0, x, y)
    assert (y == x).all()


def test_every_kind_of_argument_agrees_with_the_interpreter(mixed_kernel):
    results = []
    for run in (mixed_kernel, lambda *args: interpret(mixed, *args)):
        x = np.arange(15).astype(ml_dtypes.bfloat16).reshape(3, 5).T
        whole, corner, calls = np.full((10, 7), 9.0), np.array([0.5]), np.array(7, np.int32)
        run(-3, True, 1.5, x, whole[::-2, 1::2], corner, calls)
        results.append([whole, corner, calls])
    np.testing.assert_equal(*results)
    assert calls == 8


@pytest.mark.parametrize("wrap", [lambda a: a, DLPacked, lambda a: DLPacked(a, is_old=True)])
def test_device_arrays_are_used_in_place(kernel, wrap):
    x, y = DeviceArray(X), DeviceArray(np.ones_like(X))
    kernel(2.0, wrap(x), wrap(y))
    kernel(1.0, X, wrap(y))
    assert (y.numpy() == 1 + 3 * X).all()


def test_strided_device_arrays_and_bf16(mixed_kernel):
    x = np.arange(12).astype(ml_dtypes.bfloat16).reshape(4, 3)
    y, corner = DeviceArray(np.zeros((8, 4))), DeviceArray(0.0)
    window = DLPacked(y, np.s_[::2, 1:])
    mixed_kernel(0, True, 1, DeviceArray(x), window, corner, np.zeros((), np.int32))
    assert (y.numpy()[::2, 1:] == -x[::-1].astype(float)).all()
    assert corner.numpy() == y.numpy().sum() + 57 == -9


def test_streams(kernel):
    x, y = DLPacked(DeviceArray(X)), np.zeros_like(X)
    named = [SimpleNamespace(cuda_stream=2), SimpleNamespace(ptr=2)]
    for stream in (None, 0, 2, *named, SimpleNamespace(__cuda_stream__=lambda: (0, 2))):
        kernel(1.0, x, y, stream=stream)
    assert x.streams == [1, 1, 2, 2, 2, 2]
    kernel(1.0, interface(DeviceArray(X), stream=2), y)
    assert (y == 7 * X).all()

    # A stream that does not exist shows where each one is used.
    with pytest.raises(
        KernelError, match="to wait for the stream of argument `x`.*invalid resource"
    ):
        kernel(1.0, interface(DeviceArray(X), stream=99), y)
    with pytest.raises(KernelError, match="to launch `scale`: invalid resource handle"):
        kernel(1.0, x, DeviceArray(y), stream=99)


def shifted(bytes):
    array = DeviceArray(np.zeros(32, np.float32))
    address = array.__cuda_array_interface__["data"][0]
    return interface(array, shape=(6, 4), data=(address + bytes, False))


BAD_CALLS = {
    "takes 4 arguments": lambda y: (DeviceArray(X), y),
    "must have dtype float32, not float64": lambda y: (1.0, DeviceArray(X.astype(float)), y),
    "must be a numpy array": lambda y: (1.0, X.tolist(), y),
    r"must have shape \(5, 4\)": lambda y: (1.0, DeviceArray(X[:5]), y),
    "must be C-contiguous": lambda y: (1.0, DLPacked(DeviceArray(X), np.s_[::-1]), y),
    "overlaps argument `x`": lambda y: (1.0, y, y),
    "asserts `n != 13`": lambda y: (1.0, np.zeros((13, 4), "f"), np.zeros((13, 4), "f")),
    "is read-only": lambda y: (
        1.0,
        X,
        interface(y, data=(y.__cuda_array_interface__["data"][0], True)),
    ),
    "must be aligned to 16 bytes": lambda y: (1.0, shifted(4), y),
    "`x` of `scale` does not lie in device memory": lambda y: (1.0, shifted(48), y),
    "does not lie in device memory": lambda y: (1.0, interface(y, data=(X.ctypes.data, False)), y),
    "has a null pointer": lambda y: (1.0, interface(y, data=(0, False)), y),
    "has a mask": lambda y: (1.0, interface(DeviceArray(X), mask=y), y),
    "cannot be read as a device array": lambda y: (1.0, interface(y, typestr="junk"), y),
    "is on a device that is not CUDA's": lambda y: (1.0, DLPacked(y, device=10), y),
    "`a` of `scale` is on the host": lambda y: (DeviceArray(np.float32(1)), X, y),
}


@pytest.mark.parametrize("complaint", BAD_CALLS)
def test_a_bad_call_is_refused_before_launch(kernel, complaint):
    y = DeviceArray(np.ones_like(X))
    with pytest.raises((ArgumentTypeError, ArgumentValueError), match=complaint):
        kernel(*BAD_CALLS[complaint](y))
    assert (y.numpy() == 1).all()


def test_bad_keywords(kernel):
    with pytest.raises(ArgumentTypeError, match="not `a=`"):
        kernel(X, X.copy(), a=1.0)
    with pytest.raises(ArgumentTypeError, match="`stream` must be a CUDA stream"):
        kernel(1.0, X, X.copy(), stream="default")


def test_a_failed_allocation_frees_the_earlier_ones(mixed_kernel):
    # Only the span of this window is large, and it is never reached.
    huge = np.lib.stride_tricks.as_strided(np.zeros(3), (2, 3), (2**40, 8))
    x, allocated = np.zeros((2, 3), ml_dtypes.bfloat16), emulator.allocated_bytes()
    try:
        mixed_kernel(0, True, 1, x, huge, np.zeros(()), np.zeros((), np.int32))
    except KernelError as error:
        message = error.message
    del huge
    assert "for argument `y` of `mixed`: out of memory" in message
    assert emulator.allocated_bytes() == allocated


def test_threads_take_turns(kernel):
    outputs = [np.zeros_like(X) for _ in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: kernel(n, DeviceArray(X), outputs[n]), range(40)))
    assert all((y == n * X).all() for n, y in enumerate(outputs))


def test_ctrl_c_stops_a_kernel(request):
    @proc
    def spin(n: size, started: i32, x: i32[1] @ Global):
        started = 1
        for b in blocks(0, 1):
            for i in seq(0, n):
                x[0] = x[0] * x[0] + 1

    def interrupt():
        while not started:
            time.sleep(0.01)
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    spinning, started = build(spin, "cuda-emulator"), np.zeros((), np.int32)
    allocated = emulator.allocated_bytes()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        spinning(2**33, started, np.zeros(1, np.int32))
    assert emulator.allocated_bytes() == allocated


def test_what_is_not_a_kernel_is_refused():
    @proc
    def plain(x: f32[4]):
        x[0] = 1.0

    with pytest.raises(BuildError, match="has no loop over `blocks`"):
        build(plain, "cuda-emulator")
    with pytest.raises(BuildError, match="is an instruction"):
        build(copy4, "cuda-emulator")
