"""Give each operation a statement of its own, with operands in new scalars."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from loopwright import DRAM, ArgumentTypeError, Memory, Procedure, ir
from loopwright.cursors import (
    AllocCursor,
    AssignCursor,
    BinaryOpCursor,
    Cursor,
    ExprCursor,
    ExprListCursor,
    ExternFunctionCursor,
    InvalidCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
    UnaryMinusCursor,
)
from loopwright.primitives import bind_expr, set_memory, set_precision

from .._effects import symbol
from .._nests import Stmts, block_at, expect, require_proc, statements, stmt_at
from .._recorded import stage_mem_
from .._records import recording
from .._scope import WHOLE
from ..inspection import (
    are_exprs_equal,
    get_unique_names,
    is_add,
    is_literal,
    is_mul,
    is_select,
)
from ..inspection._traversal import operands
from ._shapes import declarations, element, expr_at, parts, source

Exprs = ExprCursor | ExprListCursor | Sequence[ExprCursor] | str
# The operands of a fused operation. The expressions of an inner list share one operand.
Rule = Callable[[Procedure, ExprCursor], Sequence[ExprCursor | list[ExprCursor]] | None]


class Bound(NamedTuple):
    alloc: AllocCursor
    bound_expr: ExprCursor
    expr_reads: list[ExprCursor]


def exprs_at(p: Procedure, exprs: Exprs) -> list[ExprCursor]:
    require_proc(p)
    items: list[Any] = list(exprs) if isinstance(exprs, list | tuple | ExprListCursor) else [exprs]
    found = [p.find(e) if isinstance(e, str) else p.forward(e) for e in items]
    if not found or not all(isinstance(e, ExprCursor) for e in found):
        raise ArgumentTypeError(f"expected one or more expressions, not {exprs!r}")
    return found


def _placed(p: Procedure, alloc: AllocCursor, precision: Any, memory: type[Memory]) -> Procedure:
    """The precision "R" leaves a buffer's own."""
    if str(precision) not in ("R", str(p.forward(alloc).type())):
        p = set_precision(p, alloc, precision)
    return set_memory(p, alloc, memory)


@recording
def bind_and_set_expr(
    proc: Procedure, exprs: Exprs, precision: Any, memory: type[Memory], new_name: str | None = None
) -> tuple[Procedure, Bound]:
    """`bind_expr`, into a scalar of this precision and memory."""
    uses = exprs_at(proc, exprs)
    old = set(declarations(uses[0]))
    proc = bind_expr(proc, uses, new_name or next(get_unique_names(proc)))
    allocs = (s for s in statements(proc.body()) if isinstance(s, AllocCursor))
    alloc = next(s for s in allocs if symbol(s) not in old)
    fill = expect(AssignCursor, alloc.next())
    reads = [
        expr_at(s, path)
        for s in statements(fill.expand(0, None))
        for path, e in parts(s.node())
        if isinstance(e, ir.Read) and e.name is symbol(alloc)
    ]
    return _placed(proc, alloc, precision, memory), Bound(alloc, fill.rhs(), reads)


def _memory_of(access: ExprCursor | StmtCursor) -> type[Memory]:
    return source(declarations(access), symbol(access))[0].mem


def stage_expr_into_memory(
    proc: Procedure, exprs: Exprs, precision: Any, memory: type[Memory]
) -> tuple[Procedure, ExprCursor]:
    """As `bind_and_set_expr`, unless it is a read from that memory. Gives the expression too."""
    uses = exprs_at(proc, exprs)
    if isinstance(uses[0].node(), ir.Read) and _memory_of(uses[0]) is memory:
        return proc, uses[0]
    proc, bound = bind_and_set_expr(proc, uses, precision, memory, rc=True)
    return proc, bound.bound_expr


