"""What the compiler makes of a proc."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..backend.dialect import gpu_dialect
from ..backend.library import needs_gpu
from ..ir.errors import BuildError
from ..ir.history import ProcHandle
from .build import c_files
from .c_target import HEADER, SOURCE
from .emulation.emulators import tools_for
from .export import emit
from .features import architecture, feature_flags
from .host import machine, missing_features
from .toolchain import CompileFailure, find_compiler, kernel_flags, native_features

_DIRECTIVE = re.compile(r"\s+\.|\s*(#|//)|\s*$")
_LOCAL_LABEL = re.compile(r"\.?L\w+")


def assembly(p: ProcHandle, arch: str | None) -> str:
    if arch is not None or needs_gpu(p._root):
        dialect = gpu_dialect(arch)
        files = c_files([p], Path(SOURCE).stem, dialect.arch)
        return dialect.assembly(files)
    library = emit([p], HEADER)
    features, threaded = library.features, library.uses_openmp
    if architecture(features) == machine() and missing_features(native_features(features)):
        compiler, flags = find_compiler(), kernel_flags((), threaded, feature_flags(features))
    else:
        compiler, flags, *_ = tools_for(p._root, features, threaded)
    with tempfile.TemporaryDirectory() as directory:
        source, output = Path(directory, SOURCE), Path(directory, "kernel.s")
        source.write_text(library.source, encoding="utf-8")
        source.with_name(HEADER).write_text(library.header, encoding="utf-8")
        try:
            compiler.link(source, [*flags, "-S"], output)
        except CompileFailure as failure:
            raise BuildError(f"`{compiler.command[0]}` failed:\n{failure}") from None
        return "\n".join(_code(output.read_text(errors="replace")))


def _code(text: str) -> Iterator[str]:
    """Without directives, comments, and labels that no code mentions."""
    lines = [line for line in text.splitlines() if not _DIRECTIVE.match(line)]
    targets = {name for line in lines if line[0].isspace() for name in _LOCAL_LABEL.findall(line)}
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        label = _LOCAL_LABEL.match(line)
        is_data = line.startswith((".LC", "LCPI")) or not (line[0].isspace() or following)
        if not is_data and (not label or label[0] in targets):
            yield line.expandtabs()
