"""What changed between two procs."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING

from ...ir.display import Listing
from ...ir.errors import ArgumentTypeError
from ...ir.history import ProcHandle
from ...ir.printer import print_proc
from ...ir.traverse import call_order

if TYPE_CHECKING:
    from ...procedure import Procedure


def diff(p: Procedure, q: Procedure, context: int = 3) -> str:
    """The lines that differ between two procs, and between callees of one name, as a unified diff.

    It is empty if they print alike. `context` is how many lines to show round each change.
    """
    if not (isinstance(p, ProcHandle) and isinstance(q, ProcHandle) and isinstance(context, int)):
        raise ArgumentTypeError("`diff` takes two procs, and a number of lines")
    ours, theirs = ({c.name: c for c in call_order([x._root])[:-1]} for x in (p, q))
    pairs = [(p._root, q._root), *((ours[name], theirs[name]) for name in ours if name in theirs)]
    lines: list[str] = []
    for old, new in pairs:
        before, after = (print_proc(root).split("\n") for root in (old, new))
        lines += difflib.unified_diff(before, after, old.name, new.name, n=context, lineterm="")
    return Listing.of("\n".join(lines), "diff")
