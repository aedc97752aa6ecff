"""A callee's body in its caller's terms."""

from __future__ import annotations

from collections.abc import Mapping

from ..analysis.context import Context
from ..frontend.typecheck import Checker
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.scope import Decl
from ..ir.traverse import Block, clone, is_buffer
from .obligations import require_stable


def instantiate(ctx: Context, scope: Mapping[Sym, Decl], call: ir.Call) -> Block:
    """Statements that do what the call does. A window argument becomes a window statement."""
    values: dict[Sym, ir.Expr | Sym] = {}
    windows: list[ir.Stmt] = []
    for param, arg in zip(call.callee.params, call.args, strict=True):
        if isinstance(arg, ir.Window):
            values[param.name] = name = param.name.copy()
            windows.append(ir.WindowStmt(name, arg, call.span))
        elif is_buffer(param):
            values[param.name] = arg.name if isinstance(arg, ir.Read) else arg
        else:
            # The call evaluates it once; the copy evaluates it at each use.
            require_stable(ctx, [arg], call, [call])
            values[param.name] = arg
    return Checker(scope).block([*windows, *clone(call.callee.body, values)])
