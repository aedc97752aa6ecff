"""The target "c": compile a proc for the host's CPU and load it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..analysis.precision import resolve_precisions
from ..backend.library import Library, emit_library
from ..ir import nodes as ir
from ..ir.errors import BuildError
from ..ir.traverse import call_order, is_buffer, walk
from .arguments import Signature
from .cache import compiled
from .caller import make_caller
from .entry import admit_function, enter_function, entry_source
from .host import missing_features
from .intrinsics import lean_prelude
from .kernel import Kernel
from .packing import packed_signature
from .toolchain import CompileFailure, Compiler, find_compiler, kernel_flags, native_features

SOURCE, HEADER = "kernel.c", "kernel.h"


def build_for_host(proc: ir.Proc, files: Mapping[str, str], epilogue: str) -> tuple[Kernel, Path]:
    library, signature = emit_callable(proc)
    if missing := missing_features(native_features(library.features)):
        raise BuildError(
            f"`{proc.name}` needs {', '.join(missing)}, which this CPU lacks",
            at=proc.span,
            hint='schedule it for `platforms.native()`, build it with target="c-emulator", '
            "or emit its C with `compile_procs`",
        )
    entry_lines = enter_function(signature.proc, library.entries[proc]) + admit_function(signature)
    entry = entry_source(library, SOURCE, [*entry_lines, epilogue])
    flags = kernel_flags(library.features, library.uses_openmp)
    compiler, prelude = find_compiler(), lean_prelude(library)
    try:
        path = compile_entry(proc, library, prelude + entry, compiler, flags, files)
    except BuildError:
        if not prelude:
            raise
        path = compile_entry(proc, library, entry, compiler, flags, files)
    call = make_caller(signature, path, _is_reentrant(proc))
    source_path = path.with_name(SOURCE)
    return Kernel(call, name=proc.name, source=library.source, source_path=source_path), path


def emit_callable(proc: ir.Proc) -> tuple[Library, Signature]:
    _check_callable(proc)
    library = emit_library([proc], HEADER)
    size_limit = library.entries[proc].size_limit
    return library, Signature(packed_signature(resolve_precisions(proc)), size_limit)


def compile_entry(
    proc: ir.Proc,
    library: Library,
    entry: str,
    compiler: Compiler,
    flags: Sequence[str],
    beside: Mapping[str, str] = {},
) -> Path:
    """Compile `entry`, which includes `library`, or find it in the cache. Errors blame `proc`."""
    files = {"entry.c": entry, SOURCE: library.source, HEADER: library.header, **beside}
    try:
        return compiled(proc.name, files, compiler, flags)
    except CompileFailure as failure:
        if "-fopenmp" in flags:
            compiler.check_openmp()
        # What follows an `#error` is only its consequence.
        if refusal := re.search(r'#error "(.+)"', str(failure)):
            message = f"`{proc.name}` cannot be compiled here: {refusal[1]}"
            raise BuildError(message, at=proc.span) from None
        raise BuildError(
            f"`{compiler.command[0]}` failed to compile `{proc.name}`:\n{failure}",
            hint="`c_code_str()` shows the C; suspect the text of an instruction, memory or extern",
        ) from None


def _check_callable(proc: ir.Proc) -> None:
    if proc.instr:
        raise BuildError(
            f"`{proc.name}` is an instruction, which has no C function of its own",
            at=proc.span,
            hint="build a proc that calls it, or test it with `loopwright.testing.check_instr`",
        )
    for p in filter(is_buffer, proc.params):
        if not p.mem.addressable:
            raise BuildError(
                f"argument `{p.name}` of `{proc.name}` is in {p.mem.name()}, "
                "which a numpy array cannot be",
                at=p,
                hint="build a proc that takes it in DRAM and loads it",
            )


def _is_reentrant(proc: ir.Proc) -> bool:
    statements = (s for p in call_order([proc]) if not p.instr for s in walk(p.body))
    return all(s.mem.reentrant for s in statements if isinstance(s, ir.Alloc))
