"""A machine's vectors at one width, and how a loop over their lanes becomes an instruction."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import NamedTuple

from loopwright import Memory, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, ForCursor, StmtCursor
from loopwright.memories import DRAM_STACK
from loopwright.platforms import Machine
from loopwright.primitives import FormattedExprStr, call_site_mem_aware_replace, set_memory

from .._accesses import Access
from .._nests import expect, fresh, statements
from .._recorded import stage_mem_
from ._shapes import concrete, declarations, expr_at, parts, source


class Role(NamedTuple):
    """A key of `Machine.instructions`."""

    name: str
    type: str

    def masked(self) -> Role:
        irregular = {"load": "masked_load_zero", "stream_store": "masked_store"}
        return Role(irregular.get(self.name, f"masked_{self.name}"), self.type)


@dataclass(frozen=True)
class Unit:
    """The types that fill a vector with as many lanes as `lead` does live in registers."""

    machine: Machine
    lead: ir.ScalarType
    streams: bool = False

    @property
    def width(self) -> int:
        return self.machine.lanes(self.lead)

    def role(self, name: str, type: ir.ScalarType) -> Role | None:
        """The role, if the machine fills it at this width. A mask goes by the lead type."""
        type = self.lead if type.is_bool() else concrete(type)
        role = Role(name, str(type))
        return role if type.bits == self.lead.bits and role in self.machine.instructions else None

    def moves(self, type: ir.ScalarType) -> tuple[Role | None, Role | None]:
        """How a register is loaded and stored."""
        suffix = "_mask" if type.is_bool() else ""
        return self.role("load" + suffix, type), self.role("store" + suffix, type)

    def holds(self, type: ir.ScalarType) -> bool:
        return (type.is_numeric() or type.is_bool()) and all(self.moves(type))

    def memory(self, type: ir.ScalarType) -> type[Memory]:
        if not self.holds(type):
            return DRAM_STACK
        memory = self.machine.mask_memory if type.is_bool() else self.machine.vector_memory
        assert memory, "a machine that loads masks has a memory for them"
        return memory

    def home(self, type: ir.ScalarType) -> type[Memory]:
        """Where a variable lives. A mask can only be computed: it cannot be copied or updated."""
        return DRAM_STACK if type.is_bool() else self.memory(type)

    def is_register(self, buffer: ir.Param | ir.Alloc) -> bool:
        return self.holds(buffer.type) and issubclass(buffer.mem, self.memory(buffer.type))

    def implement(self, p: Procedure, loop: ForCursor, role: Role | None) -> Procedure:
        """Replace a loop over the lanes by the instruction, or else let it run lane by lane."""
        if role and role in self.machine.instructions:
            with contextlib.suppress(SchedulingError):
                return self._replace(p, loop, role)
        return self._through_memory(p, p.forward(loop))

    def _replace(self, p: Procedure, loop: StmtCursor, role: Role) -> Procedure:
        return call_site_mem_aware_replace(p, loop, self.machine.instructions[role])

    def _through_memory(self, p: Procedure, loop: ForCursor) -> Procedure:
        """Plain code cannot touch a register, so it gets a copy of each on the stack."""
        while found := self._register_in(p.forward(loop)):
            buffer, window = found
            name = fresh(p, f"{buffer.name.name}_lanes", loop)
            p, staged = stage_mem_(p, loop, window, name, rc=True)
            p = set_memory(p, expect(AllocCursor, staged.alloc), DRAM_STACK)
            copies = staged.load_stage, staged.store_stage
            for copy, role in zip(copies, self.moves(buffer.type)[::-1], strict=True):
                if isinstance(copy, StmtCursor) and role:
                    p = self._replace(p, copy, role)
        return p

    def _register_in(self, loop: ForCursor) -> tuple[ir.Param | ir.Alloc, FormattedExprStr] | None:
        declared = declarations(loop)
        for s in statements(loop.body()):
            node = s.node()
            uses = [(e, expr_at(s, path)) for path, e in parts(node) if isinstance(e, ir.Read)]
            for use, cursor in [*uses, *([(node, s)] if isinstance(node, Access) else [])]:
                buffer, _ = source(declared, use.name)
                if self.is_register(buffer):
                    leading = [expr_at(cursor, (k,)) for k in range(len(use.idx) - 1)]
                    text = f"{use.name.name}[{'_, ' * len(leading)}0:{self.width}]"
                    return buffer, FormattedExprStr(text, *leading)
        return None
