"""Other arrangements of a tensor's elements. None of them copies."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError

from ._graph import Choice, Node, Shape, axes, made, view
from ._indices import ONE, ZERO, Index, greatest, least, literal, lowest


def integer(value: object, what: str) -> Index:
    if isinstance(value, Index):
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentTypeError(f"{what} is an int or a size, not {value!r}")
    return Index(int(value))


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | range) else [given]


def require_elements(shape: Shape) -> Shape:
    if any(lowest(-extent) >= 0 for extent in shape):
        message = f"a tensor of shape {shape} would have no elements"
        raise ArgumentValueError(message, hint="every extent of a buffer is at least 1")
    return shape


def axis_number(axis: object, rank: int) -> int:
    if isinstance(axis, bool) or not isinstance(axis, numbers.Integral):
        raise ArgumentTypeError(f"an axis is an int, not {axis!r}")
    if not -rank <= int(axis) < rank:
        raise ArgumentValueError(f"axis {axis} is out of range for a tensor of {rank} dimensions")
    return int(axis) % rank


def axis_numbers(given: object, rank: int) -> list[int]:
    """`None` is every axis."""
    if given is None:
        return list(range(rank))
    found = [axis_number(axis, rank) for axis in listed(given)]
    if len(set(found)) < len(found):
        raise ArgumentValueError(f"an axis is repeated in {given}")
    return found


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    result = []
    for back in range(max(map(len, shapes)), 0, -1):
        extents = {shape[-back] for shape in shapes if len(shape) >= back} - {ONE}
        if len(extents) > 1:
            is_symbolic = any(literal(extent) is None for extent in extents)
            raise ArgumentValueError(
                f"the shapes {' and '.join(map(str, shapes))} do not broadcast: "
                f"they differ along axis {-back}",
                hint="a symbolic extent matches only itself and 1" if is_symbolic else None,
            )
        result.append(extents.pop() if extents else ONE)
    return tuple(result)


def expanded(x: Node, shape: Shape) -> Node:
    if x.shape == shape:
        return x
    added = len(shape) - len(x.shape)
    if added < 0 or any(
        old not in (ONE, new) for old, new in zip(x.shape, shape[added:], strict=True)
    ):
        raise ArgumentValueError(f"the shape {x.shape} cannot be broadcast to {shape}")
    at = [ZERO if old == 1 else i for old, i in zip(x.shape, axes(shape)[added:], strict=True)]
    return view(x, require_elements(shape), at)


def permuted(x: Node, order: object) -> Node:
    numbered = axis_numbers(order, len(x.shape))
    if len(numbered) != len(x.shape):
        raise ArgumentValueError(f"{order} is not an order of all {len(x.shape)} axes")
    shape = tuple(x.shape[axis] for axis in numbered)
    return view(x, shape, [axes(shape)[numbered.index(axis)] for axis in range(len(shape))])


def subscripted(x: Node, key: object) -> Node:
    items = list(key) if isinstance(key, tuple) else [key]
    used = sum(item is not None and item is not ... for item in items)
    gaps = [k for k, item in enumerate(items) if item is ...]
    if used > len(x.shape):
        raise ArgumentValueError(f"a tensor of shape {x.shape} is given {used} indices")
    if gaps[1:]:
        raise ArgumentValueError("a subscript has at most one `...`")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [slice(None)] * (len(x.shape) - used)

    shape: list[Index] = []
    runs: list[tuple[Index, int, int | None]] = []  # the start, the step, and the result's axis
    needs: list[Index] = []
    for item in items:
        if item is None:
            shape.append(ONE)
        elif isinstance(item, slice):
            start, step, count = _run(item, x.shape[len(runs)], needs)
            runs.append((start, step, len(shape)))
            shape.append(count)
        else:
            runs.append((_element(item, x.shape[len(runs)], len(runs), needs), 0, None))
    result = axes(require_elements(tuple(shape)))
    at = [start if k is None else start + result[k] * step for start, step, k in runs]
    return view(x, tuple(shape), at, needs)


def _from_start(given: Index, extent: Index) -> Index:
    return given + extent if lowest(-given) > 0 else given


def _element(item: object, extent: Index, axis: int, needs: list[Index]) -> Index:
    if not isinstance(item, Index | numbers.Integral):
        raise ArgumentTypeError(
            f"a subscript holds ints, sizes, slices, `None` and `...`, not a {type(item).__name__}",
            hint="choose elements by a condition with `where`",
        )
    at = _from_start(integer(item, "an index"), extent)
    if lowest(-at) > 0 or lowest(at - extent) >= 0:
        raise ArgumentValueError(
            f"index {item} is out of range for axis {axis}, of extent {extent}"
        )
    needs += [at, extent - 1 - at]
    return at


def _run(item: slice, extent: Index, needs: list[Index]) -> tuple[Index, int, Index]:
    """A slice's start, step and length. An end that depends on a size must lie within the axis."""
    step = 1 if item.step is None else literal(integer(item.step, "a step"))
    if not step:
        raise ArgumentValueError(f"a slice's step is an int other than 0, not {item.step}")
    first, last = (ZERO, extent) if step > 0 else (-ONE, extent - 1)

    def end(given: object, default: Index) -> Index:
        if given is None:
            return default
        at = _from_start(integer(given, "an end of a slice"), extent)
        at = first if lowest(first - at) >= 0 else last if lowest(at - last) >= 0 else at
        needs.extend([at - first, last - at])
        return at

    start, stop = map(end, (item.start, item.stop), (first, last) if step > 0 else (last, first))
    distance = stop - start if step > 0 else start - stop
    return start, step, (distance + abs(step) - 1) // abs(step)


