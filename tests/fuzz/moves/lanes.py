"""Moves that prepare a loop for vectors."""

from loopwright import ir
from loopwright._compiler.ir.printer import describe
from loopwright._compiler.ir.traverse import expr_key

from ..picker import expr_text
from .registry import WRITES, move


def _holders(pick, spot):
    """A statement and those round it, innermost first."""
    return [s for s in pick.spots if s.cursor.is_ancestor_of(spot.cursor)][::-1]


@move(1.5)
def stage_expr(pick):
    spot, cursor, e = pick.expr(lambda e: not e.type.is_indexable() and type(e) is not ir.Window)
    holders = _holders(pick, spot)
    level = pick.one(*range(len(holders)))
    before, crossed = holders[level], holders[1 : level + 1]
    loops = [s for s in crossed if isinstance(s.node, ir.For)]
    over = pick.one(*loops, *loops, *loops, None)
    guards = [describe(s.node.cond) for s in crossed if isinstance(s.node, ir.If)]
    where = pick.one(*guards, *guards, None, None, None, pick.condition(before))
    twins = [
        expr_text(s, path)
        for s, path, x in pick.operands()
        if expr_key(x) == expr_key(e) and (over or before).cursor.is_ancestor_of(s.cursor)
    ]
    uses = ", ".join(twins) if twins and pick.chance(0.5) else cursor
    return f"[{uses}], {pick.name()!r}, {before}, {over}, {where!r}"


@move(1.5)
def spread_reduction(pick):
    spot = pick.stmt(ir.Reduce, lambda s: s.loops)
    holders = _holders(pick, spot)[1:]
    loop = pick.one(*(s for s in holders if isinstance(s.node, ir.For)))
    block = pick.one(*holders[holders.index(loop) :])
    name, idx = spot.node.name.name, ", ".join(map(describe, spot.node.idx))
    window = pick.one(name, name, f"{name}[{idx}]" if idx else name)
    return f"{block}, {window!r}, {pick.name()!r}, {loop}"


@move(1.5)
def if_to_select(pick):
    def plausible(s):
        return all(isinstance(x, WRITES | ir.Alloc) for x in (*s.node.body, *s.node.orelse))

    return str(pick.stmt(ir.If, plausible))


@move(0.4)
def unfold_reduce(pick):
    return str(pick.stmt(ir.Reduce))


@move(0.6)
def make_cast_explicit(pick):
    def plausible(s):
        return s.cursor.type() is not s.node.rhs.type

    return str(pick.stmt(WRITES, plausible))
