"""The checks that every new proc passes, however it was made, and `verify`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from ..analysis.wellformed import check_proc
from ..backend.templates import check_template
from ..frontend.typecheck import typecheck
from ..ir import nodes as ir
from ..ir.history import ProcHandle, root_of
from ..ir.limits import check_limits
from ..ir.scope import declarations
from ..ir.traverse import call_order, clone, rewrite_stmts
from .build import emit_files, targets_with_files

Handle = TypeVar("Handle", bound=ProcHandle)

_PLATFORMS = "loopwright.platforms."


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
        copy = p._derived(copies[root])  # type: ignore[attr-defined]
        emit_files([copy], _native_target(copies), "verified")
    return p


def _native_target(procs: Iterable[ir.Proc]) -> str:
    """That of the platform whose memories the procs use, if it has one with files."""
    modules = {decl.mem.__module__ for proc in procs for decl in declarations(proc).values()}
    platforms = {module.split(".")[2] for module in modules if module.startswith(_PLATFORMS)}
    named = (name for name in targets_with_files() if name.partition("-")[0] in platforms)
    return next(named, "c")
