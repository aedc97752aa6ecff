"""The range of an index, and of all the accesses to a buffer. Branch conditions are not used."""

from __future__ import annotations

import functools
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from loopwright import (
    ArgumentTypeError,
    ArgumentValueError,
    CursorNavigationError,
    SchedulingError,
    ir,
)
from loopwright import cursors as c

from .._effects import symbol
from ._arguments import forwarded, of_kind
from ._index_range import Atom, IndexRange, as_range, between, exactly, least, without_base
from ._navigation import get_observed_stmts, lineage, visible
from ._traversal import nlr_stmts

Bounds = tuple[int | None, int | None]
Ranges = Mapping[ir.Sym, IndexRange]

_OPERATORS = {
    ir.BinaryOp.Add: operator.add,
    ir.BinaryOp.Sub: operator.sub,
    ir.BinaryOp.Mul: operator.mul,
    ir.BinaryOp.Div: operator.floordiv,
    ir.BinaryOp.Mod: operator.mod,
}


def _range_of(e: ir.Expr, ranges: Ranges) -> IndexRange:
    match e:
        case ir.Const():
            return as_range(int(e.value))
        case ir.Var():
            return ranges.get(e.name) or exactly(Atom(e.name.name, e.name))
        case ir.Unary(op=ir.UnaryOp.Neg):
            return -_range_of(e.arg, ranges)
        case ir.Binary() if e.op in _OPERATORS:
            return as_range(_OPERATORS[e.op](_range_of(e.lhs, ranges), _range_of(e.rhs, ranges)))
        case ir.Intrinsic(function=ir.Function.Min):
            return functools.reduce(least, (_range_of(arg, ranges) for arg in e.args))
        case ir.Intrinsic(function=ir.Function.Max):
            return -functools.reduce(least, (-_range_of(arg, ranges) for arg in e.args))
        case ir.Cast() if e.arg.type.is_integer() and e.arg.type.bits < 64:
            return IndexRange(*e.arg.type.limits())
    # Data and config fields can change from one iteration to the next, so they are no base.
    return IndexRange.create_unbounded()


def _limits(hi: ir.Expr) -> list[ir.Expr]:
    if isinstance(hi, ir.Intrinsic) and hi.function is ir.Function.Min:
        return [limit for arg in hi.args for limit in _limits(arg)]
    return [hi]


def _inside(loop: ir.For, ranges: Ranges) -> Ranges:
    limits = [_range_of(limit, ranges) for limit in _limits(loop.hi)]
    return {**ranges, loop.name: between(_range_of(loop.lo, ranges), limits)}


def _index(expr: object) -> ir.Expr:
    node = expr.node() if isinstance(expr, c.ExprCursor) else expr
    if not isinstance(node, ir.Expr) or not node.type.is_indexable():
        raise ArgumentTypeError(f"expected an index expression, not {expr!r}")
    return node


def index_range_analysis(
    expr: c.ExprCursor | ir.Expr | int, env: Mapping[str, Bounds]
) -> IndexRange:
    """The range of an index, given inclusive bounds by name. Other variables form the base."""
    if isinstance(expr, int):
        return as_range(expr)
    node, ranges = _index(expr), {}
    for e in ir.subexprs([node]):
        if isinstance(e, ir.Var) and e.name.name in env:
            match env[e.name.name]:
                case (int() | None as lo, int() | None as hi):
                    ranges[e.name] = IndexRange(lo, hi)
                case other:
                    raise ArgumentTypeError(f"`{e.name}` needs a pair (lo, hi), not {other!r}")
    return _range_of(node, ranges)


def constant_bound(expr: c.ExprCursor | ir.Expr | int, env: Mapping[str, Bounds]) -> Bounds:
    """Inclusive constant bounds on an index. Each is `None` if none is found."""
    found = without_base(index_range_analysis(expr, env))
    return found.lo, found.hi


def infer_range(idx_expr: c.ExprCursor, scope: c.Cursor) -> IndexRange:
    """The range of an index over the loops strictly inside a statement, or those of a block."""
    node, loops = _index(of_kind(idx_expr, c.ExprCursor)), []
    scope = forwarded(idx_expr.proc(), scope)
    for ancestor in lineage(idx_expr.parent()):
        if ancestor == scope:
            break
        if isinstance(ancestor, c.StmtCursor) and isinstance(loop := ancestor.node(), ir.For):
            loops.append(loop)
        if isinstance(scope, c.BlockCursor) and any(ancestor == s for s in scope):
            break
    else:
        if scope:
            raise CursorNavigationError("the scope does not hold the index", at=(idx_expr, scope))
    ranges: Ranges = {}
    for loop in reversed(loops):
        ranges = _inside(loop, ranges)
    return _range_of(node, ranges)


