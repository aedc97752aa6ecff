"""`vectorize` for a machine: divide a loop into vectors, and lay out its main part and its tail."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, ir
from loopwright.cursors import (
    AllocCursor,
    BlockCursor,
    ForCursor,
    IfCursor,
    InvalidCursor,
    InvalidCursorError,
)
from loopwright.memories import DRAM_STACK
from loopwright.platforms import Machine
from loopwright.primitives import (
    FormattedExprStr,
    bind_loop,
    eliminate_dead_code,
    extend_loop,
    insert_noop_call,
    shift_loop,
    simplify,
    surely,
    unroll_loop,
)

from .._accesses import reads_data
from .._nests import else_of, expect, fresh_at, literal, statements, variable
from .._recorded import Divided, cut_loop_, divide, divide_loop_, specialize_
from ._lanes import Lowering
from ._operations import limit_sign
from ._preparing import holds_loops, require_straight, unit_for, with_own_scalars, without_aliases
from ._ranges import by_guards, by_stride, without_edges
from ._reductions import (
    fold_updates,
    reductions_in,
    spread,
    spread_over_lanes,
    spread_over_vectors,
)
from ._shapes import body_of, expr_at
from ._staging import Guarded
from ._unit import Unit

_ACCUMULATORS = 4  # An addition takes about four cycles, and a vector can be loaded in each.
_LONG_BODY = 32  # instructions


class Vectorized(NamedTuple):
    """`loop` runs over whole vectors, `tail_loop` over what is left, and `block` is everything
    that stands for the old loop. A loop that is not needed is an `InvalidCursor`."""

    loop: ForCursor | InvalidCursor
    tail_loop: ForCursor | InvalidCursor
    block: BlockCursor | InvalidCursor


_Loops = tuple[ForCursor | InvalidCursor, ForCursor | InvalidCursor]
_NO_LOOPS = InvalidCursor(), InvalidCursor()


@dataclass(frozen=True)
class Options:
    tail: str
    unroll: int | None = None
    stream: bool = False
    is_outer: bool = False


def vectorize_for(
    p: Procedure, loop: ForCursor, machine: Machine, options: Options
) -> tuple[Procedure, Vectorized]:
    require_straight(loop, options.is_outer)
    p = without_aliases(p, loop)
    p = fold_updates(p, p.forward(loop))
    p = with_own_scalars(p, p.forward(loop))
    unit = unit_for(p.forward(loop), machine, options.stream)
    made: list[_Loops] = []
    if not unit.holds(unit.lead):
        p, loops = _plain(p, p.forward(loop), unit, options)
        made.append(loops)
    else:
        p, versions = by_stride(p, loop)
        for version in versions:
            stays_whole = _is_one_vector(p.forward(version), unit) or holds_loops(loop)
            p, pieces = (p, [version]) if stays_whole else by_guards(*without_edges(p, version))
            for piece in pieces:
                p, loops = _vectors(from_zero(p, piece), piece, unit, options)
                made.append(loops)
    if isinstance(block := _in_place_of(p, loop), BlockCursor):
        if options.stream and (fence := unit.role("fence", unit.lead)):
            p = insert_noop_call(p, block.after(), machine.instructions[fence], [])
        p = simplify(p, block)
    main, tail = (_surviving(p, each) for each in next(iter(made), _NO_LOOPS))
    return p, Vectorized(main, tail, _in_place_of(p, loop))


def _in_place_of(p: Procedure, old: ForCursor) -> BlockCursor | InvalidCursor:
    """All that now lies between the statements that were beside a loop."""
    holder, siblings = old.parent(), list(p.body())
    if isinstance(holder, ForCursor | IfCursor):
        siblings = list(p.forward(holder).body())
    if isinstance(holder, IfCursor) and old in else_of(holder):
        siblings = else_of(p.forward(holder))
    ahead, behind = len(old.expand(None, 0)) - 1, len(old.expand(0, None)) - 1
    new = siblings[ahead : len(siblings) - behind]
    return new[0].expand(0, len(new) - 1) if new else InvalidCursor()


def _surviving(p: Procedure, loop: ForCursor | InvalidCursor) -> ForCursor | InvalidCursor:
    """`simplify` drops a loop that never runs."""
    with contextlib.suppress(InvalidCursorError):
        return p.forward(loop) if loop else loop
    return InvalidCursor()


def from_zero(p: Procedure, loop: ForCursor) -> Procedure:
    return p if literal(p.forward(loop).lo().node()) == 0 else shift_loop(p, loop, 0)


def _is_one_vector(loop: ForCursor, unit: Unit) -> bool:
    return literal(loop.lo().node()) == 0 and literal(loop.hi().node()) == unit.width


def _is_masked(lanes: ForCursor) -> bool:
    """Is its whole body under an `if` that picks the first so many lanes?"""
    match body_of(lanes):
        case [ir.If(cond=cond, orelse=())]:
            return limit_sign(cond, variable(lanes)) == 1 and not reads_data(cond)
    return False


def _trips_are(p: Procedure, loop: ForCursor, claim: str) -> bool:
    """Does a quick proof show this of a loop from zero? `_` stands for its end."""
    return surely(p, loop, FormattedExprStr(claim, p.forward(loop).hi()))


def _divided(p: Procedure, loop: ForCursor, factor: int, tail: str) -> tuple[Procedure, Divided]:
    is_perfect = _trips_are(p, loop, f"_ % {factor} == 0")
    return divide_loop_(p, loop, factor, "perfect" if is_perfect else tail, rc=True)


def _vectors(
    p: Procedure, loop: ForCursor, unit: Unit, options: Options
) -> tuple[Procedure, _Loops]:
    loop, masks = p.forward(loop), options.tail.endswith("predicate")
    is_dynamic = reads_data(loop.hi().node())
    if masks and not is_dynamic and not _is_one_vector(loop, unit):
        if _trips_are(p, loop, f"_ <= {unit.width}"):
            p = extend_loop(p, loop, 0, unit.width)
    if _is_one_vector(p.forward(loop), unit):
        p, _, guarded = _lowered(p, loop, None, unit)
        return _masked(p, guarded, unit), _NO_LOOPS
    if options.tail == "shift" and not _trips_are(p, loop, f"_ >= {unit.width}"):
        is_long = FormattedExprStr(f"_ >= {unit.width}", loop.hi())
        p, (branch,) = specialize_(p, loop, is_long, rc=True)
        loop = expect(ForCursor, branch.body()[0])

    p, (outer, lanes, tail) = _divided(p, loop, unit.width, "guard" if masks else options.tail)
    p, accumulators, guarded = _lowered(p, lanes, outer, unit)
    is_rounded_up = masks and not _trips_are(loop.proc(), loop, f"_ % {unit.width} == 0")
    if guarded and (options.tail == "predicate" or is_dynamic or not is_rounded_up):
        return _masked(p, guarded, unit), (outer, InvalidCursor())
    if guarded:
        p, tail = _cut_tail(p, outer, guarded, unit)
    elif options.tail == "shift" and not _trips_are(loop.proc(), loop, f"_ % {unit.width} == 0"):
        p, tail = cut_last_vector(p, outer, unit.width)
    copies = options.unroll or _copies(p.forward(outer), len(accumulators), unit)
    if copies > 1 and not is_dynamic:
        p, outer = _unrolled(p, outer, copies, accumulators, unit)
    return p, (outer, tail)


def _copies(loop: ForCursor, reductions: int, unit: Unit) -> int:
    """How many vectors an iteration takes. A long body hides an accumulator's latency by itself."""
    if not reductions or holds_loops(loop):
        return 1
    work = sum(not isinstance(s, ir.Alloc) for s in ir.walk(body_of(loop)))
    limits = _ACCUMULATORS, unit.machine.registers // 2 // reductions, _LONG_BODY // work
    return 1 << max(min(limits), 1).bit_length() - 1


