"""Compiled procs as a program that may crash, and whose buffers lie against guard pages."""

from __future__ import annotations

import io
import mmap
import signal
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...backend.library import Entry, Library
from ...ir import nodes as ir
from ...ir.errors import BuildError
from ..c_target import SOURCE, compile_entry
from ..entry import ENTER, enter_function, entry_source
from .emulators import tools_for

# Against the page after, against the page before, and with the least alignment that is allowed.
PLACEMENTS = ("end", "start", "misaligned")
_BROKEN = 99  # runner.c's status when it cannot do its own job


class Buffer(NamedTuple):
    """The pointer to pass is `lead` bytes before `data`, and is a multiple of `alignment`."""

    data: bytes
    lead: int
    alignment: int


class Call(NamedTuple):
    """`function` counts among the program's procs; `words` are as in entry.py."""

    function: int
    placement: str
    words: Sequence[int | Buffer]


class Result(NamedTuple):
    """A buffer is None if the memory around it changed."""

    status: int
    buffers: list[bytes | None]


class Program:
    def __init__(
        self, blamed: ir.Proc, library: Library, procs: Sequence[tuple[ir.Proc, Entry]]
    ) -> None:
        tools = tools_for(blamed, library.features, library.uses_openmp)
        names = [f"{ENTER}_{number}" for number in range(len(procs))]
        most_words = max(sum(1 + 2 * len(p.shape) for p in proc.params) for proc, _ in procs)
        lines = [
            *(
                line
                for name, (proc, entry) in zip(names, procs, strict=True)
                for line in enter_function(proc, entry, name)
            ),
            f"static int (*const lw_entry_functions[])(const int64_t *) = {{{', '.join(names)}}};",
            f"enum {{ LW_MOST_WORDS = {most_words + 1}, LW_PAGE = {mmap.PAGESIZE} }};",
            Path(__file__).with_name("runner.c").read_text(),
        ]
        # A proc may have the name of a function that the runner's headers declare.
        renamed = [f"#define {entry.c_name} lw_proc_{entry.c_name}" for _, entry in procs]
        restored = [f"#undef {entry.c_name}" for _, entry in procs]
        lines[-1:-1] = restored
        heading = ["#define _DEFAULT_SOURCE", tools.prelude, *renamed]
        text = "\n".join([*heading, entry_source(library, SOURCE, lines)])
        compiler = tools.compiler._replace(makes_program=True)
        self.path = compile_entry(blamed, library, text, compiler, tools.flags)
        self._command = [*tools.launcher, str(self.path)]

    def run(self, calls: Sequence[Call], timeout: float | None = None) -> tuple[list[Result], str]:
        """The results of the calls that returned, and how the process ended if not all did."""
        with tempfile.TemporaryDirectory() as directory:
            given, output = Path(directory, "calls"), Path(directory, "results")
            given.write_bytes(b"".join(map(_encoded, calls)))
            output.touch()
            ending = self._execute([str(given), str(output)], timeout)
            return _decoded(output.read_bytes(), calls), ending

    def _execute(self, arguments: Sequence[str], timeout: float | None) -> str:
        command = [*self._command, *arguments]
        try:
            child = subprocess.run(command, capture_output=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            return f"was still running after {timeout} s"
        except OSError as err:
            raise BuildError(
                f"cannot run the compiled program: {err}",
                hint="set LOOPWRIGHT_CACHE_DIR to a directory from which programs may run",
            ) from None
        code, said = child.returncode, child.stderr.decode(errors="replace").strip()
        if code == _BROKEN:
            raise BuildError(f"the compiled program could not make its calls: {said}")
        if code < 0:
            return f"crashed ({signal.strsignal(-code)})"
        return f"exited with {code}" + (f":\n{said}" if said else "")


def _encoded(call: Call) -> bytes:
    parts = [struct.pack("3q", call.function, PLACEMENTS.index(call.placement), len(call.words))]
    for word in call.words:
        if isinstance(word, Buffer):
            parts += [struct.pack("3q", len(word.data), word.lead, word.alignment), word.data]
        else:
            parts.append(struct.pack("2q", -1, word))
    return b"".join(parts)


def _decoded(output: bytes, calls: Sequence[Call]) -> list[Result]:
    file, results = io.BytesIO(output), []
    for call in calls:
        lengths = [len(word.data) for word in call.words if isinstance(word, Buffer)]
        if len(output) - file.tell() < 8 + sum(n + 8 for n in lengths):
            break
        (status,) = struct.unpack("q", file.read(8))
        parts = [(file.read(n), any(file.read(8))) for n in lengths]
        results.append(Result(status, [data if is_intact else None for data, is_intact in parts]))
    return results
