"""Cut a loop into versions and pieces in which its strides and its guards are simple."""

from __future__ import annotations

import functools
from typing import NamedTuple

from loopwright import Procedure, ir
from loopwright.cursors import BinaryOpCursor, ExprCursor, ForCursor, IfCursor, PassCursor
from loopwright.primitives import (
    FormattedExprStr,
    delete_unread,
    eliminate_dead_code,
    rewrite_expr,
    simplify,
    surely,
)

from .._accesses import accesses_in, reads_data, slope
from .._nests import else_of, expect, statements, variable
from .._recorded import cut_loop_, specialize_
from ..inspection import IndexRange, get_my_stmt, index_range_analysis
from ._operations import limit_sign
from ._shapes import (
    Path,
    body_of,
    conjuncts,
    declarations,
    expr_at,
    movement,
    operation,
    parts,
    source,
    unit_strides,
)

_FEW = 8  # iterations, which are not worth vectors


def by_stride(p: Procedure, loop: ForCursor) -> tuple[Procedure, list[ForCursor]]:
    """Where rows of window arguments may or may not be contiguous, make a version for each case."""
    loop = p.forward(loop)
    declared, known, tests = declarations(loop), unit_strides(loop), []
    for access in accesses_in(body_of(loop)):
        if moves := movement(access, variable(loop)):
            buffer, axis = source(declared, access.name, moves[0])
            is_open = isinstance(buffer, ir.Param) and buffer.is_window
            if is_open and axis == len(buffer.shape) - 1 and (buffer.name, axis) not in known:
                tests.append(f"stride({buffer.name.name}, {axis}) == 1")
    if not tests:
        return p, [loop]
    p, (branch,) = specialize_(p, loop, " and ".join(dict.fromkeys(tests)), rc=True)
    return p, [expect(ForCursor, s) for s in (*branch.body(), *else_of(branch))]


def without_edges(p: Procedure, loop: ForCursor) -> tuple[Procedure, ForCursor]:
    """Peel the few iterations at each end that a clamp or a test such as `i == 0` sets apart."""
    loop = p.forward(loop)
    if reads_data(*ir.operands(loop.node())):
        return p, loop
    lo, hi = (index_range_analysis(e, {}) for e in (loop.lo(), loop.hi()))
    points = [
        _crossing(e, loop) for e in _index_tests(loop) if not limit_sign(e.node(), variable(loop))
    ]
    first = max((x + 1 for point in points if (x := _small(point - lo)) is not None), default=0)
    last = max((x for point in points if (x := _small(hi - point)) is not None), default=0)
    if not (first or last):
        return p, loop
    if first:
        cut = FormattedExprStr(f"min(_ + {first}, _)", loop.lo(), loop.hi())
        p, (_, loop) = cut_loop_(p, loop, cut, rc=True)
    if last:
        p = cut_loop_(p, loop, FormattedExprStr(f"max(_, _ - {last})", loop.lo(), loop.hi()))
    for test in _index_tests(p.forward(loop))[::-1]:
        for text, value in (("_", "True"), ("not _", "False")) if test.type().is_bool() else ():
            if surely(p, get_my_stmt(p, test), FormattedExprStr(text, test)):
                p = rewrite_expr(p, test, value)
                break
    return simplify(p, p.forward(loop).body()), loop


def _small(distance: IndexRange) -> int | None:
    return distance.lo if distance.base == "0" and distance.lo in range(_FEW) else None


def _index_tests(loop: ForCursor) -> list[ExprCursor]:
    """The comparisons, `min`s and `max`es of indices whose two sides meet at one iteration."""
    found = []
    for s in statements(loop.body()):
        for path, e in parts(s.node()):
            sides = ir.operands(e)
            is_test = e.type.is_bool() or operation(e) in (ir.Function.Min, ir.Function.Max)
            if is_test and len(sides) == 2 and sides[0].type.is_indexable() and not reads_data(e):
                found += [expr_at(s, path)] * (_closing_speed(e, loop) in (-1, 1))
    return found


def _closing_speed(e: ir.Expr, loop: ForCursor) -> int | None:
    a, b = (slope(side, variable(loop)) for side in ir.operands(e))
    return None if a is None or b is None else a - b


def _crossing(test: ExprCursor, loop: ForCursor) -> IndexRange:
    """The value of the loop's variable at which the two sides are equal."""
    a, b = (index_range_analysis(expr_at(test, (k,)), {loop.name(): (0, 0)}) for k in (0, 1))
    return (b - a) * (_closing_speed(test.node(), loop) or 0)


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
    pieces = []
    for piece, is_short in [(loop, False), *sides]:
        if _is_idle(p.forward(piece)):
            p = delete_unread(p, piece)
        elif not is_short:
            pieces.append(piece)
    return p, pieces


def _is_small(distance: IndexRange, is_upper: bool) -> bool:
    """Is the piece between a limit and the loop's own end one of a few iterations at most?"""
    return distance.base == "0" and (distance.lo or 0) * (-1 if is_upper else 1) < _FEW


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
                is_strict = "=" not in test.op()
                value = _crossing(test, loop) + int(is_strict == (sign < 0))
                found.append(_Limit(cond, path, sign > 0, value))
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
