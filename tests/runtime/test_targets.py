"""A target from outside the package."""

from __future__ import annotations

import os
import subprocess
import sys

import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, proc
from loopwright.targets import emit_files, register_target

PLUGIN = """
from loopwright import build
from loopwright.targets import register_target

register_target("listing", build, files=lambda procs, stem: {stem + ".txt": procs[0].name()})
"""
USE = """
from loopwright import parse_proc
from loopwright.targets import emit_files

print(emit_files([parse_proc("def idle(): pass")], "listing", "out"))
"""


def test_an_installed_package_adds_a_target(tmp_path):
    (tmp_path / "listing.py").write_text(PLUGIN)
    info = tmp_path / "listing-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: listing\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[loopwright.targets]\nlisting = listing\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", USE], env=environment, capture_output=True)
    assert result.stdout.decode().strip() == "{'out.txt': 'idle'}", result.stderr


def test_files_of_the_shipped_targets():
    @proc
    def clear(x: f32[128]):
        for i in seq(0, 128):
            x[i] = 0.0

    for target, names in [
        ("c", ["k.c", "k.h"]),
        ("cuda", ["k.cu", "k.h"]),
        ("tpu", ["k_pallas.py"]),
    ]:
        files = emit_files([clear], target, "k")
        assert list(files) == names and all("clear(" in text for text in files.values())
    with pytest.raises(ArgumentValueError, match="no files"):
        emit_files([clear], "auto", "k")


def test_files_must_be_texts_by_name():
    register_target("test-listing", print, files=lambda procs, stem: [stem])
    with pytest.raises(ArgumentTypeError, match="a text for each name"):
        emit_files([], "test-listing", "k")
