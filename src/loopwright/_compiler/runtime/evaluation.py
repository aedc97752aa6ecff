"""Expressions, compiled to Python closures over an environment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..ir import nodes as ir
from ..ir.base import Node, Sym
from ..ir.config import FieldSym
from ..ir.errors import InterpreterError, LoopwrightError
from ..ir.nodes import BinaryOp, Function
from ..ir.traverse import operands
from .arithmetic import Operation, constant, conversion, dtype_of, operation, reinterpretation
from .storage import Poison, View

# A control variable maps to its value, a buffer to its `View`, and CONFIGS to the `ConfigState`.
Env: TypeAlias = dict[Sym, Any]
Code: TypeAlias = Callable[[Env], Any]

CONFIGS = Sym("configs")


class ConfigState(dict[Sym, View]):
    """Each field's storage. A field starts as zero."""

    def __missing__(self, field: Sym) -> View:
        assert isinstance(field, FieldSym)
        view = self[field] = View([constant(0, field.type)], output=field.name)
        return view


def compile_expr(e: ir.Expr) -> Code:
    match e:
        case ir.Var(name):
            return lambda env: env[name]
        case ir.Const():
            value = constant(e.value, e.type) if not e.type.is_indexable() else e.value
            return lambda env: value
        case ir.Read(name):
            locate = compile_position(name, e.idx, e)
            return lambda env: env[name].data[locate(env)]
        case ir.Binary() if e.op in (BinaryOp.And, BinaryOp.Or):
            return _connective(e)
        case ir.Binary():
            return _apply(operation(e.op, e.lhs.type), e)
        case ir.Unary():
            return _apply(operation(e.op, e.type), e)
        case ir.Intrinsic(Function.Select):
            return _select(e)
        case ir.Intrinsic():
            return _apply(operation(e.function, e.type), e)
        case ir.Cast() if e.type.is_indexable():
            convert, arg = conversion(e.arg.type, e.type), compile_defined(e.arg, "an index", e)
            return lambda env: convert(arg(env))
        case ir.Cast():
            return _apply(conversion(e.arg.type, e.type), e)
        case ir.Bitcast():
            return _apply(reinterpretation(e.arg.type, e.type), e)
        case ir.ExternCall():
            return _apply(_extern(e), e)
        case ir.Stride(name, dim):
            return lambda env: env[name].strides[dim]
        case ir.ReadConfig():
            field = e.config.symbol(e.field)
            return lambda env: env[CONFIGS][field].data[0]
        case ir.Window():
            return _window(e)


def compile_defined(e: ir.Expr, use: str, at: Node) -> Code:
    """An expression whose value may not be poison, since it decides `use`."""
    code = compile_expr(e)
    if e.type.is_indexable():
        return code

    def defined(env: Env) -> Any:
        value = code(env)
        if type(value) is Poison:
            raise value.error(use, at)
        return value

    return defined


def compile_position(name: Sym, idx: Sequence[ir.Expr], at: Node) -> Code:
    """Where `name[idx]` lies in its buffer's data. The common ranks are written out for speed."""
    indices = [compile_expr(i) for i in idx]

    def of_scalar(env: Env) -> Any:
        view = env[name]
        return view.position((), name, at) if view.is_adrift else view.offset

    def of_vector(env: Env) -> Any:
        view, i = env[name], indices[0](env)
        lo, hi = view.bounds[0]
        if lo <= i < hi and not view.is_adrift:
            return view.offset + i * view.steps[0]
        raise view.out_of_bounds((i,), name, at)

    def of_matrix(env: Env) -> Any:
        view, i, j = env[name], indices[0](env), indices[1](env)
        (top, bottom), (left, right) = view.bounds
        if top <= i < bottom and left <= j < right and not view.is_adrift:
            down, across = view.steps
            return view.offset + i * down + j * across
        raise view.out_of_bounds((i, j), name, at)

    def of_tensor(env: Env) -> Any:
        return env[name].position([index(env) for index in indices], name, at)

    return (of_scalar, of_vector, of_matrix, of_tensor)[min(len(idx), 3)]


def _apply(compute: Operation, e: ir.Expr) -> Code:
    """Apply `compute` to the operands of `e`, unless one is poison."""
    parts = [compile_expr(part) for part in operands(e)]

    def any_arity(env: Env) -> Any:
        values = [part(env) for part in parts]
        for value in values:
            if type(value) is Poison:
                return value
        return compute(*values)

    if len(parts) != 2:
        return any_arity
    lhs, rhs = parts
    if e.type.is_indexable():
        return lambda env: compute(lhs(env), rhs(env))

    def binary(env: Env) -> Any:
        a, b = lhs(env), rhs(env)
        return a if type(a) is Poison else b if type(b) is Poison else compute(a, b)

    return binary


def _connective(e: ir.Binary) -> Code:
    lhs, rhs, undecided = compile_expr(e.lhs), compile_expr(e.rhs), e.op is BinaryOp.And
    return lambda env: rhs(env) if (value := lhs(env)) is undecided else value


def _select(e: ir.Intrinsic) -> Code:
    test = e.args[0]
    cond = compile_defined(test, "an index", e) if e.type.is_indexable() else compile_expr(test)
    then, otherwise = compile_expr(e.args[1]), compile_expr(e.args[2])

    def select(env: Env) -> Any:
        chosen = cond(env)
        return chosen if type(chosen) is Poison else then(env) if chosen else otherwise(env)

    return select


def _extern(e: ir.ExternCall) -> Operation:
    boxes = [dtype_of(arg.type).type for arg in e.args]

    def call(*values: Any) -> Any:
        args = [box(value) for box, value in zip(boxes, values, strict=True)]
        try:
            return constant(e.extern.interpret(args), e.type)
        except LoopwrightError as err:
            err.locate(e)
            raise
        except Exception as err:
            raise InterpreterError(
                f"`interpret` of extern `{e.extern.name()}` failed: {err!r}", at=e
            ) from err

    return call


def _subscript(i: ir.Subscript) -> Code:
    if isinstance(i, ir.Point):
        return compile_expr(i.at)
    lo, hi = compile_expr(i.lo), compile_expr(i.hi)
    return lambda env: (lo(env), hi(env))


def _window(e: ir.Window) -> Code:
    name, subscripts = e.name, [_subscript(i) for i in e.idx]
    return lambda env: env[name].window([subscript(env) for subscript in subscripts])


def compile_view(e: ir.Expr) -> Code:
    """The storage that `e` stands for, as a window statement or a call binds it."""
    match e:
        case ir.Window():
            return _window(e)
        case ir.Read(name, ()):
            return lambda env: env[name]
        case ir.Read():
            return _window(ir.Window(e.name, tuple(map(ir.Point, e.idx)), e.type, e.span))
        case ir.ReadConfig():
            field = e.config.symbol(e.field)
            return lambda env: env[CONFIGS][field]
    value = compile_expr(e)
    return lambda env: View([value(env)])
