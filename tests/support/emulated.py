"""What the tests of the CUDA emulator and of the CUDA target share."""

import os
import shlex
import sys
from pathlib import Path

from loopwright.platforms.cuda.emulator._toolchain import SONAME, compile_runtime

TOOLKIT = Path(__file__).with_name("emulated_toolkit")
EMULATED_NVCC = shlex.join([sys.executable, str(TOOLKIT / "nvcc.py")])


def environment_for_emulated_nvcc(folder):
    """What it makes needs the emulator's runtime, which is put in `folder` to be found."""
    (folder / SONAME).symlink_to(compile_runtime())
    return os.environ | {"NVCC": EMULATED_NVCC, "LD_LIBRARY_PATH": str(folder)}
