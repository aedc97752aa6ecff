"""Move a value between where it is computed and where it is used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...analysis.accesses import Access, accesses
from ...analysis.effects import evaluated_operands, expr_reads, written_params
from ...analysis.flow import Flows
from ...analysis.precision import concrete, converted_type
from ...frontend.typecheck import Checker
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, SchedulingError
from ...ir.memory import DRAM
from ...ir.nodes import ScalarType
from ...ir.operators import LAZY, adopts_type, operation
from ...ir.printer import describe
from ...ir.scope import Decl, declaration, declarations
from ...ir.traverse import (
    expr_key,
    expr_syms,
    is_buffer,
    operands,
    rewrite_stmts,
    same_exprs,
    subexprs,
    walk,
    with_exprs,
    with_operands,
)
from ..conversions import combined, converted, pinned
from ..cursors.expressions import ExprCursor
from ..cursors.statements import BlockCursor
from ..edit import Edit
from ..kinds import Assignment, BlockOfTwo, Expressions, Name
from ..obligations import (
    refuse_conflict,
    require_indices_initialised,
    require_initialised,
    require_stable,
    require_stable_until,
)
from ..places import covering
from ..primitive import primitive
from ..sites import computed_type, context_at, following, lifetime, owner_of, scope_at, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure


def _require_bindable(use: ExprCursor) -> None:
    e, s = use._node, owner_of(use)._node
    is_data = e.type.is_numeric() or (e.type.is_bool() and expr_reads([e]))
    param = s.callee.params[use._path[0]] if isinstance(s, ir.Call) and not use._path[1:] else None
    if not is_data:
        hint = "a pattern such as `_ + _` matches indices too: name an operand, as in `x[_] + _`"
        raise ArgumentValueError(f"`{describe(e)}` is not scalar data", at=use, hint=hint)
    if isinstance(e, ir.Window) or (param and param.shape):
        raise ArgumentValueError(
            f"`{describe(e)}` is not scalar data", at=use, hint="`stage_mem` copies a tensor"
        )
    if isinstance(s, ir.Call) and param and param.name in written_params(s.callee):
        raise SchedulingError(
            f"`{s.callee.name}` writes `{describe(e)}`", at=s, hint="use `stage_mem`"
        )


def _is_unguarded(use: ExprCursor, block: BlockCursor) -> bool:
    """Is the expression evaluated whenever the block runs?"""
    s = owner_of(use)._node
    return s in block._stmts and not is_lazy(operands(s)[use._path[0]], use._path[1:])


def is_lazy(e: ir.Expr, path: Sequence[int]) -> bool:
    """May the part at `path` be skipped when `e` is evaluated?"""
    for k in path:
        if k and operation(e) in LAZY:
            return True
        e = operands(e)[k]
    return False


def retyped(edit: Edit, decls: Mapping[Sym, Decl]) -> Edit:
    """Arithmetic that was on literals alone now has an operand, whose precision it takes."""
    headings = {
        id: (place, operands(Checker(decls).heading(with_exprs(place.stmt, exprs))))
        for id, (place, exprs) in edit.headings.items()
    }
    return replace(edit, headings=headings)


@primitive
def bind_expr(proc: Procedure, expr_cursors: Expressions, new_name: Name) -> Edit:
    """Compute an expression into a new scalar, before its first use.

    Of several cursors, those that are spelt differently from the first are skipped.
    """
    e = expr_cursors[0]._node
    uses = [use for use in expr_cursors if same_exprs([use._node], [e])]
    for use in uses:
        _require_bindable(use)
    type = e.type
    if adopts_type(e):
        types = {computed_type(use) for use in uses}
        if len(types) > 1:
            raise SchedulingError(
                "the uses have different precisions", at=uses, hint="bind each alone"
            )
        type = type if types == {ScalarType.F32} else types.pop()

    block = BlockCursor(proc, *covering([owner_of(use)._place for use in uses]))
    users, owner = {owner_of(use)._node for use in uses}, owner_of(uses[0])._node
    ctx = context_at(block)
    require_stable_until(ctx, [e], owner, block._stmts, users.__contains__)
    if not any(_is_unguarded(use, block) for use in uses):
        require_indices_initialised(block, ctx, e)
    name, span = Sym(new_name), owner.span
    definition = ir.Alloc(name, type, (), DRAM, span), ir.Assign(name, (), e, span)
    edit = Edit.exprs(uses, lambda old: ir.Read(name, (), type, old.span))
    if adopts_type(e):
        edit = retyped(edit, {**declarations(proc._root), name: declaration(definition[0], {})})
    edit += Edit.insert(block.before(), definition)
    return edit.rechecking(definition) if expr_reads([e]) else edit


def _adopts_as_stored(s: ir.Stmt, target: ScalarType, type: ScalarType) -> bool:
    """Would a literal take this type anywhere on the statement's right side?"""
    if not isinstance(s, ir.Assign | ir.Reduce) or concrete(target) is not concrete(type):
        return False
    return not any(
        isinstance(e, ir.Cast | ir.Bitcast) or e.type.is_bool() for e in subexprs(operands(s))
    )


