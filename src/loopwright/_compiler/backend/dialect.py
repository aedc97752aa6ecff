"""What differs between the members of the C family. A dialect overrides these spellings."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ..analysis.effects import expr_reads
from ..ir.errors import ArgumentTypeError, ArgumentValueError, BuildError
from ..ir.memory import Memory
from ..ir.nodes import Alloc, For, LoopKind
from ..ir.traverse import expr_syms

_F16 = """\
/* Before version 15, clang on x86 has half floats under another name only. */
#if defined(__clang__) && !defined(__FLT16_MAX__) && !defined(_Float16)
#define _Float16 __fp16
#endif"""

_BF16 = """\
#ifndef LW_BF16_DEFINED
#define LW_BF16_DEFINED
/* The upper half of a float. */
typedef struct lw_bf16 { uint16_t bits; } lw_bf16;
#endif"""


def parallel_nest(loop: For) -> list[For]:
    """A `par` loop and those that form a box with it. One team shares out all their iterations."""
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], For):
        bounds = inner.lo, inner.hi
        varies = expr_reads(bounds) or any(outer.name in expr_syms(*bounds) for outer in nest)
        if inner.kind is not LoopKind.Par or varies:
            break
        nest.append(inner)
    return nest


class Dialect:
    """C11, with OpenMP for `par` loops."""

    suffix = ".c"
    advice = "Compile with -ffp-contract=off, and never with -ffast-math."
    includes: Sequence[str] = ("math.h", "stdlib.h", "string.h")
    header_includes: Sequence[str] = ("stdbool.h", "stdint.h")
    # Before each function of the file that is exported, a helper, or an extern's.
    export_qualifiers = ""
    helper_qualifiers = "static inline"
    extern_qualifiers = ""
    # Words of C, and this dialect's for them. Memories and instructions may write either.
    spellings: Mapping[str, str] = MappingProxyType({})
    # By a name, what a file that mentions it needs: a header, a declaration of that type that C
    # can read too, and a definition, in place of any of the back end's own.
    includes_for: Mapping[str, str] = MappingProxyType({})
    types: Mapping[str, str] = MappingProxyType({"_Float16": _F16, "lw_bf16": _BF16})
    helpers: Mapping[str, str] = MappingProxyType({})
    # After the includes of each source file.
    preamble = ""
    # Names that no proc or variable may have.
    reserved: frozenset[str] = frozenset()

    def loop_prologue(self, loop: For, failure_flag: str | None) -> list[str]:
        """The lines before a loop. An iteration that fails sets `failure_flag` to 1."""
        if loop.kind is not LoopKind.Par:
            return []
        depth = len(parallel_nest(loop))
        clauses = f" collapse({depth})" if depth > 1 else ""
        clauses += f" num_threads({loop.threads})" if loop.threads else ""
        clauses += f" reduction(|: {failure_flag})" if failure_flag else ""
        return ["#ifdef _OPENMP", f"#pragma omp parallel for{clauses}", "#endif"]


class Launch(NamedTuple):
    """What a block of one kernel needs."""

    threads: int
    shared: Sequence[tuple[Alloc, int]]  # each buffer in order, and its bytes


class GpuDialect(Dialect, abc.ABC):
    """How one GPU architecture spells kernels, and the host functions that launch them.

    A launcher keeps a status, which it returns. A hook may refuse by raising `DeviceError`, which
    is then given the user's line.
    """

    arch: str  # what `compile_procs` knows it by
    targets: Sequence[str]  # of `build`, that run its code
    registers: type[Memory]  # what ordinary memory becomes within a kernel

    block_indices: Sequence[str]  # x first
    thread_index: str
    unroll: str  # the line before a loop that must be unrolled

    launcher_params: Sequence[tuple[str, str]]  # the types and names that follow the proc's own
    launcher_prologue: Sequence[str]
    launcher_notes: Sequence[str]  # for the header
    status_type: str
    status: str
    has_failed: str  # a condition on the status
    out_of_memory: str  # the status when the host's memory runs out

    @abc.abstractmethod
    def check_instruction(self, name: str, features: Sequence[str]) -> None:
        """Refuse an instruction that a kernel cannot have."""

    @abc.abstractmethod
    def kernel(self, launch: Launch) -> tuple[str, Sequence[str]]:
        """What stands before a kernel's name, and its first lines."""

    @abc.abstractmethod
    def require_aligned(self, pointer: str, alignment: int) -> str:
        """A statement that returns from a launcher unless the pointer is aligned."""

    @abc.abstractmethod
    def launch(
        self, name: str, launch: Launch, grid: Sequence[str], args: Sequence[str]
    ) -> Sequence[str]:
        """Statements that start a kernel unless its grid is empty, and set the status."""

    def assembly(self, files: Mapping[str, str]) -> str:
        """What the platform's compiler makes of the kernels in a source file and its header."""
        raise BuildError(f"the platform of {self.arch} gives no assembly")


_dialects: dict[str, GpuDialect] = {}


def register_dialect(dialect: GpuDialect) -> None:
    """Make `arch=dialect.arch` emit with it. The first to be registered is the default."""
    if not isinstance(dialect, GpuDialect):
        raise ArgumentTypeError(f"expected a GpuDialect, not {type(dialect).__name__}")
    if _dialects.setdefault(dialect.arch, dialect) is not dialect:
        raise ArgumentValueError(f"there is already an architecture named `{dialect.arch}`")


def gpu_dialect(arch: str | None) -> GpuDialect:
    if not _dialects:
        hint = "import one, such as `loopwright.platforms.cuda`"
        raise ArgumentValueError("no platform for GPUs is loaded", hint=hint)
    if arch is None:
        return next(iter(_dialects.values()))
    if not isinstance(arch, str) or arch not in _dialects:
        hint = f"the architectures are {', '.join(_dialects)}"
        raise ArgumentValueError(f"there is no architecture {arch!r}", hint=hint)
    return _dialects[arch]
