"""Which elements a statement reads, writes or reduces, and under which conditions.

Windows are resolved to their buffers and calls to their bodies. Every question of bounds,
dependence, liveness and races is put to this module.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.nodes import BinaryOp
from ..ir.operators import LAZY, operation
from ..ir.traverse import operands, stmt_syms
from . import terms
from .context import Context, Iteration, View
from .effects import evaluated_operands, proc_touched, touched
from .terms import FALSE, Formula, Lin

# A point of the execution: a position in a block, then an iteration or a branch, and so on.
Trail: TypeAlias = tuple[int | Iteration, ...]


class Kind(enum.Enum):
    READ = "reads"
    WRITE = "writes"
    REDUCE = "updates"
    STRIDE = "takes a stride of"


class Access(NamedTuple):
    kind: Kind
    view: View
    idx: tuple[Lin, ...]  # in the view
    element: tuple[Lin, ...]  # in the buffer
    ctx: Context
    trail: Trail
    node: ir.Expr | ir.Stmt  # what makes the access, perhaps in a callee
    stmt: ir.Stmt  # the statement of the proc itself that leads to it

    @property
    def base(self) -> Sym:
        return self.view.buffer.name

    @property
    def reads(self) -> bool:
        return self.kind is Kind.READ or self.kind is Kind.REDUCE

    @property
    def writes(self) -> bool:
        return self.kind is Kind.WRITE or self.kind is Kind.REDUCE

    @property
    def iterations(self) -> list[Iteration]:
        """The loops round the access, within the statements that were asked about."""
        return [step for step in self.trail if isinstance(step, Iteration)]


def visit(
    ctx: Context,
    stmts: Sequence[ir.Stmt],
    wanted: Callable[[Context, ir.Stmt], bool] | None = None,
    trail: Trail = (),
) -> Iterator[tuple[Context, ir.Stmt, Trail]]:
    """Each statement with its context. Loops get fresh variables, so two visits are two runs."""
    done = 0
    for position, s in enumerate(stmts):
        if isinstance(s, ir.WindowStmt | ir.Alloc) or wanted is None or wanted(ctx, s):
            ctx, done = ctx.after(*stmts[done:position]), position
            here = (*trail, position)
            yield ctx, s, here
            if isinstance(s, ir.For):
                inside = ctx.enter_loop(s, s.name.copy())
                yield from visit(inside, s.body, wanted, (*here, 1, inside.loops[-1]))
            elif isinstance(s, ir.If):
                yield from visit(ctx.enter_branch(s, True), s.body, wanted, (*here, 1))
                if s.orelse:
                    yield from visit(ctx.enter_branch(s, False), s.orelse, wanted, (*here, 2))
            elif isinstance(s, ir.WindowStmt | ir.Alloc):
                ctx, done = ctx.after(s), position + 1


def operand_contexts(ctx: Context, e: ir.Expr) -> list[Context]:
    """Where each operand is evaluated: `select`, `and` and `or` guard their later ones."""
    op, parts = operation(e), operands(e)
    if op not in LAZY:
        return [ctx] * len(parts)
    cond = ctx.condition(parts[0])
    guards = [cond, terms.negate(cond)]
    return [ctx, *map(ctx.assuming, guards[op is BinaryOp.Or :])][: len(parts)]


def expr_accesses(ctx: Context, e: ir.Expr, stmt: ir.Stmt, trail: Trail = ()) -> Iterator[Access]:
    if isinstance(e, ir.Var | ir.Const):
        return
    for inner, part in zip(operand_contexts(ctx, e), operands(e), strict=True):
        yield from expr_accesses(inner, part, stmt, trail)
    if isinstance(e, ir.Read):
        yield _access(Kind.READ, ctx, e.name, e.idx, trail, e, stmt)
    elif isinstance(e, ir.ReadConfig):
        yield _access(Kind.READ, ctx, e.config.symbol(e.field), (), trail, e, stmt)
    elif isinstance(e, ir.Stride):
        yield Access(Kind.STRIDE, ctx.view(e.name), (), (), ctx, trail, e, stmt)


def _access(
    kind: Kind,
    ctx: Context,
    name: Sym,
    idx: Sequence[ir.Expr],
    trail: Trail,
    node: ir.Expr | ir.Stmt,
    stmt: ir.Stmt,
) -> Access:
    view, index = ctx.view(name), tuple(map(ctx.index, idx))
    return Access(kind, view, index, view.element(index), ctx, trail, node, stmt)


def own_accesses(ctx: Context, s: ir.Stmt, trail: Trail = ()) -> Iterator[Access]:
    """Those of the statement itself, without its blocks or its callee."""
    for e in evaluated_operands(s):
        yield from expr_accesses(ctx, e, s, (*trail, 0))
    if isinstance(s, ir.Assign | ir.Reduce):
        kind = Kind.WRITE if isinstance(s, ir.Assign) else Kind.REDUCE
        yield _access(kind, ctx, s.name, s.idx, (*trail, 1), s, s)
    elif isinstance(s, ir.WriteConfig):
        yield _access(Kind.WRITE, ctx, s.config.symbol(s.field), (), (*trail, 1), s, s)


def _all_accesses(
    ctx: Context, stmts: Sequence[ir.Stmt], only: Collection[Sym] | None, trail: Trail
) -> Iterator[Access]:
    def wanted(at: Context, s: ir.Stmt) -> bool:
        return only is None or at.reaches(stmt_syms(s).union(*touched(s)), only)

    for at, s, here in visit(ctx, stmts, wanted, trail):
        yield from own_accesses(at, s, here)
        if isinstance(s, ir.Call):
            inside = at.enter_call(s)
            for pred in s.callee.preds:
                asked = expr_accesses(inside, pred, s, (*here, 0))
                yield from (a for a in asked if a.kind is Kind.READ)
            for access in _all_accesses(inside, s.callee.body, only, (*here, 1)):
                if at.has_buffer(access.base):
                    yield access._replace(stmt=s)


def accesses(
    ctx: Context, stmts: Sequence[ir.Stmt], only: Collection[Sym] | None = None
) -> list[Access]:
    """The accesses to the buffers `only`, else to all that exist before the statements run."""
    found = _all_accesses(ctx, stmts, only, ())
    if only is None:
        return [a for a in found if a.kind is not Kind.STRIDE and ctx.has_buffer(a.base)]
    return [a for a in found if a.kind is not Kind.STRIDE and a.base in only]


def outlines(ctx: Context, stmts: Sequence[ir.Stmt], only: Collection[Sym]) -> list[Access]:
    """A cover of `accesses` that is quick to compare: a callee is taken to touch all of each
    argument, since it is proved to touch no more."""
    found: list[Access] = []
    for at, s, trail in visit(ctx, stmts):
        found += own_accesses(at, s, trail)
        if not isinstance(s, ir.Call):
            continue
        inside, (read, written) = at.enter_call(s), proc_touched(s.callee)
        for name in sorted(read | written, key=lambda sym: sym.age):
            view = inside.view(name)
            idx = tuple(Lin.of(Sym("i")) for _ in view.extents)
            within = at.assuming(
                *(terms.within(i, 0, n) for i, n in zip(idx, view.extents, strict=True))
            )
            kind = Kind.WRITE if name in written else Kind.READ
            found.append(Access(kind, view, idx, view.element(idx), within, (*trail, 1), s, s))
    return [a for a in found if a.kind is not Kind.STRIDE and a.base in only]


def stride_uses(ctx: Context, stmts: Sequence[ir.Stmt], base: Sym) -> list[Access]:
    """Where code other than an assertion looks at how a buffer is laid out."""
    found = _all_accesses(ctx, stmts, {base}, ())
    return [a for a in found if a.kind is Kind.STRIDE and a.base is base]


class Timed(Protocol):
    @property
    def trail(self) -> Trail: ...


def precedes(a: Timed, b: Timed) -> Formula:
    """Does `a` come first? Both are of the same statements, from different calls of `accesses`."""
    cases: list[Formula] = []
    level: list[Formula] = []
    for x, y in zip(a.trail, b.trail, strict=False):
        if isinstance(x, Iteration) and isinstance(y, Iteration):
            cases.append(terms.all_of([*level, terms.lt(x.term, y.term)]))
            level.append(terms.eq(x.term, y.term))
        elif x != y:
            assert isinstance(x, int) and isinstance(y, int)
            cases.append(terms.all_of(level) if x < y else FALSE)
            break
    return terms.any_of(cases)