@primitive
def inline_assign(proc: Procedure, alloc_cursor: Assignment) -> Edit:
    """Delete `x[i] = e`, and put `e` for the reads of `x[i]` in the rest of its block."""
    s, ctx, rest = alloc_cursor._node, context_at(alloc_cursor), following(alloc_cursor)
    base, type = ctx.base(s.name), target_type(ctx, s)
    if any(param.name is base for param in proc._root.params):
        hint = "only a store to a local buffer can be dropped"
        raise SchedulingError(
            f"`{base}` is an argument, so this store is a result", at=s, hint=hint
        )
    key = expr_key(ir.Read(s.name, s.idx, type))

    def is_use(e: object) -> bool:
        return isinstance(e, ir.Read) and e.name is s.name and expr_key(e) == key

    users = {t for t in walk(rest) if any(map(is_use, subexprs(evaluated_operands(t))))}
    needed = [ir.Read(s.name, s.idx, type), s.rhs]
    require_stable_until(ctx, needed, s, rest, users.__contains__, start=ctx.after(s))
    for write in (a for a in accesses(ctx.after(s), rest, {base}) if a.writes):
        hint = "give the later writes a buffer of their own, with `stage_mem`"
        raise SchedulingError(f"`{base}` is written again later", at=(s, write.stmt), hint=hint)
    if base in map(ctx.base, expr_reads(s.idx)):
        raise SchedulingError(f"the index reads `{base}` itself", at=s, hint="`bind_expr` it first")
    flows, route = Flows(*lifetime(alloc_cursor, base), {base}), ctx.view(s.name).route

    def is_replaced(read: Access) -> bool:
        # A callee that was scheduled from the same proc may spell a read of its own alike.
        return read.stmt in users and is_use(read.node) and read.view.route == route

    refuse_conflict(
        flows.find(
            [a for a in flows.writes if a.stmt is s],
            [a for a in flows.reads if not is_replaced(a)],
        ),
        "the value in `{}` is also read where it cannot be inlined",
        "only reads in the same block that are spelt as its target are replaced",
    )

    value, decls = converted(s.rhs, type), declarations(proc._root)

    def inlined(t: ir.Stmt) -> ir.Stmt:
        target = decls[t.name].type if isinstance(t, ir.Assign | ir.Reduce) else ScalarType.Bool
        new = value if _adopts_as_stored(t, target, type) else pinned(value, type)

        def visit(e: ir.Expr) -> ir.Expr:
            return new if is_use(e) else with_operands(e, list(map(visit, operands(e))))

        passed = [is_buffer(p) for p in t.callee.params] if isinstance(t, ir.Call) else []
        kept = {k for k, e in enumerate(operands(t)) if passed and passed[k] and is_use(e)}
        return with_exprs(t, [e if k in kept else visit(e) for k, e in enumerate(operands(t))])

    return Edit.rewrite(alloc_cursor.expand(0, None), rewrite_stmts(rest, on_stmt=inlined))


def _factor(access: Access, start: ir.Assign) -> ir.Expr | None:
    """The `c` of `x += c * e`, where `x` is spelt as `start`'s target."""
    s = access.node
    if not (s is access.stmt and isinstance(s, ir.Reduce) and s.op is ir.ReduceOp.Add):
        return None
    if s.name is not start.name or not same_exprs(s.idx, start.idx):
        return None
    type = concrete(access.view.buffer.type)
    if not (isinstance(s.rhs, ir.Binary) and s.rhs.op is ir.BinaryOp.Mul):
        return None
    if any(converted_type(e, type) is not type for e in (s.rhs, s.rhs.lhs, s.rhs.rhs)):
        return None
    return s.rhs.lhs if isinstance(s.rhs.lhs, ir.Const | ir.Read) else None


@primitive
def lift_reduce_constant(proc: Procedure, block_cursor: BlockOfTwo) -> Edit:
    """Take a constant factor out of a sum: after `x = 0.0`, a loop of `x += c * e`."""
    start, loop = block_cursor._stmts
    if not isinstance(start, ir.Assign) or not isinstance(loop, ir.For):
        raise ArgumentValueError("expected an assignment and then a loop", at=block_cursor)
    if not (isinstance(start.rhs, ir.Const) and start.rhs.value == 0):
        hint = "the factor would scale the starting value too"
        raise SchedulingError("the sum must start from 0.0", at=start, hint=hint)
    for s in walk(loop.body):
        if isinstance(s, ir.Call | ir.WindowStmt | ir.WriteConfig):
            message = "the loop may hold no call, window statement or config write"
            hint = "remove it with `inline` or `inline_window`, or split it off with `fission`"
            raise SchedulingError(message, at=s, hint=hint)
    ctx = context_at(block_cursor)
    found = accesses(ctx.after(start), [loop], {ctx.base(start.name)})
    factors = [_factor(access, start) for access in found]
    factor = factors[0] if factors else None
    for access, other in zip(found, factors, strict=True):
        if factor is None or other is None or not same_exprs([other], [factor]):
            message = f"every use of `{start.name}` in the loop must be `+= c * e`, with one `c`"
            raise SchedulingError(message, at=access.stmt, hint="put `c` first with `commute_expr`")
    if factor is None:
        raise SchedulingError(
            f"the loop does not add to `{start.name}`",
            at=loop,
            hint="make its `x = x + c * e` a reduction with `fold_into_reduce`",
        )
    if not expr_syms(factor) <= scope_at(block_cursor).keys():
        raise SchedulingError(
            f"`{describe(factor)}` varies within the loop",
            at=found[0].stmt,
            hint="put a factor that does not first, with `commute_expr`",
        )
    require_stable(ctx, [factor, *start.idx], start, [start, loop])
    require_initialised(block_cursor, ctx, [factor])

    sums = {access.stmt for access in found}

    def unscaled(s: ir.Stmt) -> ir.Stmt:
        return replace(s, rhs=operands(s.rhs)[1]) if isinstance(s, ir.Reduce) and s in sums else s

    total = ir.Read(start.name, start.idx, target_type(ctx, start))
    scaled = ir.Assign(start.name, start.idx, combined(ir.BinaryOp.Mul, factor, total), start.span)
    edit = Edit.replace(block_cursor[1], [*rewrite_stmts([loop], on_stmt=unscaled), scaled])
    return edit.rechecking([scaled])
