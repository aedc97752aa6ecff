"""Build and run AVX-512 code on a host that lacks it."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from loopwright.targets import missing_features

HEADERS = Path(__file__).with_name("avx512_headers")


def compiler():
    return shlex.split(os.environ.get("CC") or "cc")


def emulate_avx512(monkeypatch):
    """Make `build` and `check_instr` use SIMDe for AVX-512 until the test ends, or skip it."""
    if missing_features(["avx2", "fma"]):
        pytest.skip("the emulation of AVX-512 needs AVX2 and FMA")
    probe = [*compiler(), "-E", "-x", "c", "-"]
    include = "#include <simde/simde-common.h>\n"
    if subprocess.run(probe, input=include, text=True, capture_output=True).returncode:
        pytest.skip("SIMDe is not installed (apt install libsimde-dev)")
    flags = [f"-I{HEADERS}", "-mno-avx512f", "-Wno-psabi", "-O1"]
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", shlex.join(flags))
    monkeypatch.setenv("LOOPWRIGHT_EMULATED_FEATURES", "avx512f")
