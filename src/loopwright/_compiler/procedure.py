from __future__ import annotations

from .ir.history import ProcHandle
from .ir.printer import fingerprint, print_proc


class Procedure(ProcHandle):
    __slots__ = ()

    def name(self) -> str:
        return self._root.name

    def fingerprint(self) -> str:
        return fingerprint(self._root)

    def __str__(self) -> str:
        return print_proc(self._root)