def windows(x: Node, widths: Sequence[Index], along: Sequence[int]) -> Node:
    """Every run of `widths` along those axes, with the positions in a run as new last axes."""
    if len(widths) != len(along):
        raise ArgumentValueError(f"{len(widths)} window extents are given for {len(along)} axes")
    starts = list(x.shape)
    for axis, width in zip(along, widths, strict=True):
        starts[axis] -= width - 1
    shape = require_elements((*starts, *widths))
    at = list(axes(shape)[: len(starts)])
    for axis, offset in zip(along, axes(shape)[len(starts) :], strict=True):
        at[axis] += offset
    return view(x, shape, at)


def padded(x: Node, widths: Sequence[tuple[Index, Index]], mode: str, fill: Node) -> Node:
    """A negative width crops."""
    pairs = list(zip(x.shape, widths, strict=True))
    shape = require_elements(tuple(before + n + after for n, (before, after) in pairs))
    at = [i - before for i, (before, _) in zip(axes(shape), widths, strict=True)]
    inside = [test for i, n in zip(at, x.shape, strict=True) for test in (i, n - 1 - i)]
    if mode == "constant":
        outside = expanded(fill, shape)
    elif mode == "edge":
        clamped = [least(greatest(i, ZERO), n - 1) for i, n in zip(at, x.shape, strict=True)]
        outside = view(x, shape, clamped)
    elif mode == "reflect":
        needs = [n - 1 - width for n, pair in pairs for width in pair]
        if any(lowest(-need) > 0 for need in needs):
            raise ArgumentValueError(f"a reflection must be narrower than its axis of {x.shape}")
        mirrored = [
            least(greatest(i, -i), 2 * (n - 1) - i) for i, n in zip(at, x.shape, strict=True)
        ]
        outside = view(x, shape, mirrored, needs)
    else:
        raise ArgumentValueError(f'the modes are "constant", "edge" and "reflect", not {mode!r}')
    return _choice(inside, view(x, shape, at), outside)


def concatenated(parts: Sequence[Node], axis: int) -> Node:
    if len({(*x.shape[:axis], len(x.shape), *x.shape[axis + 1 :]) for x in parts}) > 1:
        shapes = " and ".join(str(x.shape) for x in parts)
        raise ArgumentValueError(f"the shapes {shapes} differ along another axis than {axis}")
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    a, b = concatenated(parts[:half], axis), concatenated(parts[half:], axis)
    seam = a.shape[axis]
    shape = (*a.shape[:axis], seam + b.shape[axis], *a.shape[axis + 1 :])
    at = axes(shape)
    shifted = [i - seam if k == axis else i for k, i in enumerate(at)]
    return _choice([seam - 1 - at[axis]], view(a, shape, at), view(b, shape, shifted))


def _choice(tests: Iterable[Index], inside: Node, outside: Node) -> Node:
    doubtful = tuple(test for test in tests if lowest(test) < 0)
    if not doubtful:
        return inside
    return made(Choice, inside.shape, inside.dtype, [inside, outside], doubtful)
