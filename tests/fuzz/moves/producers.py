"""Moves that recompute, inline and drop the code that fills a buffer."""

from loopwright import ir

from .registry import SCOPES, WRITES, move


@move(2)
def recompute(pick):
    first = pick.stmt(SCOPES | WRITES, lambda s: s.later and (s.depth == 0 or pick.chance(0.3)))
    length = pick.one(0, 0, 0, 1)
    inside = set(ir.walk([first.node, *first.later[:length]]))
    later = set(ir.walk(first.later[length:]))
    site = pick.stmt(ir.Stmt, lambda s: s.node in later)
    loops = [s for s in pick.spots if isinstance(s.node, ir.For) and s.node in inside]
    loops = [s for s in loops if pick.chance(0.7)]
    los = [pick.one(0, pick.index(site), pick.index(site)) for _ in loops]
    his = [pick.one(f"{lo} + 1", f"{lo} + 2", 4, pick.index(site)) for lo in los]
    names, cursors = [pick.name() for _ in loops], ", ".join(map(str, loops))
    return f"{first}.expand(0, {length}), {site}, [{cursors}], {names}, {los}, {his}"


@move(1.5)
def delete_unread(pick):
    arguments = {param.name for param in pick.p.node().params}

    def plausible(spot):
        return not any(isinstance(s, WRITES) and s.name in arguments for s in ir.walk([spot.node]))

    return f"{pick.stmt(ir.Stmt, plausible)}.expand(0, {pick.one(0, 0, 0, 1)})"


@move(1.5)
def inline_buffer(pick):
    return str(pick.stmt(ir.Alloc))
