"""How many lines a cache has to fetch for a profiled proc."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .profile import Access, Buffer, Loop, Step

_WAYS = 8
_SCATTERED_WRITE = 3  # reads: its line is fetched and written back, and stores wait in order
_PREFETCHED_RUN = 4  # lines in a row, after which the hardware fetches ahead


class Lines(NamedTuple):
    streamed: float
    scattered: float


class _Region(NamedTuple):
    """Equal runs of contiguous lines."""

    runs: float
    lines_each: float
    spacing: int  # in bytes, of the nearest two
    is_written: bool = False


_Reach = tuple[Access, tuple[Loop, ...]]  # an access, and the loops over which it ranges


class CacheModel:
    def __init__(self, line_bytes: int) -> None:
        self._line = line_bytes
        self._known: dict[tuple[Loop, bool], list[_Region]] = {}

    def fetched(self, whole: Loop, capacity: int) -> Lines:
        """In a call that follows another, so data that fits is there already."""
        return Lines(0, 0) if self._fits(whole, capacity) else self._of_loop(whole, capacity)

    def _of_loop(self, loop: Loop, capacity: int) -> Lines:
        inner = [s for s in loop.body if isinstance(s, Loop) and not s.is_lanes]
        if not inner or self._fits(loop, capacity):  # Each line is reused as long as it is needed.
            regions = self._regions(loop, whole=True)
            starts = [r.runs * min(r.lines_each, _PREFETCHED_RUN) for r in regions]
            streamed = sum(r.runs * r.lines_each for r in regions) - sum(starts)
            weights = (_SCATTERED_WRITE if r.is_written else 1 for r in regions)
            return Lines(streamed, sum(n * w for n, w in zip(starts, weights, strict=True)))
        parts = [self._of_loop(each, capacity) for each in inner]
        return Lines(*(loop.trips * sum(kind) for kind in zip(*parts, strict=True)))

    def _fits(self, loop: Loop, capacity: int) -> bool:
        """Does all that one iteration touches stay in the cache?"""
        way = capacity // _WAYS
        room = 0.0
        for region in self._regions(loop, whole=False):
            run = region.lines_each * self._line
            # Runs a power of two apart fall in the same few sets.
            room += region.runs * max(run, math.gcd(region.spacing, way) * (region.runs > _WAYS))
        return room <= capacity

    def _regions(self, loop: Loop, whole: bool) -> list[_Region]:
        if (loop, whole) not in self._known:
            groups: dict[tuple[Buffer, tuple[tuple[float, int], ...]], set[float]] = {}
            for (buffer, offset), loops in _reaches(loop, (loop,) * whole):
                moves = ((abs(offset.slopes.get(each, 0)), each.trips) for each in loops)
                axes = tuple(sorted(move for move in moves if move[0] and move[1] > 1))
                groups.setdefault((buffer, axes), set()).add(offset.value)
            written = set(_written(loop))
            found = [
                (b, self._region(b, axes, starts)._replace(is_written=b in written))
                for (b, axes), starts in groups.items()
            ]
            self._known[loop, whole] = list(self._within_buffers(found))
        return self._known[loop, whole]

    def _region(
        self, buffer: Buffer, axes: Sequence[tuple[float, int]], starts: set[float]
    ) -> _Region:
        # Unrolled neighbours are one more axis. The other copies add a row, or a whole region.
        ordered = sorted(starts)
        gaps = [b - a for a, b in zip(ordered, ordered[1:], strict=False)]
        if near := list(itertools.takewhile(lambda gap: gap <= self._line, gaps)):
            axes = sorted([*axes, (sum(near) / len(near), len(near) + 1)])
        run, runs, spacing = float(buffer.element_bytes), 1.0, 0.0
        for stride, trips in axes:
            if runs == 1 and stride <= max(run, self._line):
                run += stride * (trips - 1)
            elif stride == spacing:  # the rows of a stencil overlap
                runs += trips - 1
            else:
                runs, spacing = runs * trips, spacing or stride
        copies = 1.0
        for gap in (gap for gap in gaps if gap > self._line):
            spacing = spacing or gap
            copies += 1 / runs if gap <= spacing else 1
        return _Region(runs * copies, math.ceil(run / self._line), int(spacing))

    def _within_buffers(self, found: Iterable[tuple[Buffer, _Region]]) -> Iterator[_Region]:
        """Several patterns of access cannot together touch more than their buffer."""
        left: dict[Buffer, float] = {}
        for buffer, region in found:
            lines = left.setdefault(buffer, buffer.size / self._line + 1)
            runs = min(region.runs, lines / region.lines_each)
            left[buffer] -= runs * region.lines_each
            yield region._replace(runs=runs)


def _reaches(loop: Loop, around: tuple[Loop, ...]) -> Iterator[_Reach]:
    for s in loop.body:
        if isinstance(s, Step):
            yield from ((a, around) for a in (s.target, *s.reads) if a.buffer.is_in_memory)
        else:
            yield from _reaches(s, (*around, s))


def _written(loop: Loop) -> Iterator[Buffer]:
    for s in loop.body:
        yield from [s.target.buffer] if isinstance(s, Step) else _written(s)
