"""Make, inline and swap calls, and inline windows."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.accesses import Access, Kind
from ...analysis.context import Context
from ...analysis.effects import evaluated_operands
from ...analysis.flow import Flows
from ...analysis.precision import concrete
from ...frontend.typecheck import Checker
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import SchedulingError
from ...ir.history import relation
from ...ir.scope import Decl
from ...ir.traverse import is_buffer, operands
from ..cursors.statements import CallCursor
from ..edit import Edit
from ..instantiate import instantiate
from ..kinds import Call, Gap, NewExprs, Subproc, WindowStatement
from ..obligations import refuse_conflict, require_initialised, require_stable
from ..primitive import primitive
from ..reindex import Use, reindex, shifted
from ..sites import context_at, following, point_of, scope_at
from .properties import has_seen_strides

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def inline(proc: Procedure, call_cursor: Call) -> Edit:
    """Replace a call by the callee's body. A window argument becomes a window statement."""
    call, scope = call_cursor._node, scope_at(call_cursor)
    body = instantiate(context_at(call_cursor), scope, call)
    # The callee's proofs took its tensors to be dense, which only emission would have checked.
    return Edit.replace(call_cursor, body).rechecking(body if _strided(scope, call) else ())


def _is_dense(scope: Mapping[Sym, Decl], arg: ir.Expr) -> bool:
    return isinstance(arg, ir.Read) and not scope[arg.name].is_window


def _strided(scope: Mapping[Sym, Decl], call: ir.Call) -> set[int]:
    """The positions at which a window is passed for a dense tensor."""
    pairs = enumerate(zip(call.callee.params, call.args, strict=True))
    return {k for k, (p, arg) in pairs if p.shape and not p.is_window and not _is_dense(scope, arg)}


@primitive
def inline_window(proc: Procedure, winstmt_cursor: WindowStatement) -> Edit:
    """Delete a window statement, and index its source at each of its uses."""
    s, rest, ctx = winstmt_cursor._node, following(winstmt_cursor), context_at(winstmt_cursor)
    window = s.window
    assert isinstance(window, ir.Window)
    require_stable(ctx.after(s), operands(window), s, rest)
    axes = [axis for axis, i in enumerate(window.idx) if isinstance(i, ir.Interval)]

    def rule(use: Use) -> tuple[Sym, Sequence[ir.Subscript]]:
        if use.is_whole:
            return window.name, window.idx
        inner = iter(use.idx)
        return window.name, [
            shifted(next(inner), functools.partial(_plus, i.lo))
            if isinstance(i, ir.Interval)
            else i
            for i in window.idx
        ]

    rest = reindex(rest, s.name, rule, lambda e: replace(e, name=window.name, dim=axes[e.dim]))
    edit = Edit.rewrite(winstmt_cursor.expand(0, None), rest)
    # The window may overhang its source. If that is a window too, it now has a say.
    return edit.rechecking(
        rest if ctx.view(window.name).route else (), users_of={ctx.base(window.name)}
    )


def _plus(start: ir.Expr, e: ir.Expr) -> ir.Expr:
    return make.add(e, start)


@primitive
def call_eqv(proc: Procedure, call_cursor: Call, eqv_proc: Subproc) -> Edit:
    """Call instead a proc that was scheduled from the same original. Its assertions are proved."""
    call, callee = call_cursor._node, eqv_proc._root
    link = relation(call.callee, callee)
    if link is None:
        raise SchedulingError(
            f"`{callee.name}` and `{call.callee.name}` were not scheduled from one proc",
            at=call,
            hint="`partial_eval` and `transpose` start a new lineage: use `inline` and `replace`",
        )
    scope = scope_at(call_cursor)
    new = Checker(scope).heading(replace(call, callee=callee))
    assert isinstance(new, ir.Call)
    # Emission would refuse such a call, but `inline` would keep steps that assumed the other type.
    for param, arg in zip(callee.params, new.args, strict=True):
        if is_buffer(param) and concrete(param.type) is not concrete(arg.type):
            raise SchedulingError(
                f"`{callee.name}` was scheduled for `{param.name}` in {param.type}, not {arg.type}",
                at=call,
                hint="make them agree with `set_precision` first",
            )
    needs_dense = set(link.needs_dense)
    if (strided := _strided(scope, call)) and any(map(has_seen_strides, (call.callee, callee))):
        needs_dense |= strided
    for position in sorted(needs_dense):
        if not _is_dense(scope, call.args[position]):
            message = f"the two may differ unless `{callee.params[position].name}` is dense"
            raise SchedulingError(
                message, at=call, hint="use `set_window` before the steps that involve strides"
            )
    if link.changed_configs:
        _require_configs_unread(call_cursor, set(link.changed_configs))
    promise = Edit(trust=link.trust, unsafe=link.unsafe, changed_configs=link.changed_configs)
    return Edit.replace(call_cursor, [new]).rechecking([new]) + promise


def _require_configs_unread(cursor: CallCursor, fields: set[Sym]) -> None:
    root, call = cursor._proc._root, cursor._node
    start = Context.of(root)
    ctx, trail = point_of(start, root.body, cursor._place)
    on_return = (
        Access(Kind.WRITE, ctx.view(f), (), (), ctx, (*trail, 2), call, call) for f in fields
    )
    flows = Flows(start, root.body, fields)
    refuse_conflict(
        flows.find(on_return, flows.reads),
        "the two procs may leave different values in `{}`, which is read later",
        "write the field again before that read, with `write_config`",
    )


@primitive
def insert_noop_call(proc: Procedure, gap_cursor: Gap, instr: Subproc, args: NewExprs) -> Edit:
    """Insert a call to a proc whose body is `pass`, such as a prefetch."""
    callee, scope = instr._root, scope_at(gap_cursor)
    if not all(isinstance(s, ir.Pass) for s in callee.body):
        raise SchedulingError(
            f"the body of `{callee.name}` must be `pass`",
            at=callee,
            hint="a call that does work is put in by `replace`",
        )
    parsed = tuple(arg.parse(scope) for arg in args)
    call = Checker(scope).heading(ir.Call(callee, parsed, gap_cursor._place.stmt.span))
    require_initialised(gap_cursor, context_at(gap_cursor), evaluated_operands(call))
    return Edit.insert(gap_cursor, [call]).rechecking([call])
