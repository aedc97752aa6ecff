"""Sizes, from the C text that a memory is given."""

from __future__ import annotations

from collections.abc import Sequence

from .._compiler.ir.errors import MemGenError
from .._compiler.ir.memory import Memory
from .._compiler.ir.nodes import ScalarType

BYTES = {kind.ctype(): kind.bits // 8 for kind in ScalarType}


def literal_shape(mem: type[Memory], name: str, shape: Sequence[str]) -> list[int]:
    if not all(extent.isdigit() for extent in shape):
        raise MemGenError(
            f"a buffer in {mem.name()} needs a literal shape, but `{name}` is [{', '.join(shape)}]",
            hint="give it its largest shape with `resize_dim`, or fix sizes with `partial_eval`",
        )
    return [int(extent) for extent in shape]