def fma_rule(proc: Procedure, expr: ExprCursor) -> list[ExprCursor] | None:
    """The operands of `a * b + c` or `c + a * b`, or of the product in `x += a * b`."""
    (expr,) = exprs_at(proc, expr)
    if not isinstance(expr, BinaryOpCursor):
        return None
    owner = expr.parent()
    if is_mul(proc, expr) and isinstance(owner, ReduceCursor):
        is_sum = getattr(owner.node(), "op", None) is ir.ReduceOp.Add
        return [expr.lhs(), expr.rhs()] if is_sum else None
    for product, other in ((expr.lhs(), expr.rhs()), (expr.rhs(), expr.lhs())):
        if is_add(proc, expr) and isinstance(product, BinaryOpCursor) and is_mul(proc, product):
            return [product.lhs(), product.rhs(), other]
    return None


def abs_rule(proc: Procedure, expr: ExprCursor) -> list[list[ExprCursor]] | None:
    """The one operand of `select(0.0, x, x, -x)`, in its three places."""
    (expr,) = exprs_at(proc, expr)
    if isinstance(expr, ExternFunctionCursor) and is_select(proc, expr) and len(expr.args()) == 4:
        zero, x, same, negated = expr.args()
        if is_literal(proc, zero, 0) and isinstance(negated, UnaryMinusCursor):
            places = [x, same, negated.arg()]
            return [places] if all(are_exprs_equal(proc, x, e) for e in places) else None
    return None


def _writes(p: Procedure, block: Stmts | InvalidCursor) -> list[AssignCursor | ReduceCursor]:
    require_proc(p)
    found = statements(p.body() if isinstance(block, InvalidCursor) else block_at(p, block))
    return [s for s in found if isinstance(s, AssignCursor | ReduceCursor)]


def stage_compute(
    proc: Procedure,
    block: Stmts | InvalidCursor = WHOLE,
    precision: Any = "R",
    memory: type[Memory] = DRAM,
    children_ops: Sequence[Rule] = (),
) -> Procedure:
    """Make every write a load, a store or one operation on scalars in `memory`.

    An expression for which one of the rules `children_ops` gives operands is one operation.
    """

    def split(p: Procedure, e: ExprCursor) -> Procedure:
        e = p.forward(e)
        fused = next(filter(None, (rule(p, e) for rule in children_ops)), None)
        own = [] if isinstance(e, ReadCursor) else operands(e)
        for operand in fused or [x for x in own if isinstance(x, ExprCursor)]:
            first = operand[0] if isinstance(operand, list) else operand
            if first.type().is_numeric():
                p, staged = stage_expr_into_memory(p, operand, precision, memory)
                p = split(p, staged)
        return p

    for s in _writes(proc, block):
        s = proc.forward(s)
        is_in_place = _memory_of(s) is memory
        if isinstance(s, ReduceCursor) and not is_in_place:
            name = next(get_unique_names(proc))
            proc, staged = stage_mem_(proc, s, element(s), name, rc=True)
            proc = _placed(proc, staged.alloc, precision, memory)
        rhs = proc.forward(s).rhs()
        if isinstance(s, ReduceCursor):
            is_in_place = any(rule(proc, rhs) for rule in children_ops) and is_mul(proc, rhs)
        if not is_in_place and rhs.type().is_numeric():
            proc, rhs = stage_expr_into_memory(proc, rhs, precision, memory)
        proc = split(proc, rhs)
    return proc


def dealias(proc: Procedure, stmt: Stmts) -> Procedure:
    """Copy operands of a write, within their memory, until no buffer occurs in it twice."""
    s = stmt_at(proc, stmt)
    if not isinstance(s, AssignCursor | ReduceCursor):
        raise ArgumentTypeError("expected an assignment or a reduction", at=s)
    declared = declarations(s)
    taken = {source(declared, symbol(s))[0]}
    for read in _value_reads(s.rhs()):
        buffer, _ = source(declared, symbol(read))
        if buffer in taken:
            proc = bind_and_set_expr(proc, read, "R", buffer.mem)
        taken.add(buffer)
    return proc


def _value_reads(e: Cursor) -> list[ReadCursor]:
    if isinstance(e, ReadCursor):
        return [e] if isinstance(e.node(), ir.Read) else []
    return [read for part in operands(e) for read in _value_reads(part)]


def dealiasing_pass(proc: Procedure, block: Stmts | InvalidCursor = WHOLE) -> Procedure:
    """`dealias` at every write."""
    for s in _writes(proc, block):
        proc = dealias(proc, s)
    return proc
