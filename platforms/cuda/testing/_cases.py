"""One launch of a harness, and whether its results are right.

`make gpu-check` copies this file to machines that lack loopwright, so it imports only numpy.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

EPSILON = {"bf16": 2.0**-7, "f16": 2.0**-10, "f32": 2.0**-23, "f64": 2.0**-52}


class Buffer(NamedTuple):
    """An operand's memory, which has gaps, and ends with the last element that may be touched."""

    name: str
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    before: bytes
    after: bytes
    written: bytes  # a bool for each element

    def values(self, memory: bytes) -> NDArray[Any]:
        if self.type == "bf16":
            return (np.frombuffer(memory, np.uint16).astype(np.uint32) << 16).view(np.float32)
        return np.frombuffer(memory, f"{self.type[0]}{len(self.before) // len(self.written)}")

    def mismatch(self, result: bytes, ulps: float) -> str | None:
        """With no `ulps`, all must have the same bits, but that one NaN is as good as another."""
        if result == self.after:
            return None
        bits = f"u{len(self.before) // len(self.written)}"
        got, want = self.values(result), self.values(self.after)
        for offset in np.flatnonzero(
            np.frombuffer(result, bits) != np.frombuffer(self.after, bits)
        ):
            place, a, b = self._place(int(offset)), got[offset].item(), want[offset].item()
            if not self.written[offset]:
                return f"changes {place} from {b} to {a}, but its body does not"
            bound = ulps * EPSILON.get(self.type, 0) * max(abs(b), 1)
            if not (a != a and b != b) and not (abs(a - b) < bound < np.inf):
                return f"gives {place} = {a}, but its body gives {b}"
        return None

    def _place(self, offset: int) -> str:
        index = []
        for stride in self.strides:
            position, offset = divmod(offset, stride)
            index.append(position)
        if offset or any(i >= extent for i, extent in zip(index, self.shape, strict=True)):
            return f"a gap beside the elements of `{self.name}`"
        return f"`{self.name}{index or ''}`"


class Case(NamedTuple):
    """The harness takes the controls, and then the buffers."""

    controls: dict[str, int]
    buffers: list[Buffer]
    ulps: float

    def mismatch(self, results: list[bytes]) -> str | None:
        for buffer, result in zip(self.buffers, results, strict=True):
            if problem := buffer.mismatch(result, self.ulps):
                return problem + self.circumstances()
        return None

    def circumstances(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.controls.items())
        return f" (with {values})" if values else ""
