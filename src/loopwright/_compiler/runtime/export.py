"""Write procs out as C. The back end is imported on first use, since that takes time."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..backend.dialect import Dialect, GpuDialect, gpu_dialect
from ..ir.errors import ArgumentTypeError, ArgumentValueError
from ..ir.history import ProcHandle
from ..ir.nodes import Proc
from .files import write_together
from .lowering import lowered

if TYPE_CHECKING:
    from ..backend.library import Library


def _handles(proc_list: Iterable[ProcHandle]) -> list[ProcHandle]:
    if not isinstance(proc_list, Iterable) or isinstance(proc_list, str):
        raise ArgumentTypeError(
            f"expected a list of procs, not {type(proc_list).__name__}", hint="write `[p]`"
        )
    procs = list(proc_list)
    for proc in procs:
        if not isinstance(proc, ProcHandle):
            raise ArgumentTypeError(f"expected a proc, not {type(proc).__name__}")
    return procs


def _roots(proc_list: Iterable[ProcHandle]) -> list[Proc]:
    return [proc._root for proc in _handles(proc_list)]


def _gpu_for(procs: Iterable[Proc], arch: str | None) -> GpuDialect | None:
    from ..backend.library import needs_gpu

    return gpu_dialect(arch) if arch is not None or any(map(needs_gpu, procs)) else None


def source_suffix(proc_list: Iterable[ProcHandle], arch: str | None = None) -> str:
    return (_gpu_for(_roots(proc_list), arch) or Dialect).suffix


def emit(
    proc_list: Iterable[ProcHandle],
    h_file_name: str,
    *,
    exo_abi: bool = False,
    arch: str | None = None,
) -> Library:
    """As `compile_procs_to_strings`, with what a target needs to call the code.

    The keys of the result's `entries` are each proc's `node()`.
    """
    from ..backend.library import emit_library

    given, header_name = _handles(proc_list), _path_text(h_file_name, "the header's name")
    printed = {p._root: lowered(p)._root for p in given}
    procs = list(printed.values())
    library = emit_library(procs, header_name, exo_abi=exo_abi, gpu=_gpu_for(procs, arch))
    entries = {root: library.entries[proc] for root, proc in printed.items()}
    return dataclasses.replace(library, entries=entries)


def compile_procs_to_strings(
    proc_list: Iterable[ProcHandle],
    h_file_name: str,
    *,
    exo_abi: bool = False,
    arch: str | None = None,
) -> tuple[str, str]:
    """The text of a C file for the procs, and of its header, which it includes by this name.

    With `exo_abi`, each function is `void`, takes a context pointer first, and aborts on failure.
    If a proc is for a GPU, or an `arch` such as "sm_90" is given, the file is in its language.
    """
    library = emit(proc_list, h_file_name, exo_abi=exo_abi, arch=arch)
    return library.source, library.header


def compile_procs(
    proc_list: Iterable[ProcHandle],
    basedir: str | os.PathLike[str],
    c_file: str,
    h_file: str,
    *,
    exo_abi: bool = False,
    arch: str | None = None,
) -> None:
    """Write the procs to `c_file` and `h_file` in `basedir`.

    A failure leaves no partial file, and a file whose text is the same keeps its time stamp.
    """
    directory = Path(_path_text(basedir, "the directory"))
    c_path = directory / _path_text(c_file, "the C file's name")
    h_path = directory / _path_text(h_file, "the header's name")
    if c_path == h_path:
        raise ArgumentValueError(f"the C file and the header are both named {c_path}")
    include = Path(os.path.relpath(h_path, c_path.parent)).as_posix()
    source, header = compile_procs_to_strings(proc_list, include, exo_abi=exo_abi, arch=arch)
    write_together({h_path: header, c_path: source})


def _path_text(path: object, what: str) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise ArgumentTypeError(f"{what} must be a string or a path, not {type(path).__name__}")
    if "\0" in text:
        raise ArgumentValueError(f"{what} has a null character")
    return text
