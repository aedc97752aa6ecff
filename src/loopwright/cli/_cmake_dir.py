"""Print the directory of the CMake package, which defines loopwright_add_library.

example:
  loopwright cmake-dir
  cmake -B build -Dloopwright_DIR="$(loopwright cmake-dir)"
"""

from __future__ import annotations

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    print(Path(__file__).parents[1] / "cmake")
    return 0
