"""Cut a loop into versions and pieces in which its strides and its guards are simple."""

from __future__ import annotations

import functools
from typing import NamedTuple

from loopwright import Procedure, ir
from loopwright.cursors import BinaryOpCursor, ExprCursor, ForCursor, IfCursor, PassCursor
from loopwright.primitives import (
    FormattedExprStr,
    delete_pass,
    eliminate_dead_code,
    rewrite_expr,
)

from .._nests import expect, statements, variable
from .._recorded import cut_loop_, specialize_
from ..inspection import IndexRange, index_range_analysis
from ._operations import limit_sign
from ._shapes import (
    Path,
    accesses,
    body_of,
    conjuncts,
    declarations,
    expr_at,
    movement,
    operation,
    parts,
    reads_data,
    source,
    unit_strides,
)


def by_stride(p: Procedure, loop: ForCursor) -> tuple[Procedure, list[ForCursor]]:
    """Where rows of window arguments may or may not be contiguous, make a version for each case."""
    loop = p.forward(loop)
    declared, known, tests = declarations(loop), unit_strides(loop), []
    for access in accesses(body_of(loop)):
        if moves := movement(access, variable(loop)):
            buffer, axis = source(declared, access.name, moves[0])
            is_open = isinstance(buffer, ir.Param) and buffer.is_window
            if is_open and axis == len(buffer.shape) - 1 and (buffer.name, axis) not in known:
                tests.append(f"stride({buffer.name.name}, {axis}) == 1")
    if not tests:
        return p, [loop]
    p, (branch,) = specialize_(p, loop, " and ".join(dict.fromkeys(tests)), rc=True)
    return p, [expect(ForCursor, side[0]) for side in (branch.body(), branch.orelse())]


class _Limit(NamedTuple):
    """A comparison that holds below `value` of the loop's variable, or else from it on."""

    cond: ExprCursor
    path: Path
    is_upper: bool
    value: IndexRange


def by_guards(p: Procedure, loop: ForCursor) -> tuple[Procedure, list[ForCursor]]:
    """Cut out the range in which the limits that guards put on the index all hold, and drop them
    there. Returns that piece, and those at its sides that may be long enough for vectors."""
    loop = p.forward(loop)
    limits = _limits(loop)
    if not limits or reads_data(*ir.operands(loop.node())):
        return p, [loop]
    sides: list[tuple[ForCursor, bool]] = []
    for is_upper, tightest in ((False, "max"), (True, "min")):
        if values := list(dict.fromkeys(x.value for x in limits if x.is_upper == is_upper)):
            texts = (value.get_bounds()[0] for value in values)
            point = functools.reduce(lambda a, b: f"{tightest}({a}, {b})", texts)
            loop = p.forward(loop)
            edge = index_range_analysis(loop.hi() if is_upper else loop.lo(), {})
            is_short = all(_is_small(value - edge, is_upper) for value in values)
            clamped = FormattedExprStr(f"max(_, min({point}, _))", loop.lo(), loop.hi())
            p, (first, second) = cut_loop_(p, loop, clamped, rc=True)
            loop, side = (first, second) if is_upper else (second, first)
            p = _without_limits(p, side, is_upper, holds=False) if len(values) == 1 else p
            sides.append((side, is_short))
    for is_upper in (False, True):
        p = _without_limits(p, loop, is_upper, holds=True)
    busy = [(side, is_short) for side, is_short in sides if not _is_idle(p.forward(side))]
    p = delete_pass(p) if len(busy) < len(sides) else p
    return p, [loop, *(side for side, is_short in busy if not is_short)]


def _is_small(distance: IndexRange, is_upper: bool) -> bool:
    """Is the piece between a limit and the loop's own end one of a few iterations at most?"""
    return distance.base == "0" and (distance.lo or 0) * (-1 if is_upper else 1) < 4


def _is_idle(loop: ForCursor) -> bool:
    return all(isinstance(s, PassCursor) for s in loop.body())


def _conditions(loop: ForCursor) -> list[ExprCursor]:
    found = []
    for s in statements(loop.body()):
        found += [s.cond()] if isinstance(s, IfCursor) else []
        selects = (path for path, e in parts(s.node()) if operation(e) is ir.Function.Select)
        found += [expr_at(s, (*path, 0)) for path in selects]
    return found


def _limits(loop: ForCursor) -> list[_Limit]:
    found = []
    for cond in _conditions(loop):
        for path, e in conjuncts(cond.node()):
            if (sign := limit_sign(e, variable(loop))) and not reads_data(e):
                test = expr_at(cond, path)
                assert isinstance(test, BinaryOpCursor)
                at_zero = {loop.name(): (0, 0)}
                lhs, rhs = (index_range_analysis(x, at_zero) for x in (test.lhs(), test.rhs()))
                # It holds while `sign * i < margin`.
                margin = (rhs - lhs if "<" in test.op() else lhs - rhs) + ("=" in test.op())
                found.append(_Limit(cond, path, sign > 0, margin if sign > 0 else 1 - margin))
    return found


def _without_limits(p: Procedure, loop: ForCursor, is_upper: bool, holds: bool) -> Procedure:
    """Use that the limits of one side all hold in the loop, or that none does."""
    while limit := next((x for x in _limits(p.forward(loop)) if x.is_upper == is_upper), None):
        test, owner = expr_at(limit.cond, limit.path), limit.cond.parent()
        if holds and limit.path:
            p = rewrite_expr(p, test.parent(), expr_at(test.parent(), (1 - limit.path[-1],)))
        elif isinstance(owner, IfCursor):
            p = eliminate_dead_code(p, owner)
        else:
            p = rewrite_expr(p, limit.cond, str(holds))
    return p
