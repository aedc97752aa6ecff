"""Where each buffer lives, and when it is freed."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.gpu import Space
from ..ir.memory import is_heap_allocation, overrides, zero_initializer
from ..ir.traverse import stmt_syms
from .code import INDENT
from .listing import Listing
from .unit import Unit, hook_text

# In bytes. Threads may have small stacks, so a function keeps well below any of them.
MAX_STACK_BUFFER = 16 * 1024
MAX_STACK_FRAME = 32 * 1024
_CACHE_LINE = 64

# An element that was never written may be copied, as long as it reaches no output; and gcc warns
# of the bounds of local arrays in code that it cannot see is dead.
_ABOUT_ARRAYS = (
    "-Wuninitialized",
    "-Wmaybe-uninitialized",
    "-Warray-bounds",
    "-Wstringop-overflow",
)


def last_uses(stmts: Sequence[ir.Stmt]) -> dict[int, list[Sym]]:
    """By position, the buffers of a block that nothing later uses, even through a window."""
    bases: dict[Sym, Sym] = {}
    last: dict[Sym, int] = {}
    for position, s in enumerate(stmts):
        if isinstance(s, ir.Alloc):
            bases[s.name], last[s.name] = s.name, position
        if bases:
            last.update((bases[name], position) for name in stmt_syms(s) if name in bases)
        if isinstance(s, ir.WindowStmt) and isinstance(s.window, ir.Window | ir.Read):
            if s.window.name in bases:
                bases[s.name] = bases[s.window.name]
    ending: dict[int, list[Sym]] = {}
    for name, position in reversed(last.items()):
        ending.setdefault(position, []).append(name)
    return ending


@dataclass(slots=True)
class _Buffer:
    alloc: ir.Alloc
    name: str
    shape: list[str]
    declaration: list[str]
    first_use: int
    needs_free: bool
    # The ways out on failure that pass its `free` by. `Memory.free` may keep count, so it is
    # called once, and its text is added to these then.
    exits: list[list[str]] = field(default_factory=list)


class Allocator:
    """The live buffers of one function."""

    def __init__(self, unit: Unit, listing: Listing) -> None:
        self._unit, self._listing = unit, listing
        self._live: dict[Sym, _Buffer] = {}
        self._stack_bytes = 0

    def live(self) -> frozenset[Sym]:
        return frozenset(self._live)

    def allocate(self, s: ir.Alloc, name: str, shape: list[str]) -> str:
        """Declare a buffer, and return the condition under which that failed, if it can."""
        if overrides(s.mem, "alloc") or overrides(s.mem, "free"):
            # Hooks join extents with `*`.
            shape = [n if n.replace("_", "").isalnum() else f"({n})" for n in shape]
        if s.mem.space is Space.Host and (shape or overrides(s.mem, "alloc")):
            self._unit.false_alarms.update(_ABOUT_ARRAYS)
        if text := self._on_stack(s, name, shape):
            failed, needs_free = "", False
        else:
            text = hook_text(s.mem.alloc, name, s.type.ctype(), list(shape), s.span)
            failed = hook_text(s.mem.alloc_failed, name, text)
            # A subclass of DRAM may inherit `free`, yet allocate an array.
            needs_free = overrides(s.mem, "free") or is_heap_allocation(name, text)
        lines = self._listing.add(text)
        self._live[s.name] = _Buffer(s, name, shape, lines, len(self._listing), needs_free)
        return failed

    def _on_stack(self, s: ir.Alloc, name: str, shape: list[str]) -> str | None:
        if overrides(s.mem, "alloc") or overrides(s.mem, "free"):
            return None
        if not shape or not all(extent.isdigit() for extent in shape):
            return None
        count, ctype = max(math.prod(map(int, shape)), 1), s.type.ctype()
        size = count * s.type.bits // 8
        if size > MAX_STACK_BUFFER or self._stack_bytes + size > MAX_STACK_FRAME:
            return None
        self._stack_bytes += size
        is_aligned = size >= _CACHE_LINE or s.mem.alignment > 1
        prefix = f"_Alignas({max(_CACHE_LINE, s.mem.alignment)}) " * is_aligned
        initial = f" = {{{zero_initializer(ctype)}}}" if s.type.is_bool() else ""
        return f"{prefix}{ctype} {name}[{count}]{initial};"

    def free(self, sym: Sym) -> None:
        buffer = self._live.pop(sym)
        s, name = buffer.alloc, buffer.name
        if buffer.needs_free:
            text = hook_text(s.mem.free, name, s.type.ctype(), list(buffer.shape), s.span)
            lines = self._listing.add(text)
            for way_out in buffer.exits:
                way_out += [INDENT + line for line in lines if not line.lstrip().startswith("#")]
        is_declared = any(re.search(rf"\b{name}\b", line) for line in buffer.declaration)
        if is_declared and not self._listing.reads(name, buffer.first_use):
            buffer.declaration.append(f"(void){name};")

    def free_on_exit(self, keep: frozenset[Sym]) -> None:
        """Here, on a path that leaves, free every live buffer but those in `keep`."""
        way_out = self._listing.add()
        for sym, buffer in self._live.items():
            if sym not in keep:
                buffer.exits.append(way_out)
