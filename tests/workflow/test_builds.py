"""The examples of a CMake project and of a Makefile, in a folder with a space and an accent."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import loopwright
from support.installed import require

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
PACKAGE = Path(loopwright.__file__).with_name("cmake")


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "my café", ignore=shutil.ignore_patterns("build"))
    return Path(folder)


def run(project, *command, status=0):
    require(command[0])
    env = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert bool(done.returncode) == bool(status), done.stdout + done.stderr
    return done.stdout + done.stderr


def configure(project, *options):
    python = f"-DLOOPWRIGHT_PYTHON={sys.executable}"
    run(project, "cmake", "-B", "build", f"-Dloopwright_DIR={PACKAGE}", python, *options)


def edit(path, old, new):
    assert old in (text := path.read_text())
    path.write_text(text.replace(old, new))


def times(project, pattern):
    return {path.name: path.stat().st_mtime_ns for path in project.rglob(pattern)}


@pytest.mark.parametrize("tool", ["Unix Makefiles", "Ninja", "make"])
def test_two_libraries_link_and_rebuild_when_they_must(project, tool):
    command = ["make", f"LOOPWRIGHT={sys.executable} -m loopwright"]
    if tool != "make":
        run(project, "ninja" if tool == "Ninja" else "make", "--version")
        configure(project, "-G", tool)
        command = ["cmake", "--build", "build"]
    run(project, *command)
    assert run(project, str(project / "build/demo")) == "depthwise: 30\nkick: 1.000\n"
    stamps, objects = times(project, "*.stamp"), times(project, "*.o")
    run(project, *command)
    assert times(project, "*.stamp") == stamps

    edit(project / "kernels/tiling.py", "def ", "# The same code comes out.\ndef ")
    run(project, *command)
    assert all(times(project, "*.stamp")[name] > time for name, time in stamps.items())
    assert times(project, "*.o") == objects

    edit(project / "kernels/nbody.py", "pull = dt *", "pull = 2.0 * dt *")
    run(project, *command)
    assert run(project, str(project / "build/demo")).endswith("kick: 2.000\n")


def test_a_cuda_library_links_into_a_c_program(project):
    run(project, "nvcc", "--version")
    configure(project, "-DWITH_CUDA=ON")
    run(project, "cmake", "--build", "build", "--target", "demo_gpu")
    done = subprocess.run([project / "build/demo_gpu"], capture_output=True, text=True)
    assert done.stdout == "saxpy: 2997\n" or done.stderr.startswith("CUDA: ")

    edit(project / "CMakeLists.txt", "saxpy_gpu.py CUDA", "saxpy_gpu.py")
    assert "`CUDA` in CMake" in run(project, "cmake", "--build", "build", "-t", "saxpy", status=1)


def test_cmake_names_a_misspelt_option_and_ignores_the_projects_variables(project):
    edit(project / "CMakeLists.txt", "find_package(", "set(kind convolution)\nfind_package(")
    configure(project)
    edit(project / "CMakeLists.txt", "nbody.py", "nbody.py MACHNE avx2")
    assert "has no option MACHNE" in run(project, "cmake", "build", status=1)
