"""Both steps of `make gpu-check`, with the emulator for a GPU."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.emulated import environment_for_emulated_nvcc
from support.installed import needs

pytestmark = needs("g++")

ROOT = Path(__file__).parents[2]
# Step two must do without loopwright, so importing it is made to fail.
WITHOUT_LOOPWRIGHT = "import sys; sys.modules['loopwright'] = None; import run"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emitted")
    command = [sys.executable, "-m", "tools.gpu_check.emit", folder, "--every", "12"]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def step_two(tmp_path_factory):
    env = environment_for_emulated_nvcc(tmp_path_factory.mktemp("runtime"))

    def step_two(folder, *options):
        options += ("--size", "32", "--rounds", "2", "--jobs", "2")
        command = [sys.executable, "-c", WITHOUT_LOOPWRIGHT, *options]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return step_two


def test_everything_is_checked_and_timed(folder, step_two):
    status, said = step_two(folder)
    assert status == 0, said
    assert re.search(r"Instructions: (\d\d+) of \1 are right", said)
    rows = re.findall(r"^\| (\w+) \|.*\| (cuBLAS|copy) \| .* \| [\d.]+x \|$", said, re.MULTILINE)
    products = dict.fromkeys(["hgemm_simple", "hgemm_wmma", "hgemm", "sgemm"], "cuBLAS")
    assert dict(rows) == products | {"softmax": "copy", "transpose": "copy"}


def test_wrong_results_fail_it(folder, step_two, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for name in ("instructions/0", "apps/hgemm_simple"):
        path = copy / name / "kernel.cu"
        path.write_text(path.read_text().replace("lw_lane() % 4", "(3 - lw_lane() % 4)"))
    status, said = step_two(copy)
    assert status == 1
    assert re.search(r"FAILED: the template of `load_\w+` (gives|changes)", said), said
    assert "FAILED: hgemm_simple differs from numpy" in said
    assert "| hgemm_simple |" not in said


def test_without_nvcc(folder, step_two):
    status, said = step_two(folder, "--nvcc", "no-such-nvcc")
    assert (status, "Traceback" in said, "no-such-nvcc" in said) == (1, False, True)


@needs("nvcc")[1]
@pytest.mark.parametrize("program", ["support", "instructions/0"])
def test_nvcc_compiles_and_links_it(folder, program, tmp_path):
    flags = json.loads((folder / "manifest.json").read_text())["flags"]
    command = ["nvcc", "main.cu", *flags, "-arch=sm_80", "-o", tmp_path / "library.so"]
    done = subprocess.run(command, cwd=folder / program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
