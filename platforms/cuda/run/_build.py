"""Compile procs with nvcc, for the GPU at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from loopwright import BuildError, DeviceError, Procedure
from loopwright.targets import Kernel, cached_library

from ..._tools import words_of
from ._call import Caller
from ._gpu import current_gpu, find_nvcc
from ._library import Library
from ._program import MAIN, SOURCE, make_program

# As on the CPU, only `fma` fuses. Hidden symbols keep one library's names from another's.
FLAGS = ("-std=c++17", "-O3", "-fmad=false", "-shared", "-Xcompiler=-fPIC,-fvisibility=hidden")


def build(p: Procedure) -> Kernel:
    """What `loopwright.build(p, "cuda")` calls."""
    (caller,) = callers([p])
    path = caller.library.path.with_name(SOURCE)
    return Kernel(caller, name=caller.name, source=path.read_text(), source_path=path)


def callers(procs: Sequence[Procedure]) -> list[Caller]:
    """For procs that share one compile."""
    gpu = current_gpu()
    arch, nvcc = gpu.architecture(), find_nvcc()
    try:
        program = make_program(procs, arch)
    except DeviceError as error:
        error.add_note(f"The GPU is {gpu.name} (sm_{gpu.capability}).")
        raise
    flags = [*FLAGS, f"-arch=sm_{gpu.capability}", *words_of("LOOPWRIGHT_NVCC_FLAGS")]
    path = cached_library(program.name, program.files, [[*nvcc, MAIN, *flags, "-o", "library.so"]])
    library = Library(path)
    return [Caller(library, launcher) for launcher in program.launchers]


def ptx(files: Mapping[str, str], arch: str) -> str:
    """Of the one CUDA source among the files, without comments and empty lines."""
    (source,) = (name for name in files if name.endswith(".cu"))
    flags = [*FLAGS, f"-arch={arch}", *words_of("LOOPWRIGHT_NVCC_FLAGS"), "-ptx"]
    path = cached_library("ptx", files, [[*find_nvcc(), source, *flags, "-o", "library.so"]])
    lines = (line.partition("//")[0].rstrip() for line in path.read_text().splitlines())
    return "\n".join(line.expandtabs() for line in lines if line)


def can_run(p: Procedure) -> bool:
    """Are there nvcc, and a GPU that has what `p` needs?"""
    try:
        arch = current_gpu().architecture()
        find_nvcc()
        make_program([p], arch)
    except (BuildError, DeviceError):
        return False
    return True
