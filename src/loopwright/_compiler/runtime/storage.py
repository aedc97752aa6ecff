"""The interpreter's buffers, and windows on them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from ..ir.base import Node
from ..ir.errors import InterpreterError
from ..ir.nodes import Alloc

Range: TypeAlias = tuple[int, int]


class Poison:
    """The value of an uninitialised element, and of whatever is computed from one."""

    __slots__ = ("origin",)

    def __init__(self, origin: Alloc) -> None:
        self.origin = origin

    def error(self, reaches: str, at: Node) -> InterpreterError:
        name = self.origin.name
        return InterpreterError(
            f"an uninitialised element of `{name}` reaches {reaches}",
            at=(at, self.origin),
            hint=f"write each element of `{name}` before it is used",
        )


@functools.lru_cache(maxsize=1024)
def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))


class View:
    """A buffer, or a window on one.

    Attributes:
        steps: how far each index moves in `data`.
        strides: what `stride()` gives. They are `steps` unless the caller passed a strided array.
        reach: for each axis, the indices that lie in the base buffer.
        bounds: those of them that lie in the window too.
        is_adrift: a fixed subscript lies outside the base buffer, and so every element does.
        output: the parameter or config field that this is part of.
    """

    __slots__ = (
        "data", "offset", "shape", "steps", "strides", "reach", "bounds", "is_adrift", "output"
    )  # fmt: skip

    def __init__(
        self,
        data: list[Any],
        shape: tuple[int, ...] = (),
        strides: tuple[int, ...] | None = None,
        output: str | None = None,
    ) -> None:
        self.data = data
        self.offset = 0
        self.shape = shape
        self.steps = dense_strides(shape)
        self.strides = strides or self.steps
        self.reach = self.bounds = tuple((0, extent) for extent in shape)
        self.is_adrift = False
        self.output = output

    def window(self, subscripts: Sequence[int | Range]) -> View:
        part = View.__new__(View)
        part.data, part.output = self.data, self.output
        part.offset, part.is_adrift = self.offset, self.is_adrift
        part.shape = part.steps = part.strides = part.reach = part.bounds = ()
        for axis, (first, last) in enumerate(self.reach):
            at = subscripts[axis] if axis < len(subscripts) else (0, self.shape[axis])
            if isinstance(at, tuple):
                lo, hi = at
                part.offset += lo * self.steps[axis]
                part.shape += (hi - lo,)
                part.steps += (self.steps[axis],)
                part.strides += (self.strides[axis],)
                part.reach += ((first - lo, last - lo),)
                part.bounds += ((max(first - lo, 0), min(last, hi) - lo),)
            else:
                part.offset += at * self.steps[axis]
                part.is_adrift |= not first <= at < last
        return part

    def as_parameter(self) -> View:
        """To a callee a window is a base buffer: windows of it cannot reach past its extents."""
        if self.reach == self.bounds:
            return self
        whole = self.window(())
        whole.reach = whole.bounds
        return whole

    def position(self, indices: Sequence[int], name: object, at: Node) -> int:
        """Where an element lies in `data`."""
        position = self.offset
        for index, (lo, hi), step in zip(indices, self.bounds, self.steps, strict=True):
            if not lo <= index < hi:
                raise self.out_of_bounds(indices, name, at)
            position += index * step
        if self.is_adrift:
            raise self.out_of_bounds(indices, name, at)
        return position

    def out_of_bounds(self, indices: Sequence[int], name: object, at: Node) -> InterpreterError:
        if all(0 <= index < extent for index, extent in zip(indices, self.shape, strict=True)):
            why = f"the window `{name}` overhangs its buffer there"
        else:
            why = f"`{name}` has shape {list(self.shape)}"
        return InterpreterError(f"`{name}{list(indices) or ''}` is out of bounds: {why}", at=at)
