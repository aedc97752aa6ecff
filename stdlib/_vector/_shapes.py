"""What an expression looks like from a loop: whether it varies, and how it moves through memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Sequence

from loopwright import ir
from loopwright.cursors import (
    AssignCursor,
    Cursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import FormattedExprStr

from .._accesses import Access, slope
from .._nests import scopes
from ..inspection._traversal import operands

# The position of an operand of a statement, then of one of its operands, and so on.
Path = tuple[int, ...]
Declaration = ir.Param | ir.Alloc | ir.WindowStmt


def expr_at(root: Cursor, path: Path) -> ExprCursor:
    for k in path:
        root = operands(root)[k]
    assert isinstance(root, ExprCursor)
    return root


def parts(node: ir.Stmt | ir.Expr, path: Path = ()) -> Iterator[tuple[Path, ir.Expr]]:
    """Every expression under a node, outer before inner."""
    for k, e in enumerate(ir.operands(node)):
        yield (*path, k), e
        yield from parts(e, (*path, k))


def key(e: ir.Expr) -> Hashable:
    """Equal for expressions that are spelt alike."""
    names = (f.name for f in dataclasses.fields(e) if f.name not in ("span", "value"))
    labels = (x for name in names if not isinstance(x := getattr(e, name), ir.Node | tuple))
    return type(e).__name__, repr(getattr(e, "value", "")), *labels, *map(key, ir.operands(e))


def place(access: Access) -> Hashable:
    """Equal for accesses that spell one element."""
    return access.name, *map(key, access.idx)


def operation(e: ir.Expr) -> ir.BinaryOp | ir.UnaryOp | ir.Function | None:
    if isinstance(e, ir.Binary | ir.Unary):
        return e.op
    return e.function if isinstance(e, ir.Intrinsic) else None


def is_lazy(e: ir.Expr) -> bool:
    """Does its first operand decide whether the others are evaluated?"""
    return operation(e) in (ir.Function.Select, ir.BinaryOp.And, ir.BinaryOp.Or)


def is_literal(e: ir.Expr) -> bool:
    """Is it data whose value is made of literals, so that it takes its type from its place?"""
    if e.type is not ir.ScalarType.R or isinstance(e, ir.Read | ir.ReadConfig | ir.Cast):
        return False
    return all(map(is_literal, ir.operands(e)[operation(e) is ir.Function.Select :]))


def concrete(type: ir.ScalarType) -> ir.ScalarType:
    return ir.ScalarType.F32 if type is ir.ScalarType.R else type


def movement(access: Access, variable: ir.Sym) -> tuple[int, int] | None:
    """The one dimension along which an access moves, and its step, if it is as simple as that."""
    moving = [(dim, k) for dim, i in enumerate(access.idx) if (k := slope(i, variable)) != 0]
    if len(moving) != 1 or moving[0][1] is None:
        return None
    return moving[0][0], moving[0][1]


def declarations(at: Cursor) -> dict[ir.Sym, Declaration]:
    """The arguments, allocations and windows of a cursor's proc."""
    root = at.proc().node()
    local = (s for s in ir.walk(root.body) if isinstance(s, ir.Alloc | ir.WindowStmt))
    return {d.name: d for d in (*root.params, *local)}


def source(
    declared: dict[ir.Sym, Declaration], name: ir.Sym, dim: int = 0
) -> tuple[ir.Param | ir.Alloc, int]:
    """The buffer that a name views, and its dimension that the name's `dim` runs along."""
    node = declared[name]
    if not isinstance(node, ir.WindowStmt):
        return node, dim
    assert isinstance(node.window, ir.Window)
    axes = [k for k, i in enumerate(node.window.idx) if isinstance(i, ir.Interval)]
    return source(declared, node.window.name, axes[dim] if axes else 0)


def conjuncts(e: ir.Expr, path: Path = ()) -> list[tuple[Path, ir.Expr]]:
    if isinstance(e, ir.Binary) and e.op is ir.BinaryOp.And:
        return conjuncts(e.lhs, (*path, 0)) + conjuncts(e.rhs, (*path, 1))
    return [(path, e)]


def unit_strides(at: StmtCursor) -> dict[tuple[ir.Sym, int], bool]:
    """What the assertions and the `if`s round a statement say on whether strides are 1."""
    known = {}
    for e in (e for pred in at.proc().node().preds for _, e in conjuncts(pred)):
        known.update(_stride_test(e, True))
    for scope in (s for s in scopes(at) if isinstance(s, IfCursor)):
        is_taken = any(s.is_ancestor_of(at) for s in scope.body())
        for _, e in conjuncts(scope.cond().node()):
            known.update(_stride_test(e, is_taken))
    return known


def _stride_test(e: ir.Expr, holds: bool) -> dict[tuple[ir.Sym, int], bool]:
    match e:
        case (
            ir.Binary(op=ir.BinaryOp.Eq, lhs=ir.Stride() as s, rhs=ir.Const(value=n))
            | ir.Binary(op=ir.BinaryOp.Eq, lhs=ir.Const(value=n), rhs=ir.Stride() as s)
        ):
            return {(s.name, s.dim): holds and n == 1}
    return {}


def body_of(loop: ForCursor) -> Sequence[ir.Stmt]:
    return ir.blocks(loop.node())[0]


def element(write: AssignCursor | ReduceCursor) -> FormattedExprStr:
    """What a statement writes, as `stage_mem` takes it."""
    holes = ", ".join("_" * len(write.idx()))
    return FormattedExprStr(f"{write.name()}[{holes}]" if holes else write.name(), *write.idx())
