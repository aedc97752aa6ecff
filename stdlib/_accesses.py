"""The reads and writes in some statements, and how their indices move with a loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loopwright import ir

from ._nests import variables

Access = ir.Read | ir.Assign | ir.Reduce


def accesses_in(stmts: Iterable[ir.Stmt]) -> Iterator[Access]:
    for s in ir.walk(stmts):
        yield from (e for e in ir.subexprs(ir.operands(s)) if isinstance(e, ir.Read))
        if isinstance(s, ir.Assign | ir.Reduce):
            yield s


def reads_data(*exprs: ir.Expr) -> bool:
    return any(isinstance(e, ir.Read | ir.ReadConfig) for e in ir.subexprs(exprs))


def slope(e: ir.Expr, variable: ir.Sym) -> int | None:
    """How far an index moves when the variable rises by one, if that is constant."""
    if variable not in variables(e):
        return 0
    match e:
        case ir.Var():
            return 1
        case ir.Unary(op=ir.UnaryOp.Neg, arg=arg):
            return _scaled(slope(arg, variable), -1)
        case ir.Binary(op=ir.BinaryOp.Add | ir.BinaryOp.Sub, lhs=lhs, rhs=rhs):
            a, b = slope(lhs, variable), slope(rhs, variable)
            return None if a is None or b is None else a + b if e.op is ir.BinaryOp.Add else a - b
        case (
            ir.Binary(op=ir.BinaryOp.Mul, lhs=ir.Const(value=factor), rhs=other)
            | ir.Binary(op=ir.BinaryOp.Mul, lhs=other, rhs=ir.Const(value=factor))
        ):
            return _scaled(slope(other, variable), int(factor))
    return None


def _scaled(value: int | None, factor: int) -> int | None:
    return None if value is None else value * factor
