"""The target "c": compile a proc for the host's CPU and load it."""

from __future__ import annotations

from ..analysis.precision import resolve_precisions
from ..backend.library import Library, emit_library
from ..ir import nodes as ir
from ..ir.errors import BuildError
from ..ir.traverse import call_order, is_buffer, walk
from .arguments import Signature
from .cache import compiled
from .caller import make_caller
from .entry import entry_source
from .host import missing_features
from .kernel import Kernel
from .toolchain import find_compiler, kernel_flags, native_features


def build_for_host(proc: ir.Proc) -> Kernel:
    _check_callable(proc)
    library = emit_library([proc], "kernel.h")
    _check_features(proc, library)
    entry = library.entries[proc]
    signature = Signature(resolve_precisions(proc), entry.size_limit, entry.alignments)
    files = {
        "entry.c": entry_source(signature, entry, "kernel.c"),
        "kernel.c": library.source,
        "kernel.h": library.header,
    }
    compiler, flags = find_compiler(), kernel_flags(library.features, library.uses_openmp)
    try:
        path = compiled(entry.c_name[:40], files, compiler, flags)
    except BuildError as err:
        if err.hint:
            raise
        if library.uses_openmp:
            compiler.check_openmp()
        raise BuildError(
            f"`{compiler.command[0]}` failed to compile `{proc.name}`:\n{err.message}",
            hint="`c_code_str()` shows the C; suspect the text of an instruction, memory or extern",
        ) from None
    call = make_caller(signature, path, compiler, _is_reentrant(proc))
    source_path = path.with_name("kernel.c")
    return Kernel(call, name=proc.name, source=library.source, source_path=source_path)


def _check_callable(proc: ir.Proc) -> None:
    if proc.instr:
        raise BuildError(
            f"`{proc.name}` is an instruction, which has no C function of its own",
            at=proc.span,
            hint="build a proc that calls it, or test it with `loopwright.testing.check_instr`",
        )
    for p in filter(is_buffer, proc.params):
        if not p.mem.can_read():
            raise BuildError(
                f"argument `{p.name}` of `{proc.name}` is in {p.mem.name()}, "
                "which a numpy array cannot be",
                at=p,
                hint="build a proc that takes it in DRAM, loads it, and calls this one",
            )


def _check_features(proc: ir.Proc, library: Library) -> None:
    if missing := missing_features(native_features(library.features)):
        raise BuildError(
            f"`{proc.name}` needs {', '.join(missing)}, which this CPU lacks",
            at=proc.span,
            hint="schedule it for `platforms.native()`, or emit its C with `compile_procs`",
        )


def _is_reentrant(proc: ir.Proc) -> bool:
    statements = (s for p in call_order([proc]) if not p.instr for s in walk(p.body))
    return all(s.mem.reentrant for s in statements if isinstance(s, ir.Alloc))
