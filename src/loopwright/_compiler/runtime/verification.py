"""The checks that every new proc passes, however it was made."""

from __future__ import annotations

from ..analysis.wellformed import check_proc
from ..backend.templates import check_template
from ..frontend.typecheck import typecheck
from ..ir import nodes as ir
from ..ir.limits import check_limits


def checked(proc: ir.Proc) -> ir.Proc:
    """The typed proc. Its callees must have been checked."""
    root = typecheck(proc)
    check_limits(root)
    check_proc(root)
    if root.instr:
        check_template(root)
        if root.instr.traits:
            root.instr.traits.check(root)
    return root
