"""`stage_mem`: work on a copy of part of a buffer."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...analysis import terms
from ...analysis.accesses import Access, accesses
from ...analysis.context import Context, View
from ...analysis.effects import expr_reads, place_of
from ...analysis.examples import access_example
from ...analysis.flow import find_unwritten
from ...analysis.footprint import infer_subscripts
from ...analysis.terms import Formula, Lin
from ...analysis.wellformed import in_range
from ...frontend.typecheck import Checker
from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError, Counterexample, SchedulingError
from ...ir.printer import describe
from ...ir.scope import Decl
from ...ir.traverse import operands, same_exprs, subexprs, subscripts, walk
from ..conversions import identity
from ..cursors.statements import BlockCursor
from ..edit import Edit
from ..kinds import Block, Flag, Name, NewExpr
from ..new_exprs import Fragment
from ..obligations import (
    require_initialised,
    require_layout_unseen,
    require_no_escape,
    require_stable,
)
from ..primitive import primitive
from ..reindex import Use, reindex, shifted, whole
from ..sites import context_at, following, scope_at

if TYPE_CHECKING:
    from ...procedure import Procedure

# A place where the block names the buffer. A window's accesses lie in other statements.
Site = ir.Expr | ir.Stmt


def _with_own_uses(stmts: Sequence[ir.Stmt], name: Sym) -> tuple[ir.Stmt, ...]:
    """Copies of code, and callees, may share nodes. In the result, a node is one site."""
    return reindex(stmts, name, lambda use: (name, use.idx))


def _sites(ctx: Context, stmts: Sequence[ir.Stmt], name: Sym) -> dict[Site | None, list[Access]]:
    """All accesses to the name's buffer. Those that come by other names are under None."""
    nodes = (node for s in walk(stmts) for node in (s, *subexprs(operands(s))))
    own = {node for node in nodes if getattr(node, "name", None) is name}
    sites: dict[Site | None, list[Access]] = {}
    for access in accesses(ctx, stmts, {ctx.base(name)}):
        site = next((node for node in (*access.view.route, access.node) if node in own), None)
        sites.setdefault(site, []).append(access)
    return sites


def staged_window(block: BlockCursor, window: Fragment) -> tuple[Sym, list[ir.Subscript]]:
    """The buffer and the subscripts that the user gave, or else inferred ones."""
    scope = scope_at(block)
    e = window.parse(scope)
    if not isinstance(e, ir.Read | ir.Window):
        raise ArgumentValueError(f"`{window.text}` is not a buffer or a window of one")
    if e.idx or not scope[e.name].shape:
        _require_full_rank(window.text, e)
        e = Checker(scope).tensor(e)
        assert isinstance(e, ir.Read | ir.Window)
        return e.name, subscripts(e)
    ctx = context_at(block)
    sites = _sites(ctx, _with_own_uses(block._stmts, e.name), e.name)
    found = [access for site, some in sites.items() if site for access in some]
    if not found:
        raise _unused(e.name.name, block)
    return e.name, infer_subscripts(ctx, e.name, found)


def _require_full_rank(text: str, window: ir.Read | ir.Window) -> None:
    """The parser fills in missing subscripts, but here one is more likely forgotten."""
    written = ast.parse(text.strip(), mode="eval").body
    if isinstance(written, ast.Subscript):
        count = len(written.slice.elts) if isinstance(written.slice, ast.Tuple) else 1
        if count < len(window.idx):
            raise SchedulingError(
                f"`{text}` needs a subscript for each of {len(window.idx)} dimensions",
                hint=f"write `{describe(window)}`",
            )


def _unused(text: str, block: BlockCursor) -> SchedulingError:
    return SchedulingError(
        f"the block does not access `{text}`",
        at=block[0],
        hint="widen the block with `expand`, or remove a window of it with `inline_window`",
    )


def _require_windows_end(block: BlockCursor, new: Sequence[ir.Stmt], copy: Sym) -> None:
    """A window of the copy must not outlive the block: the copy is stale from there on."""
    of_copy = {copy}
    for s in new:
        if isinstance(s, ir.WindowStmt) and place_of(s.window) in of_copy:
            of_copy.add(s.name)
    require_no_escape(
        [s for s in new if isinstance(s, ir.WindowStmt) and s.name in of_copy],
        following(block),
        "widen the block to hold every use of the window, or remove it with `inline_window`",
    )


def _holds(view: View, element: Sequence[Lin]) -> Formula:
    extents = dict(zip(view.axes, view.extents, strict=True))
    pairs = enumerate(zip(element, view.origin, strict=True))
    return terms.all_of(
        terms.within(i - lo, 0, extents[axis]) if axis in extents else terms.eq(i, lo)
        for axis, (i, lo) in pairs
    )


