"""`loopwright run`, `bench` and `doctor`, and what all the commands share."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from loopwright import cli
from loopwright.cli import _progress, main

KERNELS = """\
from __future__ import annotations
from loopwright import proc
from loopwright.primitives import add_unsafe_guard, divide_loop

@proc
def axpy(n: size, a: f32, x: f32[n + 1], y: f32[n]):
    for i in seq(0, n):
        y[i] += a * x[i + 1]

fast = divide_loop(axpy, "i", 8, ["io", "ii"], tail="cut")

def broken():
    return add_unsafe_guard(axpy, "y[_] += _", "i < 5")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(KERNELS)


def test_run_takes_values_and_arrays_and_saves_the_result(capsys):
    np.save("x.npy", np.arange(4, dtype=np.float32))
    assert main(["run", "k.py", "a=2", "--save", "out.npz", "x=x.npy", "y=1"]) == 0
    assert capsys.readouterr().out == "axpy(n=3)\n  y = [3. 5. 7.]\n"
    assert np.load("out.npz")["y"].tolist() == [3, 5, 7]


def test_run_checks_a_schedule_against_the_proc_as_written(capsys):
    assert main(["run", "k.py", "--check", "-t", "interpreter", "n=19"]) == 0
    assert main(["run", "k.py", "--check", "-t", "interpreter", "--proc", "broken"]) == 1
    assert "add_unsafe_guard at" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words, message",
    [
        ("run k.py m=3", "no argument named `m`"),
        ("tune k.py", "for example, n=512"),
        ("run k.py n=two", "`n` takes an integer"),
        ("run k.py n=0", "at least 1"),
        ("run k.py n=999999999999999", "out of memory"),
        ("run k.py a=two", "a number of f32"),
        ("run k.py x=gone.npy", "cannot read gone.npy"),
        ("run k.py -t abacus", "the targets are"),
        ("run k.py --proc slow", "it has axpy, fast"),
        ("bench k.py a=1", "no size named `a`"),
        ("bench k.py --seconds -1", "must be a time"),
        ("bench gone.py", "cannot read gone.py"),
    ],
)
def test_bad_arguments(words, message, capsys):
    assert main(words.split()) == 1
    out, err = capsys.readouterr()
    assert message in err and not out


def test_bench(capsys):
    assert main(["bench", "k.py", "n=1000", "--seconds", "0", "--baseline", "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    assert record["sizes"] == {"n": 1000} and record["baseline_seconds"] > 0 < record["peak_gbps"]
    assert record["gflops"] * record["seconds"] == pytest.approx(2e-6)


def test_doctor_fails_only_without_a_compiler(capsys, monkeypatch):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    assert main(["doctor"]) == 0
    assert "install the CUDA toolkit" in capsys.readouterr().out
    monkeypatch.setenv("CC", "no-such-cc")
    assert main(["doctor"]) == 1
    assert "apt install gcc" in capsys.readouterr().out


def test_help_has_an_example_and_leaves_the_compiler_alone():
    script = f"""
import contextlib, sys
from loopwright.cli import main
for words in [[], *([name] for name in {list(cli._COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
assert not [name for name in sys.modules if "wright._comp" in name or name == "numpy"]
"""
    out = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True).stdout
    assert out.count(b"example:\n  loopwright ") == 1 + len(cli._COMMANDS)


def test_long_work_reports_progress(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    with _progress.Progress("thinking"):
        while not (said := capsys.readouterr().err):
            time.sleep(0.01)
    assert said.startswith("loopwright: thinking (")


@pytest.mark.slow
def test_ctrl_c_ends_a_kernel_that_would_run_for_hours(tmp_path):
    (tmp_path / "k.py").write_text(
        KERNELS + "@proc\ndef spin(n: size, x: f32):\n  for i in seq(0, n): x = sin(x)"
    )
    command = [sys.executable, "-m", "loopwright", "run", "k.py", "--proc=spin", f"n={10**12}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("running spin" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130 and process.stderr.read() == "loopwright: interrupted\n"
        finally:
            process.kill()


def test_a_file_named_like_one_of_pythons_modules_is_the_users_alone(tmp_path):
    for name in "select", "random", "fractions", "numpy":
        (tmp_path / f"{name}.py").write_text(KERNELS + "from sched import FACTOR\n")
    (tmp_path / "sched.py").write_text("FACTOR = 8\n")
    command = [
        sys.executable,
        "-P",
        "-m",
        "loopwright",
        "run",
        "select.py",
        "n=1",
        "a=2",
        "x=1",
        "y=1",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "y = [3.]" in done.stdout, done.stderr
