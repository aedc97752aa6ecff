"""A GPU proc after its proofs, as ordinary procs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym


class Kernel(NamedTuple):
    """`proc` is one thread's work. In it, a loop of a GPU kind has one trip and names a value."""

    proc: ir.Proc
    block_indices: tuple[Sym, ...]  # x first; they and `thread_index` are the last parameters
    thread_index: Sym
    grid: tuple[ir.Expr, ...]
    threads: int


class Program(NamedTuple):
    """A GPU proc, as the work of the host and that of one thread of each kernel."""

    host: ir.Proc
    kernels: Mapping[ir.Proc, Kernel]  # by the callee that stands for each in `host`
    alignments: Mapping[Sym, int]  # in bytes, for the host's parameters
