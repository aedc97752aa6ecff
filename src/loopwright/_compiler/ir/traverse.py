"""Generic walks over the IR, and copies with parts changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter, is_
from typing import Any, TypeAlias

from .base import Sym, cached_on_node, fresh_id
from .nodes import (
    Alloc,
    Assign,
    Binary,
    Bitcast,
    Call,
    Cast,
    Const,
    Expr,
    ExternCall,
    For,
    If,
    Interval,
    Intrinsic,
    Param,
    Point,
    Proc,
    Read,
    ReadConfig,
    Reduce,
    Stmt,
    Stride,
    Subscript,
    Unary,
    Var,
    Window,
    WindowStmt,
    WriteConfig,
)

Block: TypeAlias = tuple[Stmt, ...]

# Statements that bind a name, and expressions that use one.
BINDERS = (For, Alloc, WindowStmt)
NAMED = (Var, Read, Window, Stride)


def is_buffer(param: Param) -> bool:
    """Is this parameter data, passed by reference, rather than a control value?"""
    return bool(param.shape) or not param.type.is_control()


def _window_ends(window: Window) -> tuple[Expr, ...]:
    ends: tuple[Expr, ...] = ()
    for i in window.idx:
        ends += (i.at,) if isinstance(i, Point) else (i.lo, i.hi)
    return ends


# A table, because every walk calls this for every node.
_OPERANDS: dict[type, Callable[[Any], tuple[Expr, ...]]] = {
    Binary: attrgetter("lhs", "rhs"),
    Read: attrgetter("idx"),
    Window: _window_ends,
    For: attrgetter("lo", "hi"),
    Alloc: attrgetter("shape"),
    If: lambda s: (s.cond,),
    WindowStmt: lambda s: (s.window,),
    WriteConfig: lambda s: (s.rhs,),
    **dict.fromkeys((Assign, Reduce), lambda s: (*s.idx, s.rhs)),
    **dict.fromkeys((Call, Intrinsic, ExternCall), attrgetter("args")),
    **dict.fromkeys((Unary, Cast, Bitcast), lambda e: (e.arg,)),
}


def operands(node: Expr | Stmt) -> tuple[Expr, ...]:
    """The expressions directly under a node, in source order."""
    get = _OPERANDS.get(type(node))
    return get(node) if get else ()


def subscripts(use: Read | Window | Assign | Reduce) -> list[Subscript]:
    """Its indices as a window has them: a plain index is a point."""
    return [i if isinstance(i, Subscript) else Point(i) for i in use.idx]


def _same(old: Sequence[object], new: Sequence[object]) -> bool:
    return len(old) == len(new) and all(map(is_, old, new))


def with_operands(e: Expr, new: Sequence[Expr]) -> Expr:
    """`e` over other operands; `e` itself if none changed."""
    if _same(operands(e), new):
        return e
    match e:
        case Binary():
            return Binary(e.op, new[0], new[1], e.type, e.span)
        case Read():
            return Read(e.name, tuple(new), e.type, e.span)
        case Intrinsic() | ExternCall():
            return replace(e, args=tuple(new))
        case Unary() | Cast() | Bitcast():
            return replace(e, arg=new[0])
        case Window():
            ends = iter(new)
            idx: list[Subscript] = [
                Point(next(ends)) if isinstance(i, Point) else Interval(next(ends), next(ends))
                for i in e.idx
            ]
            return replace(e, idx=tuple(idx))
    raise AssertionError(f"{e} has no operands")


def with_exprs(s: Stmt, new: Sequence[Expr]) -> Stmt:
    """`s`, with its id, over other operands; `s` itself if none changed."""
    if _same(operands(s), new):
        return s
    match s:
        case Assign() | Reduce():
            return replace(s, idx=tuple(new[:-1]), rhs=new[-1])
        case For():
            return replace(s, lo=new[0], hi=new[1])
        case Call():
            return replace(s, args=tuple(new))
        case If():
            return replace(s, cond=new[0])
        case Alloc():
            return replace(s, shape=tuple(new))
        case WindowStmt():
            return replace(s, window=new[0])
        case WriteConfig():
            return replace(s, rhs=new[0])
    raise AssertionError(f"{s} has no operands")


def blocks(node: Stmt | Proc) -> tuple[Block, ...]:
    """The bodies that it holds directly: one for a loop or a proc, two for an `if`."""
    if isinstance(node, For | Proc):
        return (node.body,)
    return (node.body, node.orelse) if isinstance(node, If) else ()


def with_blocks(s: Stmt, new: Sequence[Sequence[Stmt]]) -> Stmt:
    """`s`, with its id, over other blocks; `s` itself if none changed."""
    if all(map(_same, blocks(s), new)):
        return s
    if isinstance(s, For):
        return For(s.name, s.lo, s.hi, tuple(new[0]), s.kind, s.threads, s.span, s.id)
    assert isinstance(s, If)
    return If(s.cond, tuple(new[0]), tuple(new[1]), s.span, s.id)


def walk(stmts: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement in source order, outer before inner."""
    stack = list(stmts)[::-1]
    while stack:
        s = stack.pop()
        yield s
        if isinstance(s, For):
            stack += s.body[::-1]
        elif isinstance(s, If):
            stack += (s.body + s.orelse)[::-1]


