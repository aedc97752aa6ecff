"""The files that are compiled for some procs, whichever compiler it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from loopwright import ArgumentTypeError, BuildError, Procedure

from .. import emit

MAIN, SOURCE, HEADER, BRIDGE = "main.cu", "kernel.cu", "kernel.h", "lw_bridge.h"


class Launcher(NamedTuple):
    proc: Procedure
    symbol: str
    size_limit: int
    alignments: Mapping[str, int]  # of pointers, by the parameter's name


class Program(NamedTuple):
    name: str
    files: dict[str, str]
    launchers: list[Launcher]


def make_program(procs: Sequence[Procedure], arch: str, source: str | None = None) -> Program:
    """`source` stands in for the emitted text."""
    for p in procs:
        if not isinstance(p, Procedure):
            raise ArgumentTypeError(f"expected a proc, not {type(p).__name__}")
        if p.is_instr():
            raise BuildError(
                f"`{p.name()}` is an instruction, which has no launcher of its own",
                hint="test it with `loopwright.platforms.cuda.testing.check_instr`",
            )
    if not isinstance(source, str | None):
        raise ArgumentTypeError(f"`source` must be a string, not {type(source).__name__}")
    library = emit(procs, HEADER, arch=arch)
    main, launchers = [f'#include "{BRIDGE}"', f'#include "{SOURCE}"'], []
    for number, p in enumerate(procs):
        entry, symbol = library.entries[p.node()], f"lw_enter_{number}"
        if not entry.is_launcher:
            raise BuildError(
                f"`{p.name()}` has no loop over `blocks`, so nothing in it would run on a GPU",
                hint='make a kernel with `bind_loop`, or build it for the target "c"',
            )
        main.append(f"LW_ENTRY({symbol}, {entry.c_name})")
        alignments = {str(name): bytes for name, bytes in entry.alignments.items()}
        launchers.append(Launcher(p, symbol, entry.size_limit, alignments))
    files = {
        MAIN: "\n".join(main) + "\n",
        SOURCE: library.source if source is None else source,
        HEADER: library.header,
        BRIDGE: Path(__file__).with_name(BRIDGE).read_text(),
    }
    return Program(procs[0].name(), files, launchers)
