"""The emulator, on CUDA that was written by hand."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from loopwright import ArgumentValueError, BuildError, KernelError, proc
from loopwright.platforms.cuda import Global, emulator
from support.installed import needs, require

pytestmark = needs("g++")

PROBES = Path(__file__).with_name("handwritten") / "probes.cu"
NUMBERS = {
    name: int(number)
    for pattern in (r"CASE\((\d+), (\w+)\)", r"case (\d+):.*// (\w+)")
    for number, name in re.findall(pattern, PROBES.read_text())
}
X = np.arange(4096, dtype=np.float32)


@proc
def probe(which: index, x: f32[4096] @ Global, y: f32[4096] @ Global):
    for b in blocks(0, 1):
        for t in threads(0, 1):
            y[0] = x[0]


@pytest.fixture(scope="module", params=["g++", "clang++"])
def kernel(request):
    require(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        return emulator.build(probe, source=PROBES.read_text())


def run(kernel, name, x=X):
    y = np.zeros_like(x)
    kernel(NUMBERS[name], x, y)
    return y


def test_shared_memory_and_barriers(kernel):
    assert (run(kernel, "reverse")[:64] == 63 - (np.arange(64) ^ 1)).all()
    assert (run(kernel, "dynamic")[:64] == X[63::-1]).all()


def test_every_thread_of_a_3d_grid_runs_once(kernel):
    assert (run(kernel, "coordinates") == np.where(X < 720, X, 0)).all()


def test_shuffles(kernel):
    t = np.arange(64)
    index, up, down, xor = run(kernel, "shuffles")[:256].reshape(4, 64)
    assert (index == t // 8 * 8 + 3).all()
    assert (up == np.where(t % 16 >= 2, t - 2, t)).all()
    assert (down == np.where(t % 32 < 27, t + 5, t)).all()
    assert (xor == np.where(t % 32 < 16, t ^ 9, 0)).all()


def test_atomic_sums_may_round_differently_in_each_order(kernel):
    x = np.random.default_rng(0).standard_normal(4096, np.float32)
    assert run(kernel, "float_atomics", x)[0] == pytest.approx(x[:64].sum() / 10, abs=1e-5)


def test_async_copies_land_by_group_and_fill_with_zeros(kernel):
    y = run(kernel, "pipeline")
    assert (y[:256] == X[:256]).all()
    assert (y[256:512] == np.where(X % 4 < X // 4 % 5, X, 0)[:256]).all()


def test_f16_rounds_as_numpy_does(kernel):
    finite = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (finite + np.append(finite[1:], np.float32(65536))) / 2
    near = [np.nextafter(ties, np.float32(way)) for way in (0, np.inf)]
    values = np.concatenate(
        [finite, -ties, *near, np.float32([np.inf, -1e9, np.nan, 1e-40] * 1024)]
    )
    for x in values.reshape(-1, 4096):
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(run(kernel, "halves", x), x.astype(np.float16))


def test_counts(kernel):
    run(kernel, "costs")
    counts = {
        (c.text.rpartition("// ")[2], c.space, c.operation, c.bytes): c[-4:]
        for c in kernel.counts()
    }
    # Two warps: requests, bank conflicts, sectors used, sectors fetched.
    assert counts == {
        ("unit", "global", "load", 4): (2, 0, 8, 8),
        ("unit", "shared", "store", 4): (2, 0, 0, 0),
        ("column", "global", "load", 4): (2, 0, 8, 64),
        ("column", "shared", "store", 4): (2, 62, 0, 0),
        ("shifted", "global", "load", 4): (2, 0, 8, 10),
        ("shifted", "shared", "store", 4): (2, 2, 0, 0),
        ("vector", "global", "load", 16): (2, 0, 32, 32),
        ("vector", "shared", "store", 16): (2, 0, 0, 0),
        ("gapped", "global", "load", 16): (2, 0, 32, 64),
        ("gapped", "shared", "store", 16): (2, 8, 0, 0),
        ("broadcast", "shared", "load", 4): (2, 0, 0, 0),
        ("broadcast", "global", "store", 4): (2, 0, 8, 8),
        ("dense", "shared", "ldmatrix", 16): (2, 0, 0, 0),
        ("scattered", "global", "cp.async", 16): (2, 0, 32, 32),
        ("scattered", "shared", "cp.async", 16): (2, 56, 0, 0),
        ("rows", "shared", "ldmatrix", 16): (2, 14, 0, 0),
    }


FAULTS = {
    "no_barrier": r"depends on the order of its threads.*`y\[0\]` is nan .* but 63.0",
    "no_warp_barrier": "depends on the order of its threads",
    "blocks_race": "depends on the order of its threads",
    "unwritten": "memory that was never written",
    "fragment_order": "depends on the order of its threads",
    "wait_too_short": r"the cp.async to it from line 98 is in flight.*tile\[4 \* T\];",
    "past_the_end": "thread 6 of .* writes 4 bytes out of bounds: at offset 16384 .*4090",
    "before_the_start": "thread 0 of .* reads 4 bytes out of bounds: at offset -4 ",
    "wild_pointer": "reads 4 bytes at 0x8, which is not device memory",
    "host_pointer": "writes 4 bytes at .* which is not device memory",
    "host_write": r"the host's code writes device memory.*y\[0\] = 1",
    "past_shared": r"thread 63 of .* out of bounds in shared memory.*row\[T \+ 1\]",
    "past_registers": "indexes an array out of bounds.*100000",
    "misaligned_vector": "writes at a misaligned address: 8 bytes past a multiple of 16",
    "underaligned_shared": "writes at a misaligned address: 4 bytes past a multiple of 16",
    "misaligned_ldmatrix": r"thread 1 of .* misaligned .*load_matrix\(&a",
    "misaligned_copy": "reads at a misaligned address: 4 bytes past a multiple of 16",
    "misaligned_wmma": "misaligned address: 16 bytes past a multiple of 32",
    "wmma_past_the_end": "out of bounds: at offset 16384 .*store_matrix_sync",
    "skips_barrier": "waits at __syncthreads for thread 40, which has returned",
    "two_barriers": r"for thread 32, which waits at __syncthreads on line \d+",
    "skips_shuffle": "waits at a shuffle for thread 5, which waits at __syncthreads",
    "overflows_stack": "overflows its stack",
    "traps": r"traps.*KERNEL\(traps",
    "too_many_threads": "cudaErrorInvalidConfiguration",
    "limit_not_raised": "cudaErrorInvalidValue",
    "out_of_memory": r"out of memory \(cudaErrorMemoryAllocation\)",
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_an_error_that_leaves_nothing_behind(kernel, name):
    y, allocated = np.zeros_like(X), emulator.allocated_bytes()
    with pytest.raises(KernelError, match=re.compile(FAULTS[name], re.DOTALL)):
        kernel(NUMBERS[name], X, y)
    assert not y.any()
    assert emulator.allocated_bytes() == allocated
    assert run(kernel, "reverse")[0] == 62


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ('asm("wgmma.fence.sync.aligned;");', "`wgmma.fence.sync.aligned` with 0 operands"),
        ('asm("cp.async.wait_group %0;" :: "r"(1));', "must be a number"),
        ('asm("cp.async.wait_group %1;" :: "n"(1));', "`%1` is not an operand"),
        ('asm("cp.async.cg.shared.global [0], [0], 8;");', r"copies \[16\] bytes"),
        ('asm("mma.sync.aligned.m8n8k16.row.col.f32.f16.f16.f32 a, b, c, d;");', "there is no"),
        ('asm("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0}, [0];" : "=r"(r));', "2 registers"),
        ('asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(r) : "f"(1.0));', "has the wrong size"),
        ("asm(TEXT);", "must be string literals"),
        ("undeclared();", "kernel.cu:2.*undeclared"),
    ],
)
def test_what_cannot_be_run_is_refused_when_it_is_built(statement, complaint):
    with pytest.raises(BuildError, match=complaint):
        emulator.build(probe, source=f"__global__ void k(unsigned r) {{\n{statement}\n}}")


def test_an_older_architecture_lacks_async_copies():
    with pytest.raises(BuildError, match="needs sm_80, not sm_75"):
        emulator.build(probe, arch="sm_75", source=PROBES.read_text())


def test_bad_settings(monkeypatch):
    with pytest.raises(ArgumentValueError, match="`orders` must be a positive integer"):
        emulator.build(probe, orders=0)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BuildError, match="`no-such-compiler`, which was not found"):
        emulator.build(probe)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_probes_are_real_cuda(tmp_path):
    command = ["nvcc", "-arch=sm_80", "-w", "-c", PROBES, "-o", tmp_path / "probes.o"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
