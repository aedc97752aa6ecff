"""What is in scope at a cursor, and what is known there."""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.accesses import Trail, operand_contexts, visit
from ..analysis.context import Context
from ..analysis.precision import concrete, converted_type, operand_types
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.scope import Decl, declaration
from ..ir.traverse import Block, operands
from .cursors.expressions import ExprCursor
from .cursors.statements import GapCursor, StmtCursor, StmtCursorPrototype
from .places import Place


def _position(cursor: StmtCursorPrototype) -> int:
    return cursor._position if isinstance(cursor, GapCursor) else cursor._place.position


def context_in(proc: ir.Proc, place: Place, track_data: bool = False) -> Context:
    ctx = Context.of(proc, track_data)
    for step in place.chain():
        holder = step.parent and step.parent.stmt
        if isinstance(holder, ir.For):
            ctx = ctx.enter_loop(holder)
        elif isinstance(holder, ir.If):
            ctx = ctx.enter_branch(holder, not step.is_in_else)
        ctx = ctx.after(*step.block[: step.position])
    return ctx


def context_at(cursor: StmtCursorPrototype, track_data: bool = False) -> Context:
    """Just before a statement or a block, or in a gap."""
    return context_in(cursor._proc._root, cursor._place.sibling(_position(cursor)), track_data)


def scope_at(cursor: StmtCursorPrototype) -> dict[Sym, Decl]:
    """The visible declarations, outermost first."""
    scope: dict[Sym, Decl] = {}
    for param in cursor._proc._root.params:
        scope[param.name] = declaration(param, scope)
    for step in cursor._place.sibling(_position(cursor)).chain():
        if step.parent and isinstance(loop := step.parent.stmt, ir.For):
            scope[loop.name] = declaration(loop, scope)
        for s in step.block[: step.position]:
            if isinstance(s, ir.Alloc | ir.WindowStmt):
                scope[s.name] = declaration(s, scope)
    return scope


def following(cursor: StmtCursorPrototype) -> Block:
    """The statements of its block after a statement or a block."""
    last = cursor._ends()[-1]
    return last.block[last.position + 1 :]


def owner_of(cursor: ExprCursor) -> StmtCursor:
    assert isinstance(cursor._owner, StmtCursor), "primitives refuse an argument's extents"
    return cursor._owner


def expr_context(cursor: ExprCursor, track_data: bool = False) -> Context:
    owner = owner_of(cursor)
    ctx, e = context_at(owner, track_data), owner._operands()[cursor._path[0]]
    for k in cursor._path[1:]:
        ctx, e = operand_contexts(ctx, e)[k], operands(e)[k]
    return ctx


def operand_type(s: ir.Stmt, k: int, target: ir.ScalarType) -> ir.ScalarType:
    """The type in which a statement's operand is computed; `target` is what it writes to."""
    e = operands(s)[k]
    is_stored = isinstance(s, ir.Assign | ir.Reduce | ir.WriteConfig) and k == len(operands(s)) - 1
    return converted_type(e, target) if is_stored else concrete(e.type)


def target_type(ctx: Context, s: ir.Stmt) -> ir.ScalarType:
    if isinstance(s, ir.WriteConfig):
        return s.config.lookup_type(s.field)
    return ctx.view(s.name).buffer.type if isinstance(s, ir.Assign | ir.Reduce) else ir.ScalarType.R


def computed_type(cursor: ExprCursor) -> ir.ScalarType:
    """The precision that an expression has where it stands."""
    owner = owner_of(cursor)
    s, k = owner._node, cursor._path[0]
    type, e = operand_type(s, k, target_type(context_at(owner), s)), operands(s)[k]
    for k in cursor._path[1:]:
        type, e = operand_types(e, type)[k], operands(e)[k]
    return type


def lifetime(cursor: StmtCursorPrototype, base: Sym) -> tuple[Context, Block]:
    """A buffer's declaration, and the statements during which it exists."""
    root = cursor._proc._root
    for step in cursor._place.chain():
        for position, s in enumerate(step.block[: step.position + 1]):
            if isinstance(s, ir.Alloc) and s.name is base:
                return context_in(root, step.sibling(position)), step.block[position:]
    return Context.of(root), root.body


def point_of(ctx: Context, stmts: Sequence[ir.Stmt], place: Place) -> tuple[Context, Trail]:
    """The statement at `place`, which is somewhere in `stmts`, at a fresh iteration."""
    path = {step.stmt for step in place.chain()}
    found = visit(ctx, stmts, lambda _, s: s in path)
    return next((at, trail) for at, s, trail in found if s is place.stmt)