def _lowered(
    p: Procedure, lanes: ForCursor, outer: ForCursor | None, unit: Unit
) -> tuple[Procedure, list[AllocCursor], list[Guarded]]:
    p, accumulators = spread_over_lanes(p, outer or lanes, lanes, unit)
    lowering = Lowering(p, unit, outer, _is_masked(p.forward(lanes)))
    lowering.lower(lanes)
    return lowering.p, accumulators, lowering.guarded


def _masked(p: Procedure, guarded: Sequence[Guarded], unit: Unit) -> Procedure:
    for loop, role in guarded:
        p = unit.implement(p, loop, role and role.masked())
    return p


def cut_last_vector(p: Procedure, outer: ForCursor, width: int) -> tuple[Procedure, ForCursor]:
    """Cut a loop up to `(n + width - 1) / width` at `n / width`, and return the second part."""
    trips = expr_at(p.forward(outer).hi(), (0, 0))
    p, (_, tail) = cut_loop_(p, outer, FormattedExprStr(f"_ / {width}", trips), rc=True)
    if getattr(tail.node(), "kind", None) is ir.LoopKind.Par:
        p = bind_loop(p, tail, "seq")
    return p, p.forward(tail)


def _cut_tail(
    p: Procedure, outer: ForCursor, guarded: Sequence[Guarded], unit: Unit
) -> tuple[Procedure, ForCursor]:
    """Give the last, partial vector a loop of its own, and drop the guards from the rest."""
    p, tail = cut_last_vector(p, outer, unit.width)
    twins = dict(zip(statements(p.forward(outer)), statements(tail), strict=True))
    partial = [Guarded(expect(ForCursor, twins[p.forward(x.loop)]), x.role) for x in guarded]
    for loop, role in guarded:
        p = unit.implement(eliminate_dead_code(p, p.forward(loop).body()[0]), loop, role)
    return _masked(p, partial, unit), tail


