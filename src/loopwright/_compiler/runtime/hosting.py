"""Run a GPU program's host code in the interpreter, for a target that has no C to do it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..backend.gpu_program import Kernel, Program
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.gpu import Space
from ..ir.traverse import is_buffer, walk
from .hooks import Argument


class Dispatch(NamedTuple):
    """One launch.

    Attributes:
        kernel: what is launched.
        grid: its blocks along each axis, x first. Some may be 0 or less.
        values: its control arguments, and the host's scalars that it reads.
        shapes: those of the buffers in global memory that it uses.
    """

    kernel: Kernel
    grid: tuple[int, ...]
    values: Mapping[Sym, Any]
    shapes: Mapping[Sym, tuple[int, ...]]


def dispatches(program: Program, arguments: Sequence[Argument]) -> Iterator[Dispatch]:
    """The launches of a call, in order. After the last, the host's own outputs are written."""
    import numpy as np

    from .evaluation import CONFIGS, ConfigState, compile_expr
    from .execution import elements, run_statement
    from .storage import Poison, View

    env: dict[Sym, Any] = {CONFIGS: ConfigState()}
    for param, value, strides, _ in arguments:
        if is_buffer(param):
            data = elements(value) if param.mem.space is Space.Host else []
            value = View(data, value.shape, strides, output=param.name.name)
        env[param.name] = value

    def launch(call: ir.Call) -> Dispatch:
        kernel, values, shapes = program.kernels[call.callee], {}, {}
        for param in call.callee.params:
            given = env[param.name]
            if not is_buffer(param):
                values[param.name] = given
            elif param.mem.space is Space.Host:
                scalar = given.data[given.offset]
                values[param.name] = 0 if isinstance(scalar, Poison) else scalar
            else:
                shapes[param.name] = given.shape
        return Dispatch(kernel, tuple(compile_expr(e)(env) for e in kernel.grid), values, shapes)

    def is_for_device(s: ir.Stmt) -> bool:
        if isinstance(s, ir.Alloc):
            return s.mem.space is Space.Global
        return isinstance(s, ir.Call) and s.callee in program.kernels

    def run(stmts: Sequence[ir.Stmt]) -> Iterator[Dispatch]:
        for s in stmts:
            match s:
                case _ if not any(map(is_for_device, walk([s]))):
                    run_statement(s, env)
                case ir.Alloc():
                    env[s.name] = View([], tuple(compile_expr(e)(env) for e in s.shape))
                case ir.Call():
                    yield launch(s)
                case ir.If():
                    yield from run(s.body if compile_expr(s.cond)(env) else s.orelse)
                case ir.For():
                    for index in range(compile_expr(s.lo)(env), compile_expr(s.hi)(env)):
                        env[s.name] = index
                        yield from run(s.body)

    yield from run(program.host.body)
    for param, array, _, is_written in arguments:
        if is_written and param.mem.space is Space.Host:
            array[...] = np.array(env[param.name].data, array.dtype).reshape(array.shape)
