"""Small steps on loop nests, from which the schedules are built."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    ArgCursor,
    BlockCursor,
    Cursor,
    ForCursor,
    IfCursor,
    StmtCursor,
)
from loopwright.primitives import (
    divide_loop,
    expand_dim,
    lift_alloc,
    lift_scope,
    rearrange_dim,
    remove_guard,
    rewrite_expr,
)

Loop = ForCursor | str
Stmts = StmtCursor | BlockCursor | str
S = TypeVar("S", bound=StmtCursor)


def require_proc(p: Procedure) -> None:
    if not isinstance(p, Procedure):
        raise ArgumentTypeError(f"the first argument must be a Procedure, not {p!r}")


def loop_at(p: Procedure, loop: Loop) -> ForCursor:
    require_proc(p)
    if not isinstance(loop, Cursor | str):
        raise ArgumentTypeError(f"expected a loop or its name, not {loop!r}")
    return expect(ForCursor, p.find_loop(loop) if isinstance(loop, str) else p.forward(loop))


def block_at(p: Procedure, block: Stmts) -> BlockCursor:
    require_proc(p)
    found = p.find(block) if isinstance(block, str) else p.forward(block)
    if not isinstance(found, StmtCursor | BlockCursor):
        raise ArgumentTypeError(f"expected statements, not {type(found).__name__}", at=found)
    return found.as_block()


def stmt_at(p: Procedure, stmt: Stmts) -> StmtCursor:
    block = block_at(p, stmt)
    if len(block) != 1:
        raise ArgumentValueError(f"expected one statement, not {len(block)}", at=block[0])
    return block[0]


def expect(kind: type[S], cursor: Cursor) -> S:
    if not isinstance(cursor, kind):
        wanted, found = kind.__name__, type(cursor).__name__
        raise ArgumentTypeError(f"expected {wanted}, not {found}", at=cursor)
    return cursor


def require_counts(**counts: int | Sequence[int]) -> None:
    for name, given in counts.items():
        values = given if isinstance(given, list | tuple) else [given]
        if not values or not all(type(n) is int and n > 0 for n in values):
            raise ArgumentValueError(f"`{name}` takes positive integers, not {given!r}")


def statements(root: StmtCursor | BlockCursor) -> Iterator[StmtCursor]:
    """All that `root` is or holds, in the order of the text."""
    for s in root.as_block():
        yield s
        if isinstance(s, ForCursor | IfCursor):
            yield from statements(s.body())
        if isinstance(s, IfCursor) and isinstance(orelse := s.orelse(), BlockCursor):
            yield from statements(orelse)


def scopes(cursor: Cursor) -> list[ForCursor | IfCursor]:
    """The loops and `if`s round a cursor, innermost first."""
    parent = cursor.parent()
    return [parent, *scopes(parent)] if isinstance(parent, ForCursor | IfCursor) else []


def else_of(branch: IfCursor) -> list[StmtCursor]:
    return list(block) if isinstance(block := branch.orelse(), BlockCursor) else []


def chain(root: StmtCursor) -> list[StmtCursor]:
    """`root`, then each statement that is the whole body of the one before."""
    if isinstance(root, ForCursor | IfCursor) and len(ir.blocks(root.node())[0]) == 1:
        if not (isinstance(root, IfCursor) and root.orelse()):
            return [root, *chain(root.body()[0])]
    return [root]


def nest(root: StmtCursor, depth: int | None = None) -> list[ForCursor]:
    """The perfectly nested loops from `root` inwards. Guards may lie between them."""
    loops = [s for s in chain(root) if isinstance(s, ForCursor)]
    if depth is not None and len(loops) < depth:
        raise SchedulingError(
            f"expected {depth} perfectly nested loops, but found {len(loops)}",
            at=root,
            hint="separate the other statements with `fission`",
        )
    return loops[:depth]


def guards(root: StmtCursor) -> list[IfCursor]:
    return [s for s in chain(root) if isinstance(s, IfCursor)]


def literal(e: ir.Expr) -> int | None:
    return int(e.value) if isinstance(e, ir.Const) else None


def trips(loop: ForCursor) -> int:
    count = literal(loop.hi().node())
    if count is None or literal(loop.lo().node()) != 0:
        raise SchedulingError(
            f"the loop over `{loop.name()}` must run from 0 to a literal",
            at=loop,
            hint="tile it first, with `divide_loop` or, on a GPU, `tile_to_grid`",
        )
    return count


def literal_shape(tile: AllocCursor) -> list[int]:
    extents = [literal(e.node()) for e in tile.shape()] if tile.is_tensor() else [None]
    if None in extents:
        raise SchedulingError(
            f"`{tile.name()}` must be a tensor of literal shape",
            at=tile,
            hint="divide the loops that range over it, and stage it within the outer ones",
        )
    return [n for n in extents if n is not None]


def declaration(at: StmtCursor, name: str) -> AllocCursor | ArgCursor:
    """The buffer that a name stands for at a statement."""
    earlier = (s for holder in (at, *scopes(at)) for s in list(holder.expand(None, 0))[::-1])
    for s in itertools.chain(earlier, at.proc().args()):
        if isinstance(s, AllocCursor | ArgCursor) and s.name() == name:
            return s
    hint = "if it is a window, remove it with `inline_window`"
    raise SchedulingError(f"`{name}` is no argument or allocation here", at=at, hint=hint)


def fresh(p: Procedure, name: str, at: StmtCursor) -> str:
    """`name`, numbered if the kernel round `at` has it already, so that text can refer to it."""
    around = [s.node() for s in (p.forward(at), *scopes(p.forward(at)))]
    kernel = [s for s in around if isinstance(s, ir.For) and s.kind is ir.LoopKind.Blocks]
    binders = ir.For | ir.Alloc | ir.WindowStmt
    taken = {s.name.name for s in ir.walk(kernel[-1:] or p.node().body) if isinstance(s, binders)}
    taken.update(arg.name() for arg in p.args())
    return unused(name, taken)


def fresh_at(at: StmtCursor, name: str) -> str:
    """`name`, numbered only if it is in scope at `at` or declared inside it."""
    before = (s.node() for holder in (at, *scopes(at)) for s in holder.expand(None, 0))
    taken = {s.name.name for s in before if isinstance(s, ir.Alloc | ir.WindowStmt)}
    taken.update(s.name() for s in scopes(at) if isinstance(s, ForCursor))
    binders = ir.For | ir.Alloc | ir.WindowStmt
    taken.update(s.name.name for s in ir.walk([at.node()]) if isinstance(s, binders))
    return unused(name, taken | {arg.name() for arg in at.proc().args()})


def unused(name: str, taken: set[str]) -> str:
    numbered = (f"{name}{k}" for k in itertools.count(2))
    return next(n for n in itertools.chain([name], numbered) if n not in taken)


def variables(*exprs: ir.Expr) -> set[ir.Sym]:
    return {e.name for e in ir.subexprs(exprs) if isinstance(e, ir.Var)}


def variable(loop: ForCursor) -> ir.Sym:
    node = loop.node()
    assert isinstance(node, ir.For)
    return node.name


def split(
    p: Procedure, loop: ForCursor, size: int, outer: str, inner: str | None = None
) -> tuple[Procedure, ForCursor, ForCursor]:
    """Divide a loop, with a guard only if `size` may not divide it. Gives both new loops too."""
    loop = p.forward(loop)
    names, count = [outer, inner or loop.name()], literal(loop.hi().node())
    try:
        p = divide_loop(p, loop, size, names, perfect=True)
    except SchedulingError:
        p = divide_loop(p, loop, size, names, tail="guard")
        if count is not None:
            p = rewrite_expr(p, p.forward(loop).hi(), -(-count // size))
    return p, *_two(p.forward(loop))


def _two(outer: ForCursor) -> tuple[ForCursor, ForCursor]:
    return outer, expect(ForCursor, outer.body()[0])


def arrange(p: Procedure, order: Sequence[ForCursor]) -> Procedure:
    """Put the loops of a perfect nest in this order, outside any guards between them."""
    depth = min(len(scopes(p.forward(loop))) for loop in order)
    for level, loop in enumerate(order):
        for _ in range(len(scopes(p.forward(loop))) - depth - level):
            p = lift_scope(p, loop)
    return p


def lift_guards(p: Procedure, loop: ForCursor, only_its_own: bool = False) -> Procedure:
    """Move the guards in a loop's nest out of it. Each must hold for all iterations or for none.

    That is so for the elements of one vector, say, when a row is a whole number of vectors.
    """
    loop = p.forward(loop)
    for guard in guards(loop):
        cond = p.forward(guard).cond()
        if variable(loop) in variables(cond.node()):
            p = rewrite_expr(p, cond, re.sub(rf"\b{loop.name()}\b", "0", str(cond)))
        elif only_its_own:
            continue
        while p.forward(loop).is_ancestor_of(p.forward(guard)):
            p = lift_scope(p, guard)
    return p


def without_guards(p: Procedure, candidates: Iterable[IfCursor]) -> Procedure:
    """Remove those of these guards that `remove_guard` accepts."""
    for guard in candidates:
        with contextlib.suppress(SchedulingError):
            p = remove_guard(p, guard)
    return p


def privatize(p: Procedure, alloc: AllocCursor, levels: int) -> Procedure:
    """Lift a buffer out of some scopes, with a leading dimension for each loop among them."""
    crossed = scopes(p.forward(alloc))[:levels]
    for loop in crossed:
        if isinstance(loop, ForCursor):
            p = expand_dim(p, alloc, trips(loop), loop.name())
    return lift_alloc(p, alloc, levels) if levels else p


def permute(p: Procedure, alloc: AllocCursor, order: Sequence[int]) -> Procedure:
    return p if list(order) == sorted(order) else rearrange_dim(p, alloc, list(order))
