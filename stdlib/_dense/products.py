"""Recognise a matrix product in a nest of loops. Nothing here changes a proc."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from loopwright import SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BinaryOpCursor,
    ExprCursor,
    ForCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.memories import DRAM

from .._nests import declaration, literal, scopes, variable, variables
from .steps import claims


class Product(NamedTuple):
    """`target[i, j] += a[i, k] * b[k, j]`. A matrix by a vector has no `j`, the reverse no `i`."""

    i: ForCursor | None
    j: ForCursor | None
    k: ForCursor
    is_commuted: bool  # `b` is written first

    def loops(self) -> list[ForCursor]:
        return [loop for loop in (self.i, self.j, self.k) if loop]


def is_product(e: ExprCursor) -> bool:
    return isinstance(e, BinaryOpCursor) and e.op() == "*"


def factors(total: ReduceCursor) -> tuple[ExprCursor, ExprCursor]:
    product = total.rhs()
    assert isinstance(product, BinaryOpCursor)
    return product.lhs(), product.rhs()


def varies_with(at: StmtCursor, *nodes: ir.Expr | ir.Stmt) -> set[ir.Sym]:
    """The variables in some accesses. A local buffer is a new one in each loop round it."""
    exprs = [e for node in nodes for e in (node.idx if isinstance(node, ir.Reduce) else [node])]
    found = variables(*(e for e in exprs if isinstance(e, ir.Expr)))
    inside = ir.subexprs(e for e in nodes if isinstance(e, ir.Expr))
    for use in (*nodes, *inside):
        if isinstance(use, ir.Read | ir.Reduce):
            local = declaration(at, use.name.name)
            around = scopes(local) if isinstance(local, AllocCursor) else []
            found.update(variable(loop) for loop in around if isinstance(loop, ForCursor))
    return found


def recognise(total: ReduceCursor, root: ForCursor) -> Product:
    """Choose the loops of the product, from those between `root` and a sum of products."""
    loops = [s for s in scopes(total) if isinstance(s, ForCursor) and root.is_ancestor_of(s)]
    left, right = (varies_with(total, factor.node()) for factor in factors(total))
    target = varies_with(total, total.node())
    sums = [loop for loop in loops if variable(loop) in (left & right) - target]
    of_left = [loop for loop in loops if variable(loop) in (left & target) - right]
    of_right = [loop for loop in loops if variable(loop) in (right & target) - left]
    if not sums or not (of_left or of_right):
        raise SchedulingError(
            "this sum is not a matrix product",
            at=total,
            hint="one loop must index both factors but not the target, and another the target "
            "and one factor",
        )

    def place_in_target(loop: ForCursor) -> int:
        used = [variable(loop) in variables(i.node()) for i in total.idx()]
        return max((dim for dim, is_used in enumerate(used) if is_used), default=-1)

    # The innermost loop wins a tie. Of several sums, the longest is best spent in registers.
    k = max(sums, key=lambda loop: literal(loop.hi().node()) or float("inf"))
    last = max((loop for loop in loops if loop in of_left + of_right), key=place_in_target)
    is_commuted = last in of_left
    if others := of_right if is_commuted else of_left:
        return Product(max(others, key=place_in_target), last, k, is_commuted)
    if layout(factors(total)[not is_commuted], total, (last, k)) == (1, 0):
        return Product(None, last, k, is_commuted)
    return Product(last, None, k, not is_commuted)


def layout(
    access: ExprCursor | ReduceCursor | AssignCursor, at: StmtCursor, loops: Sequence[ForCursor]
) -> tuple[int, ...] | None:
    """The order in which loops index an access, if a window of contiguous rows can hold it."""
    if not isinstance(access, ReadCursor | ReduceCursor | AssignCursor):
        return None
    order, indices = [], [i.node() for i in access.idx()]
    for index in indices:
        used = [k for k, loop in enumerate(loops) if variable(loop) in variables(index)]
        if len(used) > 1 or (used and not _steps_by_one(index, variable(loops[used[0]]))):
            return None
        order += used
    if sorted(order) != list(range(len(loops))):
        return None
    is_last = not variables(indices[-1]).isdisjoint(map(variable, loops))
    return tuple(order) if is_last and _has_contiguous_rows(at, access.name()) else None


def _steps_by_one(e: ir.Expr, name: ir.Sym) -> bool:
    match e:
        case ir.Binary(op=ir.BinaryOp.Add | ir.BinaryOp.Sub) if name not in variables(e.rhs):
            return _steps_by_one(e.lhs, name)
        case ir.Binary(op=ir.BinaryOp.Add) if name not in variables(e.lhs):
            return _steps_by_one(e.rhs, name)
    return isinstance(e, ir.Var)


def _has_contiguous_rows(at: StmtCursor, name: str) -> bool:
    buffer = declaration(at, name)
    node = buffer.node()
    if not issubclass(buffer.mem(), DRAM):
        return False
    if not (isinstance(node, ir.Param) and node.is_window):
        return True
    for claim in claims(at.proc()):
        match claim:
            case ir.Binary(op=ir.BinaryOp.Eq, lhs=ir.Stride() as stride, rhs=ir.Const(value=1)):
                if stride.name is node.name and stride.dim == len(node.shape) - 1:
                    return True
    return False
