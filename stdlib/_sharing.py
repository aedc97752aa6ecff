"""Compute once what a run of statements computes several times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from loopwright import ArgumentValueError, ExoType, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AssignCursor,
    ExprCursor,
    ExternFunctionCursor,
    InvalidCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import bind_expr

from ._effects import written
from ._nests import Stmts
from ._scope import WHOLE, Scope
from .inspection import get_children, get_unique_names

# For each value: how many nodes it has, and the places that compute it.
Values = dict[Hashable, tuple[int, list[ExprCursor]]]


def cse(
    proc: Procedure, block: Stmts | InvalidCursor = WHOLE, precision: str | ExoType | None = None
) -> Procedure:
    """Bind to a scalar each read or operation that the stores of one block repeat.

    With a `precision`, values of other types are left alone.
    """
    scope, names = Scope(proc, block), get_unique_names(proc)
    wanted = None if precision is None else _type_name(precision)
    if wanted is not None and wanted not in {_type_name(t) for t in ExoType if t.is_numeric()}:
        raise ArgumentValueError(f'`precision` is a type, such as "f32", not {precision!r}')
    runs: dict[object, list[StmtCursor]] = {}
    for s in scope.statements(proc):
        runs.setdefault(s.expand(None, 0)[0], []).append(s)
    for run in runs.values():
        proc = _shared(proc, run, wanted, names)
    return proc


def _type_name(type: object) -> str:
    return "f32" if str(type) == "R" else str(type)


def _shared(
    p: Procedure, run: list[StmtCursor], wanted: str | None, names: Iterator[str]
) -> Procedure:
    stmts = run[0] | run[-1]
    refused: set[str] = set()
    while True:
        repeated = [
            (size, uses)
            for size, uses in _values(p, list(stmts)).values()
            if len(uses) > 1 and wanted in (None, _type_name(uses[0].type()))
            if not refused or str(uses[0]) not in refused
        ]
        if not repeated:
            return p
        _, uses = max(repeated, key=lambda value: value[0])
        try:
            p = bind_expr(p, uses, next(names))
        except SchedulingError:
            refused.add(str(uses[0]))
            continue
        # The new assignment may stand before the old block, and may hold repeats itself.
        first = p.forward(uses[0]).parent()
        while not isinstance(first, StmtCursor):
            first = first.parent()
        stmts = first.expand(1, 0) | p.forward(stmts)


def _values(p: Procedure, stmts: Sequence[StmtCursor]) -> Values:
    """The data that the stores always compute. A store in between makes a new value of a read."""
    found: Values = {}
    versions: Counter[ir.Sym] = Counter()

    def visit(e: ExprCursor, always: bool) -> tuple[Hashable, int, bool]:
        node = e.node()
        is_lazy = isinstance(e, ExternFunctionCursor) and e.name() == "select"
        always = always and node.type.is_numeric()
        operands = [c for c in get_children(p, e) if isinstance(c, ExprCursor)]
        parts = [visit(part, always and not is_lazy) for part in operands]
        key = (_label(node, versions), *(part[0] for part in parts))
        size = 1 + sum(part[1] for part in parts)
        varies = isinstance(node, ir.Read | ir.Var) or any(part[2] for part in parts)
        if always and varies and parts:
            found.setdefault(key, (size, []))[1].append(e)
        return key, size, varies

    for s in stmts:
        if isinstance(s, AssignCursor | ReduceCursor):
            visit(s.rhs(), True)
        versions.update(written(s))
    return found


def _label(e: ir.Expr, versions: Counter[ir.Sym]) -> Hashable:
    match e:
        case ir.Read() | ir.Var():
            return e.name, versions[e.name]
        case ir.Const():
            return repr(e.value)
        case ir.Unary() | ir.Binary():
            return e.op
        case ir.Intrinsic():
            return e.function
        case ir.ExternCall():
            return e.extern
        case ir.Cast() | ir.Bitcast():
            return isinstance(e, ir.Cast), e.type
    return e
