"""Move the code of a producer to its consumers, narrowed to the region that they read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopwright import LoopwrightError, Procedure, ir
from loopwright.cursors import AllocCursor, BlockCursor, ForCursor, StmtCursor
from loopwright.primitives import recompute

from .._accesses import reads_data
from .._effects import symbol, written
from .._index_text import Span, names_in, substituted
from .._moving import loops_round
from .._nests import statements, unused, variable, variables
from ..inspection import bounds_inference


def compute_before(
    p: Procedure,
    alloc: AllocCursor,
    producer: BlockCursor,
    site: StmtCursor,
    needed: Sequence[Span],
) -> Procedure:
    """Run the producer again before `site`, over no more than it takes to fill `needed`."""
    alloc, producer, site = p.forward(alloc), p.forward(producer), p.forward(site)
    ours = set(loops_round(producer[0]))
    outer = loops_round(site)
    entered = [loop.name() for loop in outer if loop not in ours]
    taken = {loop.name() for loop in outer} | {arg.name() for arg in p.args()}
    spans = dict(_narrowed(alloc, producer, needed))
    names: dict[ForCursor, str] = {}
    ranges: list[Span] = []
    loops = [s for s in statements(producer) if isinstance(s, ForCursor)]
    for loop in loops:
        name, span = loop.name(), spans.get(loop)
        if span is None:
            if name not in taken or not _is_rectangular(loop, loops):
                continue
            # Its name would hide one of the consumer's, and text could then not refer to that.
            span = Span(str(loop.lo()), str(loop.hi()))
        elif follows := [n for n in entered if n in span.names]:
            name = (follows[-1].removesuffix("o") or follows[-1]) + "i"
        relatives = [
            each for each in loops if each.is_ancestor_of(loop) or loop.is_ancestor_of(each)
        ]
        others = {names.get(each, each.name()) for each in relatives if each != loop}
        names[loop] = unused(name, taken | others)
        ranges.append(span)
    los, his = [span.lo for span in ranges], [span.hi for span in ranges]
    return recompute(p, producer, site, list(names), list(names.values()), los, his)


def _is_rectangular(loop: ForCursor, loops: Sequence[ForCursor]) -> bool:
    bounds = ir.operands(loop.node())
    return not reads_data(*bounds) and variables(*bounds).isdisjoint(map(variable, loops))


def _narrowed(
    alloc: AllocCursor, producer: BlockCursor, needed: Sequence[Span]
) -> Iterator[tuple[ForCursor, Span]]:
    """The loops that step along a dimension, each with its iterations that touch the region."""
    ours = set(loops_round(producer[0]))
    for loop in statements(producer):
        if not isinstance(loop, ForCursor) or reads_data(*ir.operands(loop.node())):
            continue
        if symbol(alloc) not in written(loop):
            continue
        hidden = {each.name() for each in loops_round(loop) if each not in ours}
        spans = (
            _iterations(loop, alloc.name(), dim, span, hidden) for dim, span in enumerate(needed)
        )
        if span := next(filter(None, spans), None):
            yield loop, span


def _iterations(
    loop: ForCursor, buffer: str, dim: int, needed: Span, hidden: set[str]
) -> Span | None:
    try:
        filled = bounds_inference(loop, buffer, dim)
        step = filled.get_stride_of(loop)
    except LoopwrightError:
        return None
    if not step or filled.get_size() is None or names_in(filled.base) & hidden:
        return None
    first, end = (f"({substituted(text, loop.name(), '0')})" for text in filled.get_bounds())
    lo, hi = f"({needed.lo})", f"({needed.hi})"
    # Iteration `i` fills from `first + step * i` up to `end + step * i`.
    start, stop = (
        (f"{lo} - {end}", f"{hi} - {first}") if step > 0 else (f"{first} - {hi}", f"{end} - {lo}")
    )
    if (stride := abs(step)) == 1:
        return Span(f"{start} + 1", stop)
    return Span(f"({start}) / {stride} + 1", f"({stop} + {stride - 1}) / {stride}")