def _staged_sites(
    sites: dict[Site | None, list[Access]], tile: View, text: str
) -> dict[Site, list[Access]]:
    """The sites whose accesses all lie in the tile. Every other access must lie outside it."""

    def is_inside(access: Access) -> bool:
        ctx, claim = access.ctx, _holds(tile, access.element)
        # To fail a proof is slow, and an access that is not inside is usually plainly outside.
        return ctx.surely(claim) or (not ctx.surely(terms.negate(claim)) and ctx.proves(claim))

    staged = {site: found for site, found in sites.items() if site and all(map(is_inside, found))}
    is_written = any(a.writes for found in staged.values() for a in found)
    for site, found in sites.items():
        for access in found if site not in staged else ():
            if site is None and not (is_written or access.writes):
                continue
            if inside := access.ctx.counterexample(terms.negate(_holds(tile, access.element))):
                raise _straddles(site, found, tile, text, access_example(access, inside), access)
    return staged


def _straddles(
    site: Site | None,
    found: list[Access],
    tile: View,
    text: str,
    example: Counterexample,
    at: Access,
) -> SchedulingError:
    if site is None:
        return SchedulingError(
            f"`{text}` is also reached under another name",
            at=at.stmt,
            example=example,
            hint="remove that window first, with `inline_window`",
        )
    for access in found:
        if model := access.ctx.counterexample(_holds(tile, access.element)):
            example, at = access_example(access, model, ", which is outside it"), access
            break
    return SchedulingError(
        f"an access lies partly inside `{text}` and partly outside",
        at=at.stmt,
        example=example,
        hint="widen the window, or pass the buffer's bare name to have it inferred",
    )


def _require_within_source(
    ctx: Context, source: Decl, inside: Sequence[Access], stmts: Sequence[ir.Stmt]
) -> None:
    """The copying stops at the edges of the window that is staged, as its extents are spelt."""
    name, view = source.node.name, ctx.view(source.node.name)
    hint = f"stage its buffer `{view.buffer.name}`, after `inline_window`"
    if not ctx.proves(terms.same_point(map(ctx.index, source.shape), view.extents)):
        message = f"what the extents of `{name}` were read from may have changed"
        raise SchedulingError(message, at=source.node, hint=hint)
    require_stable(ctx, source.shape, stmts[0], stmts)
    for access in inside:
        if model := access.ctx.counterexample(_holds(view, access.element)):
            raise SchedulingError(
                f"a window of `{name}` reaches past its edge",
                at=access.stmt,
                example=access_example(access, model),
                hint=hint,
            )


@dataclass(frozen=True)
class _Stage:
    ctx: Context
    source: Decl
    idx: Sequence[ir.Subscript]
    alloc: ir.Alloc

    def redirect(self, use: Use) -> tuple[Sym, list[ir.Subscript]]:
        idx = use.idx
        if use.is_whole:
            idx = whole(self.source.shape)
            if same_exprs(
                *(
                    operands(ir.Window(self.alloc.name, tuple(i), self.alloc.type))
                    for i in (idx, self.idx)
                )
            ):
                if all(isinstance(i, ir.Interval) for i in self.idx):
                    return self.alloc.name, []
        new = []
        for ours, tile in zip(idx, self.idx, strict=True):
            if isinstance(tile, ir.Interval):
                new.append(shifted(ours, functools.partial(_minus, tile.lo)))
            elif isinstance(ours, ir.Interval):
                raise SchedulingError(
                    f"a window runs along the dimension that is staged at `{describe(tile)}` alone",
                    at=use.stmt,
                    hint="stage a slice of that dimension, as `i:i + 1`",
                )
        return self.alloc.name, new

    def nest(
        self, statement: Callable[[ir.Read, ir.Read], ir.Stmt], guarded: bool = True
    ) -> ir.Stmt:
        """Loops that apply `statement` to each element of the copy and of the original."""
        span, type = self.alloc.span, self.alloc.type
        names = [Sym(f"i{k}") for k in range(len(self.alloc.shape))]
        offsets = iter(map(make.var, names))
        idx = [
            make.add(next(offsets), i.lo) if isinstance(i, ir.Interval) else i.at for i in self.idx
        ]
        copy = ir.Read(self.alloc.name, tuple(map(make.var, names)), type)
        s = statement(copy, ir.Read(self.source.node.name, tuple(idx), type))
        loops = [
            make.loop(name, n, (), span) for name, n in zip(names, self.alloc.shape, strict=True)
        ]
        inside = functools.reduce(Context.enter_loop, loops, self.ctx)
        limits = (
            test
            for i, extent in zip(idx, self.source.shape, strict=True)
            for test in (make.le(0, i), make.lt(i, extent))
        )
        if guarded and (needed := [t for t in limits if not inside.proves(inside.condition(t))]):
            s = ir.If(make.all_of(needed), (s,), (), span)
        for loop in reversed(loops):
            s = replace(loop, body=(s,))
        return s


