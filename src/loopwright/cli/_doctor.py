"""Check what this machine can build and run, and say what to install for the rest.
It fails only if a plain C kernel cannot be built and run.

example:
  loopwright doctor
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from .. import __version__

# It returns what it found, or raises `LoopwrightError` with a hint.
_Check: TypeAlias = Callable[[], str]

_FEATURES = "avx2 fma f16c avx512f avx512bw avx512vnni neon sve sve2".split()
_FOR_DEVELOPERS = ("dev", "docs", "slow-tests")
_PROGRAMS = (
    ("C++", "c++", "g++", "the CUDA emulator"),
    ("CMake", "cmake", "cmake", "loopwright_add_library"),
    ("Arm compiler", "aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu", "running Neon and SVE"),
    ("RISC-V compiler", "riscv64-linux-gnu-gcc", "gcc-riscv64-linux-gnu", "running RVV"),
    ("QEMU", "qemu-aarch64", "qemu-user", "running code for other CPUs"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    print(f"loopwright {__version__}, Python {sys.version.split()[0]}, {sys.platform}")
    is_well = [_report(name, check, "FAILED") for name, check in _needed()]
    print("\nOptional")
    for name, check in _optional():
        _report(name, check, "missing")
    return 0 if all(is_well) else 1


def _report(name: str, check: _Check, verdict: str) -> bool:
    from .. import LoopwrightError

    try:
        print(f"  {'ok':<8} {name:<17} {check()}", flush=True)
    except LoopwrightError as error:
        print(f"  {verdict:<8} {name:<17} {error.message.strip().splitlines()[0]}")
        if error.hint:
            print(f"{'':<29}{error.hint}")
        return False
    return True


def _needed() -> Iterator[tuple[str, _Check]]:
    yield from (("CPU", _cpu), ("solver", _solver), ("C compiler", _compiler), ("kernel", _kernel))


def _optional() -> Iterator[tuple[str, _Check]]:
    from functools import partial

    yield from (("build cache", _cache), ("OpenMP", _openmp), ("Python headers", _headers))
    yield from (("CUDA GPU", _gpu), ("nvcc", _nvcc))
    for name, *program in _PROGRAMS:
        yield name, partial(_program, *program)
    for extra, requirements in _extras().items():
        yield f"extra {extra}", partial(_packages, requirements)


def _missing(what: str, hint: str) -> Exception:
    from .. import BuildError

    return BuildError(what, hint=hint)


def _cpu() -> str:
    from ..platforms import native
    from ..targets import missing_features

    machine, lacking = native(), missing_features(_FEATURES)
    features = " ".join(name for name in _FEATURES if name not in lacking) or "no known vectors"
    caches = "/".join(
        str(n // 1024) for n in (machine.l1_bytes, machine.l2_bytes, machine.l3_bytes)
    )
    return f"machine {machine.name}: {features}; {os.cpu_count()} CPUs; caches {caches} KiB"


def _solver() -> str:
    return _packages(["z3-solver", "pysmt"])


def _compiler() -> str:
    from .._compiler.runtime.toolchain import find_compiler

    compiler = find_compiler()
    return f"{shlex.join(compiler.command)}: {compiler.version.splitlines()[0]}"


def _kernel() -> str:
    import numpy as np

    from .. import build, parse_proc

    x = np.ones(1, np.float32)
    build(parse_proc("def doctor(x: f32): x += 1.0", {}))(x)
    if x[0] != 2:
        raise _missing(f"1 + 1 gave {x[0]}", "check CC and LOOPWRIGHT_CFLAGS")
    return "built and ran"


def _cache() -> str:
    from .._compiler.runtime.cache import user_root

    root = user_root()
    nearest = next(path for path in (root, *root.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise _missing(f"cannot write {root}", "set LOOPWRIGHT_CACHE_DIR, or every run compiles")
    return str(root)


def _openmp() -> str:
    from .._compiler.runtime.toolchain import find_compiler

    find_compiler().check_openmp()
    return "for `par` loops"


def _headers() -> str:
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        raise _missing("calls take microseconds more without them", "apt install python3-dev")
    return "for the quickest calls"


def _gpu() -> str:
    from ..platforms.cuda.run import current_gpu

    gpu = current_gpu()
    return f"{gpu.name}, {gpu.architecture()}"


def _nvcc() -> str:
    from ..platforms.cuda.run import find_nvcc

    return shlex.join(find_nvcc())


def _program(program: str, package: str, use: str) -> str:
    if path := shutil.which(program):
        return path
    raise _missing(f"`{program}`, for {use}", f"apt install {package}")


def _extras() -> dict[str, list[str]]:
    """The requirements of each, as they were installed."""
    from importlib import metadata

    extras: dict[str, list[str]] = {}
    for distribution in list(metadata.distributions(name="loopwright"))[:1]:
        for line in distribution.requires or ():
            if found := re.fullmatch(r"""(.*?) *;.*extra == ["'](.*)["']""", line):
                extras.setdefault(found[2], []).append(found[1])
    return {name: needs for name, needs in extras.items() if name not in _FOR_DEVELOPERS}


def _packages(requirements: list[str]) -> str:
    from importlib import metadata

    found, lacking = [], {}
    for requirement in requirements:
        name = re.split(r"[^\w.-]", requirement)[0]
        try:
            found.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            lacking[name] = requirement
    if lacking:
        raise _missing(", ".join(lacking), f"pip install {shlex.join(lacking.values())}")
    return ", ".join(found)
