"""`extract_subproc`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ...analysis.context import Context
from ...analysis.effects import expr_reads
from ...analysis.wellformed import check_proc
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.config import FieldSym
from ...ir.errors import BoundsError, SchedulingError
from ...ir.scope import Decl
from ...ir.traverse import clone, expr_syms, free_syms, substitute_expr
from ..cursors.statements import BlockCursor
from ..edit import Edit
from ..kinds import Block, Flag, Name
from ..obligations import require_no_escape
from ..primitive import primitive_with_byproduct
from ..sites import context_at, following, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure


def _facts(block: BlockCursor, ctx: Context) -> list[ir.Expr]:
    """What the assertions, loops and branches round a block say, where it still holds."""
    facts = list(block._proc._root.preds)
    for step in block._place.chain()[1:]:
        holder = step.parent and step.parent.stmt
        if isinstance(holder, ir.For):
            facts += [
                make.le(holder.lo, make.var(holder.name)),
                make.lt(make.var(holder.name), holder.hi),
            ]
        elif isinstance(holder, ir.If):
            facts.append(make.eq(holder.cond, make.const(not step.is_in_else)))
    return [
        fact
        for fact in facts
        if all(isinstance(name, FieldSym) for name in expr_reads([fact]))
        if not expr_reads([fact]) or ctx.proves(ctx.condition(fact))
    ]


def _window_facts(ctx: Context, scope: Mapping[Sym, Decl], names: set[Sym]) -> Iterator[ir.Expr]:
    """What a window statement's source says about it, which a parameter would not know."""
    for name, decl in scope.items():
        for dim, extent in enumerate(decl.shape) if name in names else ():
            if not isinstance(decl.node, ir.Param) and make.literal(extent) is None:
                yield make.gt(extent, 0)
            stride = ir.Stride(name, dim, ir.ScalarType.Stride)
            known = ctx.index(stride)
            value = 1 if known.terms else known.const
            if isinstance(decl.node, ir.WindowStmt) and ctx.proves(
                ctx.condition(make.eq(stride, value))
            ):
                yield make.eq(stride, value)


def _subproc(
    name: str,
    block: BlockCursor,
    scope: Mapping[Sym, Decl],
    used: set[Sym],
    facts: Sequence[ir.Expr],
) -> ir.Call:
    """A call to a new proc whose parameters are `used` and the sizes in their shapes."""
    used = used | {sym for each in used & scope.keys() for sym in expr_syms(*scope[each].shape)}
    decls = [decl for sym, decl in scope.items() if sym in used]
    inner: dict[Sym, ir.Expr | Sym] = {d.node.name: d.node.name.copy() for d in decls}
    params: list[ir.Param] = []
    for decl, sym in zip(decls, inner.values(), strict=True):
        if expr_reads(decl.shape) or (decl.is_buffer and decl.type.is_bool() and not decl.shape):
            hint = "take its declaration into the block"
            raise SchedulingError(f"`{sym}` cannot be passed to a proc", at=decl.node, hint=hint)
        assert isinstance(sym, Sym)
        shape = tuple(substitute_expr(e, inner) for e in decl.shape)
        params.append(ir.Param(sym, decl.type, shape, decl.is_window, decl.mem, decl.node.span))
    preds = tuple(
        substitute_expr(fact, inner)
        for fact in facts
        if all(sym in inner or isinstance(sym, FieldSym) for sym in expr_syms(fact))
    )
    span = block._stmts[0].span
    callee = ir.Proc(name, tuple(params), preds, clone(block._stmts, inner), span=span)
    check_proc(callee)
    args = (
        ir.Read(d.node.name, (), d.type) if d.is_buffer else ir.Var(d.node.name, d.type)
        for d in decls
    )
    return ir.Call(callee, tuple(args), span)


@primitive_with_byproduct
def extract_subproc(
    proc: Procedure, block: Block, subproc_name: Name, include_asserts: Flag = True
) -> Edit:
    """Make a block into a new proc and call that. Returns `(proc, subproc)`.

    The new proc asserts what is known about its parameters at the block.
    """
    require_no_escape(block._stmts, following(block), "widen the block, or `lift_alloc` it")
    ctx, scope, used = context_at(block), scope_at(block), free_syms(block._stmts)
    facts = _facts(block, ctx) if include_asserts else []
    try:
        call = _subproc(subproc_name, block, scope, used, facts)
    except BoundsError:
        if not include_asserts:
            raise
        # The proofs in the block rest on more than what it mentions.
        facts += _window_facts(ctx, scope, used)
        control = {sym for sym in expr_syms(*facts) if sym in scope and not scope[sym].is_buffer}
        call = _subproc(subproc_name, block, scope, used | control, facts)
    return Edit.replace(block, [call]).rechecking([call]) + Edit(byproduct=call.callee)