def _unrolled(
    p: Procedure, loop: ForCursor, count: int, accumulators: Sequence[AllocCursor], unit: Unit
) -> tuple[Procedure, ForCursor]:
    loop = p.forward(loop)
    if _trips_are(p, loop, f"_ < {count}"):
        return p, loop
    names = fresh_at(loop, loop.name() + "o"), loop.name()
    p, (outer, copies, _) = divide(p, loop, count, names, "cut")
    if accumulators and not _trips_are(p, outer, "_ > 0"):
        # A short loop then does not pay to set up the accumulators and to combine them.
        p, (branch,) = specialize_(p, outer, FormattedExprStr("_ > 0", outer.hi()), rc=True)
        p = eliminate_dead_code(p, else_of(branch)[0])
        outer = expect(ForCursor, branch.body()[0])
        copies = expect(ForCursor, outer.body()[0])
    for accumulator in accumulators:
        with contextlib.suppress(SchedulingError):  # It is updated lane by lane, in a copy.
            p = spread_over_vectors(p, accumulator, outer, copies, unit)
    return unroll_loop(p, copies), outer


def _plain(p: Procedure, loop: ForCursor, unit: Unit, options: Options) -> tuple[Procedure, _Loops]:
    """With no instructions, leave the loop to the C compiler. That may not regroup a reduction."""
    start, p = p, from_zero(p, loop)
    trial, (outer, lanes, _) = divide_loop_(p, loop, unit.width, "guard", rc=True)
    _lowered(trial, lanes, outer, unit)  # Every machine refuses the same loops.
    count = unit.width * (options.unroll or _ACCUMULATORS)
    is_short = _trips_are(p, loop, f"_ < {count}")
    is_dynamic = reads_data(p.forward(loop).hi().node())
    if not reductions_in(loop) or is_short or is_dynamic or holds_loops(loop):
        return start, (loop, InvalidCursor())
    p, (outer, lanes, tail) = _divided(p, loop, count, "cut")
    for s in reductions_in(lanes):
        with contextlib.suppress(SchedulingError):
            p, _ = spread(p, s, outer, lanes, DRAM_STACK)
    return p, (outer, tail)
