"""Passes that merge, split, pad and reorder loops."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, StmtCursor
from loopwright.platforms import Machine
from loopwright.primitives import (
    divide_loop,
    fuse,
    mult_loops,
    reorder_stmts,
    simplify,
    surely,
)

from .._accesses import Access, slope
from .._effects import mentioned, symbol, written
from .._index_text import constant_trips
from .._machines import cpu_named
from .._moving import later, loops_round, put_in_order
from .._nests import (
    Loop,
    Stmts,
    fresh,
    literal,
    loop_at,
    require_counts,
    statements,
    variable,
    variables,
)
from .._tiling import round_loop
from ._guards import without_idle_guards
from ._reading import (
    accesses,
    at_each,
    is_contiguous,
    is_fixed,
    is_innermost,
    is_sequential,
    operations,
)

_WORTH_SWAPPING = 1.3


def merge_loops(proc: Procedure, block: Stmts | None = None) -> Procedure:
    """Fuse neighbours with one range, and make one loop of a nest that only counts `c * i + j`."""
    proc = at_each(proc, block, ForCursor, _flattened, inner_first=True)
    return simplify(at_each(proc, block, ForCursor, fuse_followers))


def _flattened(p: Procedure, outer: ForCursor) -> Procedure:
    inner = outer.body()[0]
    if len(outer.body()) != 1 or not isinstance(inner, ForCursor):
        return p
    count = literal(inner.hi().node())
    i, j = variable(outer), variable(inner)
    for e in (e for s in ir.walk([inner.node()]) for e in _outermost_indices(s)):
        if not count or (along := slope(e, j)) is None or slope(e, i) != count * along:
            return p
    return simplify(mult_loops(p, outer, outer.name())) if is_sequential(inner) else p


def _outermost_indices(node: ir.Stmt | ir.Expr) -> list[ir.Expr]:
    parts = ir.operands(node)
    return [i for e in parts for i in ([e] if e.type.is_indexable() else _outermost_indices(e))]


def fuse_followers(
    p: Procedure, loop: ForCursor, is_wanted: Callable[[ForCursor], bool] = lambda other: True
) -> Procedure:
    """Draw into a loop each later one with its range that plainly can come."""
    for other in later(loop):
        loop, other = p.forward(loop), p.forward(other)
        if isinstance(other, ForCursor) and is_wanted(other) and _can_fuse(loop, other):
            with contextlib.suppress(SchedulingError):
                p = fuse(_side_by_side(p, loop, other), loop, other)
    return p


def _can_fuse(a: ForCursor, b: ForCursor) -> bool:
    """A refusal waits for the solver, so each shared buffer must have an axis that both step."""
    if not (is_sequential(a) and is_sequential(b)):
        return False
    if not surely(a.proc(), a, f"{a.lo()} == {b.lo()} and {a.hi()} == {b.hi()}"):
        return False
    for name in (written(a) & mentioned(b)) | (written(b) & mentioned(a)):
        axes = [
            _axes(x, variable(each)) for each in (a, b) for x in accesses(each) if x.name is name
        ]
        if not axes or not set.intersection(*axes):
            return False
    return True


def _axes(access: Access, name: ir.Sym) -> set[int]:
    return {k for k, i in enumerate(access.idx) if isinstance(i, ir.Var) and i.name is name}


def _side_by_side(p: Procedure, first: StmtCursor, second: StmtCursor) -> Procedure:
    """Move what lies between to before the first if it is independent of it, else to after."""
    stays = [p.forward(first)]
    for s in itertools.takewhile(lambda s: s != p.forward(second), later(stays[0])):
        if any(_interfere(s, other) for other in stays):
            stays.append(s)
    if any(_interfere(s, p.forward(second)) for s in stays[1:]):
        raise SchedulingError("a statement between them depends on both", at=stays[1])
    between = list(itertools.takewhile(lambda s: s != p.forward(second), later(stays[0])))
    for s in between:
        if s not in stays:
            while p.forward(s).next() != p.forward(first):
                p = reorder_stmts(p, p.forward(s).expand(1, 0))
    while p.forward(first).next() != p.forward(second):
        p = reorder_stmts(p, p.forward(second).expand(1, 0))
    return p


def _interfere(a: StmtCursor, b: StmtCursor) -> bool:
    def changed(s: StmtCursor) -> set[ir.Sym]:
        return {symbol(s)} if isinstance(s, AllocCursor) else written(s)

    return bool(changed(a) & (mentioned(b) | changed(b)) or changed(b) & mentioned(a))


def split_loops(proc: Procedure, block: Stmts | None = None) -> Procedure:
    """Divide each loop whose variable is divided by a constant, so that `/` and `%` go."""
    return simplify(at_each(proc, block, ForCursor, _split))


def _split(p: Procedure, loop: ForCursor) -> Procedure:
    exprs = ir.subexprs(e for s in ir.walk([loop.node()]) for e in ir.operands(s))
    periods = [
        divisor // abs(step)
        for e in exprs
        if isinstance(e, ir.Binary) and e.type.is_indexable() and e.op.name in ("Div", "Mod")
        if (step := slope(e.lhs, variable(loop))) and (divisor := literal(e.rhs) or 0) % step == 0
        if variables(e.lhs) == {variable(loop)}
    ]
    period = min((n for n in periods if n > 1), default=0)
    if not period or not is_sequential(loop):
        return p
    names = [fresh(p, f"{loop.name()}o", loop), loop.name()]
    is_whole = surely(p, loop, f"({loop.hi()}) % {period} == 0")
    p = divide_loop(p, loop, period, names, tail="cut", perfect=is_whole)
    p = simplify(p, p.forward(loop))
    return _split(p, p.forward(loop))


def pad_loop(proc: Procedure, loop: Loop, tile: int) -> Procedure:
    """Run a loop over a multiple of `tile`. Only statements that would do harm keep a guard."""
    loop = loop_at(proc, loop)
    require_counts(tile=tile)
    return simplify(without_idle_guards(round_loop(proc, loop, tile), loop))


def order_loops(
    proc: Procedure, machine: Machine | str | None = None, block: Stmts | None = None
) -> Procedure:
    """Put innermost, in each nest, the loop that walks most of its data in order."""
    lanes = cpu_named(machine).lanes()
    return at_each(proc, block, ForCursor, lambda p, s: _ordered(p, s, lanes))


def _ordered(p: Procedure, loop: ForCursor, lanes: int) -> Procedure:
    if not is_innermost(loop) or not is_sequential(loop):
        return p
    around = list(itertools.takewhile(_holds_one_nest, loops_round(loop)[::-1]))
    walkers = [s for s in around if any(is_contiguous(a, variable(s)) for a in accesses(loop))]
    best = min([loop, *walkers], key=lambda each: _cost_as_innermost(loop, each, lanes))
    if _WORTH_SWAPPING * _cost_as_innermost(loop, best, lanes) > _cost_as_innermost(
        loop, loop, lanes
    ):
        return p
    return put_in_order(p, [*around[: around.index(best)][::-1], loop, best])


def _holds_one_nest(loop: ForCursor) -> bool:
    """Or several that all want it innermost, as the passes over a column do."""
    inner = [s for s in statements(loop.body()) if isinstance(s, ForCursor) and is_innermost(s)]
    wants = (any(is_contiguous(a, variable(loop)) for a in accesses(s)) for s in inner)
    return is_sequential(loop) and (len(inner) == 1 or all(wants))


def _cost_as_innermost(body: ForCursor, loop: ForCursor, lanes: int) -> float:
    """For each element, in slots of a vector unit."""
    name, trips = variable(loop), constant_trips(loop)
    cost = 1.0 + operations(body) / 2
    for access in accesses(body):
        if is_contiguous(access, name):
            cost += 1
        elif not is_fixed(access, name):
            cost += lanes * (1 if isinstance(access, ir.Read) else 1.5)
    return cost * math.ceil(trips / lanes) * lanes / trips if trips else cost
