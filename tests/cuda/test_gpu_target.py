"""`build(p, "cuda")`, in a process whose driver is a fake."""

import subprocess
import sys

import pytest

from support.emulated import EMULATED_NVCC, TOOLKIT, environment_for_emulated_nvcc
from support.installed import needs

pytestmark = needs("g++")

# It imports nothing that registers a target.
SCRIPT = '''
import sys
import numpy as np
from loopwright import LoopwrightError, build, parse_proc
from loopwright.platforms import cuda

p = parse_proc("""
def twice(n: size, x: f32[n, 4] @ Global):
    for b in blocks(0, n):
        tile: f32[4] @ Shared
        for t in threads(0, 1):
            copy(tile, x[b, 0:4])
        cuda.cp_async_commit()
        cuda.cp_async_wait(0)
        cuda.barrier()
        for t in threads(0, 4):
            x[b, t] += tile[t]
""", {"cuda": cuda, "copy": cuda.cp_async("f32"), "Global": cuda.Global, "Shared": cuda.Shared})
assert "loopwright.platforms.cuda.run" not in sys.modules
try:
    kernel, x = build(p, sys.argv[1]), np.ones((3, 4), np.float32)
    print("built;", kernel.source.splitlines()[2])
    kernel(x)
    print("sum", x.sum())
except LoopwrightError as error:
    print(type(error).__name__, error.message, *getattr(error, "__notes__", []))
'''


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    command = ["cc", "-shared", "-fPIC", TOOLKIT / "driver.c", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, check=True)
    base = environment_for_emulated_nvcc(folder)

    def run(gpu, target="cuda", nvcc=EMULATED_NVCC, library_path=folder):
        env = {"FAKE_GPU": str(gpu), "NVCC": nvcc, "LD_LIBRARY_PATH": str(library_path)}
        command = [sys.executable, "-c", SCRIPT, target]
        done = subprocess.run(command, env=base | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("gpu", "target", "arch"), [(86, "cuda", 86), (121, "auto", 120)])
def test_it_builds_for_the_device_and_runs(run, gpu, target, arch):
    said = run(gpu, target)
    assert f"-arch=sm_{arch} " in said
    assert "sum 24.0" in said


@pytest.mark.parametrize(
    ("gpu", "complaint"),
    [
        (0, "BuildError there is no CUDA GPU"),
        (-1, "BuildError the CUDA driver failed: driver mismatch (803)"),
        (61, "BuildError the GPU, Fake, is sm_61, but CUDA code needs sm_75 or newer"),
        (75, "needs sm_80 or later, but this is for sm_75 The GPU is Fake (sm_75)."),
    ],
)
def test_without_a_fit_gpu(run, gpu, complaint):
    assert complaint in run(gpu)


def test_auto_passes_over_a_gpu_that_cannot_run_it(run):
    said = run(75, "auto")
    assert "sum 24.0" in said and "-arch" not in said


def test_without_a_driver(run, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("This hides any real driver.")
    assert "BuildError there is no CUDA driver" in run(80, library_path=tmp_path)


def test_without_nvcc(run):
    assert "NVCC is `no-such-nvcc`, which was not found" in run(80, nvcc="no-such-nvcc")


@needs("nvcc")[1]
def test_nvcc_compiles_and_links_it_and_the_real_runtime_reports_errors(run):
    said = run(90, nvcc="")
    assert said.startswith("built;")
    assert "KernelError CUDA failed to allocate 48 bytes for argument `x` of `twice`" in said
