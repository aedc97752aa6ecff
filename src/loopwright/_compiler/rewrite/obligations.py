"""Side conditions that several primitives share. Each returns, or refuses with an example."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ..analysis import terms
from ..analysis.accesses import Access, Kind, accesses, expr_accesses, precedes, stride_uses, visit
from ..analysis.context import Context
from ..analysis.dependence import Conflict, find_conflict, joint_facts
from ..analysis.effects import expr_reads
from ..analysis.examples import access_example, example_at
from ..analysis.flow import Flows, find_repeat_hazard, same_element
from ..analysis.solver import Model, find_model
from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.config import FieldSym
from ..ir.errors import Counterexample, LimitError, SchedulingError
from ..ir.printer import describe
from ..ir.traverse import declared_syms, stmt_syms, subexprs
from .cursors.statements import GapCursor, GapType, StmtCursor, StmtCursorPrototype
from .places import places_in
from .sites import context_in, lifetime, point_of


def require(ctx: Context, claim: ir.Expr, message: str, at: object, hint: str) -> None:
    """Prove a condition that is written in the language, so that a failure can quote it."""
    if not ctx.proves(ctx.condition(claim)):
        raise SchedulingError(message, at=at, example=lambda: _example(ctx, claim), hint=hint)


def _example(ctx: Context, claim: ir.Expr) -> Counterexample | None:
    try:
        model = ctx.counterexample(ctx.condition(claim))
    except LimitError:
        return None
    return example_at(ctx, model, _why_false(ctx, claim, model)) if model else None


def _why_false(ctx: Context, claim: ir.Expr, model: Model) -> str:
    if isinstance(claim, ir.Binary) and claim.op is ir.BinaryOp.And:
        broken = claim.rhs if model.holds(ctx.condition(claim.lhs)) else claim.lhs
        return _why_false(ctx, broken, model)
    sides = (claim.lhs, claim.rhs) if isinstance(claim, ir.Binary) else ()
    values = [
        f"`{describe(side)}` is {model(ctx.index(side))}"
        for side in sides
        if side.type.is_indexable() and make.literal(side) is None
    ]
    return f"`{describe(claim)}` is false" + (f": {' and '.join(values)}" if values else "")


def refuse_conflict(conflict: Conflict | None, message: str, hint: str) -> None:
    """`{}` in the message stands for the buffer."""
    if conflict:
        text = message.replace("{}", conflict.second.base.name)
        raise SchedulingError(text, at=conflict.stmts, example=conflict.example, hint=hint)


def _reads(ctx: Context, exprs: Sequence[ir.Expr], owner: ir.Stmt) -> list[Access]:
    return [a for e in exprs for a in expr_accesses(ctx, e, owner) if a.kind is Kind.READ]


_AFTER_ALL_PARTS = 3  # of a statement, in a trail
_CHANGES = "the value of `{expr}` may change while it is needed, since `{{}}` is written"
_COPY_FIRST = "copy the value to a scalar first, with `bind_expr`"


def require_stable(
    ctx: Context, exprs: Sequence[ir.Expr], owner: ir.Stmt, stmts: Sequence[ir.Stmt]
) -> None:
    """`stmts`, run from `ctx`, write nothing that `exprs` read there."""
    for e in exprs:
        if expr_reads([e]):
            reads = _reads(ctx, [e], owner)
            writes = accesses(ctx, stmts, {a.base for a in reads})
            refuse_conflict(
                find_conflict(reads, writes), _CHANGES.format(expr=describe(e)), _COPY_FIRST
            )


def require_stable_until(
    ctx: Context,
    exprs: Sequence[ir.Expr],
    owner: ir.Stmt,
    stmts: Sequence[ir.Stmt],
    is_use: Callable[[ir.Stmt], bool],
    start: Context | None = None,
) -> None:
    """As `require_stable`, for the writes that come before some use among `stmts`.

    Those run from `start`, if that is later than where `exprs` are evaluated.
    """
    reads, ctx = _reads(ctx, exprs, owner), start or ctx
    writes = [a for a in accesses(ctx, stmts, {a.base for a in reads}) if a.writes]
    for at, s, trail in visit(ctx, stmts) if writes else ():
        for read in reads if is_use(s) else ():
            use = read._replace(ctx=at, trail=(*trail, 0), stmt=s)
            for write in writes:
                query = terms.all_of([same_element(write, use), precedes(write, use)])
                if model := find_model([query, *joint_facts(write.ctx, at)]):
                    message = _CHANGES.format(expr=describe(exprs[-1]))
                    refuse_conflict(Conflict(write, use, model), message, "handle each use alone")


def require_indices_initialised(cursor: StmtCursorPrototype, ctx: Context, e: ir.Expr) -> None:
    """An uninitialised value may be computed with, but an index may not be one."""
    indices = [x for x in subexprs([e]) if isinstance(x, ir.Cast) and x.type.is_indexable()]
    require_initialised(cursor, ctx, indices)


def require_initialised(
    cursor: StmtCursorPrototype, ctx: Context, exprs: Sequence[ir.Expr]
) -> None:
    """What `exprs` read holds a value at the cursor, where the proc did not read it before."""
    params = {param.name for param in cursor._proc._root.params}
    for base in {ctx.base(name) for name in expr_reads(exprs)} - params:
        if isinstance(base, FieldSym):
            continue
        start, stmts = lifetime(cursor, base)
        at, trail = point_of(start, stmts, cursor._place)
        if isinstance(cursor, GapCursor) and cursor.type() is GapType.After:
            at, trail = at.after(cursor._place.stmt), (*trail, _AFTER_ALL_PARTS)
        flows = Flows(start, stmts, {base})
        for read in _reads(at, exprs, cursor._place.stmt):
            read = read._replace(trail=(*trail, 0))
            if read.base is base and (model := flows.find_uninitialised(read)):
                raise SchedulingError(
                    f"`{describe(read.node)}` would be read where it may be uninitialised",
                    at=cursor,
                    example=access_example(read, model),
                    hint=f"initialise `{base}` first",
                )
        _require_filled_with_values(cursor._proc._root, base)


def _require_filled_with_values(root: ir.Proc, base: Sym) -> None:
    """A write initialises nothing if it copies, or computes on, what may be uninitialised."""
    places = {p.stmt.name: p for p in places_in(root.body, None) if isinstance(p.stmt, ir.Alloc)}
    found = accesses(Context.of(root), root.body, places.keys())
    sources, feeding = {base}, set[ir.Stmt]()
    while more := {a.stmt for a in found if a.writes and a.base in sources} - feeding:
        feeding |= more
        sources |= {a.base for a in found if a.reads and a.stmt in more}
    for source in sorted(sources, key=lambda sym: sym.age):
        place = places[source]
        flows = Flows(context_in(root, place), place.block[place.position :], {source})
        for read in flows.reads:
            if read.stmt in feeding and (model := flows.find_uninitialised(read)):
                raise SchedulingError(
                    f"`{base}` would be read where it may hold an uninitialised value",
                    at=read.stmt,
                    example=access_example(read, model),
                    hint=f"initialise `{source}` first",
                )


def require_idempotent(ctx: Context, stmts: Sequence[ir.Stmt], depth: int = 0) -> None:
    refuse_conflict(
        find_repeat_hazard(ctx, stmts, depth),
        "running this again would change `{}`",
        "only code that overwrites its results from other data can be repeated",
    )


def require_no_escape(inner: Sequence[ir.Stmt], later: Sequence[ir.Stmt], hint: str) -> None:
    """Nothing that `inner` declares is used by `later`."""
    declared = declared_syms(inner)
    for s in later if declared else ():
        if used := stmt_syms(s) & declared:
            name = min(used, key=lambda sym: sym.age)
            source = next(d for d in inner if name in declared_syms([d]))
            raise SchedulingError(
                f"`{name}` would be cut off from a use of it", at=(source, s), hint=hint
            )


def require_layout_unseen(
    ctx: Context, stmts: Sequence[ir.Stmt], base: Sym, through: Collection[object] | None = None
) -> None:
    """No code asks for the buffer's strides, or for those of the windows `through`."""
    for use in stride_uses(ctx, stmts, base):
        if through is None or any(e in through for e in use.view.route):
            raise SchedulingError(
                f"`{describe(use.node)}` would change with the layout of `{base}`",
                at=use.stmt,
                hint="change the layout before the code that looks at its strides is put in",
            )


def require_adjacent(first: StmtCursor, second: StmtCursor) -> None:
    if first.next() != second:
        raise SchedulingError(
            "the second statement must come directly after the first",
            at=(first, second),
            hint="bring them together with `reorder_stmts`",
        )
