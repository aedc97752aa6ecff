"""The CUDA of the GPU schedules and the apps: run under the emulator, and compiled by nvcc."""

import functools
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from loopwright import build, compile_procs
from support.gpu_schedules import APPS, LAYOUTS, LIBRARY, PRODUCTS, tensorized
from support.installed import require

pytestmark = pytest.mark.slow

ARCHITECTURES = ["sm_80", "sm_90"]
# Several blocks and bands, every remainder of K, and trip counts below and above the stages.
LARGER = {
    "hgemm_simple": [(48, 80, 112)],
    "hgemm_wmma": [(80, 144, 48)],
    "hgemm": [(1, 8, 8), (129, 136, 32), (1030, 8, 80), (200, 264, 216), (128, 128, 256)],
    "sgemm": [(1, 1, 1), (129, 131, 8), (1030, 3, 17), (200, 257, 61)],
    "softmax": [(3, n) for n in (1000, 1024, 4096, 4097, 16384, 20001)],
    "transpose": [(64, 128), (257, 131), (1, 300)],
}
# Sizes at which every row starts a sector of global memory.
ALIGNED = {"hgemm": (256, 128, 208), "softmax": (2, 4096), "transpose": (128, 192)}


@functools.cache
def emulated(case):
    require("g++")
    return build(case.scheduled(), "cuda-emulator")


def tool(name):
    """On the path, or where NVIDIA's Python packages put it."""
    packaged = sorted(Path(sysconfig.get_path("platlib")).glob(f"nvidia/*/bin/{name}"))
    return shutil.which(name) or (packaged and str(packaged[-1])) or pytest.skip(f"needs {name}")


def nvcc(procs, arch, directory):
    """The cubin, and what ptxas says of it."""
    compile_procs(procs, directory, "kernels.cu", "kernels.h", arch=arch)
    command = [tool("nvcc"), f"-arch={arch}", "-cubin", "-Xptxas=-v", "kernels.cu"]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return directory / "kernels.cubin", done.stderr


@pytest.mark.parametrize("name", [*APPS, *LIBRARY])
def test_agrees_with_numpy_under_the_emulator(name):
    case = {**APPS, **LIBRARY}[name]
    for sizes in case.sizes + LARGER.get(name, []):
        case.check(emulated(case), *sizes)


@pytest.mark.parametrize("staged", [False, True], ids=["global", "shared"])
@pytest.mark.parametrize("layouts", LAYOUTS, ids="_".join)
@pytest.mark.parametrize(("shape", "type"), PRODUCTS)
def test_tensorize_with_every_product_and_layout(shape, type, layouts, staged):
    case = tensorized(shape, type, layouts, staged)
    for m, n, k in case.sizes:
        case.check(emulated(case), m + 32, n + 32, 2 * k)


@pytest.mark.parametrize("name", ALIGNED)
def test_no_bank_conflict_and_full_coalescing(name):
    kernel = emulated(APPS[name])
    APPS[name].check(kernel, *ALIGNED[name])
    counts = kernel.counts()
    assert {count.space for count in counts} == {"global", "shared"}
    if name == "hgemm":
        assert {count.bytes for count in counts if count.space == "global"} == {16}
        assert {"ldmatrix", "cp.async"} <= {count.operation for count in counts}
    assert [count for count in counts if count.bank_conflicts] == []
    assert [count for count in counts if count.sectors_fetched != count.sectors_used] == []


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("name", APPS)
def test_nvcc_keeps_an_app_in_registers(name, arch, tmp_path):
    _, log = nvcc([APPS[name].scheduled()], arch, tmp_path)
    sizes = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log)
    assert set(sizes) == {"0"}, log


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_fast_hgemm_uses_tensor_cores_ldmatrix_and_async_copies(arch, tmp_path):
    cubin, _ = nvcc([APPS["hgemm"].scheduled()], arch, tmp_path)
    env = {**os.environ, "NVDISASM_PATH": str(Path(tool("nvdisasm")).parent)}
    sass = subprocess.check_output([tool("cuobjdump"), "-sass", cubin], text=True, env=env)
    for opcode in "HMMA.16816", "HMMA.1688", "LDSM", "LDGSTS", "STG.E.128":
        assert opcode in sass
