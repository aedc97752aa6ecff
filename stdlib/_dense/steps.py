"""Small steps that several of these schedules take."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import fold_into_reduce, specialize

from .._moving import sink_beside
from .._nests import declaration, expect, literal, scopes
from ..inspection import get_observed_stmts

Access = AssignCursor | ReduceCursor | ReadCursor

ANY_COUNT = range(1, sys.maxsize)


def element(access: Access) -> str:
    indices = ", ".join(map(str, access.idx()))
    return f"{access.name()}[{indices}]" if indices else access.name()


def type_name(access: Access | ExprCursor) -> str:
    name = access.type().name.lower()
    return "f32" if name == "r" else name


def as_reduction(p: Procedure, stmt: StmtCursor) -> tuple[Procedure, StmtCursor]:
    """Respell `x = x + e` or an `fma` as `x += e`. Bring a scalar in to where its sum starts."""
    block = stmt.as_block()
    if isinstance(node := stmt.node(), ir.Assign) and node.name in _addends(node.rhs):
        with contextlib.suppress(SchedulingError):  # It adds another element.
            p = fold_into_reduce(p, stmt, regroup=True)
    total = p.forward(block)[0]
    if isinstance(total, ReduceCursor) and len(total.idx()) == 0:
        writes = (s for s in get_observed_stmts(total) if isinstance(s, AssignCursor))
        start = next((s for s in writes if s.name() == total.name()), None)
        alloc = declaration(total, total.name())
        if start and isinstance(alloc, AllocCursor) and len(scopes(alloc)) < len(scopes(start)):
            with contextlib.suppress(SchedulingError):  # Its last value may be wanted.
                p = sink_beside(p, alloc, start)
    return p, p.forward(total)


def _addends(e: ir.Expr) -> list[ir.Sym]:
    """The buffers that a sum or an `fma` adds as they are."""
    is_sum = isinstance(e, ir.Binary) and e.op is ir.BinaryOp.Add
    is_fma = isinstance(e, ir.Intrinsic) and e.function is ir.Function.Fma
    terms = ir.operands(e)[2 * is_fma :] if is_sum or is_fma else ()
    return [term.name for term in terms if isinstance(term, ir.Read)]


def claims(p: Procedure) -> list[ir.Expr]:
    """Its assertions, and the parts of those that are joined by `and`."""
    found = list(p.node().preds)
    for claim in found:
        if isinstance(claim, ir.Binary) and claim.op is ir.BinaryOp.And:
            found += claim.lhs, claim.rhs
    return found


def trip_counts(loop: ForCursor) -> range:
    """Those that its bound and the assertions plainly allow a loop from zero, if it runs."""
    match loop.hi().node():
        case ir.Const(value=count) if count > 0:
            return range(int(count), int(count) + 1)
        case ir.Binary(op=ir.BinaryOp.Mod, rhs=ir.Const(value=divisor)) if divisor > 1:
            return range(1, int(divisor))
        case ir.Intrinsic(function=ir.Function.Min, args=args):
            limits = [n for n in map(literal, args) if n and n > 0]
            return range(1, min(limits) + 1) if limits else ANY_COUNT
        case ir.Var(name=size):
            return _asserted(loop.proc(), size) or ANY_COUNT
    return ANY_COUNT


def _asserted(p: Procedure, size: ir.Sym) -> range:
    least, most = ANY_COUNT[0], ANY_COUNT[-1]
    for claim in claims(p):
        match claim:
            case ir.Binary(op=op, lhs=ir.Var(name=name), rhs=ir.Const(value=n)) if name is size:
                if op in (ir.BinaryOp.Eq, ir.BinaryOp.Ge, ir.BinaryOp.Gt):
                    least = max(least, int(n) + (op is ir.BinaryOp.Gt))
                if op in (ir.BinaryOp.Eq, ir.BinaryOp.Le, ir.BinaryOp.Lt):
                    most = min(most, int(n) - (op is ir.BinaryOp.Lt))
    return range(least, most + 1)


def branches(
    p: Procedure, block: StmtCursor | BlockCursor, cases: Sequence[str]
) -> tuple[Procedure, list[BlockCursor]]:
    """A copy of a block for each case. The last is whatever remains, and is not tested."""
    rest, tested, copies = p.forward(block.as_block()), list(cases[:-1]), []
    p = specialize(p, rest, tested) if tested else p
    rest = p.forward(rest)
    for _ in tested:
        test = expect(IfCursor, rest[0])
        orelse = test.orelse()
        assert isinstance(orelse, BlockCursor)
        copies.append(test.body())
        rest = orelse
    return p, [*copies, rest]