def subexprs(exprs: Iterable[Expr]) -> Iterator[Expr]:
    """Every expression in source order, outer before inner."""
    stack = list(exprs)[::-1]
    while stack:
        e = stack.pop()
        yield e
        stack += operands(e)[::-1]


def rewrite_expr(e: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every subexpression, operands first."""
    parts = operands(e)
    return rule(with_operands(e, [rewrite_expr(part, rule) for part in parts]) if parts else e)


def rewrite_stmts(
    stmts: Iterable[Stmt],
    on_expr: Callable[[Expr], Expr] | None = None,
    on_stmt: Callable[[Stmt], Stmt] | None = None,
    where: Callable[[Stmt], bool] | None = None,
) -> Block:
    """Apply the rules to everything in `stmts`, children first, keeping the statements' ids.

    A statement for which `where` is false is left alone, with all that it holds.
    """

    def visit(s: Stmt) -> Stmt:
        if where and not where(s):
            return s
        if on_expr:
            s = with_exprs(s, [rewrite_expr(e, on_expr) for e in operands(s)])
        if inner := blocks(s):
            s = with_blocks(s, [[visit(child) for child in block] for block in inner])
        return on_stmt(s) if on_stmt else s

    return tuple(map(visit, stmts))


def expr_syms(*exprs: Expr) -> set[Sym]:
    """The variables, buffers and config fields that the expressions mention."""
    found = set()
    for e in subexprs(exprs):
        if isinstance(e, NAMED):
            found.add(e.name)
        elif isinstance(e, ReadConfig):
            found.add(e.config.symbol(e.field))
    return found


@cached_on_node
def stmt_syms(s: Stmt) -> frozenset[Sym]:
    """What a statement mentions and does not itself declare."""
    found = expr_syms(*operands(s))
    if isinstance(s, Assign | Reduce):
        found.add(s.name)
    for block in blocks(s):
        found |= free_syms(block)
    if isinstance(s, For):
        found.discard(s.name)
    return frozenset(found)


def free_syms(stmts: Sequence[Stmt]) -> set[Sym]:
    found: set[Sym] = set()
    for s in stmts:
        found |= stmt_syms(s)
    return found - declared_syms(stmts)


def declared_syms(stmts: Iterable[Stmt]) -> set[Sym]:
    """The buffers and windows that these statements leave in scope for what follows them."""
    return {s.name for s in stmts if isinstance(s, Alloc | WindowStmt)}


def _substitution(values: Mapping[Sym, Expr | Sym]) -> Callable[[Expr], Expr]:
    def rule(e: Expr) -> Expr:
        if isinstance(e, NAMED) and (new := values.get(e.name)) is not None:
            return replace(e, name=new) if isinstance(new, Sym) else new
        return e

    return rule


def substitute_expr(e: Expr, values: Mapping[Sym, Expr | Sym]) -> Expr:
    """Put an expression for a control variable, or another symbol for any name."""
    return rewrite_expr(e, _substitution(values))


def _renamed(s: Stmt, values: Mapping[Sym, Expr | Sym]) -> Stmt:
    if isinstance(s, (Assign, Reduce, *BINDERS)) and isinstance(new := values.get(s.name), Sym):
        return replace(s, name=new)
    return s


def substitute(stmts: Iterable[Stmt], values: Mapping[Sym, Expr | Sym]) -> Block:
    """`substitute_expr` throughout `stmts`, which keep their ids."""
    return rewrite_stmts(
        stmts,
        _substitution(values),
        lambda s: _renamed(s, values),
        where=lambda s: not stmt_syms(s).isdisjoint(values),
    )


def clone(stmts: Sequence[Stmt], values: Mapping[Sym, Expr | Sym] | None = None) -> Block:
    """A copy with fresh ids and fresh symbols for what it declares, and `values` substituted."""
    names: dict[Sym, Expr | Sym] = dict(values or {})
    names.update((s.name, s.name.copy()) for s in walk(stmts) if isinstance(s, BINDERS))
    return rewrite_stmts(
        stmts, _substitution(names), lambda s: replace(_renamed(s, names), id=fresh_id())
    )


def inlined(call: Call) -> Block:
    """The callee's body over the call's arguments. A window argument becomes a window statement.

    The call evaluates a control argument once, and the copy at each use.
    """
    values: dict[Sym, Expr | Sym] = {}
    windows: list[Stmt] = []
    for param, arg in zip(call.callee.params, call.args, strict=True):
        if isinstance(arg, Window):
            values[param.name] = name = param.name.copy()
            windows.append(WindowStmt(name, arg, call.span))
        else:
            values[param.name] = arg.name if isinstance(arg, Read) and is_buffer(param) else arg
    return (*windows, *clone(call.callee.body, values))


def loop_like(loop: For, body: Sequence[Stmt]) -> For:
    """A new loop over the same range, for statements that are taken out of `loop`."""
    name = loop.name.copy()
    body = substitute(body, {loop.name: name})
    return For(name, loop.lo, loop.hi, body, loop.kind, loop.threads, loop.span)


def label(e: Expr) -> object:
    """All that tells `e` from another expression with the same operands."""
    match e:
        case Var() | Read():
            return (type(e), e.name)
        case Const():
            # By text, since 0.0 and -0.0 differ and a NaN is itself. 1 and 1.0 are one number, but
            # where a type cannot hold it, 300 wraps and 300.0 saturates.
            value = float(e.value) if 0 <= e.value <= 127 else e.value
            return (Const, repr(value), e.type.is_control())
        case Binary() | Unary():
            return e.op
        case Cast() | Bitcast():
            return (type(e), e.type)
        case Intrinsic():
            return e.function
        case ExternCall():
            return e.extern
        case Window():
            return (Window, e.name, tuple(type(i) for i in e.idx))
        case Stride():
            return (Stride, e.name, e.dim)
        case ReadConfig():
            return e.config.symbol(e.field)


def expr_key(e: Expr) -> tuple[object, ...]:
    """A hashable value that is equal for expressions that are spelt the same."""
    return (label(e), *map(expr_key, operands(e)))


def same_exprs(a: Iterable[Expr], b: Iterable[Expr]) -> bool:
    return list(map(expr_key, a)) == list(map(expr_key, b))


def callees(proc: Proc) -> list[Proc]:
    """The procs that `proc` calls directly, in order of first call."""
    return list(dict.fromkeys(s.callee for s in walk(proc.body) if isinstance(s, Call)))


def call_order(procs: Iterable[Proc]) -> list[Proc]:
    """`procs` and all that they call, each once, callees first."""
    order: dict[Proc, None] = {}

    def visit(proc: Proc) -> None:
        if proc not in order:
            for callee in callees(proc):
                visit(callee)
            order[proc] = None

    for proc in procs:
        visit(proc)
    return list(order)
