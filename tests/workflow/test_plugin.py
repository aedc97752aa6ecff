"""The pytest plugin, in a project of its own."""

import subprocess
import sys

TESTS = """
import os, sys

def test_called(golden):
    golden(os.environ["TEXT"], ".c")

class TestCompared:
    def test_it(self, golden):
        assert os.environ["TEXT"] == golden

def test_start_is_quick():
    assert not [name for name in sys.modules if name.startswith("loopwright._")]
"""


def run_pytest(folder, *options, text):
    env = {"TEXT": text, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "loopwright", *options]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout


def test_golden_files_are_written_and_compared(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    assert "3 passed" in run_pytest(tmp_path, "--update-golden", text="a\nb")
    assert (tmp_path / "golden/test_it/test_called.c").read_text() == "a\nb\n"
    # An option of the same name in the project is no conflict.
    conftest = "def pytest_addoption(parser): parser.addoption('--update-golden', action='count')"
    (tmp_path / "conftest.py").write_text(conftest)
    report = run_pytest(tmp_path, text="a\nc")
    assert "2 failed, 1 passed" in report and "-b\n" in report and "+c\n" in report


SHARING = """
import pytest

def test_twice(golden):
    golden("a"), golden("b")

@pytest.mark.parametrize("op", "<>")
def test_ids(golden, op):
    golden(op)

def test_same(golden):
    golden("a"), golden("a"), golden("b", ".2.txt")
"""


def test_an_update_that_could_never_pass_is_refused(tmp_path):
    (tmp_path / "test_it.py").write_text(SHARING)
    report = run_pytest(tmp_path, "--update-golden", text="")
    assert "2 failed, 2 passed" in report and "its own suffix" in report
