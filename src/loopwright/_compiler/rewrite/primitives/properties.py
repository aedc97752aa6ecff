"""Set the properties of a proc, or of one of its buffers."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...analysis.precision import concrete
from ...frontend.typecheck import typecheck
from ...ir import nodes as ir
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.history import Trust, ancestry
from ...ir.traverse import call_order, is_buffer, operands, subexprs, walk
from ..cursors.arguments import ArgCursor
from ..cursors.statements import AllocCursor
from ..edit import Edit
from ..kinds import (
    AllocationOrArgument,
    AMemory,
    Argument,
    Flag,
    Name,
    OptionalTexts,
    Precision,
    Text,
)
from ..primitive import primitive

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def rename(proc: Procedure, name: Name) -> Edit:
    """Give the proc another name."""
    return Edit.of_proc(name=name)


@primitive
def make_instr(
    proc: Procedure, c_instr: Text, c_global: Text = "", features: OptionalTexts = None
) -> Edit:
    """Make the proc an instruction, so that a call emits `c_instr`. It needs the `features`."""
    old = proc._root.instr or ir.Instr("", "", ())
    needs = old.features if features is None else tuple(features)
    return Edit.of_proc(instr=replace(old, template=c_instr, c_global=c_global, features=needs))


def _redeclared(cursor: AllocCursor | ArgCursor, **changes: Any) -> Edit:
    if isinstance(cursor, AllocCursor):
        return Edit.replace(cursor, [replace(cursor._node, **changes)])
    old = cursor._node
    if not is_buffer(old):
        raise SchedulingError(
            f"`{old.name}` is a control value, not a buffer",
            at=old,
            hint="`partial_eval` fixes a control value",
        )
    params = cursor._proc._root.params
    return Edit.of_proc(params=tuple(replace(p, **changes) if p is old else p for p in params))


@primitive
def set_precision(proc: Procedure, cursor: AllocationOrArgument, typ: Precision) -> Edit:
    """Change a buffer's element type. That precisions agree is checked when code is emitted.

    A real change of type changes results, so the new proc does not derive from the old one.
    """
    retyped = typecheck(_redeclared(cursor, type=typ).preview(proc._root))
    trust = Trust.CHECKED if concrete(typ) is concrete(cursor._node.type) else Trust.PRECISION
    return Edit.of_proc(params=retyped.params, body=retyped.body) + Edit(trust=trust)


@primitive
def set_memory(proc: Procedure, cursor: AllocationOrArgument, memory_type: AMemory) -> Edit:
    """Put a buffer in another memory. That its uses suit it is checked when code is emitted."""
    return _redeclared(cursor, mem=memory_type)


def _looks_at_strides(proc: ir.Proc) -> bool:
    exprs = (e for each in call_order([proc]) for s in walk(each.body) for e in operands(s))
    return any(isinstance(e, ir.Stride) for e in subexprs(exprs))


def has_seen_strides(proc: ir.Proc) -> bool:
    """Earlier steps may then have decided a question on the grounds that a tensor is dense."""
    return any(map(_looks_at_strides, ancestry(proc)))


@primitive
def set_window(proc: Procedure, cursor: Argument, is_window: Flag = True) -> Edit:
    """Make a tensor argument a window, or the reverse."""
    if not cursor._node.shape:
        raise ArgumentValueError(f"`{cursor.name()}` is not a tensor", at=cursor)
    edit = _redeclared(cursor, is_window=is_window) + Edit(rechecks_all=True)
    if has_seen_strides(proc._root):
        edit += Edit(needs_dense=frozenset([proc._root.params.index(cursor._node)]))
    return edit
