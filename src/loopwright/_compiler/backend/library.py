"""The driver: from procs to the text of a C source file and its header."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..analysis.gpu.structure import flattened, is_gpu
from ..analysis.inlining import with_tiles_in_sight
from ..analysis.precision import resolve_precisions
from ..ir.base import Sym
from ..ir.errors import ArgumentValueError, BuildError
from ..ir.nodes import Proc
from ..ir.traverse import callees
from .checks import check_config_names, check_exports, check_proc
from .dialect import Dialect, GpuDialect, gpu_dialect
from .files import Files, alignments, size_limit
from .function import Function, FunctionPrinter
from .gpu_program import Program
from .unit import Unit

# Memories keep their allocators' state in their classes.
_EMITTING = threading.RLock()


@dataclass(frozen=True, slots=True)
class Entry:
    """How to call an exported proc. It returns 0, or 1 after a failed allocation."""

    c_name: str
    # The C type of each of the proc's parameters. A window is a struct of `data` and `strides`.
    param_types: tuple[str, ...]
    # No index overflows while every size and index argument is at most this in magnitude.
    size_limit: int
    # In bytes, for the parameters that need more than their elements do.
    alignments: Mapping[Sym, int]
    # A launcher of GPU kernels instead takes its dialect's last parameters, and returns its status.
    is_launcher: bool = False


@dataclass(frozen=True, slots=True)
class Library:
    """The emitted text of some procs, what compiling it needs, and how to call each."""

    source: str
    header: str
    # CPU features, as gcc's -m flags and __builtin_cpu_supports spell them.
    features: frozenset[str]
    uses_openmp: bool
    entries: Mapping[Proc, Entry]


def needs_gpu(proc: Proc) -> bool:
    return is_gpu(proc) or any(p.instr and p.instr.traits for p in _reached([proc]))


def emit_library(
    procs: Sequence[Proc], header_name: str, *, exo_abi: bool = False, gpu: GpuDialect | None = None
) -> Library:
    """C for `procs` and all that they call. The source includes its header as `header_name`."""
    _check_header_name(header_name)
    check_exports(procs)
    if gpu and exo_abi:
        raise ArgumentValueError("Exo's ABI has no place for a GPU's stream and its errors")
    resolved = {proc: with_tiles_in_sight(resolve_precisions(proc)) for proc in procs}
    programs = {given: _program(proc, gpu) for given, proc in resolved.items() if needs_gpu(proc)}
    resolved |= {given: program.host for given, program in programs.items()}
    lowered = {p for program in programs.values() for p in (program.host, *program.kernels)}
    exported = list(resolved.values())
    reached = _reached(exported)
    for proc in reached:
        if not proc.instr and proc not in lowered:
            check_proc(proc)

    with _EMITTING:
        unit = Unit(exported, reached, gpu or Dialect(), exo_abi)
        check_config_names(unit.configs)
        for mem in unit.memories:
            mem.reset_allocations()
        functions = _Functions(unit, exported, list(programs.values()))
        exports = {unit.names[proc]: functions.get(proc, frozenset()) for proc in exported}

    files = Files(unit, exports, header_name)
    entries = {
        given: _entry(unit.names[proc], exports[unit.names[proc]], files)
        for given, proc in resolved.items()
    }
    return Library(files.source(), files.header(), unit.features, unit.uses_openmp, entries)


def _program(proc: Proc, gpu: GpuDialect | None) -> Program:
    from .gpu_lowering import lower

    if not gpu:
        targets = " or ".join(f'`target="{name}"`' for name in gpu_dialect(None).targets)
        raise BuildError(
            f"`{proc.name}` is for a GPU, so it cannot be built as plain C",
            at=proc.span,
            hint=f"build it with {targets}",
        )
    check_proc(flattened(proc))
    return lower(proc)


def _check_header_name(name: str) -> None:
    if not name or not name.isprintable() or re.search(r'["\\]|\?\?', name):
        raise ArgumentValueError(f"C cannot include a header that is named {name!r}")


def _reached(procs: Sequence[Proc]) -> list[Proc]:
    """`procs` and what their C calls: the body of an instruction is only its meaning."""
    order = list(procs)
    seen = set(order)
    for proc in order:
        if not proc.instr:
            new = [callee for callee in callees(proc) if callee not in seen]
            seen.update(new)
            order += new
    return order


class _Functions:
    """Prints each proc when it is first needed, and again for arguments that come from data."""

    def __init__(self, unit: Unit, exported: Sequence[Proc], programs: Sequence[Program]) -> None:
        self._unit, self._exported, self._programs = unit, frozenset(exported), programs
        self._printed: dict[tuple[Proc, frozenset[Sym]], Function] = {}

    def get(self, proc: Proc, unbounded: frozenset[Sym]) -> Function:
        if (proc, unbounded) not in self._printed:
            name = self._unit.names[proc]
            function = self._printer(proc).print(name, unbounded)
            if unbounded:
                function = function._replace(name=f"lw_wide{len(self._printed)}_{name}")
            elif proc in self._exported and (self._unit.exo_abi or function.uses_context):
                # Its callers inside the file pass the context and read the status.
                function = function._replace(name=f"lw_run_{name}")
            self._printed[proc, unbounded] = function
        return self._printed[proc, unbounded]

    def _printer(self, proc: Proc) -> FunctionPrinter:
        unit = self._unit
        for program in self._programs:
            from .gpu_functions import KernelPrinter, LauncherPrinter

            assert isinstance(unit.dialect, GpuDialect)
            if proc is program.host:
                return LauncherPrinter(unit, unit.dialect, program, self.get)
            if proc in program.kernels:
                return KernelPrinter(unit, unit.dialect, program.kernels[proc], self.get)
        return FunctionPrinter(unit, proc, self.get)


def _entry(name: str, function: Function, files: Files) -> Entry:
    return Entry(
        name,
        tuple(files.public_type(param.type) for param in function.params),
        size_limit(function),
        {param.name: alignment for param, alignment in alignments(function).items()},
        function.program is not None,
    )
