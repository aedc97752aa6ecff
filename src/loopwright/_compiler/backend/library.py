"""The driver: from procs to the text of a C source file and its header."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..ir.base import Sym
from ..ir.nodes import Proc


@dataclass(frozen=True, slots=True)
class Entry:
    """How to call an exported proc. It returns 0, or 1 after a failed allocation."""

    c_name: str
    # The C type of each of the proc's parameters. A window is a struct of `data` and `strides`.
    param_types: tuple[str, ...]
    # No index overflows while every size and index argument is at most this in magnitude.
    size_limit: int
    # In bytes, for the parameters whose memory demands more than their elements do.
    alignments: Mapping[Sym, int]


@dataclass(frozen=True, slots=True)
class Library:
    source: str
    header: str
    # CPU features, as gcc's -m flags and __builtin_cpu_supports spell them.
    features: frozenset[str]
    uses_openmp: bool
    entries: Mapping[Proc, Entry]
