"""Statements and procs, compiled to Python closures. Precisions must be resolved already."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.config import FieldSym
from ..ir.errors import InterpreterError, KernelError, TypeCheckError
from ..ir.nodes import ScalarType
from ..ir.printer import describe
from ..ir.spelling import REDUCERS
from ..ir.traverse import callees, is_buffer, operands, subexprs, walk
from .arguments import BoundCall
from .arithmetic import constant, operation
from .evaluation import (
    CONFIGS,
    Code,
    ConfigState,
    Env,
    compile_defined,
    compile_expr,
    compile_position,
    compile_view,
)
from .storage import Poison, View, dense_strides

# Each element is a Python object: past this, an allocation would exhaust the machine.
MAX_ELEMENTS = 2**28


def execute(proc: ir.Proc, call: BoundCall, configs: ConfigState) -> None:
    """Run `proc` on copies of its arrays, and write the outputs back only if all went well."""
    env: Env = {**call.values, CONFIGS: configs}
    for name, array in call.arrays.items():
        env[name] = View(elements(array.data), array.shape, array.strides, output=name.name)
    run_body(proc, env)
    for name, array in call.arrays.items():
        if array.is_written:
            results = np.array(env[name].data, array.data.dtype)
            array.data[...] = results.reshape(array.shape)


def run_body(proc: ir.Proc, env: Env) -> None:
    with np.errstate(all="ignore"):
        _body(proc)(env)


def run_statement(s: ir.Stmt, env: Env) -> None:
    with np.errstate(all="ignore"):
        _statement(s)(env)


def config_state(values: Mapping[Sym, Any]) -> ConfigState:
    state = ConfigState()
    with np.errstate(all="ignore"):
        for field, value in values.items():
            assert isinstance(field, FieldSym)
            state[field].data[0] = constant(value, field.type)
    return state


def elements(array: NDArray[Any]) -> list[Any]:
    """An array's values, as the interpreter holds them."""
    flat = array.ravel()
    return flat.tolist() if flat.dtype.kind in "iub" else list(flat)


@cached_on_node
def _body(proc: ir.Proc) -> Code:
    return _block(proc.body)


def _block(stmts: Sequence[ir.Stmt]) -> Code:
    steps = [_statement(s) for s in stmts]

    def run(env: Env) -> None:
        for step in steps:
            step(env)

    return steps[0] if len(steps) == 1 else run


def _statement(s: ir.Stmt) -> Code:
    match s:
        case ir.Assign() | ir.Reduce():
            return _write(s)
        case ir.For():
            return _loop(s)
        case ir.If():
            cond = compile_defined(s.cond, "a branch", s)
            body, orelse = _block(s.body), _block(s.orelse)
            return lambda env: body(env) if cond(env) else orelse(env)
        case ir.Alloc():
            return _allocation(s)
        case ir.Call():
            return _call(s)
        case ir.WindowStmt(name):
            view = compile_view(s.window)
            return lambda env: env.__setitem__(name, view(env))
        case ir.WriteConfig():
            field = s.config.symbol(s.field)
            value = compile_defined(s.rhs, f"the config field `{field}`", s)
            return lambda env: env[CONFIGS][field].data.__setitem__(0, value(env))
        case ir.Pass():
            return lambda env: None


def _write(s: ir.Assign | ir.Reduce) -> Code:
    name, locate, rhs = s.name, compile_position(s.name, s.idx, s), compile_expr(s.rhs)
    combine = operation(REDUCERS[s.op], s.rhs.type) if isinstance(s, ir.Reduce) else None

    def write(env: Env) -> None:
        view, position, value = env[name], locate(env), rhs(env)
        if type(value) is Poison:
            if view.output:
                raise value.error(f"the output `{view.output}`", s)
        elif combine:
            old = view.data[position]
            value = old if type(old) is Poison else combine(old, value)
        view.data[position] = value

    return write


def _loop(s: ir.For) -> Code:
    name, lo, hi, body = s.name, compile_expr(s.lo), compile_expr(s.hi), _block(s.body)

    def loop(env: Env) -> None:
        for index in range(lo(env), hi(env)):
            env[name] = index
            body(env)

    return loop


def _allocation(s: ir.Alloc) -> Code:
    extents, poison = [compile_expr(e) for e in s.shape], Poison(s)

    def allocate(env: Env) -> None:
        shape = tuple([extent(env) for extent in extents])
        if shape and min(shape) < 1:
            raise InterpreterError(f"`{s.name}` would have shape {list(shape)}", at=s)
        if (count := math.prod(shape)) > MAX_ELEMENTS:
            raise KernelError(
                f"cannot allocate `{s.name}`, of shape {list(shape)}",
                at=s,
                hint=f"the interpreter holds at most {MAX_ELEMENTS:,} elements in a buffer",
            )
        env[s.name] = View([poison] * count, shape)

    return allocate


def _argument(param: ir.Param, arg: ir.Expr, s: ir.Call) -> Code:
    if not is_buffer(param):
        return compile_defined(arg, f"the control argument `{param.name}`", s)
    view = compile_view(arg)
    if param.is_window or not param.shape or not _mentions_strides(s.callee):
        return lambda env: view(env).as_parameter()

    def dense(env: Env) -> View:
        # What was proved of the callee's strides holds of dense tensors only.
        given: View = view(env)
        if given.strides != dense_strides(given.shape):
            raise TypeCheckError(
                f"`{s.callee.name}` needs a dense tensor for `{param.name}`, "
                f"but is given a window with strides {list(given.strides)}",
                at=s,
                hint=f"make `{param.name}` a window, as in `[f32][n]`, or with `set_window`",
            )
        return given.as_parameter()

    return dense


@cached_on_node
def _mentions_strides(proc: ir.Proc) -> bool:
    exprs = subexprs([*proc.preds, *(e for s in walk(proc.body) for e in operands(s))])
    return any(isinstance(e, ir.Stride) for e in exprs) or any(
        map(_mentions_strides, callees(proc))
    )


def _call(s: ir.Call) -> Code:
    callee = s.callee
    args = [(p.name, _argument(p, arg, s)) for p, arg in zip(callee.params, s.args, strict=True)]
    broken, body = _contract(callee), _body(callee)

    def call(env: Env) -> None:
        inner = {name: arg(env) for name, arg in args}
        inner[CONFIGS] = env[CONFIGS]
        if fault := broken(inner):
            why, where = fault
            raise InterpreterError(f"in this call of `{callee.name}`, {why}", at=(s, where))
        body(inner)

    return call


@cached_on_node
def _contract(proc: ir.Proc) -> Code:
    """What is wrong with a call's arguments, and the node that says so; None if nothing is."""
    sizes = [p for p in proc.params if p.type is ScalarType.Size]
    shapes = [(p, [compile_expr(e) for e in p.shape]) for p in proc.params if p.shape]
    preds = [(pred, compile_defined(pred, "an assertion", pred)) for pred in proc.preds]

    def broken(env: Env) -> tuple[str, object] | None:
        for p in sizes:
            if env[p.name] < 1:
                return f"the size `{p.name}` is {env[p.name]}", p
        for p, extents in shapes:
            got, expected = list(env[p.name].shape), [extent(env) for extent in extents]
            if got != expected:
                return f"`{p.name}` has shape {got}, not {expected}", p
        for pred, holds in preds:
            if not holds(env):
                return f"the assertion `{describe(pred)}` fails", pred
        return None

    return broken
