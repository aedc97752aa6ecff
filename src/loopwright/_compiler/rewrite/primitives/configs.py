"""Add and remove writes to config state.

Each result computes what its input does, but may leave another value in the field.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.context import Context
from ...analysis.effects import touched
from ...analysis.flow import Flows
from ...analysis.precision import concrete
from ...frontend.typecheck import Checker
from ...ir import nodes as ir
from ...ir.config import FieldSym
from ...ir.errors import ArgumentTypeError, ArgumentValueError, SchedulingError
from ...ir.printer import describe
from ...ir.traverse import operands, walk, with_exprs
from ..cursors.statements import StmtCursorPrototype
from ..edit import Edit
from ..kinds import AConfig, Expression, Gap, NewExpr, Statement, Text
from ..obligations import refuse_conflict, require_initialised
from ..primitive import primitive
from ..sites import context_at, owner_of, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure


def _harmless(
    at: StmtCursorPrototype, write: ir.Stmt, holder: ir.Proc, own_read: ir.Expr | None = None
) -> Edit:
    """Prove that `write`, which stands in `holder`, changes no value that is read."""
    before = context_at(at, track_data=True)
    after = before.after(write)
    changed = {
        field
        for field in touched(write).written
        if not before.proves(terms.eq(before.load(field, ()), after.load(field, ())))
    }
    flows = Flows(Context.of(holder), holder.body, changed)
    inside = {s.id for s in walk([write])}
    refuse_conflict(
        flows.find(
            [a for a in flows.writes if a.stmt.id in inside],
            [a for a in flows.reads if own_read not in (a.node, *a.view.route)],
        ),
        "a later read of `{}` may see another value",
        "the field must hold this value already, or be written again before it is read",
    )
    return Edit(changed_configs=frozenset(changed))


@primitive
def bind_config(proc: Procedure, var_cursor: Expression, config: AConfig, field: Text) -> Edit:
    """Store a scalar in a config field before its statement, which then reads the field."""
    e, owner, type = var_cursor._node, owner_of(var_cursor), config.lookup_type(field)
    if not isinstance(e, ir.Var | ir.Read) or scope_at(owner)[e.name].shape:
        raise ArgumentValueError(
            f"`{describe(e)}` is not a bare scalar",
            at=var_cursor,
            hint="make it one with `bind_expr`",
        )
    if concrete(e.type) is not concrete(type):
        raise ArgumentTypeError(
            f"`{describe(e)}` is {e.type}, but the field is {type}", at=var_cursor
        )
    require_initialised(owner, context_at(owner), [e])
    write, read = (
        ir.WriteConfig(config, field, e, owner._node.span),
        ir.ReadConfig(config, field, type),
    )
    edit = Edit.insert(owner.before(), [write]) + Edit.exprs([var_cursor], lambda _: read)
    Checker(scope_at(owner)).heading(with_exprs(owner._node, edit.headings[owner._node.id][1]))
    return edit + _harmless(owner, write, edit.preview(proc._root), read)


@primitive
def write_config(
    proc: Procedure, gap_cursor: Gap, config: AConfig, field: Text, rhs: NewExpr
) -> Edit:
    """Insert `config.field = rhs` in a gap."""
    value = rhs.typed(gap_cursor, config.lookup_type(field))
    scalar = value.arg if isinstance(value, ir.Cast) and value.type.is_indexable() else value
    if operands(scalar):
        raise SchedulingError(
            f"`{describe(value)}` is not a literal, a stride or a bare variable",
            at=gap_cursor,
            hint="put the value in a scalar first, with `bind_expr`",
        )
    require_initialised(gap_cursor, context_at(gap_cursor), [value])
    write = ir.WriteConfig(config, field, value, gap_cursor._place.stmt.span)
    edit = Edit.insert(gap_cursor, [write])
    return edit + _harmless(gap_cursor, write, edit.preview(proc._root))


@primitive
def delete_config(proc: Procedure, stmt_cursor: Statement) -> Edit:
    """Delete a write to a config field, or a call that writes nothing else, if no read changes."""
    s = stmt_cursor._node
    written = touched(s).written
    if not written or not all(isinstance(name, FieldSym) for name in written):
        hint = "separate the config write from the rest, with `inline` or `fission`"
        raise SchedulingError("it must write config fields and nothing else", at=s, hint=hint)
    return Edit.delete(stmt_cursor) + _harmless(stmt_cursor, s, proc._root)
