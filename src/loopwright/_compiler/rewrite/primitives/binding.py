"""`bind_loop`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from ...frontend.parser import LOOP_KINDS
from ..edit import Edit
from ..kinds import Loop, one_of
from ..primitive import primitive

if TYPE_CHECKING:
    from ...procedure import Procedure

LoopKindName = Annotated[str, one_of(*LOOP_KINDS)]


@primitive
def bind_loop(proc: Procedure, loop_cursor: Loop, kind: LoopKindName) -> Edit:
    """Say what runs a loop's iterations: a GPU's "blocks", "warps" or "threads"; "par"; "seq".

    The meaning stays sequential. That the hardware keeps to it is proved when code is emitted.
    """
    bound = replace(loop_cursor._node, kind=LOOP_KINDS[kind], threads=None)
    return Edit.replace(loop_cursor, [bound])
