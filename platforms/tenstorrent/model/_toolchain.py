"""Compile the model once, and each program's kernels against it."""

from __future__ import annotations

import functools
from pathlib import Path

from loopwright.targets import cached_library

from ..._tools import find_cxx
from .._expressions import HELPERS
from .._operations import Role
from .._program import Program

_HOME = Path(__file__).parent
_FLAGS = (
    *("-std=c++17", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-pthread", "-pipe"),
    f"-I{_HOME / 'include'}",
)
_SOURCES = ("chip.cpp", "queues.cpp", "noc.cpp", "multicast.cpp", "compute.cpp")


@functools.cache
def _texts() -> dict[str, str]:
    headers = "".join(path.read_text() for path in sorted(_HOME.glob("include/**/*.h")))
    return {
        "model.cpp": "".join(f'#include "{name}"\n' for name in _SOURCES),
        **{name: (_HOME / name).read_text() for name in (*_SOURCES, "core.h")},
        "headers.txt": headers,  # so that the cache's key covers them
    }


def _compiler() -> list[str]:
    return [*find_cxx("the model of Tenstorrent"), *_FLAGS]


def compile_model() -> Path:
    command = [*_compiler(), "-O2", "-ftree-vectorize", "-fvisibility=hidden", "model.cpp"]
    return cached_library(
        "tenstorrent_model", _texts(), [[*command, "-shared", "-o", "library.so"]]
    )


def _host_source(program: Program) -> str:
    """The extents of a call's grid, from the description; and a C name for each kernel."""
    lines = ["#include <cstdint>", *HELPERS.values()]
    lines.append('extern "C" void lw_grid(const int64_t *lw_values, int64_t *lw_extents) {')
    for position, argument in enumerate(program.description["arguments"]):
        name = argument.get("identifier", argument["name"])
        lines.append(f"    const int64_t {name} = lw_values[{position}];")
    lines += [f"    *lw_extents++ = {extent};" for extent in program.description["grid"]]
    lines.append("}")
    for main in (f"lw_{role.value}" for role in Role):
        lines += [f"void {main}_main();", f'extern "C" void {main}() {{ {main}_main(); }}']
    return "\n".join([*lines, ""])


def compile_program(program: Program) -> Path:
    """Each kernel is compiled alone and as it stands, but for the name of its `kernel_main`."""
    files, commands = {**program.files(), "host.cpp": _host_source(program)}, []
    for role, kernel in program.description["kernels"].items():
        renaming = f"-Dkernel_main=lw_{role}_main"
        commands.append(
            [*_compiler(), "-fwrapv", renaming, "-c", kernel["file"], "-o", f"{role}.o"]
        )
    objects = [f"{role.value}.o" for role in Role]
    link = [*_compiler(), "host.cpp", *objects, str(compile_model()), "-shared", "-o", "library.so"]
    return cached_library(program.description["name"], files, [*commands, link])