def _minus(start: ir.Expr, e: ir.Expr) -> ir.Expr:
    return make.sub(e, start)


def _is_overwritten(ctx: Context, tile: View, writes: Sequence[Access]) -> bool:
    idx = [Lin.of(Sym("i")) for _ in tile.extents]
    element = tile.element(idx)
    facts = [*in_range(idx, tile.extents), *in_range(element, tile.buffer.extents), *ctx.facts]
    return not find_unwritten(ctx, facts, element, [(write, terms.TRUE) for write in writes])


def _one_reduction(found: Sequence[Access], text: str) -> ir.ReduceOp:
    first = found[0].node
    for access in found:
        node = access.node
        if not (
            isinstance(node, ir.Reduce) and isinstance(first, ir.Reduce) and node.op is first.op
        ):
            message = f"with `accum`, the block may only reduce into `{text}`, with one operator"
            raise SchedulingError(message, at=access.stmt, hint="leave out `accum=True`")
    assert isinstance(first, ir.Reduce)
    return first.op


@primitive
def stage_mem(
    proc: Procedure, block_cursor: Block, win_expr: NewExpr, new_buf_name: Name, accum: Flag = False
) -> Edit:
    """Make a block work on a copy of a window, such as "x[i, 0:n]", loaded and stored round it.

    Given a tensor's bare name, the window is inferred. With `accum`, the copy starts at its
    reduction's identity, such as zero, and is reduced back.
    """
    alloc, before, block, after = staged(block_cursor, win_expr, new_buf_name, accum)
    new = [alloc, *before, *block, *after]
    return Edit.rewrite(block_cursor, new).rechecking(new, users_of={alloc.name})


def staged(
    block_cursor: BlockCursor, win_expr: Fragment, new_buf_name: str, accum: bool
) -> tuple[ir.Alloc, list[ir.Stmt], tuple[ir.Stmt, ...], list[ir.Stmt]]:
    """The copy, what fills it, the block that works on it, and what writes it back."""
    name, idx = staged_window(block_cursor, win_expr)
    ctx, stmts = context_at(block_cursor), _with_own_uses(block_cursor._stmts, name)
    source, span = scope_at(block_cursor)[name], stmts[0].span
    window = ir.Window(name, tuple(idx), source.type)
    tile, text = ctx.view_of(window), describe(window) if idx else name.name
    if expr_reads([window]):
        ctx = context_at(block_cursor, track_data=True)
        tile = ctx.view_of(window)
        require_stable(ctx, operands(window), stmts[0], stmts)
        require_initialised(block_cursor, ctx, operands(window))

    sites = _staged_sites(_sites(ctx, stmts, name), tile, text)
    inside = [access for found in sites.values() for access in found]
    if not inside:
        raise _unused(text, block_cursor)
    if isinstance(source.node, ir.WindowStmt):
        _require_within_source(ctx, source, inside, stmts)
    require_layout_unseen(ctx, stmts, tile.buffer.name, through=sites)
    op = _one_reduction(inside, text) if accum else None

    shape = tuple(make.sub(i.hi, i.lo) for i in idx if isinstance(i, ir.Interval))
    alloc = ir.Alloc(Sym(new_buf_name), source.type, shape, source.mem.untiled(), span)
    stage = _Stage(ctx, source, idx, alloc)
    before: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    if op:
        unit = identity(op, source.type)
        before.append(stage.nest(lambda t, x: ir.Assign(t.name, t.idx, unit, span), guarded=False))
        after.append(stage.nest(lambda t, x: ir.Reduce(x.name, x.idx, op, t, span)))
    else:
        if any(a.reads for a in inside) or not _is_overwritten(ctx, tile, inside):
            before.append(stage.nest(lambda t, x: ir.Assign(t.name, t.idx, x, span)))
        if any(a.writes for a in inside):
            after.append(stage.nest(lambda t, x: ir.Assign(x.name, x.idx, t, span)))

    block = reindex(stmts, name, lambda use: stage.redirect(use) if use.node in sites else None)
    _require_windows_end(block_cursor, block, alloc.name)
    return alloc, before, block, after
