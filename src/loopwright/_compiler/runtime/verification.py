"""The checks that every new proc passes, however it was made, and `verify`."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from ..analysis.wellformed import check_proc
from ..backend.templates import check_template
from ..frontend.typecheck import typecheck
from ..ir import nodes as ir
from ..ir.history import ProcHandle
from ..ir.limits import check_limits
from ..ir.traverse import call_order, clone, rewrite_stmts
from .export import emit
from .interpreter import root_of

Handle = TypeVar("Handle", bound=ProcHandle)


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


def verify(p: Handle) -> Handle:
    """Run every check on a proc and its callees as if they had just been written, and return it.

    They are those of definition, and those of emission: precisions, memories, races and a GPU's
    rules. Nothing that a rewrite proved is taken on trust.
    """
    copies: dict[ir.Proc, ir.Proc] = {}

    def calling_copy(s: ir.Stmt) -> ir.Stmt:
        if isinstance(s, ir.Call) and not s.callee.instr:
            return replace(s, callee=copies[s.callee])
        return s

    # What is known of a statement is kept on its node, so a copy knows nothing.
    for root in call_order([root_of(p, "verify")]):
        body = rewrite_stmts(clone(root.body), on_stmt=calling_copy)
        copies[root] = checked(replace(root, body=body, step=None))
    if not root.instr:
        emit([p._derived(copies[root])], "verified.h")  # type: ignore[attr-defined]
    return p
