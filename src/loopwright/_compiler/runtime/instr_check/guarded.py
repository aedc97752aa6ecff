"""Call compiled functions on buffers that lie between pages that fault when touched.

This runs as a script, in a process that may crash, and imports the standard library only:
    python guarded.py LIBRARY JOBS RESULTS
A job is (function, placement, words), where a word is a number or, for a pointer, a tuple of
(bytes, how far before them it points, its alignment). Each job's result is appended to RESULTS:
the status, and each buffer's bytes, or None if the memory around them changed.
"""

from __future__ import annotations

import ctypes
import mmap
import pickle
import resource
import sys
from typing import Any

# Against the page after, against the page before, and with the least alignment that is allowed.
PLACEMENTS = ("end", "start", "misaligned")
_GUARD = 2**24
_FILL = b"\xa5"


class _Arena:
    def __init__(self, size: int) -> None:
        self.size = size
        self.memory = mmap.mmap(-1, _GUARD + size + _GUARD, mmap.MAP_PRIVATE)
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        mprotect = ctypes.CDLL(None).mprotect
        for start in (self.base, self.base + _GUARD + size):
            if mprotect(ctypes.c_void_p(start), ctypes.c_size_t(_GUARD), 0):
                raise OSError("cannot make a guard page")

    def place(self, data: bytes, lead: int, alignment: int, placement: str) -> int:
        """Put `data` in, and return the aligned address that lies `lead` bytes before it."""
        if placement == "end":
            start = self.size - len(data)
            start -= (start - lead) % alignment
        else:
            start = lead % alignment + (alignment if placement == "misaligned" else 0)
        self.start, self.end = start, start + len(data)
        self.memory[_GUARD:-_GUARD] = (_FILL * start + data).ljust(self.size, _FILL)
        return self.base + _GUARD + start - lead

    def contents(self) -> bytes | None:
        pages = self.memory[_GUARD:-_GUARD]
        around = pages[: self.start] + pages[self.end :]
        return pages[self.start : self.end] if around == _FILL * len(around) else None


def _run(library: ctypes.CDLL, job: Any, arenas: dict[tuple[int, int], _Arena]) -> object:
    function, placement, items = job
    words, used = [], list[_Arena]()
    for item in items:
        if isinstance(item, tuple):
            data, lead, alignment = item
            size = -(-(len(data) + 2 * alignment) // mmap.PAGESIZE) * mmap.PAGESIZE
            if (len(used), size) not in arenas:
                arenas[len(used), size] = _Arena(size)
            used.append(arenas[len(used), size])
            item = used[-1].place(data, lead, alignment, placement)
        words.append(item)
    status = library[function]((ctypes.c_int64 * len(words))(*words))
    return status, [arena.contents() for arena in used]


def main(library_path: str, jobs_path: str, results_path: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    library = ctypes.CDLL(library_path)
    arenas: dict[tuple[int, int], _Arena] = {}
    with open(jobs_path, "rb") as jobs, open(results_path, "wb", buffering=0) as results:
        for job in pickle.load(jobs):
            results.write(pickle.dumps(_run(library, job, arenas)))


if __name__ == "__main__":
    main(*sys.argv[1:])
