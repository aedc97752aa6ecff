"""`reshape`: the same elements in row-major order, under another shape."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopwright import ArgumentValueError

from ._graph import Node, Shape, View, axes, view
from ._indices import ONE, ZERO, Index, constant_part, literal, ordered_terms
from ._views import require_elements


class _Volume(NamedTuple):
    """A product of extents. The symbolic factors have no common divisor left in them."""

    count: int  # type: ignore[assignment]
    factors: Counter[Index]

    @staticmethod
    def of(extents: Sequence[Index]) -> _Volume:
        count, factors = 1, Counter[Index]()
        for extent in extents:
            common = math.gcd(constant_part(extent), *(s for _, s in ordered_terms(extent)))
            count *= common
            if literal(extent) is None:
                factors[extent // common] += 1
        return _Volume(count, factors)

    def is_less(self, other: _Volume) -> bool:
        if self.factors == other.factors:
            return self.count < other.count
        return self.factors < other.factors


def reshaped(x: Node, wanted: Shape) -> Node:
    shape = require_elements(_with_wildcard_solved(x.shape, wanted))
    if _Volume.of(shape) != _Volume.of(x.shape):
        raise _mismatch(x.shape, wanted)
    if isinstance(x, View) and _Volume.of(x.operands[0].shape) == _Volume.of(shape):
        # Two reshapes are one, which the index arithmetic alone does not always find.
        with contextlib.suppress(ArgumentValueError):
            if _rearranged(x.operands[0], x.shape) is x:
                return _rearranged(x.operands[0], shape)
    return _rearranged(x, shape)


def _rearranged(x: Node, shape: Shape) -> Node:
    at, result = [ZERO] * len(x.shape), axes(shape)
    for old, new in _groups(x.shape, shape):
        strides = [
            literal(e) for e in (*(x.shape[k] for k in old[1:]), *(shape[k] for k in new[1:]))
        ]
        if None in strides:
            raise ArgumentValueError(
                f"to reshape {x.shape} to {shape}, an index would be multiplied by a size",
                hint="a symbolic extent may be only the first of the axes that are merged or split",
            )
        flat = ZERO
        for axis in new:
            flat = flat * shape[axis] + result[axis]
        for axis in old[:0:-1]:
            extent = constant_part(x.shape[axis])
            flat, at[axis] = flat // extent, flat % extent
        at[old[0]] = flat
    return view(x, shape, at)


def _mismatch(old: Shape, new: Shape) -> ArgumentValueError:
    return ArgumentValueError(f"cannot reshape {old} to {new}: the numbers of elements differ")


def _with_wildcard_solved(old: Shape, new: Shape) -> Shape:
    given = [extent for extent in new if extent != -1]
    if len(given) == len(new):
        return new
    if len(given) < len(new) - 1:
        raise ArgumentValueError(f"only one extent of {new} may be -1")
    whole, part = _Volume.of(old), _Volume.of(require_elements(tuple(given)))
    if whole.count % part.count or not part.factors <= whole.factors:
        raise _mismatch(old, new)
    rest = math.prod((whole.factors - part.factors).elements(), start=ONE)
    return tuple(rest * (whole.count // part.count) if extent == -1 else extent for extent in new)


def _groups(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements, without the axes of one element."""
    sides = [[k for k, extent in enumerate(shape) if extent != 1] for shape in (old, new)]
    while sides[0] and sides[1]:
        a, b = [sides[0].pop(0)], [sides[1].pop(0)]
        while (ours := _Volume.of([old[k] for k in a])) != (
            theirs := _Volume.of([new[k] for k in b])
        ):
            if sides[0] and (ours.is_less(theirs) or not sides[1]):
                a.append(sides[0].pop(0))
            else:
                b.append(sides[1].pop(0))
        yield a, b
