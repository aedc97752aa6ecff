"""Small steps that several of these schedules take."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright import Procedure
from loopwright.cursors import (
    AssignCursor,
    BlockCursor,
    ExprCursor,
    ForCursor,
    IfCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.primitives import shift_loop, simplify, specialize

from .._nests import expect, literal

Access = AssignCursor | ReduceCursor | ReadCursor


def element(access: Access) -> str:
    indices = ", ".join(map(str, access.idx()))
    return f"{access.name()}[{indices}]" if indices else access.name()


def type_name(access: Access | ExprCursor) -> str:
    name = access.type().name.lower()
    return "f32" if name == "r" else name


def from_zero(p: Procedure, loop: ForCursor) -> Procedure:
    if literal(p.forward(loop).lo().node()) == 0:
        return p
    return simplify(shift_loop(p, loop, 0))


def branches(
    p: Procedure, block: StmtCursor | BlockCursor, cases: Sequence[str]
) -> tuple[Procedure, list[BlockCursor]]:
    """A copy of a block for each case. The last is whatever remains, and is not tested."""
    rest, tested, copies = p.forward(block.as_block()), list(cases[:-1]), []
    p = specialize(p, rest, tested) if tested else p
    rest = p.forward(rest)
    for _ in tested:
        test = expect(IfCursor, rest[0])
        orelse = test.orelse()
        assert isinstance(orelse, BlockCursor)
        copies.append(test.body())
        rest = orelse
    return p, [*copies, rest]
