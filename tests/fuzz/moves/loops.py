"""Moves on loops."""

from loopwright import ir
from loopwright._compiler.ir.operators import constant
from loopwright._compiler.ir.printer import describe
from loopwright._compiler.ir.traverse import expr_key, expr_syms, free_syms

from .registry import SCOPES, move, unsafe


def _from_zero(loop):
    return constant(loop.lo) == 0


def _only_child(spot, kind):
    return len(spot.node.body) == 1 and isinstance(spot.node.body[0], kind)


@move()
def divide_loop(pick):
    loop = pick.stmt(ir.For, lambda s: _from_zero(s.node))
    tail = pick.one("guard", "cut", "cut_and_guard", "min", "shift")
    how = "perfect=True" if pick.chance(0.2) else f"tail={tail!r}"
    return f"{loop}, {pick.one(1, 2, 2, 2, 3, 4)}, {[pick.name(), pick.name()]}, {how}"


@move(0.4)
def divide_with_recompute(pick):
    loop, stride = pick.stmt(ir.For, lambda s: _from_zero(s.node)), pick.one(1, 2, 2)
    tiles = pick.one("1", "2", f"({describe(loop.node.hi)}) / {stride}")
    return f"{loop}, {tiles!r}, {stride}, {[pick.name(), pick.name()]}"


@move(2)
def mult_loops(pick):
    def plausible(s):
        return _only_child(s, ir.For) and _from_zero(s.node) and constant(s.node.body[0].hi)

    return f"{pick.stmt(ir.For, plausible)}, {pick.name()!r}"


@move(0.7)
def cut_loop(pick):
    loop = pick.stmt(ir.For)
    lo, hi = describe(loop.node.lo), describe(loop.node.hi)
    cut = pick.one(f"{lo} + 1", f"{hi} - 1", f"({lo} + {hi}) / 2", f"min({lo} + 2, {hi})", None)
    return f"{loop}, {cut or pick.index(loop)!r}"


@move(4)
def join_loops(pick):
    return "{}, {}".format(
        *pick.pair(ir.For, ir.For, lambda a, b: expr_key(a.hi) == expr_key(b.lo))
    )


@move(0.6)
def shift_loop(pick):
    loop = pick.stmt(ir.For)
    return f"{loop}, {pick.one('0', '1', pick.index(loop))!r}"


@move(2)
def reorder_loops(pick):
    return str(pick.stmt(ir.For, lambda s: _only_child(s, ir.For)))


@move(2)
def lift_scope(pick):
    return str(pick.stmt(SCOPES, lambda s: s.depth and len(s.place.block) == 1))


@move(1.5)
def lift_if(pick):
    branch = pick.stmt(ir.If, lambda s: s.depth and len(s.place.block) == 1)
    return f"{branch}, {pick.rng.randint(1, max(branch.depth, 1))}"


@move(1.5)
def fission(pick):
    spot = pick.stmt(plausible=lambda s: s.depth and s.later)
    lifts = pick.rng.randint(1, max(spot.depth, 1))
    return f"{spot}.after(), {lifts}{unsafe(pick, 'unsafe_disable_checks')}"


@move()
def autofission(pick):
    spot = pick.stmt(plausible=lambda s: s.depth and (s.later or pick.chance(0.2)))
    return f"{spot}.{pick.one('after', 'after', 'after', 'before')}(), {pick.one(1, 1, 2, 3)}"


@move(2)
def fuse(pick):
    def alike(a, b):
        last = [expr_key(ir.operands(s)[-1]) for s in (a, b)]
        return type(a) is type(b) and (last[0] == last[1] or pick.chance(0.1))

    first, second = pick.pair(SCOPES, SCOPES, alike)
    return f"{first}, {second}{unsafe(pick, 'unsafe_disable_check')}"


@move(1.5)
def remove_loop(pick):
    loop = pick.stmt(ir.For, lambda s: s.node.name not in free_syms(s.node.body))
    return f"{loop}{unsafe(pick, 'unsafe_disable_check')}"


@move(0.4)
def add_loop(pick):
    spot = pick.stmt(plausible=lambda s: not isinstance(s.node, ir.Alloc | ir.WindowStmt))
    hi = pick.one("2", "2", pick.index(spot))
    flag = unsafe(pick, "unsafe_disable_check")
    return f"{spot}, {pick.name()!r}, {hi!r}, guard={pick.chance(0.4)}{flag}"


@move(0.6)
def unroll_loop(pick):
    return str(pick.stmt(ir.For, lambda s: not expr_syms(s.node.lo, s.node.hi)))


@move(0.4)
def extend_loop(pick):
    loop = pick.stmt(ir.For)
    lo, hi = describe(loop.node.lo), describe(loop.node.hi)
    lo, hi = pick.one(lo, "0", f"{lo} - 1"), pick.one("4", f"{hi} + 1", pick.index(loop))
    return f"{loop}, {lo!r}, {hi!r}"


@move(0.2)
def bind_loop(pick):
    loop = pick.stmt(ir.For)
    other = "par" if loop.node.kind is ir.LoopKind.Seq else "seq"
    return f"{loop}, {other if pick.chance(0.9) else 'sideways'!r}"


@move(0.2)
def parallelize_loop(pick):
    loop = pick.stmt(ir.For, lambda s: s.node.kind is ir.LoopKind.Seq)
    return f"{loop}, {pick.one(None, None, 3)}, check={pick.chance(0.5)}"
