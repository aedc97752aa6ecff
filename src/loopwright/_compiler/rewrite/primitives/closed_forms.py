"""Put a shorter formula for some arithmetic on data."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.effects import expr_reads
from ...analysis.precision import concrete, converted_type
from ...analysis.spelled import Spelled
from ...analysis.terms import Lin
from ...ir import make
from ...ir import nodes as ir
from ...ir.errors import SchedulingError
from ...ir.nodes import BinaryOp
from ...ir.scope import declarations
from ...ir.traverse import expr_syms, rewrite_stmts, substitute_expr, with_exprs
from ..algebra import simplified
from ..conversions import converted, pinned
from ..edit import Edit
from ..kinds import Loop
from ..obligations import require_stable
from ..primitive import primitive
from ..sites import context_at, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def simplify_data(proc: Procedure) -> Edit:
    """Evaluate operations on literals, and apply identities such as `-(-x)` and `x / 4`."""
    declared = declarations(proc._root)

    def shortened(s: ir.Stmt) -> ir.Stmt:
        if not isinstance(s, ir.Assign | ir.Reduce):
            return s
        target = declared[s.name].type
        return with_exprs(s, [*s.idx, simplified(s.rhs, converted_type(s.rhs, target), target)])

    return Edit.of_proc(body=rewrite_stmts(proc._root.body, on_stmt=shortened))


@primitive
def sum_in_closed_form(proc: Procedure, loop_cursor: Loop) -> Edit:
    """Make a loop that only adds a constant, or an affine function of its index, into one `+=`."""
    loop, ctx = loop_cursor._node, context_at(loop_cursor)
    s = loop.body[0]
    if len(loop.body) != 1 or not isinstance(s, ir.Reduce) or s.op is not ir.ReduceOp.Add:
        hint = "separate the other statements with `fission`"
        raise SchedulingError("the body must be one `+=`", at=loop, hint=hint)
    type = target_type(ctx.enter_loop(loop), s)
    if concrete(type).is_float() and concrete(type).bits < 32:
        raise SchedulingError(f"{type} cannot hold a trip count", at=s, hint="sum in f32")
    if loop.name in expr_syms(*s.idx) or expr_reads([loop.lo, loop.hi]):
        raise SchedulingError("the target and the bounds must be fixed", at=loop)
    require_stable(ctx.enter_loop(loop), [*s.idx, s.rhs], s, [s])

    def times(count: ir.Expr, value: ir.Expr) -> ir.Expr:
        return ir.Binary(BinaryOp.Mul, ir.Cast(count, type, s.span), value, type, s.span)

    trips, term = make.sub(loop.hi, loop.lo), converted(s.rhs, type)
    if loop.name not in expr_syms(term):
        total = times(trips, pinned(term, type))
    elif isinstance(term, ir.Cast) and _is_linear(term.arg, loop):
        first, last = (
            substitute_expr(term.arg, {loop.name: i}) for i in (loop.lo, make.sub(loop.hi, 1))
        )
        # Pairs from both ends have one sum, and an odd count leaves the middle term.
        pairs = times(make.div(trips, 2), ir.Cast(make.add(first, last), type, s.span))
        middle = times(
            make.mod(trips, 2), ir.Cast(make.div(make.add(first, last), 2), type, s.span)
        )
        total = ir.Binary(BinaryOp.Add, pairs, middle, type, s.span)
    else:
        hint = f"it may be fixed, or a cast of an affine index such as `{type}({loop.name})`"
        raise SchedulingError(f"the term varies with `{loop.name}`", at=s, hint=hint)
    new: ir.Stmt = replace(s, rhs=total)
    if not ctx.surely(ctx.condition(runs := make.gt(loop.hi, loop.lo))):
        new = ir.If(runs, (new,), (), loop.span)
    return Edit.replace(loop_cursor, [new]).rechecking([new])


def _is_linear(e: ir.Expr, loop: ir.For) -> bool:
    if not e.type.is_indexable() or expr_reads([e]):
        return False
    term = Spelled().index(e)
    rest = term - Lin.of(loop.name) * term.terms.get(loop.name, 0)
    return not terms.depends_on(rest, [loop.name])
