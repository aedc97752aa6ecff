"""Compile the emulator's runtime, and translated CUDA against it."""

from __future__ import annotations

import functools
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopwright.targets import cached_library

from ..._tools import find_cxx
from ._translate import translate

HOME = Path(__file__).parent
SONAME = "liblw_cuda_emulator.so"
_COMMON = ("-std=c++17", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-I.", "-pipe")
# Fibers switch stacks, which a shadow stack and a fortified `longjmp` would take for an attack.
_RUNTIME = ("-O2", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-pthread")
# The sanitizers only insert calls, which the runtime answers. More optimisation would merge or
# duplicate the accesses that it counts.
_KERNEL = (
    *("-O1", "-g1", "-w", "-fsanitize=thread,bounds", "-fno-strict-aliasing", "-fno-plt"),
    *("-fno-exceptions", "-fno-threadsafe-statics", "-fno-math-errno", "-D__CUDACC__"),
)
_GCC = ("-fno-thread-jumps", "-fno-tree-tail-merge", "--param=tsan-instrument-func-entry-exit=0")
_CLANG = ("-mllvm", "-tsan-instrument-read-before-write", "-fno-sanitize-thread-func-entry-exit")


def find_compiler() -> list[str]:
    return find_cxx("the CUDA emulator")


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, errors="replace").stdout
    except OSError:
        return ""


@functools.cache
def _is_clang(*compiler: str) -> bool:
    return "clang" in _output(*compiler, "--version")


@functools.cache
def _texts(directory: str) -> dict[str, str]:
    return {path.name: path.read_text() for path in sorted((HOME / directory).iterdir())}


def compile_runtime() -> Path:
    command = [*find_compiler(), *_COMMON, *_RUNTIME, "runtime.cpp", "-shared", "-ldl"]
    command += [f"-Wl,-soname,{SONAME}", "-o", "library.so"]
    return cached_library("cuda_emulator", _texts("runtime") | _texts("include"), [command])


def compile_cuda(name: str, files: Mapping[str, str], capability: int) -> Path:
    """The first of the files includes the others. Each lies, unchanged, beside the library."""
    compiler, translated = find_compiler(), {}
    included = re.compile(f'#include ["<]({"|".join(map(re.escape, files))})[">]')
    for file, text in files.items():
        text = included.sub(r'#include "emulated-\1"', translate(text, file, capability))
        translated[f"emulated-{file}"] = f'#line 1 "{file}"\n{text}'
    flags = [*_COMMON, *_KERNEL, *(_CLANG if _is_clang(*compiler) else _GCC)]
    flags += [f"-D__CUDA_ARCH__={capability}0", "-include", "cuda_runtime.h"]
    commands = [
        [*compiler, *flags, "-x", "c++", "-c", next(iter(translated)), "-o", "main.o"],
        [*compiler, "main.o", str(compile_runtime()), "-shared", "-o", "library.so"],
    ]
    return cached_library(name, {**files, **translated, **_texts("include")}, commands)


def source_lines(library: Path, filename: str, offsets: Iterable[int]) -> dict[int, int]:
    """The outermost line of a file at which each piece of code was inlined, where that is known."""
    addresses = [hex(offset) for offset in set(offsets) if offset]
    lines, offset = {}, 0
    for start in range(0, len(addresses), 4096):
        said = _output("addr2line", "-ais", "-e", str(library), *addresses[start : start + 4096])
        for row in said.splitlines():
            file, _, rest = row.partition(":")
            if not rest:
                offset = int(row, 16)
            elif file == filename and (number := rest.split()[0]).isdigit() and int(number):
                lines[offset] = int(number)
    return lines