class _View(NamedTuple):
    """How a name reaches one dimension of the buffer: at `offset`, plus its own index `axis`."""

    offset: IndexRange
    axis: int | None

    def at(self, idx: Sequence[ir.Expr], ranges: Ranges) -> IndexRange:
        return self.offset if self.axis is None else self.offset + _range_of(idx[self.axis], ranges)


Views = dict[ir.Sym, _View]


def _view_of(e: ir.Expr, views: Views, ranges: Ranges) -> _View | None:
    """The view that a window statement or an argument of a call makes."""
    if not isinstance(e, ir.Read | ir.Window) or e.name not in views:
        return None
    view = views[e.name]
    if view.axis is None or not e.idx:
        return view
    if isinstance(e, ir.Read):
        return _View(view.at(e.idx, ranges), None)
    i = e.idx[view.axis]
    if isinstance(i, ir.Point):
        return _View(view.offset + _range_of(i.at, ranges), None)
    axis = sum(isinstance(earlier, ir.Interval) for earlier in e.idx[: view.axis])
    return _View(view.offset + _range_of(i.lo, ranges), axis)


def _accesses(
    stmts: Sequence[ir.Stmt], views: Views, ranges: Ranges
) -> Iterator[tuple[str, IndexRange]]:
    for s in stmts:
        evaluated = list(ir.operands(s))
        if isinstance(s, ir.Call):
            evaluated, passed, values = [], {}, {}
            for param, arg in zip(s.callee.params, s.args, strict=True):
                is_buffer = param.shape or not param.type.is_control()
                if is_buffer and (view := _view_of(arg, views, ranges)):
                    passed[param.name] = view
                    evaluated += ir.operands(arg)
                    continue
                evaluated.append(arg)
                if param.type.is_indexable():
                    values[param.name] = _range_of(arg, ranges)
            if passed:
                yield from _accesses(s.callee.body, passed, values)
        elif isinstance(s, ir.WindowStmt) and (view := _view_of(s.window, views, ranges)):
            views = {**views, s.name: view}
        elif isinstance(s, ir.Assign | ir.Reduce) and s.name in views:
            for kind in "WR" if isinstance(s, ir.Reduce) else "W":
                yield kind, views[s.name].at(s.idx, ranges)
        for e in ir.subexprs(evaluated):
            if isinstance(e, ir.Read) and e.name in views:
                yield "R", views[e.name].at(e.idx, ranges)
        for block in ir.blocks(s):
            yield from _accesses(
                block, views, _inside(s, ranges) if isinstance(s, ir.For) else ranges
            )


def _buffer(scope: c.StmtCursor, name: str, dim: int) -> ir.Sym:
    inner = (s for s in nlr_stmts(scope.proc(), scope) if isinstance(s, c.AllocCursor))
    found = next((d for d in (*visible(scope), *inner) if d.name() == name), None)
    if found is None:
        raise SchedulingError(f"no buffer `{name}` is in scope here", at=scope)
    if isinstance(found, c.WindowStmtCursor):
        idx = of_kind(found.winexpr(), c.WindowExprCursor).idx()
        rank = sum(isinstance(i, tuple) for i in idx)
    else:
        rank = len(found.shape()) if found.is_tensor() else 0
    if dim not in range(rank):
        raise ArgumentValueError(f"`{name}` has no dimension {dim!r} among {rank}", at=found)
    return symbol(found)


def bounds_inference(
    loop: c.Cursor, buffer_name: str, buffer_dim: int, include: Collection[str] = ("W",)
) -> IndexRange:
    """One dimension of all that a trip of the loop writes ("W") or reads ("R") of a buffer.

    Accesses through windows and in callees count, and a reduction is both a read and a write.
    """
    scope = of_kind(loop, c.StmtCursor)
    if not include or not set(include) <= {"W", "R"}:
        raise ArgumentValueError(f'`include` must hold "W", "R" or both, not {include!r}')
    views = {_buffer(scope, buffer_name, buffer_dim): _View(as_range(0), buffer_dim)}
    for earlier in reversed(list(get_observed_stmts(scope))):
        s = earlier.node()
        if isinstance(s, ir.WindowStmt) and (view := _view_of(s.window, views, {})):
            views[s.name] = view
    s = scope.node()
    accesses = _accesses(s.body if isinstance(s, ir.For) else [s], views, {})
    found = [accessed for kind, accessed in accesses if kind in include]
    if not found:
        verbs = " or ".join({"W": "writes", "R": "reads"}[kind] for kind in include)
        raise SchedulingError(f"nothing here {verbs} `{buffer_name}`", at=scope)
    return functools.reduce(operator.or_, found)
