"""Compute values again where they are used, and drop the code whose results nothing reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ...analysis import terms
from ...analysis.accesses import Access, Trail, accesses, precedes
from ...analysis.context import Context
from ...analysis.dependence import find_conflict, written_buffers
from ...analysis.effects import expr_reads
from ...analysis.flow import Flows
from ...analysis.spelled import Spelled
from ...analysis.terms import Formula
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.config import FieldSym
from ...ir.errors import ArgumentValueError, LimitError, SchedulingError
from ...ir.traverse import blocks, clone, operands, substitute, walk, with_blocks
from ..cursors.statements import BlockCursor, StmtCursor
from ..edit import Edit
from ..kinds import Block, Loops, Names, NewExprs, Statement
from ..obligations import refuse_conflict, require_idempotent, require_no_escape
from ..primitive import primitive
from ..sites import context_at, following, lifetime, point_of

if TYPE_CHECKING:
    from ...procedure import Procedure


class _Part(NamedTuple):
    """The iterations of a loop that run again, and what the new loop over them is called."""

    name: str
    lo: ir.Expr
    hi: ir.Expr


@primitive
def recompute(
    proc: Procedure,
    block_cursor: Block,
    stmt_cursor: Statement,
    loops: Loops,
    new_iters: Names,
    los: NewExprs,
    his: NewExprs,
) -> Edit:
    """Run a block again before a later statement, with each of `loops` kept to `lo:hi`.

    Safe when that stores the values that are there already. Cursors follow the new statements.
    """
    stmts = block_cursor._stmts
    if len({len(each) for each in (set(loops), loops, new_iters, los, his)}) > 1:
        raise ArgumentValueError("expected different loops, each with a name, a `lo` and a `hi`")
    for loop in loops:
        if loop._node not in walk(stmts):
            raise ArgumentValueError(f"`{loop.name()}` is not a loop of the block", at=loop)
        if expr_reads(operands(loop._node)):
            message = f"the bounds of `{loop.name()}` read data"
            raise SchedulingError(message, at=loop, hint="leave it out, so that it runs in full")
    parts = {
        loop._node.id: _Part(name, lo.index(stmt_cursor), hi.index(stmt_cursor))
        for loop, name, lo, hi in zip(loops, new_iters, los, his, strict=True)
    }
    require_no_escape(stmts, following(block_cursor), "leave the declaration out of the block")
    _require_undisturbed(block_cursor, stmt_cursor)
    require_idempotent(context_at(block_cursor), stmts)
    ctx = context_at(stmt_cursor)
    _require_self_contained(ctx, stmts, parts)
    again = Edit.insert(stmt_cursor.before(), _narrowed(ctx, stmts, parts))
    return Edit.rewrite(block_cursor, clone(stmts)) + again


def _require_undisturbed(block: BlockCursor, target: StmtCursor) -> None:
    """The block has run by the time of the target, and all that it touched is as it left it."""
    rest = following(block)
    if not any(step.stmt in rest for step in target._place.chain()):
        raise SchedulingError(
            "the statement must come after the block, in the same scope or one inside it",
            at=(block[0], target),
            hint="choose a statement that the block has always run before",
        )
    ctx = context_at(block)
    ours, ctx = accesses(ctx, block._stmts), ctx.after(*block._stmts)
    at, trail = point_of(ctx, rest, target._place)
    later = (a for a in accesses(ctx, rest, {a.base for a in ours}) if a.writes)
    moment = _Moment(trail)
    early = [w._replace(ctx=w.ctx.assuming(precedes(w, moment), *at.facts)) for w in later]
    refuse_conflict(
        find_conflict(early, ours, reductions_commute=False),
        "`{}` is written between the block and the place where it would run again",
        "give the later write a buffer of its own, with `stage_mem`",
    )


class _Moment(NamedTuple):
    trail: Trail


def _depths(stmts: Sequence[ir.Stmt], depth: int = 0) -> Iterator[tuple[ir.Stmt, int]]:
    for s in stmts:
        yield s, depth
        for block in blocks(s):
            yield from _depths(block, depth + isinstance(s, ir.For))


def _require_self_contained(
    ctx: Context, stmts: Sequence[ir.Stmt], parts: Mapping[int, _Part]
) -> None:
    """No iteration that is left out writes an element that one which runs again depends on."""
    depths = dict(_depths(stmts))
    local = {s.name: depth for s, depth in depths.items() if isinstance(s, ir.Alloc)}
    buffers = written_buffers(ctx, stmts) | local.keys()

    def is_kept(a: Access) -> Formula:
        loops = (now for now in a.iterations[: depths[a.stmt]] if now.loop.id in parts)
        pairs = ((now.term, parts[now.loop.id]) for now in loops)
        return terms.all_of(terms.within(i, ctx.index(x.lo), ctx.index(x.hi)) for i, x in pairs)

    def matters(write: Access, use: Access) -> Formula:
        # Each iteration of the loops round an allocation has a buffer of its own.
        rounds = ([now.term for now in a.iterations[: local.get(a.base, 0)]] for a in (write, use))
        return terms.all_of([terms.negate(is_kept(write)), is_kept(use), terms.same_point(*rounds)])

    writes = [a for a in accesses(ctx, stmts, buffers) if a.writes]
    uses = [a for a in accesses(ctx, stmts, buffers) if a.reads or a.base not in local]
    refuse_conflict(
        find_conflict(writes, uses, matters, reductions_commute=False),
        "an iteration that is left out writes an element of `{}` that the others need",
        "narrow only loops whose iterations are independent; `sink_alloc` their scratch buffers",
    )


def _narrowed(ctx: Context, stmts: Sequence[ir.Stmt], parts: Mapping[int, _Part]) -> list[ir.Stmt]:
    result: list[ir.Stmt] = []
    for s in stmts:
        if isinstance(s, ir.For) and s.id in parts:
            new = _narrowed_loop(ctx, s, parts)
        elif isinstance(s, ir.For):
            new = [with_blocks(s, [_narrowed(ctx.enter_loop(s), s.body, parts)])]
        elif isinstance(s, ir.If):
            branches = zip(blocks(s), (True, False), strict=True)
            new = [
                with_blocks(s, [_narrowed(ctx.enter_branch(s, t), b, parts) for b, t in branches])
            ]
        else:
            new = [s]
        ctx = ctx.after(*new)
        result += new
    return result


def _narrowed_loop(ctx: Context, loop: ir.For, parts: Mapping[int, _Part]) -> list[ir.Stmt]:
    """A loop from zero over what the old range and the new one share, or its one trip."""

    def holds(claim: ir.Expr) -> bool:
        return ctx.surely(ctx.condition(claim))

    def tidy(e: ir.Expr) -> ir.Expr:
        spelled = Spelled()
        return spelled.expr(spelled.index(e))

    name, lo, hi = parts[loop.id]
    start = lo if holds(make.le(loop.lo, lo)) else make.maximum(loop.lo, lo)
    trips = tidy(make.sub(hi, start))
    if not holds(make.le(hi, loop.hi)):
        trips = make.minimum(trips, tidy(make.sub(loop.hi, start)))
    if holds(make.eq(trips, 1)):
        return _narrowed(ctx, substitute(loop.body, {loop.name: start}), parts)
    if not holds(make.le(0, trips)):
        trips = make.maximum(0, trips)
    offset = Sym(name)
    body = substitute(loop.body, {loop.name: make.add(start, make.var(offset))})
    loop = replace(loop, name=offset, lo=make.const(0), hi=trips, body=body)
    return [with_blocks(loop, [_narrowed(ctx.enter_loop(loop), body, parts)])]


@primitive
def delete_unread(proc: Procedure, block_cursor: Block) -> Edit:
    """Delete statements that write only local buffers, and no value that other code reads."""
    stmts, ctx = block_cursor._stmts, context_at(block_cursor)
    require_no_escape(stmts, following(block_cursor), "leave the declaration out of the block")
    ours, params = set(walk(stmts)), {param.name for param in proc._root.params}
    for base in sorted(written_buffers(ctx, stmts), key=lambda sym: sym.age):
        if base in params or isinstance(base, FieldSym):
            hint = "only a store to a local buffer can be dropped"
            raise SchedulingError(f"`{base}` is a result of the proc", at=stmts[0], hint=hint)
        flows = Flows(*lifetime(block_cursor, base), {base})
        reads = [a for a in flows.reads if a.stmt not in ours]
        if _is_filled_anew(block_cursor, base, reads):
            continue
        refuse_conflict(
            flows.find([a for a in flows.writes if a.stmt in ours], reads),
            "a value that it leaves in `{}` is read",
            "`recompute` that element before the read",
        )
    return Edit.delete(block_cursor)


def _is_filled_anew(block: BlockCursor, base: Sym, reads: Sequence[Access]) -> bool:
    """Do the reads all follow the block, and see only what is written after it?

    This is the usual case, and far quicker to prove, since the loops round the block drop out.
    """
    rest = following(block)
    if not {a.stmt for a in reads} <= set(walk(rest)):
        return False
    flows = Flows(context_at(block).after(*block._stmts), rest, {base})
    try:
        return not any(map(flows.find_uninitialised, flows.reads))
    except LimitError:
        return False
