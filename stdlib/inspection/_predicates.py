"""Tests of statements and expressions. One of another kind gives False, unless a loop is needed."""

from __future__ import annotations

from loopwright import Procedure
from loopwright.cursors import (
    AssignCursor,
    BinaryOpCursor,
    CallCursor,
    Cursor,
    ExternFunctionCursor,
    ForCursor,
    IfCursor,
    LiteralCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
    UnaryMinusCursor,
    WindowExprCursor,
)

from .._effects import symbol
from ._arguments import forwarded, forwarded_as, of_kind
from ._navigation import storage


def is_stmt(proc: Procedure, c: Cursor) -> bool:
    """One statement of any kind, and not a block, a gap or an expression."""
    return isinstance(forwarded(proc, c), StmtCursor)


def is_if(proc: Procedure, c: Cursor) -> bool:
    """An `if` statement."""
    return isinstance(forwarded(proc, c), IfCursor)


def is_loop(proc: Procedure, c: Cursor) -> bool:
    """A loop of any kind."""
    return isinstance(forwarded(proc, c), ForCursor)


def is_assign(proc: Procedure, c: Cursor) -> bool:
    """`x[i] = e`"""
    return isinstance(forwarded(proc, c), AssignCursor)


def is_reduce(proc: Procedure, c: Cursor) -> bool:
    """`x[i] += e`, or a reduction with another operator."""
    return isinstance(forwarded(proc, c), ReduceCursor)


def is_write(proc: Procedure, c: Cursor) -> bool:
    """An assignment, or a reduction with any operator."""
    return is_assign(proc, c) or is_reduce(proc, c)


def is_access(proc: Procedure, c: Cursor) -> bool:
    """A read or a write."""
    return is_read(proc, c) or is_write(proc, c)


def is_copy(proc: Procedure, c: Cursor) -> bool:
    """`a = b`, of two buffers in one memory."""
    c = forwarded(proc, c)
    if not isinstance(c, AssignCursor) or not isinstance(c.rhs(), ReadCursor):
        return False
    if c.rhs().type().is_indexable():
        return False
    target, source = storage(c, symbol(c)), storage(c, symbol(c.rhs()))
    return target is not None and source is not None and target.mem() is source.mem()


def is_start_of_body(proc: Procedure, c: Cursor) -> bool:
    """Is the statement the first of its block?"""
    return not forwarded_as(proc, c, StmtCursor).prev()


def is_end_of_body(proc: Procedure, c: Cursor) -> bool:
    """Is the statement the last of its block?"""
    return not forwarded_as(proc, c, StmtCursor).next()


def check_is_loop(proc: Procedure, c: Cursor) -> None:
    """Raise a `TypeError` unless it is a loop."""
    forwarded_as(proc, c, ForCursor)


def is_single_stmt_loop(proc: Procedure, c: Cursor) -> bool:
    """Is the loop's body one statement?"""
    return len(forwarded_as(proc, c, ForCursor).body()) == 1


def is_loop_bounds_const(proc: Procedure, c: Cursor) -> bool:
    """Are both of the loop's bounds literals?"""
    loop = forwarded_as(proc, c, ForCursor)
    return is_literal(proc, loop.lo()) and is_literal(proc, loop.hi())


def is_binop(proc: Procedure, expr: Cursor, op: str | None = None) -> bool:
    """An operator with two operands; with `op`, the one that is written so."""
    expr = forwarded(proc, expr)
    return isinstance(expr, BinaryOpCursor) and op in (None, expr.op())


def is_add(proc: Procedure, expr: Cursor) -> bool:
    """`a + b`"""
    return is_binop(proc, expr, "+")


def is_sub(proc: Procedure, expr: Cursor) -> bool:
    """`a - b`"""
    return is_binop(proc, expr, "-")


def is_mul(proc: Procedure, expr: Cursor) -> bool:
    """`a * b`"""
    return is_binop(proc, expr, "*")


def is_div(proc: Procedure, expr: Cursor) -> bool:
    """`a / b`"""
    return is_binop(proc, expr, "/")


def is_mod(proc: Procedure, expr: Cursor) -> bool:
    """`a % b`"""
    return is_binop(proc, expr, "%")


def is_unary_minus(proc: Procedure, expr: Cursor) -> bool:
    """`-a`"""
    return isinstance(forwarded(proc, expr), UnaryMinusCursor)


def is_builtin(proc: Procedure, expr: Cursor, name: str) -> bool:
    """A call of the extern, or of the language's own function, with this name."""
    expr = forwarded(proc, expr)
    return isinstance(expr, ExternFunctionCursor) and expr.name() == name


def is_select(proc: Procedure, expr: Cursor) -> bool:
    """A call of `select`, with three operands or four."""
    return is_builtin(proc, expr, "select")


def is_relu(proc: Procedure, expr: Cursor) -> bool:
    """A call of `relu`."""
    return is_builtin(proc, expr, "relu")


def is_sin(proc: Procedure, expr: Cursor) -> bool:
    """A call of `sin`."""
    return is_builtin(proc, expr, "sin")


def is_literal(proc: Procedure, expr: Cursor, value: float | None = None) -> bool:
    """A literal; with `value`, one that equals it."""
    expr = forwarded(proc, expr)
    return isinstance(expr, LiteralCursor) and value in (None, expr.value())


def is_read(proc: Procedure, read: Cursor, name: str | None = None) -> bool:
    """A read of a buffer or a variable; with `name`, of that one."""
    read = forwarded(proc, read)
    return isinstance(read, ReadCursor) and name in (None, read.name())


def check_call_mem_types(call_cursor: Cursor) -> bool:
    """Is each buffer that a call passes in its parameter's memory, or in a subclass of that?"""
    call = of_kind(call_cursor, CallCursor)
    for arg, param in zip(call.args(), call.subproc().args(), strict=True):
        is_buffer = param.is_tensor() or not param.type().is_control()
        if is_buffer and isinstance(arg, ReadCursor | WindowExprCursor):
            given = storage(call, symbol(arg))
            if given and not issubclass(given.mem(), param.mem()):
                return False
    return True
