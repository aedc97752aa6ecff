"""A callee's body in its caller's terms."""

from __future__ import annotations

from collections.abc import Mapping

from ..analysis.context import Context
from ..frontend.typecheck import Checker
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.scope import Decl
from ..ir.traverse import Block, inlined, is_buffer
from .obligations import require_stable


def instantiate(ctx: Context, scope: Mapping[Sym, Decl], call: ir.Call) -> Block:
    """Statements that do what the call does. A window argument becomes a window statement."""
    pairs = zip(call.callee.params, call.args, strict=True)
    require_stable(ctx, [arg for param, arg in pairs if not is_buffer(param)], call, [call])
    return Checker(scope).block(inlined(call))
